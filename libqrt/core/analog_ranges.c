// SPDX-License-Identifier: MIT
/* Calibration: an analog model's ranges, from histograms of the values that it meets. */
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/analog.h"
#include "core/error.h"

void qrt_histogram_add(struct qrt_histogram *histogram, float value)
{
	float magnitude = fabsf(value);
	uint32_t bits;

	memcpy(&bits, &magnitude, sizeof(bits));
	if (isnormal(value))
		histogram->counts[bits >> QRT_HISTOGRAM_SHIFT]++;
}

/* The magnitude at which @bin ends. */
static double edge(size_t bin)
{
	return fmin(ldexp((double)(9 + bin % 8) / 8, (int)(bin / 8) - 127), FLT_MAX);
}

/* Of a converter's rounding error, as a share of its range. */
static double variance(uint32_t bits)
{
	return bits ? 1 / (12 * pow(qrt_analog_levels(bits), 2)) : 0;
}

/*
 * The range with the least squared error, where a value beyond it is clipped, and each has an error
 * of variance @share times its square. It is 0 if nothing was counted.
 */
static double best_range(const struct qrt_histogram *histogram, double share)
{
	double total = 0, best = 0, least = INFINITY;
	/* Of the values beyond the range: their number, and their excesses and the squares of those. */
	double count = 0, excess = 0, squares = 0;

	for (size_t bin = 0; bin < QRT_HISTOGRAM_BINS; bin++)
		total += (double)histogram->counts[bin];
	for (size_t bin = QRT_HISTOGRAM_BINS - 1; bin && count < total; bin--) {
		double range = edge(bin), width = range - edge(bin - 1);
		double error = squares + total * share * range * range;

		if (error <= least) {
			least = error;
			best = range;
		}
		count += (double)histogram->counts[bin];
		squares += width * (2 * excess + count * width);
		excess += count * width;
	}
	return best;
}

enum qrt_status qrt_analog_observe(struct qrt_analog *model, struct qrt_analog **observer)
{
	struct qrt_analog_params ideal = { .size = sizeof(ideal) };
	struct qrt_observations *seen;
	enum qrt_status status;

	if (!model || !observer)
		return qrt_fail_null(model ? "observer" : "model");
	ideal.scaling = model->params.scaling;
	ideal.tile = model->params.tile ?: UINT32_MAX;
	ideal.full_scale = model->params.full_scale;
	ideal.input_range = model->params.input_range;
	ideal.tcos = model->params.tcos;
	ideal.tcos_count = model->params.tcos_count;

	seen = calloc(1, sizeof(*seen));
	status = seen ? qrt_analog_create(&ideal, observer) : qrt_fail_memory(sizeof(*seen));
	if (status || !seen) {
		free(seen);
		return status;
	}
	seen->subject = qrt_analog_hold(model);
	seen->finds_input_range = ideal.scaling == QRT_SCALING_COMMAND && ideal.full_scale == 0 &&
				  ideal.input_range == 0;
	(*observer)->seen = seen;
	return QRT_OK;
}

enum qrt_status qrt_analog_calibrate(const struct qrt_analog *observer, struct qrt_analog **model)
{
	const struct qrt_observations *seen;
	struct qrt_analog_params p;
	double unit = 1;

	if (!observer)
		return qrt_fail_null("observer");
	seen = observer->seen;
	if (!seen)
		return qrt_fail(QRT_ERR_ARGUMENT, "observer is not from qrt_analog_observe()");
	p = seen->subject->params;
	if (seen->finds_input_range) {
		p.input_range = best_range(&seen->inputs, variance(p.dac_bits) + p.noise * p.noise +
								  variance(p.adc_bits));
		unit = p.input_range;
	}
	if (p.sum_range == 0 && unit != 0 && (p.sum_adc_bits || p.sum_noise != 0)) {
		double share = variance(p.sum_adc_bits) + p.sum_noise * p.sum_noise;

		p.sum_range = best_range(&seen->sums, share) / unit;
	}
	return qrt_analog_create(&p, model);
}
