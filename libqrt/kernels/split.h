/* SPDX-License-Identifier: MIT */
/* Takes float32 values apart into bfloat16 ones. */
#ifndef QRT_KERNELS_SPLIT_H
#define QRT_KERNELS_SPLIT_H

#include "kernels/dispatch.h"

/* The first three are truncated, so they share the value's sign and none of them overflows. */
enum qrt_part {
	QRT_PART_HIGH,
	QRT_PART_MIDDLE, /* NaN, as the low part is, if the value is not finite */
	QRT_PART_LOW,
	QRT_PART_NEAREST,
	QRT_PARTS,
};

#define QRT_MAX_TERMS 6

/* Which part each copy of a run gets. */
struct qrt_terms {
	size_t count;
	uint8_t part[QRT_MAX_TERMS];
};

/* The bits of the least nonzero magnitude, and of the greatest finite one. */
struct qrt_magnitudes {
	uint32_t least, greatest;
};

#define QRT_NO_MAGNITUDES ((struct qrt_magnitudes){ UINT32_MAX, 0 })

struct qrt_split_kernels {
	/* Writes a run for each term, @stride elements apart, and widens @seen to cover @src. */
	void (*split)(uint16_t *dst, size_t stride, const struct qrt_terms *terms, const float *src,
		      size_t count, struct qrt_magnitudes *seen);
};

QRT_KERNEL_FAMILY(qrt_split_kernels);

#endif /* QRT_KERNELS_SPLIT_H */
