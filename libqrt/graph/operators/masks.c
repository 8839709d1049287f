// SPDX-License-Identifier: MIT
#include "graph/operators/masks.h"

#include <float.h>
#include <math.h>

#include "graph/operators/products.h"

#define TASK_ELEMENTS ((size_t)1 << 16)

/* A dense mask of bools, and what is made of it. */
struct reopening {
	const uint8_t *shown;
	float *added, *seeing;
	size_t rows, cols, task_rows;
};

struct qrt_tensor qrt_mask_as_floats(struct qrt_site *site, const struct qrt_tensor *mask)
{
	struct qrt_tensor open, shut, floats;

	if (mask->dtype != QRT_BOOL)
		return qrt_site_as(site, mask, QRT_FLOAT32, false);
	open = qrt_site_scalar(site, 0);
	shut = qrt_site_scalar(site, -INFINITY);
	floats = qrt_site_temporary(site, QRT_FLOAT32, mask->rank, mask->shape);
	qrt_site_map(site, QRT_WHERE, &floats, mask, &open, &shut);
	return floats;
}

static void reopen_task(void *arg, size_t task, void *scratch)
{
	const struct reopening r = *(const struct reopening *)arg;

	(void)scratch;
	for (size_t row = task * r.task_rows; row < MIN((task + 1) * r.task_rows, r.rows); row++) {
		const uint8_t *shown = r.shown + row * r.cols;
		float *added = r.added + row * r.cols, hidden;
		size_t first = 0;

		while (first < r.cols && !shown[first])
			first++;
		r.seeing[row] = first < r.cols;
		hidden = first < r.cols ? -INFINITY : 0;
#pragma omp simd
		for (size_t i = 0; i < r.cols; i++)
			added[i] = shown[i] ? 0 : hidden;
	}
}

/* No command reads bools, so the host may as well do it all in one pass. */
static void reopen_bools(struct qrt_site *site, const struct qrt_tensor *added,
			 const struct qrt_tensor *seeing, const struct qrt_tensor *mask)
{
	struct reopening r = {
		.shown = qrt_site_as(site, mask, QRT_BOOL, true).data,
		.added = added->data,
		.seeing = seeing->data,
		.rows = qrt_tensor_get_count(seeing),
		.cols = mask->shape[3],
		.task_rows = howmany(TASK_ELEMENTS, mask->shape[3]),
	};

	qrt_record_tasks(site->rec, howmany(r.rows, r.task_rows), reopen_task, &r, sizeof(r));
}

/* out = 0 where slope * in + offset is at most 0, and 1 where that is at least 1. */
static void threshold(struct qrt_site *site, const struct qrt_tensor *out,
		      const struct qrt_tensor *in, float slope, float offset)
{
	qrt_net_each(site->rec, (struct qrt_function){ QRT_FN_HARD_SIGMOID, slope, offset }, out,
		     in, NULL);
}

static void reopen_floats(struct qrt_site *site, const struct qrt_tensor *added,
			  const struct qrt_tensor *seeing, const struct qrt_tensor *mask)
{
	struct qrt_tensor divisor = qrt_site_temporary(site, QRT_FLOAT32, 4, mask->shape);
	struct qrt_tensor blind = qrt_site_temporary(site, QRT_FLOAT32, 4, seeing->shape);

	threshold(site, &divisor, mask, FLT_MIN, 8); /* 0 only for minus infinity */
	qrt_site_reduce(site, QRT_REDUCE_MEAN, 1u << 3, seeing, &divisor);
	threshold(site, seeing, seeing, FLT_MAX, 0);
	threshold(site, &blind, seeing, -1, 1);
	/* Dividing by 0 brings back the infinities of the rows that see a key. */
	qrt_net_each(site->rec, QRT_FUNCTION(ADD), &divisor, &divisor, &blind);
	qrt_net_each(site->rec, (struct qrt_function){ QRT_FN_CLAMP, -FLT_MAX, INFINITY }, added,
		     mask, NULL);
	qrt_net_each(site->rec, QRT_FUNCTION(DIV), added, added, &divisor);
}

struct qrt_tensor qrt_mask_reopen(struct qrt_site *site, struct qrt_tensor *mask)
{
	struct qrt_tensor given = qrt_raised(mask, 4), seeing;
	struct qrt_shape rows = qrt_reduced_shape(&given, 1u << 3, true);

	*mask = qrt_site_temporary(site, QRT_FLOAT32, 4, given.shape);
	seeing = qrt_site_temporary(site, QRT_FLOAT32, 4, rows.extent);
	if (!site->rec->status)
		(given.dtype == QRT_BOOL ? reopen_bools : reopen_floats)(site, mask, &seeing,
									 &given);
	return seeing;
}
