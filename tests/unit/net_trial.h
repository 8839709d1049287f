/* SPDX-License-Identifier: MIT */
/* A product or a convolution through ops/net, and its oracle in float64. */
#ifndef TESTS_UNIT_NET_TRIAL_H
#define TESTS_UNIT_NET_TRIAL_H

#include "net_support.h"

/* One product, in memory that every variant of a backend reaches. */
struct trial {
	int number;
	struct qrt_context *context;
	struct qrt_tensor *out, *a, *b, *bias, *residual, *scales, *zeros;
	struct qrt_tensor *factor; /* what b stands for, in float64 */
	struct qrt_weights_source source; /* with values if b is a constant */
	struct qrt_net_window window;
	int64_t groups; /* 0 for a matrix product */
	float scale;
	struct qrt_function activation;
	bool in_place; /* the output starts as a copy of the residual, and takes its place */
	uint64_t *events; /* if set, a run leaves its counts there */
};

void release_trial(struct trial *t);

/* Draws b in bfloat16. */
void draw_wide(struct trial *t, bool constant, size_t rank, const int64_t *shape);

/* Runs the trial as @variant would, and returns a copy of the result. */
struct qrt_tensor *run_trial(const struct trial *t, enum variant variant);

void check_values(const struct trial *t, struct qrt_tensor *const results[], size_t count,
		  bool stepwise);

#endif /* TESTS_UNIT_NET_TRIAL_H */
