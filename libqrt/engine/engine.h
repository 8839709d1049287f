/* SPDX-License-Identifier: MIT */
/* Executes card commands on the CPU: the emulator's core, and the simulated card's datapath. */
#ifndef QRT_ENGINE_ENGINE_H
#define QRT_ENGINE_ENGINE_H

#include <qnpu_cmd.h>
#include <qrt/error.h>
#include <stdint.h>

/* The units that the engine implements, and how it behaves. */
#define QRT_ENGINE_CAPS                                                                        \
	(QNPU_CAP_DMA | QNPU_CAP_BF16 | QNPU_CAP_SF16 | QNPU_CAP_EVENTS | QNPU_CAP_EXACT_COS | \
	 QRT_CAPS_OF_1_1)
#define QRT_CAPS_OF_1_1 (QNPU_CAP_BATCH | QNPU_CAP_CONV | QNPU_CAP_VECTOR | QNPU_CAP_NARROW)

/*
 * Runs a command that the validator accepted, with the calling thread's configuration, and adds
 * its numeric events to @events. @slots holds the address of each buffer. Only the elements of the
 * operands are touched, never the gaps between them.
 *
 * The bits of the result depend on the command's shape, the operands' values and the instruction
 * set; never on addresses or the number of threads. Nor do they depend on strides, except that
 * LINEAR on one vector sums in another order if the other factor is dense in k, and is narrow or
 * differs along a batch.
 */
enum qrt_status qrt_engine_run(const struct qnpu_cmd *cmd, void *const slots[],
			       uint64_t events[QNPU_MAX_EVENTS]);

#endif /* QRT_ENGINE_ENGINE_H */
