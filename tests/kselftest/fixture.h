/* SPDX-License-Identifier: MIT */
/* The kernel's test harness, and the fixture that all tests use. */
#ifndef KSELFTEST_FIXTURE_H
#define KSELFTEST_FIXTURE_H

#include <kselftest_harness.h>

#include "lib.h"

/* An emulated debug kernel on a busy machine is slow. */
#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT 400

/*
 * Gives each test a fresh file on card 0. Once the test's process is gone, the machine is put
 * right, and every buffer must have been freed. With QNPU_TEST_SIGNALS set, signals rain on it.
 */
/* clang-format off */
#define CARD_FIXTURE(name)						\
	FIXTURE(name) { int fd; };					\
	FIXTURE_SETUP(name)						\
	{								\
		be_patient();						\
		self->fd = card_open(0);				\
		if (getenv("QNPU_TEST_SIGNALS"))			\
			start_signal_storm();				\
	}								\
	FIXTURE_TEARDOWN_PARENT(name)					\
	{								\
		restore_machine();					\
		await(card_buffers(0) + card_buffers(1) == 0);		\
	}								\
	struct name##_needs_a_semicolon
/* clang-format on */

#endif /* KSELFTEST_FIXTURE_H */
