// SPDX-License-Identifier: MIT
/*
 * Compiles and links only if the headers and the library still keep every promise in the baseline.
 * The compiler compares types and numbers, so spelling, order and additions make no difference.
 * The offsets are those of every 64-bit Linux.
 */
#include "headers.h"

#define KEPT(condition, what) _Static_assert(condition, "broken: " what)
#define SAME_TYPE(a, ...) __builtin_types_compatible_p(__typeof__(a), __typeof__(__VA_ARGS__))
#define WITHOUT_SIZE(ioctl) ((ioctl) & ~IOCSIZE_MASK)

#define FORMAT(version) KEPT((version) == 1, "the baseline's format")
#define VALUE(name, value) KEPT((name) == (value), #name)
#define AT_LEAST(name, value) KEPT((name) >= (value), #name)
#define TEXT(name, text) KEPT(!__builtin_strcmp(name, text), #name)
#define FUNCTION(name, ...) KEPT(SAME_TYPE(name, __VA_ARGS__), #name)
#define SIZE(type, size) KEPT(sizeof(type) == (size), "the size of " #type)
#define SIZE_AT_LEAST(type, size) KEPT(sizeof(type) >= (size), "the size of " #type)

#define IOCTL(name, value)                                                                     \
	KEPT(WITHOUT_SIZE(name) == WITHOUT_SIZE(value) && _IOC_SIZE(name) >= _IOC_SIZE(value), \
	     #name)

#define FIELD(type, name, offset, ...)                                                      \
	KEPT(offsetof(type, name) == (offset) && SAME_TYPE(((type *)0)->name, __VA_ARGS__), \
	     #type "." #name)

/* Asks the linker for the very version that programs were given. */
#define SYMBOL(name, version)                                                           \
	__asm__(".symver old_" #name "," #name "@" #version "\n.data\n.quad old_" #name \
		"\n.previous")

#include "baseline.inc"

int main(void)
{
	return 0;
}
