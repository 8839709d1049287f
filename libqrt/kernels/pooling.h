/* SPDX-License-Identifier: MIT */
/* Pools work on several channels side by side, so that one kernel serves every window's shape. */
#ifndef QRT_KERNELS_POOLING_H
#define QRT_KERNELS_POOLING_H

#include "kernels/dispatch.h"

#define QRT_POOL_LANES 32

enum qrt_fold {
	QRT_FOLD_MAX, /* NaN wins */
	QRT_FOLD_SUM, /* the run is summed first, which keeps a large window precise */
	QRT_FOLD_SUM_IN_ORDER,
};

/* The pixels of a row that belong to one window. */
struct qrt_run {
	uint32_t first, end;
};

/* The running results of one window, in an order that is the kernels' own affair. */
struct qrt_totals {
	float lane[QRT_POOL_LANES];
};

struct qrt_pooling_kernels {
	/*
	 * Folds runs[i] of @pixels, which hold QRT_POOL_LANES values each, into totals[i]; if
	 * @first, into nothing.
	 */
	void (*fold)(enum qrt_fold fold, struct qrt_totals *totals, const uint16_t *pixels,
		     const struct qrt_run *runs, size_t count, bool first);
	/* Makes a pixel of each of @totals, divided by its divisor unless @divisors is NULL. */
	void (*finish)(uint16_t *pixels, const struct qrt_totals *totals, const float *divisors,
		       size_t count);
};

QRT_KERNEL_FAMILY(qrt_pooling_kernels);

#endif /* QRT_KERNELS_POOLING_H */
