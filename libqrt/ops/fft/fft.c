// SPDX-License-Identifier: MIT
/*
 * The four transforms, each as a forward one on rows that the host loads and stores. An inverse is
 * the conjugate of the conjugate's transform. A length with a large prime factor takes Bluestein's
 * way: between two products with a chirp, the transform is a convolution, which may be padded.
 */
#include <inttypes.h>
#include <math.h>
#include <qrt/fft.h>
#include <string.h>

#include "core/axes.h"
#include "core/dtype.h"
#include "core/error.h"
#include "core/result.h"
#include "core/trace.h"
#include "device/context.h"
#include "ops/cast.h"
#include "ops/fft/stages.h"

/* Rows go through all the stages in groups of about this many values, which stay in cache. */
#define GROUP_VALUES ((size_t)1 << 17)

/* A tensor as rows that lie along the transform's axis. */
struct signals {
	const struct qrt_tensor *tensor;
	struct qrt_axes rows;
	size_t count; /* of the values in a row that take part */
	ptrdiff_t step;
};

struct transform;

/* Handles values @from to @to of a row of the group. */
typedef void pass_fn(struct transform *t, size_t row, size_t from, size_t to);

struct transform {
	const char *name;
	bool inverse, real, rounded;
	size_t axis, length;
	double scale;
	struct signals src, dst;

	struct qrt_recording rec;
	struct qrt_fft_stages stages; /* they are longer than `length` only for Bluestein's way */
	struct qrt_roots half_turns; /* of twice the length, for the chirp */
	struct qrt_complex64 *filter; /* the spectrum of the conjugate chirp, or NULL */
	size_t first, rows; /* the group */
	pass_fn *pass;
	size_t width; /* of the pass */
	atomic_bool overflowed;
};

static void pass_task(void *arg, size_t task, void *scratch)
{
	struct transform *t = arg;
	size_t at = task * QRT_FFT_TASK, end = MIN(at + QRT_FFT_TASK, t->rows * t->width);

	(void)scratch;
	while (at < end) {
		size_t from = at % t->width, to = MIN(t->width, from + end - at);

		t->pass(t, at / t->width, from, to);
		at += to - from;
	}
}

/* Gives @pass the first @width values of each row of the group. */
static void run_pass(struct transform *t, pass_fn *pass, size_t width)
{
	t->pass = pass;
	t->width = width;
	qrt_record_tasks(&t->rec, howmany(t->rows * width, QRT_FFT_TASK), pass_task, t, sizeof(*t));
}

static struct qrt_complex conjugate(struct qrt_complex z)
{
	return (struct qrt_complex){ z.re, -z.im };
}

static struct qrt_complex chirp(const struct transform *t, uint64_t index)
{
	return qrt_root(&t->half_turns, index * index % (2 * t->length));
}

static struct qrt_complex read_value(const struct qrt_tensor *t, ptrdiff_t at)
{
	switch (t->dtype) {
	case QRT_FLOAT32:
		return (struct qrt_complex){ ((const float *)t->data)[at], 0 };
	case QRT_FLOAT64:
		return (struct qrt_complex){ ((const double *)t->data)[at], 0 };
	case QRT_COMPLEX64:
		return qrt_complex_widen(((const struct qrt_complex64 *)t->data)[at]);
	default:
		return ((const struct qrt_complex *)t->data)[at];
	}
}

static bool overflows(double value)
{
	return isinf((float)value) && !isinf(value);
}

static void load(struct transform *t, size_t row, size_t from, size_t to)
{
	ptrdiff_t start = qrt_axes_offset(&t->src.rows, t->first + row);
	struct qrt_complex64 *dst = t->stages.in + row * t->stages.length;
	bool halved = t->real && t->inverse;

	for (size_t j = from; j < to; j++) {
		/* A real signal's spectrum is its own conjugate, mirrored. */
		bool mirrored = halved && 2 * j > t->length && j < t->length;
		size_t index = mirrored ? t->length - j : j;
		struct qrt_complex z;

		if (index >= t->src.count) {
			dst[j] = (struct qrt_complex64){ 0 };
			continue;
		}
		z = read_value(t->src.tensor, start + (ptrdiff_t)index * t->src.step);
		if (halved && (!j || 2 * j == t->length))
			z.im = 0;
		if (overflows(z.re) || overflows(z.im))
			t->overflowed = true;
		if (t->inverse != mirrored)
			z = conjugate(z);
		dst[j] = qrt_complex_narrow(t->filter ? qrt_complex_mul(z, chirp(t, j)) : z);
	}
}

