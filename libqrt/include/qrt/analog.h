/* SPDX-License-Identifier: MIT */
/*
 * A what-if model of an analog multiplier, calibrated against no real card. While one is set as
 * qrt_config.analog, the emulator replaces each bfloat16 product u * v with
 *
 *	Su * Sv * Qadc(Qdac(u / Su) * Qdac(v / Sv) + noise * g)
 *
 * where Q clips to [-1, 1] and rounds, and g is a standard normal value. See docs/analog.md.
 */
#ifndef QRT_ANALOG_H
#define QRT_ANALOG_H

#include <qrt/error.h>
#include <stddef.h>
#include <stdint.h>

#define QRT_ANALOG_MAX_BITS 24
#define QRT_ANALOG_MAX_TCOS 65536

struct qrt_analog_params {
	size_t size;
	/* From 2 to QRT_ANALOG_MAX_BITS, the sign included; 0 clips but does not round. */
	uint32_t dac_bits, adc_bits;
	double noise;
	/* S. Default: the largest finite magnitude in each operand of each command. */
	double full_scale;
	uint64_t seed;
	/* tcos at 2 pi i / tcos_count, joined by straight lines. Default: the cosine. */
	const float *tcos;
	size_t tcos_count;
};

/* A model numbers the commands that it computes, so a new one repeats the same noise. */
struct qrt_analog;

/* The table is copied. */
QRT_API enum qrt_status qrt_analog_create(const struct qrt_analog_params *params,
					  struct qrt_analog **model);

/* A thread that has the model set, and a job that uses it, keep it alive. */
QRT_API void qrt_analog_release(struct qrt_analog *model);

/* params->tcos lasts as long as the model. */
QRT_API enum qrt_status qrt_analog_get_params(const struct qrt_analog *model,
					      struct qrt_analog_params *params);

/* A profile is a versioned text file of the parameters, as `qrt characterize` writes. */
QRT_API enum qrt_status qrt_analog_load(const char *path, struct qrt_analog **model);
QRT_API enum qrt_status qrt_analog_save(const struct qrt_analog *model, const char *path);

#endif /* QRT_ANALOG_H */
