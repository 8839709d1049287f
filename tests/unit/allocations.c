// SPDX-License-Identifier: MIT
/* The linker sends each of these calls here first; see UNIT_WRAPPED in tools/mk/unit.mk. */
#include "allocations.h"

#include <stddef.h>
#include <sys/types.h>

static _Atomic uint64_t count;

uint64_t allocations(void)
{
	return count;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses): the linker's names */
#define COUNT(name, parameters, ...)               \
	void *__real_##name parameters;            \
	void *__wrap_##name parameters;            \
	void *__wrap_##name parameters             \
	{                                          \
		count++;                           \
		return __real_##name(__VA_ARGS__); \
	}

COUNT(malloc, (size_t size), size)
COUNT(calloc, (size_t n, size_t size), n, size)
COUNT(realloc, (void *old, size_t size), old, size)
COUNT(aligned_alloc, (size_t alignment, size_t size), alignment, size)
COUNT(mmap, (void *at, size_t size, int access, int flags, int fd, off_t offset), at, size, access,
      flags, fd, offset)
/* NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses) */
