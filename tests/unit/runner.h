/* SPDX-License-Identifier: MIT */
/* Lets each test file add its own suite to the program that runner.c makes. */
#ifndef TESTS_RUNNER_H
#define TESTS_RUNNER_H

#include <check.h>

void runner_add(const char *name, void (*fill)(TCase *tc));

/* Within SUITE: the test case that also runs in the guest, where it alone is selected by its tag. */
TCase *runner_device_case(void);

/* The same for tests that start threads in the child of a threaded process: qemu-user cannot. */
TCase *runner_fork_case(void);

/* Ends the running test, and counts it as skipped for the reason given. */
__attribute__((format(printf, 1, 2))) _Noreturn void runner_skip(const char *format, ...);

/* SUITE(name) { tcase_add_test(tc, ...); }, which CK_RUN_SUITE=name runs alone. */
#define SUITE(name)                                                    \
	static void fill_##name(TCase *tc);                            \
	__attribute__((constructor)) static void register_##name(void) \
	{                                                              \
		runner_add(#name, fill_##name);                        \
	}                                                              \
	static void fill_##name(TCase *tc __attribute__((unused)))

#endif /* TESTS_RUNNER_H */
