/* SPDX-License-Identifier: MIT */
/* Fits the analog model of <qrt/analog.h> to what a device computes. */
#ifndef QRT_TOOL_MEASURE_H
#define QRT_TOOL_MEASURE_H

#include <qrt/qrt.h>

/* Values of each factor. Every pair of them is multiplied twice. */
#define FACTORS 256
#define TCOS_POINTS 256

struct measurement {
	struct qrt_analog_params params; /* its tcos is the array below, or NULL for the cosine */
	float tcos[TCOS_POINTS];
	double tcos_deviation; /* the farthest that it lies from the cosine */

	bool rounded; /* the device gives its products only as bfloat16 */

	/* All as fractions of full scale. */
	double u[FACTORS], v[FACTORS];
	double products[2][FACTORS][FACTORS];
	double rms_error, max_error;
};

/* Returns an exit status. @m starts as zeros. */
int measure_device(struct qrt_context *context, uint32_t caps, struct measurement *m);

/*
 * The RMS error of sums of many products, as a share of the square of the full scale in @m. Returns
 * an exit status.
 */
int measure_sums(struct qrt_context *context, const struct measurement *m, double *error);

/* Whether the noise of that pair is a fair sample: no factor is near zero, and nothing clips. */
bool is_noise_sample(const struct measurement *m, int row, int col);

/* In plot.c. Saves the three charts as SVG, and returns an exit status. */
int plot_save(const char *path, const char *title, const struct measurement *m);

#endif /* QRT_TOOL_MEASURE_H */
