/* SPDX-License-Identifier: MIT */
/* The simulated card with its real firmware, in a host that is only memory and an interrupt line. */
#ifndef TESTS_RIG_H
#define TESTS_RIG_H

#include <card.h>
#include <core/util.h>
#include <qnpu_fw.h>
#include <qnpu_hw.h>
#include <qnpu_validate.h>

#include "../unit/runner.h"
#include "commands.h"

struct image {
	size_t size;
	struct qnpu_fw_header header;
	uint8_t payload[QNPU_FW_MAX_PAYLOAD + 1];
};

struct rig {
	struct card *card;
	struct qnpu_shared *shared;
	struct image *image; /* as built, for a test to change before rig_boot() */
	struct qnpu_slot *slots;
	struct qnpu_cmd *commands;
	uint32_t submitted;
	uint16_t *data; /* one page, which is slot 0 at first */
};

extern struct rig rig;

/* Fixtures. The second leaves the firmware running. */
void rig_power_on(void);
void rig_start(void);
void rig_stop(void);

void image_load(struct image *image);
void image_seal(struct image *image);

/* Zeroed pages of host memory. */
void *rig_pages(size_t count);
uint64_t rig_address(const void *memory);
/* Maps one page of a buffer, making tables as needed. */
void rig_map(struct qnpu_slot *slot, uint64_t offset, void *page);

uint32_t rig_read(uint32_t offset);
void rig_write(uint32_t offset, uint32_t value);
uint64_t rig_get(enum sim_control control);
void rig_set(enum sim_control control, uint64_t value);
/* Returns once the control has this value. */
void rig_await(enum sim_control control, uint64_t value);
/* The offset of a capability in config space. */
uint32_t rig_capability(uint8_t id);
void rig_enable(void);

/* Each returns the state that follows. */
uint32_t rig_reset(void);
uint32_t rig_boot(void);

/* Submits the first @count of rig.commands. */
void rig_submit(uint32_t count);
struct qnpu_completion *rig_completion(uint32_t number);
/* Submits, and waits for the card's interrupt. */
struct qnpu_completion *rig_run(uint32_t count);
/* Runs a job, and checks its result. */
void rig_check_works(void);

#endif /* TESTS_RIG_H */
