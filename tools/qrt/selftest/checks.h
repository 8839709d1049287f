/* SPDX-License-Identifier: MIT */
/* The stages of the self-test. Each relies on those before it. */
#ifndef QRT_TOOL_CHECKS_H
#define QRT_TOOL_CHECKS_H

#include "common/bar.h"

struct check_run {
	const struct card *card; /* NULL for an emulator */
	struct bar *bar; /* NULL if its registers are out of reach, for the reason in @no_bar */
	const char *no_bar;
	bool reset; /* whether to boot the card afresh */
	struct qrt_context *context; /* on a card, NULL until the firmware stage has passed */
	struct qrt_device_info info; /* as it was then */

	/* Of the current stage. */
	bool skipped;
	char seen[1024];
};

struct check {
	const char *name;
	uint32_t caps; /* what it needs of the device */
	bool (*passes)(struct check_run *run);
};

/* In the order in which they run. Each ends with a NULL name. */
extern const struct check card_checks[], dma_checks[], command_checks[];

/* Each says what was seen, and gives what the stage should return. */
bool check_pass(struct check_run *run, const char *format, ...) PRINTF_LIKE(2, 3);
bool check_fail(struct check_run *run, const char *format, ...) PRINTF_LIKE(2, 3);
bool check_skip(struct check_run *run, const char *reason);

/* Fails the stage with libqrt's message unless @status is QRT_OK. */
bool check_call(struct check_run *run, enum qrt_status status);

#endif /* QRT_TOOL_CHECKS_H */
