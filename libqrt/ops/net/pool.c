// SPDX-License-Identifier: MIT
/*
 * Pooling. The float32 sum of a large window would drift, so its mean is taken along one axis and
 * then along the other. If one axis alone is too long, the host sums it in double.
 */
#include "kernels/vector.h"
#include "ops/net/parts.h"
#include "ops/sums.h"

/* The host sums this many channels together, since they usually lie side by side. */
#define LANES 32

/* Means along one axis of an image. */
struct line_means {
	struct qrt_tensor out, in;
	struct qrt_net_window window;
	size_t axis; /* of the window */
	bool padded;
};

static char *element(const struct qrt_tensor *t, const int64_t index[4])
{
	ptrdiff_t offset = 0;

	for (size_t axis = 0; axis < 4; axis++)
		offset += index[axis] * t->strides[axis];
	return (char *)t->data + offset * (ptrdiff_t)qrt_dtype_get_size(t->dtype);
}

/* Sums @lanes channels over the window of the result at @index. Returns how many taps exist. */
static int64_t sum_window(const struct line_means *m, const int64_t index[4], int64_t lanes,
			  double *sums)
{
	const struct qrt_net_window *w = &m->window;
	int64_t size = (int64_t)qrt_dtype_get_size(m->in.dtype), along = 2 + (int64_t)m->axis;
	int64_t start = index[along] * w->stride[m->axis] - w->padding[m->axis];
	int64_t step = w->dilation[m->axis], first = howmany(MAX(-start, 0), step);
	int64_t end = MIN(w->kernel[m->axis], howmany(MAX(m->in.shape[along] - start, 0), step));
	int64_t corner[] = { index[0], index[1], index[2], index[3] };
	const char *line;

	corner[along] = 0;
	line = element(&m->in, corner);
	for (int64_t lane = 0; lane < lanes; lane++)
		sums[lane] = 0;
	for (int64_t tap = first; tap < end; tap++) {
		const char *pixel = line + (start + tap * step) * m->in.strides[along] * size;

		for (int64_t lane = 0; lane < lanes; lane++)
			sums[lane] += qrt_real_get(pixel + lane * m->in.strides[1] * size, size);
	}
	return MAX(end - first, 0);
}

static void means_task(void *arg, size_t task, void *scratch)
{
	const struct line_means *m = arg;
	const int64_t *shape = m->out.shape, groups = howmany(shape[1], LANES);
	int64_t row = (int64_t)task / shape[3], group = row / shape[2];
	int64_t index[] = { group / groups, group % groups * LANES, row % shape[2],
			    (int64_t)task % shape[3] };
	int64_t lanes = MIN(LANES, shape[1] - index[1]);
	double *sums = scratch;
	int64_t taps = sum_window(m, index, lanes, sums);

	for (int64_t lane = 0; lane < lanes; lane++, index[1]++) {
		float mean = (float)(sums[lane] /
				     (double)(m->padded ? m->window.kernel[m->axis] : taps));

		if (m->out.dtype == QRT_FLOAT32)
			*(float *)element(&m->out, index) = mean;
		else
			*(uint16_t *)element(&m->out, index) = bf16_from_f32(mean);
	}
}

/* @out and @in have the same size along the window's other axis. */
static void pool_along(struct qrt_recording *rec, enum qrt_net_pooling pooling,
		       const struct qrt_net_window *window, size_t axis,
		       const struct qrt_tensor *out, const struct qrt_tensor *in)
{
	struct line_means m = { qrt_tensor_borrow(out), qrt_tensor_borrow(in), *window, axis,
				pooling == QRT_NET_MEAN_PADDED };
	const int64_t *shape = out->shape;

	if (rec->status)
		return;
	m.window.kernel[!axis] = 1;
	m.window.stride[!axis] = 1;
	m.window.padding[!axis] = 0;
	if (MIN(window->kernel[axis], in->shape[2 + axis]) <= QRT_LONGEST_SUM) {
		qrt_net_pool_at_once(rec, pooling, &m.window, out, in);
		return;
	}
	rec->host_reason = "the mean is too long for float32 sums";
	qrt_record_tasks(rec, shape[0] * howmany(shape[1], LANES) * shape[2] * shape[3], means_task,
			 &m, sizeof(m));
}

void qrt_net_pool(struct qrt_recording *rec, enum qrt_net_pooling pooling,
		  const struct qrt_net_window *window, const struct qrt_tensor *out,
		  const struct qrt_tensor *in)
{
	int64_t terms = MIN(window->kernel[0], in->shape[2]) * MIN(window->kernel[1], in->shape[3]);
	struct qrt_tensor rows = qrt_tensor_borrow(in);

	if (rec->status || !qrt_tensor_get_count(out))
		return;
	if (pooling == QRT_NET_MAX || terms <= QRT_LONGEST_SUM) {
		qrt_net_pool_at_once(rec, pooling, window, out, in);
		return;
	}
	rows.shape[3] = out->shape[3];
	rows = qrt_net_temporary(rec, QRT_FLOAT32, &rows, true);
	pool_along(rec, pooling, window, 1, &rows, in);
	pool_along(rec, pooling, window, 0, out, &rows);
}
