/* SPDX-License-Identifier: MIT */
/*
 * A model's weights, arranged once as the kernels read them. Only the emulator gets them. A panel
 * takes exactly the memory of the QRT_PANEL rows that it holds, so to the validator they are still
 * an ordinary matrix.
 */
#ifndef QRT_ENGINE_ARRANGED_H
#define QRT_ENGINE_ARRANGED_H

#include "core/tensor.h"
#include "engine/command.h"
#include "kernels/matvec.h"

/* Flags of LINEAR and CONV that no device is offered: they are added after the validator has run. */
#define QRT_CMD_ARRANGED (1u << 15)
/*
 * In each row of in1, Winograd's form of the filter follows the plain one. The window is 3x3, with steps and
 * dilations of 1, and no addend is the output itself.
 */
#define QRT_CMD_WINOGRAD (1u << 14)
#define QRT_CMD_PRIVATE (QRT_CMD_ARRANGED | QRT_CMD_WINOGRAD)

struct qrt_arrangement {
	uint16_t flags; /* for the commands that read it; none if the weights cannot be arranged */
	size_t stride; /* elements from one row to the next */
	size_t size; /* in bytes */
};

/* @values is (outputs, depth), or filters (outputs, channels, kh, kw) that may have @unit_steps. */
struct qrt_arrangement qrt_plan_arrangement(const struct qrt_tensor *values, bool unit_steps);
enum qrt_status qrt_arrange_weights(void *to, const struct qrt_tensor *values,
				    struct qrt_arrangement how);

static inline struct qrt_panels qrt_command_panels(const struct qrt_command *command, size_t matrix)
{
	struct qrt_plane rows = qrt_command_plane(command, QNPU_IN1, matrix);

	return (struct qrt_panels){ rows.data, QRT_PANEL, QRT_PANEL * rows.stride[0] / 2 };
}

/* Runs @unit on the first matrix, with a copy of its arranged weights in plain rows. */
enum qrt_status qrt_run_with_plain_weights(qrt_unit_fn *unit, struct qrt_command *command);

#endif /* QRT_ENGINE_ARRANGED_H */
