/* SPDX-License-Identifier: MIT */
#ifndef QRT_CORE_ANALOG_H
#define QRT_CORE_ANALOG_H

#include <qrt/analog.h>
#include <stdatomic.h>
#include <stdbool.h>

/* Counts magnitudes by their exponent and the first three bits after it. */
#define QRT_HISTOGRAM_SHIFT 20
#define QRT_HISTOGRAM_BINS (255 << 3)

struct qrt_histogram {
	_Atomic uint64_t counts[QRT_HISTOGRAM_BINS];
};

/* What a model from qrt_analog_observe() has seen. */
struct qrt_observations {
	struct qrt_analog *subject;
	/* If so, the inputs' scale is still to be found, and the sums are in units of Sv alone. */
	bool finds_input_range;
	struct qrt_histogram inputs, sums;
};

struct qrt_analog {
	struct qrt_analog_params params;
	/* 1 unless a key after tcos is set. Version 1 scales each product before it is summed. */
	unsigned int version;
	struct qrt_observations *seen; /* NULL but in an observer */
	float tcos_peak; /* its largest magnitude */
	atomic_uint refs;
	_Atomic uint64_t commands; /* begun so far */
	float tcos[];
};

/* A converter's levels on each side of zero; 0 if it does not round. */
static inline float qrt_analog_levels(uint32_t bits)
{
	return bits ? (float)((1u << (bits - 1)) - 1) : 0;
}

/* Counts @value, unless it is zero or not finite. */
void qrt_histogram_add(struct qrt_histogram *histogram, float value);

/* Takes NULL too. */
struct qrt_analog *qrt_analog_hold(struct qrt_analog *model);

/* Makes @model, or none, the one that the calling thread keeps alive until it ends. */
enum qrt_status qrt_analog_keep(struct qrt_analog *model);

#endif /* QRT_CORE_ANALOG_H */
