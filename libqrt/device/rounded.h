/* SPDX-License-Identifier: MIT */
/* Which commands a device with QRT_CAP_BF16_ROUNDED takes. */
#ifndef QRT_DEVICE_ROUNDED_H
#define QRT_DEVICE_ROUNDED_H

#include <qnpu_cmd.h>
#include <qrt/context.h>

/* The QNPU_CAP_* bits of the units that it has, in whole or in part. */
static inline uint32_t qrt_caps_units(uint32_t caps)
{
	return caps & QRT_CAP_BF16_ROUNDED ? caps | QNPU_CAP_BF16 : caps;
}

/* Whether @cmd needs a sum that has not been rounded, which a device with @caps cannot give. */
static inline bool qrt_cmd_needs_wide_sum(uint32_t caps, const struct qnpu_cmd *cmd)
{
	return caps & QRT_CAP_BF16_ROUNDED && cmd->opcode == QNPU_OP_MATVEC &&
	       (cmd->operand[QNPU_OUT].dtype != QNPU_DTYPE_BF16 || cmd->operand[QNPU_IN2].dtype ||
		cmd->param.matvec.scale != QNPU_SCALE_ONE || cmd->param.matvec.activation);
}

#endif /* QRT_DEVICE_ROUNDED_H */
