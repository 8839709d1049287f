/* SPDX-License-Identifier: MIT */
/*
 * A what-if model of an analog multiplier, calibrated against no real card. While one is set as
 * qrt_config.analog, the emulator replaces each bfloat16 product u * v with
 *
 *	Su * Sv * Qadc(Qdac(u / Su) * Qdac(v / Sv) + noise * g)
 *
 * where Q clips to [-1, 1] and rounds, and g is a standard normal value. A matrix product can also
 * be cut into tiles, with errors in its weights and its partial sums. See docs/analog.md.
 */
#ifndef QRT_ANALOG_H
#define QRT_ANALOG_H

#include <qrt/error.h>
#include <stddef.h>
#include <stdint.h>

#define QRT_ANALOG_MAX_BITS 24
#define QRT_ANALOG_MAX_TCOS 65536

/* Which values share an automatic scale. */
enum qrt_analog_scaling {
	QRT_SCALING_COMMAND = 0, /* all of an operand of a command */
	QRT_SCALING_ROW = 1, /* one input vector, or one output's weights, within a tile */
};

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
	uint32_t scaling; /* enum qrt_analog_scaling */

	/* The rest apply to matrix products and convolutions. Noises are standard deviations. */
	uint32_t sum_adc_bits; /* of the converter that reads each partial sum */
	uint64_t tile; /* terms in a partial sum. Default: all. */
	double input_range; /* Su, in place of full_scale */
	/*
	 * That converter's range, in units of Su * Sv. Default: the root of the number of terms,
	 * doubled as often as a sum needs.
	 */
	double sum_range;
	double sum_noise; /* as a share of that range */
	double weight_noise; /* as a share of Sv; the same weights always get the same error */
	/* Each weight is multiplied by drift_time ^ -max(drift + drift_spread * g, 0). */
	double drift, drift_spread;
	double drift_time; /* t / t0, at least 1 */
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

/*
 * Creates a model for calibrating @model. While it is set, products have no noise and no rounding,
 * and it counts the magnitudes of their inputs and partial sums.
 */
QRT_API enum qrt_status qrt_analog_observe(struct qrt_analog *model, struct qrt_analog **observer);

/*
 * Creates the observed model again, with the input_range and sum_range that give the least squared
 * error on what @observer has seen. Ranges that were set stay, and so do inputs scaled by rows.
 */
QRT_API enum qrt_status qrt_analog_calibrate(const struct qrt_analog *observer,
					     struct qrt_analog **model);

#endif /* QRT_ANALOG_H */
