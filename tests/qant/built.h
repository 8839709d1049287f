/* SPDX-License-Identifier: MIT */
#ifndef TESTS_QANT_BUILT_H
#define TESTS_QANT_BUILT_H

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "support.h"

#define OUR_LIBRARY(name) "../lib/qrt-qant/libqant_native_computing_" name ".so"

/* The path of a file that was built with this program, given from the program's folder. */
static inline const char *built(const char *name)
{
	static char path[2 * PATH_MAX];
	ssize_t length = readlink("/proc/self/exe", path, PATH_MAX);

	ck_assert_int_gt(length, 0);
	snprintf((char *)memrchr(path, '/', length) + 1, PATH_MAX, "%s", name);
	return path;
}

static inline void *built_symbol(const char *library, const char *name)
{
	void *handle = dlopen(built(library), RTLD_NOW), *symbol;

	expect(handle, "%s", dlerror());
	symbol = dlsym(handle, name);
	expect(symbol, "%s lacks %s", library, name);
	return symbol;
}

#endif /* TESTS_QANT_BUILT_H */
