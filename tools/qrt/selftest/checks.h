/* SPDX-License-Identifier: MIT */
/* The stages of the self-test. Each relies on those before it. */
#ifndef QRT_TOOL_CHECKS_H
#define QRT_TOOL_CHECKS_H

#include "common/bar.h"
#include "common/job.h"
#include "vectors/vector.h"

struct check_run {
	const struct card *card; /* NULL for an emulator */
	struct bar *bar; /* NULL if its registers are out of reach, for the reason in @no_bar */
	const char *no_bar;
	bool reset; /* whether to boot the card afresh */
	const struct qrt_analog_params *analog; /* whose errors to allow, or NULL */
	int64_t boot_failures; /* the driver's count, when it was last looked at */
	struct qrt_context *context; /* on a card, NULL until a stage needs it */
	struct qrt_device_info info; /* as it was then */

	/* Of the current stage. */
	const char *stage;
	bool skipped;
	char seen[VERDICT_SIZE];
};

struct check {
	const char *name;
	bool (*passes)(struct check_run *run);
	uint32_t caps; /* what it needs of the device */
	bool needs_card;
	bool early; /* it runs before the device is opened */
};

/* Each ends with a NULL name. The stages of the vectors' recipes run before the last of these. */
extern const struct check card_checks[], dma_checks[], last_checks[];
bool check_vectors(struct check_run *run);

/* Whether the open device can be tested on work that needs @caps. */
bool check_has(const struct check_run *run, uint32_t caps);

/* Opens the card, unless the device is open already. */
bool check_open(struct check_run *run);

int64_t count_boot_failures(const struct card *card);
/* Fails if a reset or a boot has failed meanwhile, which the driver hides by trying again. */
bool check_boots(struct check_run *run);

/* Every job goes through both: its outcome, interrupt and completion; and its event counts. */
bool check_job(struct check_run *run, struct job *job);
/* NULL stands for no events. */
bool check_events(struct check_run *run, const struct job *job, const uint64_t *want);

/* Each says what was seen, and gives what the stage should return. */
bool check_pass(struct check_run *run, const char *format, ...) PRINTF_LIKE(2, 3);
bool check_fail(struct check_run *run, const char *format, ...) PRINTF_LIKE(2, 3);
bool check_skip(struct check_run *run, const char *reason);
/* Puts @what before the failure that was seen. */
bool check_blame(struct check_run *run, const char *what);

/* Fails the stage with libqrt's message unless @status is QRT_OK. */
bool check_call(struct check_run *run, enum qrt_status status);

#endif /* QRT_TOOL_CHECKS_H */
