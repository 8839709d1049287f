// SPDX-License-Identifier: MIT
/* Operators that go between floats and small codes, with a scale and a zero point. */
#include <math.h>

#include "graph/operators/table.h"

#define SMALL_INTEGERS \
	(QRT_TYPE(QRT_INT8) | QRT_TYPE(QRT_UINT8) | QRT_TYPE(QRT_INT16) | QRT_TYPE(QRT_UINT16))

struct scaling {
	enum qrt_formula formula;
	const struct qrt_tensor *scale, *zero; /* the zero point is optional */
	int64_t axis, block; /* with a block of 0, the scale is one value or lies along the axis */
};

struct calibration {
	const float *x;
	size_t count;
	float *scale;
	uint8_t *zero;
};

struct unpacking {
	const uint8_t *in;
	uint8_t *out;
	size_t count, bits;
};

/*
 * Blocks number @first on along @axis, of which there are @count with @size elements each. Those
 * elements get a new last axis. In @tensor, one block begins @pitch entries after another.
 */
static struct qrt_tensor blocks_of(const struct qrt_tensor *tensor, size_t axis, int64_t first,
				   int64_t count, int64_t pitch, int64_t size)
{
	struct qrt_tensor view = qrt_sliced(tensor, axis, first * pitch, count, pitch);

	view.shape[view.rank] = size;
	view.strides[view.rank++] = tensor->strides[axis];
	return view;
}

static enum qrt_status scale_blocks(struct qrt_site *site, const struct scaling *s, size_t axis,
				    const struct qrt_tensor *out, const struct qrt_tensor *x)
{
	struct qrt_tensor wanted = qrt_tensor_borrow(x), to, from, scale, zero;
	int64_t size = x->shape[axis], block = MAX(MIN(s->block, size), 1), whole = size / block;

	wanted.shape[axis] = howmany(size, block);
	if (s->block < 0 || x->rank == QRT_MAX_RANK ||
	    !qrt_tensor_has_shape(s->scale, wanted.rank, wanted.shape))
		return qrt_bad_shape("scales of shape %s do not fit blocks of %" PRId64
				     " along axis %zu of %s",
				     qrt_tensor_text(s->scale), s->block, axis, qrt_tensor_text(x));

	/* The whole blocks, and then a short one. */
	for (int tail = 0; tail <= !!(size % block); tail++) {
		int64_t first = tail ? whole : 0, count = tail ? 1 : whole;

		to = blocks_of(out, axis, first, count, block, tail ? size % block : block);
		from = blocks_of(x, axis, first, count, block, tail ? size % block : block);
		scale = blocks_of(s->scale, axis, first, count, 1, 1);
		if (s->zero)
			zero = blocks_of(s->zero, axis, first, count, 1, 1);
		qrt_site_map(site, s->formula, &to, &from, &scale, s->zero ? &zero : NULL);
	}
	return QRT_OK;
}

static enum qrt_status apply_scaling(struct qrt_site *site, const struct scaling *s,
				     const struct qrt_tensor *out, const struct qrt_tensor *x)
{
	bool single = qrt_tensor_get_count(s->scale) == 1 && s->scale->rank <= 1;
	struct qrt_tensor scale, zero;
	enum qrt_status status;
	size_t axis = 0;

	if (s->zero && !(single && qrt_tensor_get_count(s->zero) == 1) &&
	    !qrt_tensor_has_shape(s->zero, s->scale->rank, s->scale->shape))
		return qrt_bad_shape("the zero point has shape %s, but the scale has %s",
				     qrt_tensor_text(s->zero), qrt_tensor_text(s->scale));
	if (!single) {
		status = qrt_axis(s->axis, x->rank, &axis);
		if (status || s->block)
			return status ? status : scale_blocks(site, s, axis, out, x);
		if (!qrt_tensor_has_shape(s->scale, 1, x->shape + axis))
			return qrt_bad_shape("scales of shape %s do not fit axis %zu of %s",
					     qrt_tensor_text(s->scale), axis, qrt_tensor_text(x));
	}
	scale = single ? qrt_expanded(s->scale, 0, NULL) : qrt_along(s->scale, axis, x->rank);
	if (s->zero)
		zero = single ? qrt_expanded(s->zero, 0, NULL) : qrt_along(s->zero, axis, x->rank);
	qrt_site_map(site, s->formula, out, x, &scale, s->zero ? &zero : NULL);
	return QRT_OK;
}