static void store(struct transform *t, size_t row, size_t from, size_t to)
{
	ptrdiff_t start = qrt_axes_offset(&t->dst.rows, t->first + row);
	const struct qrt_complex64 *src = t->stages.out + row * t->stages.length;
	double im_scale = t->inverse ? -t->scale : t->scale;
	void *data = t->dst.tensor->data;

	for (size_t k = from; k < to; k++) {
		struct qrt_complex z = qrt_complex_widen(src[k]);
		ptrdiff_t at = start + (ptrdiff_t)k * t->dst.step;
		struct qrt_complex64 value;

		if (t->filter)
			z = qrt_complex_mul(conjugate(z), chirp(t, k));
		value = (struct qrt_complex64){ (float)(z.re * t->scale),
						(float)(z.im * im_scale) };
		if (t->real && t->inverse)
			((float *)data)[at] = value.re;
		else
			((struct qrt_complex64 *)data)[at] = value;
	}
}

/* The conjugate chirp at each distance, round the padded row, with the convolution's scale. */
static void load_filter(struct transform *t, size_t row, size_t from, size_t to)
{
	(void)row;
	for (size_t j = from; j < to; j++) {
		size_t distance = MIN(j, t->stages.length - j);
		struct qrt_complex scale = { (distance < t->length) / (double)t->stages.length, 0 };

		t->stages.in[j] =
			qrt_complex_narrow(qrt_complex_mul(conjugate(chirp(t, distance)), scale));
	}
}

static void apply_filter(struct transform *t, size_t row, size_t from, size_t to)
{
	for (size_t k = from, at = row * t->stages.length + from; k < to; k++, at++)
		t->stages.in[at] = qrt_complex_narrow(conjugate(qrt_complex_mul(
			qrt_complex_widen(t->stages.out[at]), qrt_complex_widen(t->filter[k]))));
}

static void make_filter(struct transform *t)
{
	size_t padded = t->stages.length;

	t->filter = qrt_record_scratch(&t->rec, QNPU_DTYPE_F32, padded, 2).plane.data;
	if (!t->rec.status)
		t->rec.status = qrt_roots_init(&t->half_turns, 2 * t->length);
	t->rows = 1;
	run_pass(t, load_filter, padded);
	qrt_fft_stages_run(&t->stages, 1, false);
	if (!t->rec.status)
		memcpy(t->filter, t->stages.out, padded * sizeof(*t->filter));
}

/* A length from @least up that is a small number times a power of two. */
static size_t pad(size_t least)
{
	size_t unit = 1;

	while (least > 16 * unit)
		unit *= 2;
	return roundup(least, unit);
}

static enum qrt_status run(struct transform *t, struct qrt_context *context)
{
	size_t padded = qrt_has_radices(t->length) ? t->length : pad(2 * t->length - 1);
	size_t all = t->src.rows.count, group = MIN(howmany(GROUP_VALUES, padded), all);

	qrt_recording_begin(&t->rec, context);
	qrt_fft_stages_begin(&t->stages, &t->rec, group, padded);
	if (padded != t->length)
		make_filter(t);
	for (t->first = 0; t->first < all && !t->rec.status; t->first += group) {
		t->rows = MIN(group, all - t->first);
		run_pass(t, load, padded);
		if (t->overflowed && !t->rec.status)
			t->rec.status = qrt_fail(
				QRT_ERR_ARGUMENT,
				"%s: a value is too large for float32, in which it is computed",
				t->name);
		qrt_fft_stages_run(&t->stages, t->rows, t->rounded);
		if (t->filter) {
			run_pass(t, apply_filter, padded);
			qrt_fft_stages_run(&t->stages, t->rows, t->rounded);
		}
		run_pass(t, store, t->dst.count);
	}
	qrt_fft_stages_end(&t->stages);
	qrt_roots_release(&t->half_turns);
	return qrt_recording_end(&t->rec);
}

static void describe(struct signals *s, const struct qrt_tensor *tensor, size_t axis, size_t most)
{
	s->tensor = tensor;
	s->count = MIN((size_t)tensor->shape[axis], most);
	s->step = tensor->strides[axis];
	qrt_axes_init(&s->rows);
	for (size_t i = 0; i < tensor->rank; i++)
		if (i != axis)
			qrt_axes_append(&s->rows, tensor->shape[i], tensor->strides[i]);
}

static bool is_complex(enum qrt_dtype dtype)
{
	return dtype == QRT_COMPLEX64 || dtype == QRT_COMPLEX128;
}

