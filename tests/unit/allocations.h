/* SPDX-License-Identifier: MIT */
#ifndef TESTS_ALLOCATIONS_H
#define TESTS_ALLOCATIONS_H

#include <stdint.h>

/* How often the tests and libqrt have asked the C library or the kernel for memory. */
uint64_t allocations(void);

#endif /* TESTS_ALLOCATIONS_H */