static enum qrt_status scale_linearly(struct qrt_site *site, enum qrt_formula formula,
				      enum qrt_dtype dtype)
{
	const struct qrt_tensor *x = qrt_site_input(site, 0), *out;
	struct scaling s = {
		.formula = formula,
		.scale = qrt_site_input(site, 1),
		.zero = qrt_site_input(site, 2),
		.axis = qrt_node_int(site->node, "axis", 1),
		.block = qrt_node_int(site->node, "block_size", 0),
	};
	enum qrt_status status = qrt_site_expect(site, 1, QRT_DEVICE_FLOATS);

	if (!status)
		status = qrt_site_output_like(site, 0, dtype, x, &out);
	return status ? status : apply_scaling(site, &s, out, x);
}

enum qrt_status qrt_lower_quantize(struct qrt_site *site)
{
	const uint32_t codes = SMALL_INTEGERS | QRT_EIGHT_BIT_FLOATS;
	const struct qrt_tensor *zero = qrt_site_input(site, 2);
	int64_t asked = qrt_node_int(site->node, "output_dtype", 0);
	int64_t precision = qrt_node_int(site->node, "precision", 0);
	enum qrt_dtype dtype = zero ? zero->dtype : asked ? qrt_onnx_dtype(asked) : QRT_UINT8;
	bool saturate = qrt_dtype_is_int(dtype) || qrt_node_int(site->node, "saturate", 1);
	enum qrt_status status = qrt_site_expect(site, 0, QRT_DEVICE_FLOATS | QRT_TYPE(QRT_INT32));

	if (!status)
		status = qrt_site_expect(site, 2, codes);
	if (status)
		return status;
	if (!(QRT_TYPE(dtype) & codes) || (asked && qrt_onnx_dtype(asked) != dtype))
		return qrt_unsupported("output_dtype %" PRId64 " is not supported", asked);
	if (precision && qrt_onnx_dtype(precision) != QRT_FLOAT32)
		return qrt_unsupported("precision %" PRId64 " is not supported", precision);
	return scale_linearly(site, saturate ? QRT_QUANTIZE : QRT_QUANTIZE_OVERFLOWING, dtype);
}

enum qrt_status qrt_lower_dequantize(struct qrt_site *site)
{
	enum qrt_status status =
		qrt_site_expect(site, 0,
				SMALL_INTEGERS | QRT_EIGHT_BIT_FLOATS | QRT_TYPE(QRT_INT32) |
					QRT_TYPE(QRT_FLOAT4_E2M1FN));

	if (!status)
		status = qrt_site_expect_like(site, 2, 0);
	return status ? status : scale_linearly(site, QRT_DEQUANTIZE, QRT_FLOAT32);
}

static void calibrate(void *arg, size_t task, void *scratch)
{
	const struct calibration *c = arg;
	float low = 0, high = 0;

	(void)task;
	(void)scratch;
	for (size_t i = 0; i < c->count; i++) {
		low = MIN(c->x[i], low);
		high = MAX(c->x[i], high);
	}
	*c->scale = high > low ? (high - low) / UINT8_MAX : 1;
	*c->zero = rintf(fminf(fmaxf(-low / *c->scale, 0), UINT8_MAX));
}

enum qrt_status qrt_lower_dynamic_quantize(struct qrt_site *site)
{
	const struct qrt_tensor *x = qrt_site_input(site, 0), *out;
	enum qrt_status status = qrt_site_expect(site, 0, QRT_DEVICE_FLOATS);
	struct qrt_tensor dense, scale, zero;
	struct calibration c;

	if (!status)
		status = qrt_site_output(site, 0, QRT_UINT8, x->rank, x->shape, NULL, &out);
	if (!status)
		status = qrt_site_optional_output(site, 1, QRT_FLOAT32, 0, NULL, &scale);
	if (!status)
		status = qrt_site_optional_output(site, 2, QRT_UINT8, 0, NULL, &zero);
	if (status)
		return status;
	dense = qrt_site_as(site, x, QRT_FLOAT32, true);
	c = (struct calibration){ dense.data, qrt_tensor_get_count(x), scale.data, zero.data };
	qrt_record_tasks(site->rec, 1, calibrate, &c, sizeof(c));
	qrt_site_map(site, QRT_QUANTIZE, out, &dense, &scale, &zero);
	return QRT_OK;
}

static enum qrt_status unpack_step(void *arg)
{
	const struct unpacking *u = arg;

	for (size_t i = 0; i < u->count; i++)
		u->out[i] = u->in[i * u->bits / 8] >> i * u->bits % 8 & ((1u << u->bits) - 1);
	return QRT_OK;
}

