// SPDX-License-Identifier: MIT
/* Times qrt_nn_linear() on the emulator beside OpenBLAS's float32 routines, on the same values. */
#include <cblas.h>
#include <err.h>
#include <math.h>
#include <qrt/qrt.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/util.h"

#define ROUNDS 3
#define ROUND_NS (INT64_C(150) * NSEC_PER_MSEC)
#define BATCH_NS (INT64_C(2) * NSEC_PER_MSEC)
/* Long enough for one library's idle threads to stop spinning, and leave the other its cores. */
#define SETTLE_US 250000

struct workload {
	int batch, inputs, outputs;
	struct qrt_context *context;
	struct qrt_tensor *x, *w; /* bfloat16 */
	struct qrt_tensor *wide_x, *wide_w, *wide_y; /* float32 */
};

static void check(enum qrt_status status)
{
	if (status)
		errx(EXIT_FAILURE, "%s", qrt_error_message());
}

static float *floats(const struct qrt_tensor *tensor)
{
	return qrt_tensor_get_data(tensor);
}

/* Both sides get pooled memory, and so huge pages. */
static void make_matrix(int rows, int cols, struct qrt_tensor **narrow, struct qrt_tensor **wide)
{
	check(qrt_tensor_create(QRT_FLOAT32, 2, (int64_t[]){ rows, cols }, wide));
	for (size_t i = 0; i < qrt_tensor_get_count(*wide); i++)
		floats(*wide)[i] = (float)(2 * drand48() - 1);
	check(qrt_tensor_cast(*wide, QRT_BFLOAT16, NULL, NULL, narrow));
	check(qrt_tensor_cast(*narrow, QRT_FLOAT32, NULL, NULL, wide));
}

/* With the result's allocation, which the peer is spared. */
static void run_ours(const struct workload *w)
{
	struct qrt_tensor *y = NULL;

	check(qrt_nn_linear(w->context, w->x, w->w, NULL, &y));
	qrt_tensor_release(y);
}

static void run_peer(const struct workload *w)
{
	if (w->batch == 1)
		cblas_sgemv(CblasRowMajor, CblasNoTrans, w->outputs, w->inputs, 1,
			    floats(w->wide_w), w->inputs, floats(w->wide_x), 1, 0,
			    floats(w->wide_y), 1);
	else
		cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, w->batch, w->outputs,
			    w->inputs, 1, floats(w->wide_x), w->inputs, floats(w->wide_w),
			    w->inputs, 0, floats(w->wide_y), w->outputs);
}

static void compare_results(const struct workload *w)
{
	struct qrt_tensor *y = NULL, *wide = NULL;

	run_peer(w);
	check(qrt_nn_linear(w->context, w->x, w->w, NULL, &y));
	check(qrt_tensor_cast(y, QRT_FLOAT32, NULL, NULL, &wide));
	for (size_t i = 0; i < qrt_tensor_get_count(wide); i++) {
		float ours = floats(wide)[i], theirs = floats(w->wide_y)[i];

		if (!(fabsf(ours - theirs) <= fabsf(theirs) * 0x1p-8f + 1e-3f))
			errx(EXIT_FAILURE, "element %zu is %g, but OpenBLAS has %g", i, ours,
			     theirs);
	}
	qrt_tensor_release(y);
	qrt_tensor_release(wide);
}

/* The best time of one call, in milliseconds. Short calls are timed in batches. */
static double time_round(void (*run)(const struct workload *), const struct workload *w)
{
	double best = INFINITY;

	usleep(SETTLE_US);
	for (int64_t end = qrt_now_ns() + ROUND_NS; qrt_now_ns() < end;) {
		int64_t count = 1 + (int64_t)(BATCH_NS / best), start = qrt_now_ns();

		for (int64_t i = 0; i < count; i++)
			run(w);
		best = fmin(best, (double)(qrt_now_ns() - start) / (double)count);
	}
	return best / NSEC_PER_MSEC;
}

static void measure(const struct workload *w, int threads)
{
	double ours = INFINITY, peer = INFINITY;
	char shape[32];

	check(qrt_config_set(
		&(struct qrt_config){ .size = sizeof(struct qrt_config), .threads = threads }));
	openblas_set_num_threads(threads);
	compare_results(w);
	for (int round = 0; round < ROUNDS; round++) {
		ours = fmin(ours, time_round(run_ours, w));
		peer = fmin(peer, time_round(run_peer, w));
	}

	snprintf(shape, sizeof(shape), "%dx%dx%d", w->batch, w->inputs, w->outputs);
	printf("%-16s %7d %10.4g %10.4g %8.1f %6.2f\n", shape, threads, ours, peer,
	       2e-6 * w->batch * w->inputs * w->outputs / ours, peer / ours);
}

int main(void)
{
	struct workload workloads[] = {
		{ .batch = 1, .inputs = 4096, .outputs = 4096 },
		{ .batch = 128, .inputs = 32, .outputs = 64 },
		{ .batch = 64, .inputs = 1024, .outputs = 1024 },
		{ .batch = 1024, .inputs = 1024, .outputs = 1024 },
	};
	struct qrt_config config = { .size = sizeof(config) };
	struct qrt_context *context = NULL;

	check(qrt_context_open("emu", NULL, &context));
	check(qrt_config_get(&config));
	printf("qrt %s on %s, beside %s\n", qrt_version_get(), config.isa, openblas_get_config());
	printf("%-16s %7s %10s %10s %8s %6s\n", "linear, from C", "threads", "ours, ms", "peer, ms",
	       "GFLOP/s", "ratio");

	for (struct workload *w = workloads; w < workloads + ARRAY_SIZE(workloads); w++) {
		w->context = context;
		make_matrix(w->batch, w->inputs, &w->x, &w->wide_x);
		make_matrix(w->outputs, w->inputs, &w->w, &w->wide_w);
		check(qrt_tensor_create(QRT_FLOAT32, 2, (int64_t[]){ w->batch, w->outputs },
					&w->wide_y));
		for (int threads = 1; threads <= 2; threads++)
			measure(w, threads);
	}
	qrt_context_close(context);
	return EXIT_SUCCESS;
}