static enum qrt_status check(struct transform *t, const struct qrt_tensor *values,
			     const struct qrt_fft_options *opt)
{
	int64_t axis = opt->axis ? *opt->axis : -1, rank = (int64_t)values->rank, length;

	if (qrt_dtype_is_packed(values->dtype) ||
	    (t->real && !t->inverse && is_complex(values->dtype)))
		return qrt_fail(QRT_ERR_DTYPE, "%s takes no %s values; they must be %s", t->name,
				qrt_dtype_get_name(values->dtype),
				is_complex(values->dtype) ? "real" : "unpacked");
	if (opt->norm > QRT_FFT_NORM_FORWARD || opt->compute_type > QRT_COMPUTE_BF16X3)
		return qrt_fail(QRT_ERR_ARGUMENT, "%s: the options have an unknown %s", t->name,
				opt->norm > QRT_FFT_NORM_FORWARD ? "norm" : "compute_type");
	if (axis < -rank || axis >= rank)
		return qrt_fail(QRT_ERR_SHAPE, "%s: an array of shape %s has no axis %" PRId64,
				t->name, qrt_tensor_text(values), axis);
	t->axis = axis < 0 ? axis + rank : axis;
	length = values->shape[t->axis];
	if (t->real && t->inverse && length <= QRT_FFT_MAX_LENGTH)
		length = 2 * (length - 1);
	length = opt->length ?: length;
	if (length < 1 || length > QRT_FFT_MAX_LENGTH)
		return qrt_fail(length < 1 ? QRT_ERR_SHAPE : QRT_ERR_LIMIT,
				"%s: the signal's length is %" PRId64
				", but must be from 1 to 2^28",
				t->name, length);

	t->length = length;
	t->rounded = opt->compute_type ? opt->compute_type == QRT_COMPUTE_BF16 :
					 values->dtype == QRT_BFLOAT16;
	if (opt->norm == QRT_FFT_NORM_ORTHO)
		t->scale = 1 / sqrt((double)length);
	else
		t->scale = t->inverse == (opt->norm == QRT_FFT_NORM_BACKWARD) ? 1 / (double)length :
										1;
	return QRT_OK;
}

static enum qrt_status transform(struct transform *t, struct qrt_context *context,
				 const struct qrt_tensor *values,
				 const struct qrt_fft_options *options, struct qrt_tensor **out)
{
	struct qrt_result result = { out, qrt_host_pool(), { values }, NULL };
	struct qrt_tensor *widened = NULL;
	int64_t shape[QRT_MAX_RANK];
	struct qrt_fft_options opt;
	enum qrt_status status = qrt_struct_read(&opt, sizeof(opt), options, "options");
	size_t bins;

	if (!status)
		status = qrt_context_require(context, QNPU_CAP_BF16, "Fourier transforms");
	if (!status)
		status = qrt_tensor_expect_host(values, "values") ?: check(t, values, &opt);
	if (status)
		return status;
	bins = t->real ? t->length / 2 + 1 : t->length;
	memcpy(shape, values->shape, sizeof(shape));
	shape[t->axis] = (int64_t)(t->inverse ? t->length : bins);
	status = qrt_result_begin(&result, t->real && t->inverse ? QRT_FLOAT32 : QRT_COMPLEX64,
				  values->rank, shape);
	if (status)
		return status;

	if (values->dtype != QRT_FLOAT32 && values->dtype != QRT_FLOAT64 &&
	    !is_complex(values->dtype))
		status = qrt_cast_into_pool(qrt_host_pool(), values, QRT_FLOAT32, NULL, NULL,
					    &widened);
	if (!status && qrt_tensor_get_count(result.tensor)) {
		describe(&t->src, widened ?: values, t->axis, t->inverse ? bins : t->length);
		describe(&t->dst, result.tensor, t->axis, SIZE_MAX);
		status = run(t, context);
	}
	qrt_tensor_release(widened);
	return qrt_result_end(&result, status);
}

enum qrt_status qrt_fft_forward(struct qrt_context *context, const struct qrt_tensor *values,
				const struct qrt_fft_options *options, struct qrt_tensor **out)
{
	QRT_TRACE_OP(values);
	struct transform t = { .name = "fft" };

	return transform(&t, context, values, options, out);
}

enum qrt_status qrt_fft_inverse(struct qrt_context *context, const struct qrt_tensor *values,
				const struct qrt_fft_options *options, struct qrt_tensor **out)
{
	QRT_TRACE_OP(values);
	struct transform t = { .name = "ifft", .inverse = true };

	return transform(&t, context, values, options, out);
}

enum qrt_status qrt_fft_real_forward(struct qrt_context *context, const struct qrt_tensor *values,
				     const struct qrt_fft_options *options, struct qrt_tensor **out)
{
	QRT_TRACE_OP(values);
	struct transform t = { .name = "rfft", .real = true };

	return transform(&t, context, values, options, out);
}

enum qrt_status qrt_fft_real_inverse(struct qrt_context *context, const struct qrt_tensor *values,
				     const struct qrt_fft_options *options, struct qrt_tensor **out)
{
	QRT_TRACE_OP(values);
	struct transform t = { .name = "irfft", .inverse = true, .real = true };

	return transform(&t, context, values, options, out);
}
