// SPDX-License-Identifier: MIT
/* Loads the vendors' libraries, which libqrt does not link. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/error.h"
#include "gpu/launcher.h"

#define OLDEST_TOOLKIT 12

enum qrt_status qrt_library_load(const char *file, const char *const names[], void *pointers)
{
	void *library = dlopen(file, RTLD_LAZY | RTLD_LOCAL), **table = pointers;

	if (!library)
		return qrt_fail(QRT_ERR_UNSUPPORTED, "%s", dlerror());
	for (size_t i = 0; names[i]; i++)
		if (!dlsym(library, names[i]))
			return qrt_fail(QRT_ERR_UNSUPPORTED, "%s is too old: it has no %s", file,
					names[i]);
	for (size_t i = 0; names[i]; i++)
		table[i] = dlsym(library, names[i]);
	return QRT_OK;
}

enum qrt_status qrt_toolkit_load(const char *stem, int driver_major, const char *const names[],
				 void *pointers)
{
	const char *home = secure_getenv("CUDA_HOME") ?: "/usr/local/cuda";
	char file[PATH_MAX];

	for (int major = driver_major; major >= OLDEST_TOOLKIT; major--) {
		snprintf(file, sizeof(file), "lib%s.so.%d", stem, major);
		if (!qrt_library_load(file, names, pointers))
			return QRT_OK;
		snprintf(file, sizeof(file), "%s/lib64/lib%s.so.%d", home, stem, major);
		if (!qrt_library_load(file, names, pointers))
			return QRT_OK;
	}
	return qrt_fail(
		QRT_ERR_UNSUPPORTED,
		"cannot load lib%s.so of CUDA %d or later, for a driver of CUDA %d; install the CUDA toolkit, or set CUDA_HOME (%s)",
		stem, OLDEST_TOOLKIT, driver_major, qrt_error_message());
}
