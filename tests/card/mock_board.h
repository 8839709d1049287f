/* SPDX-License-Identifier: MIT */
/* A board for the natively built firmware. It aborts if the firmware breaks a rule of the card. */
#ifndef TESTS_MOCK_BOARD_H
#define TESTS_MOCK_BOARD_H

#include <board.h>
#include <qnpu_validate.h>

#define MOCK_CAPS (QNPU_CAP_DMA | QNPU_CAP_BF16 | QNPU_CAP_SF16 | QNPU_CAP_EVENTS)
#define MOCK_NS_PER_COMMAND 0x100000001

struct mock {
	/* All the host's memory, above 4 GiB. */
	struct {
		struct qnpu_shared shared;
		struct qnpu_slot slots[QNPU_REF_MAX_SLOTS + 1];
		struct qnpu_cmd commands[QNPU_REF_MAX_COMMANDS + 1];
	} host;
	__u32 regs[BOARD_REGISTERS_SIZE / 4];

	/* If nonzero, that DMA or command from now fails, counting from 1. */
	unsigned int fail_dma;
	unsigned int fail_run;

	bool ready;
	bool dma_failed;
	enum qnpu_crash_cause panic;
	__u32 interrupts;
	__u32 runs; /* commands started; each that succeeds counts one event 0 */
	__u64 work; /* of the running job */
};

extern struct mock mock;

void mock_reset(void);
void mock_boot(void);
/* Points job @number at host.slots and host.commands. */
struct qnpu_descriptor *mock_describe(__u32 number, __u32 slot_count, __u32 command_count);
void mock_ring(__u32 doorbell);
struct qnpu_completion *mock_completion(__u32 number);

#endif /* TESTS_MOCK_BOARD_H */
