/* SPDX-License-Identifier: MIT */
/* The self-test's checks of what a device computes. They use only libqrt's public interface. */
#ifndef QRT_TOOL_CHECKS_H
#define QRT_TOOL_CHECKS_H

#include <qrt/qrt.h>

struct check_run {
	struct qrt_context *context;
	uint32_t caps;
	char seen[512]; /* after a failure, what went wrong */
};

struct check {
	const char *name;
	uint32_t caps; /* what it needs of the device */
	bool (*passes)(struct check_run *run);
};

/* Ends with a NULL name. Each relies on those before it. */
extern const struct check command_checks[];

/* Says what was seen, and returns false. */
bool check_fail(struct check_run *run, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

#endif /* QRT_TOOL_CHECKS_H */
