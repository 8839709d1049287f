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
	/* Su and Sv. Default: the largest finite magnitude in each operand of each command. */
	double full_scale;
	uint64_t seed;
	/*
	 * The device's periodic function, sampled at 2 pi i / tcos_count and joined by straight
	 * lines. Default: the cosine.
	 */
	const float *tcos;
	size_t tcos_count;
};

/*
 * A model's noise depends on its seed and on how many commands it has computed. So a new model with
 * the same seed repeats the same noise.
 */
struct qrt_analog;

/* Creates a model from @params. The tcos table is copied. */
QRT_API enum qrt_status qrt_analog_create(const struct qrt_analog_params *params,
					  struct qrt_analog **model);

/* Releases a model. It lives on while a thread has it set, or a job uses it. */
QRT_API void qrt_analog_release(struct qrt_analog *model);

/* Fills in @params with the model's parameters. params->tcos is valid as long as the model is. */
QRT_API enum qrt_status qrt_analog_get_params(const struct qrt_analog *model,
					      struct qrt_analog_params *params);

/*
 * Creates a model from a profile. A profile is a versioned text file of the parameters, such as
 * qrt_analog_save() and `qrt characterize` write.
 */
QRT_API enum qrt_status qrt_analog_load(const char *path, struct qrt_analog **model);

/* Writes the model's parameters to a profile, which qrt_analog_load() reads. */
QRT_API enum qrt_status qrt_analog_save(const struct qrt_analog *model, const char *path);

#endif /* QRT_ANALOG_H */