/* Gives each code in the dense @bytes a byte of its own. The first code is in the lowest bits. */
static struct qrt_tensor unpacked(struct qrt_site *site, const struct qrt_tensor *bytes,
				  size_t bits)
{
	struct qrt_tensor codes = qrt_tensor_borrow(bytes);
	struct unpacking u;

	codes.shape[codes.rank - 1] *= 8 / bits;
	codes = qrt_site_temporary(site, QRT_UINT8, codes.rank, codes.shape);
	u = (struct unpacking){ bytes->data, codes.data, qrt_tensor_get_count(&codes), bits };
	qrt_record_host(site->rec, unpack_step, &u, sizeof(u));
	return codes;
}

/* Checks the inputs: codes, indices, scales and zero points. */
static enum qrt_status check_block_gather(const struct qrt_site *site, int64_t bits, size_t *picked,
					  size_t *blocked)
{
	const struct qrt_tensor *table = qrt_site_input(site, 0);
	enum qrt_status status = qrt_site_expect(site, 0, QRT_TYPE(QRT_INT8) | QRT_TYPE(QRT_UINT8));

	if (!status)
		status = qrt_site_expect(site, 2, QRT_DEVICE_FLOATS);
	if (!status)
		status = qrt_site_expect_like(site, 3, 0);
	if (!status)
		status = qrt_axis(qrt_node_int(site->node, "gather_axis", 0), table->rank, picked);
	if (!status)
		status = qrt_axis(qrt_node_int(site->node, "quantize_axis", 1), table->rank,
				  blocked);
	if (status)
		return status;
	if (*picked == *blocked || (bits && *blocked != table->rank - 1))
		return qrt_unsupported("gather_axis %zu with quantize_axis %zu is not supported",
				       *picked, *blocked);
	for (size_t i = 2; i <= 3; i++) {
		const struct qrt_tensor *t = qrt_site_input(site, i);

		if (t && (t->rank != table->rank || t->shape[*picked] != table->shape[*picked]))
			return qrt_bad_shape("input %zu has shape %s, but the data has %s", i,
					     qrt_tensor_text(t), qrt_tensor_text(table));
	}
	return QRT_OK;
}

enum qrt_status qrt_lower_gather_block_quantized(struct qrt_site *site)
{
	const struct qrt_tensor *indices = qrt_site_input(site, 1), *out;
	/* Codes of a 4-bit type have been unpacked already. */
	bool four_bits = site->graph->values[site->node->inputs[0]].four_bits;
	int64_t bits = four_bits ? 0 : qrt_node_int(site->node, "bits", 4);
	struct qrt_tensor codes, scale, zero;
	struct scaling s = {
		.formula = QRT_DEQUANTIZE,
		.scale = &scale,
		.zero = qrt_site_input(site, 3),
		.block = qrt_node_int(site->node, "block_size", 128),
	};
	size_t picked, blocked;
	enum qrt_status status = check_block_gather(site, bits, &picked, &blocked);

	if (!status && !four_bits && bits != 2 && bits != 4 && bits != 8)
		status = qrt_unsupported("codes of %" PRId64 " bits are not supported", bits);
	if (!status && bits)
		status = qrt_site_expect(site, 0, QRT_TYPE(QRT_UINT8));
	if (!status)
		status = qrt_site_gathered(site, qrt_site_input(site, 0), picked, indices, &codes);
	if (!status)
		status = qrt_site_gathered(site, qrt_site_input(site, 2), picked, indices, &scale);
	if (!status && s.zero)
		status = qrt_site_gathered(site, s.zero, picked, indices, &zero);
	if (status || site->rec->status)
		return status ? status : site->rec->status;

	s.axis = blocked < picked ? blocked : blocked + indices->rank - 1;
	if (bits)
		codes = unpacked(site, &codes, bits);
	if (bits && s.zero) {
		/* A row of zero points ends on a whole byte. */
		zero = unpacked(site, &zero, bits);
		if (zero.shape[s.axis] == roundup(scale.shape[s.axis], 8 / bits))
			zero.shape[s.axis] = scale.shape[s.axis];
	} else if (bits) {
		zero = qrt_site_scalar(site, 1 << (bits - 1));
		zero = qrt_expanded(&zero, scale.rank, scale.shape);
	}
	if (bits || s.zero)
		s.zero = &zero;
	status = qrt_site_output(site, 0, QRT_FLOAT32, codes.rank, codes.shape, NULL, &out);
	return status ? status : apply_scaling(site, &s, out, &codes);
}
