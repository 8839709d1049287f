// SPDX-License-Identifier: MIT
/* Takes jobs from the host's ring, and reports how they ended. */
#include <qnpu_validate.h>

#include "firmware.h"

/* The number of the last job taken. */
static __u32 taken;

void firmware_start(void)
{
	taken = 0;
	board_write(QNPU_REG_FW_INTERFACE, FIRMWARE_INTERFACE);
	board_write(QNPU_REG_FW_VERSION, FIRMWARE_VERSION);
	board_write(QNPU_REG_MAX_COMMANDS, QNPU_REF_MAX_COMMANDS);
	board_write(QNPU_REG_MAX_SLOTS, QNPU_REF_MAX_SLOTS);
	board_write64(QNPU_REG_MAX_WORK_LO, QNPU_REF_MAX_WORK);
	if (log_start())
		board_write(BOARD_READY, 1);
}

static bool log_fault(const struct qnpu_completion *result)
{
	static const char *const texts[] = {
		[QNPU_FAULT_BAD_DESCRIPTOR] = "bad descriptor or slot",
		[QNPU_FAULT_PAGE] = "page fault",
		[QNPU_FAULT_BUS] = "bus error",
		[QNPU_FAULT_UNIT] = "unit failed",
	};
	const char *text = "unknown fault";

	if (result->fault == QNPU_FAULT_BAD_COMMAND)
		text = qnpu_cmd_error_text(result->error);
	else if (result->fault <= QNPU_FAULT_UNIT)
		text = texts[result->fault];

	if (result->command == QNPU_NO_COMMAND)
		return log_line("job %u: %s", (unsigned int)result->sequence, text);
	return log_line("job %u: command %u: %s", (unsigned int)result->sequence,
			(unsigned int)result->command, text);
}

/* The sequence travels alone, since a bus need not keep the bytes of one write in order. */
static bool complete(struct qnpu_completion *result)
{
	__u32 entry = SHARED(completions) + result->sequence % QNPU_RING_ENTRIES * sizeof(*result);
	__u32 body = offsetof(struct qnpu_completion, sequence);

	if (!shared_write(entry, result, body) ||
	    !shared_write(entry + body, &result->sequence, sizeof(result->sequence)))
		return false;
	board_write(BOARD_INTERRUPT, 1);
	return true;
}

static bool serve(__u32 number)
{
	struct qnpu_completion result;
	struct qnpu_descriptor job;

	board_write(QNPU_REG_FW_COMMAND, 0);
	/* This comes before the descriptor is read, so that the host can withdraw a job safely. */
	board_write(QNPU_REG_FW_JOB, number);
	if (!shared_read(SHARED(jobs) + number % QNPU_RING_ENTRIES * sizeof(job), &job,
			 sizeof(job)))
		return false;

	job_run(&job, &result);
	result.sequence = number;
	/* If the completion is lost, this tells the host that the job did not hang. */
	board_write(QNPU_REG_FW_COMMAND, QNPU_FW_JOB_ENDED);
	if (result.fault && result.fault != QNPU_FAULT_WITHDRAWN && !log_fault(&result))
		return false;
	return complete(&result);
}

void firmware_poll(void)
{
	for (;;) {
		__u32 doorbell = board_read(QNPU_REG_DOORBELL);

		if (doorbell - taken > QNPU_RING_ENTRIES) {
			if (log_line("doorbell %u is out of range after job %u",
				     (unsigned int)doorbell, (unsigned int)taken))
				firmware_panic(QNPU_CRASH_DOORBELL, doorbell);
			return;
		}
		if (doorbell == taken || !serve(++taken))
			return;
	}
}
