/* SPDX-License-Identifier: MIT */
/* The command processor. */
#ifndef FIRMWARE_FIRMWARE_H
#define FIRMWARE_FIRMWARE_H

#include <qnpu_fw.h>
#include <stddef.h>

#include "board.h"

#define FIRMWARE_MAJOR 0
#define FIRMWARE_MINOR 3
#define FIRMWARE_PATCH 0
#define FIRMWARE_VERSION QNPU_FW_VERSION(FIRMWARE_MAJOR, FIRMWARE_MINOR, FIRMWARE_PATCH)
#define FIRMWARE_INTERFACE QNPU_VERSION(QNPU_INTERFACE_MAJOR, QNPU_INTERFACE_MINOR)

/* ring.c. start.S calls the first once, and the second whenever the doorbell wakes the CPU. */
void firmware_start(void);
void firmware_poll(void);

/* job.c. Fills in all of @result but its sequence. */
void job_run(const struct qnpu_descriptor *job, struct qnpu_completion *result);

/* shared.c. If the shared area is out of reach, these crash the card and return false. */
#define SHARED(member) offsetof(struct qnpu_shared, member)
bool shared_read(__u32 offset, void *data, __u32 size);
bool shared_write(__u32 offset, void *data, __u32 size);
void firmware_panic(enum qnpu_crash_cause cause, __u32 detail);

/* log.c. The format knows only %u and %s; a newline is added. */
bool log_start(void);
__attribute__((format(printf, 1, 2))) bool log_line(const char *format, ...);

#endif /* FIRMWARE_FIRMWARE_H */
