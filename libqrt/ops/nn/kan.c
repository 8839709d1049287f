// SPDX-License-Identifier: MIT
/*
 * The Fourier KAN layer. A term is one input at one frequency, and the work goes in tiles of rows
 * of the batch, outputs and terms, each of which adds to float32 sums.
 *
 * As written, the host makes every angle, the device takes tcos times the amplitude, and the host
 * adds up. But if tcos is the cosine, then a cos(kx + phi) = cos(kx) a cos(phi) + sin(kx) a
 * sin(-phi), and a tile is one matrix product of such pairs.
 */
#include "kernels/kan.h"

#include <string.h>

#include "kernels/bf16.h"
#include "kernels/cast.h"
#include "ops/nn/parts.h"

#define TILE_TERMS 2048
/* A tile's rows and outputs when it is a product, and its angles when it is not. */
#define PRODUCT_SIDE 512
#define TILE_ANGLES ((size_t)1 << 19)
#define TASK_ELEMENTS 16384
/* The sums of this many results advance together. */
#define SUM_LANES 64

enum argument {
	FEATURES,
	PHIS,
	AMPLS,
	KS,
	ARGUMENTS
};

struct extent {
	size_t rows, outputs, terms;
};

struct kan {
	const uint16_t *features, *phis, *ampls, *ks; /* all dense */
	size_t inputs, frequencies;
	struct extent all, most; /* of the layer, and of any tile */
	struct extent at, tile; /* where this tile starts, and its size */
	bool as_product;
	size_t per_task;
	uint16_t *out;
	struct qrt_matrix device_ampls;
	struct qrt_matrix terms; /* pairs for each row and then each output, or else angles */
	struct qrt_matrix sums;
};

struct workspace {
	float angles[TILE_TERMS];
	uint16_t columns[TILE_TERMS * SUM_LANES];
};

_Static_assert(sizeof(struct workspace) <= QRT_SCRATCH_SIZE, "the workspace must fit in scratch");

/* k x for the tile's terms. A product of two bfloat16 values is exact in float32. */
static void find_products(const struct kan *k, size_t row, float *products)
{
	const uint16_t *x = k->features + (k->at.rows + row) * k->inputs;
	size_t input = k->at.terms / k->frequencies, l = k->at.terms % k->frequencies;

	for (size_t left = k->tile.terms; left; input++, l = 0) {
		size_t count = MIN(left, k->frequencies - l);
		float value = bf16_to_f32(x[input]);

		for (size_t n = 0; n < count; n++)
			*products++ = value * bf16_to_f32(k->ks[l + n]);
		left -= count;
	}
}

/* Where the tile's weights for one of its outputs start. */
static size_t weights_at(const struct kan *k, size_t output)
{
	return (k->at.outputs + output) * k->all.terms + k->at.terms;
}

static void phasors_task(void *arg, size_t task, void *scratch)
{
	const struct kan *k = arg;
	size_t end = MIN((task + 1) * k->per_task, k->tile.rows + k->tile.outputs);
	size_t terms = k->tile.terms;
	float *angles = ((struct workspace *)scratch)->angles;

	for (size_t i = task * k->per_task; i < end; i++) {
		const uint16_t *ampls = NULL;

		if (i < k->tile.rows) {
			find_products(k, i, angles);
		} else {
			size_t first = weights_at(k, i - k->tile.rows);

			ampls = k->ampls + first;
			for (size_t t = 0; t < terms; t++)
				angles[t] = -bf16_to_f32(k->phis[first + t]);
		}
		qrt_kan_kernels()->phasors((uint16_t *)k->terms.plane.data + i * 2 * terms, angles,
					   ampls, terms);
	}
}

static void add_as_product(struct qrt_recording *rec, struct kan *k)
{
	struct qrt_work work = {
		.opcode = QNPU_OP_MATVEC,
		.rows = k->tile.rows,
		.cols = k->tile.outputs,
		.depth = 2 * k->tile.terms,
		.param.matvec.scale = QNPU_SCALE_ONE,
	};

	k->per_task = howmany(TASK_ELEMENTS, k->tile.terms);
	qrt_record_tasks(rec, howmany(work.rows + work.cols, k->per_task), phasors_task, k,
			 sizeof(*k));

	work.operand[QNPU_OUT] = qrt_matrix_at(k->sums, 0, work.cols, 1);
	work.operand[QNPU_IN0] = qrt_matrix_at(k->terms, 0, work.depth, 1);
	work.operand[QNPU_IN1] = qrt_matrix_at(k->terms, work.rows * work.depth, work.depth, 1);
	work.operand[QNPU_IN2] = work.operand[QNPU_OUT];
	qrt_record_work(rec, &work);
}

/* Results count through the tile's rows and outputs, the latter fastest. */
static void angles_task(void *arg, size_t task, void *scratch)
{
	const struct kan *k = arg;
	size_t first = task * k->per_task, terms = k->tile.terms, outputs = k->tile.outputs;
	float *products = ((struct workspace *)scratch)->angles;

	for (size_t i = first; i < MIN(first + k->per_task, k->tile.rows * outputs); i++) {
		if (i == first || !(i % outputs))
			find_products(k, i / outputs, products);
		qrt_kan_kernels()->angles((uint16_t *)k->terms.plane.data + i * terms, products,
					  k->phis + weights_at(k, i % outputs), terms,
					  qrt_is_stepwise());
	}
}

static void sums_task(void *arg, size_t task, void *scratch)
{
	const struct kan *k = arg;
	size_t first = task * SUM_LANES, terms = k->tile.terms;
	size_t count = MIN(SUM_LANES, k->tile.rows * k->tile.outputs - first);
	struct qrt_plane rows =
		qrt_plane_dense((uint16_t *)k->terms.plane.data + first * terms, terms);
	uint16_t *columns = ((struct workspace *)scratch)->columns;
	float *sums = (float *)k->sums.plane.data + first, tile[SUM_LANES] = { 0 };

	qrt_plane_copy(qrt_plane_dense(columns, count), qrt_plane_transpose(rows), terms, count, 2);
	if (qrt_is_stepwise()) {
		qrt_kan_kernels()->accumulate(sums, columns, terms, count, true);
		return;
	}
	/* Added one by one to a long sum, the terms would be rounded away. */
	qrt_kan_kernels()->accumulate(tile, columns, terms, count, false);
	for (size_t i = 0; i < count; i++)
		sums[i] += tile[i];
}

static void add_as_written(struct qrt_recording *rec, struct kan *k)
{
	size_t results = k->tile.rows * k->tile.outputs;
	ptrdiff_t per_row = k->tile.outputs * k->tile.terms;
	struct qrt_work work = {
		.opcode = QNPU_OP_PERIODIC,
		.flags = qrt_rounding_flag(),
		.rows = k->tile.outputs,
		.cols = k->tile.terms,
		.batch_rank = 1,
		.batch = &(struct qrt_batch_axis){ k->tile.rows, { per_row, per_row } },
	};

	k->per_task = howmany(TASK_ELEMENTS, k->tile.terms);
	qrt_record_tasks(rec, howmany(results, k->per_task), angles_task, k, sizeof(*k));
	work.operand[QNPU_OUT] = qrt_matrix_at(k->terms, 0, work.cols, 1);
	work.operand[QNPU_IN0] = work.operand[QNPU_OUT];
	work.operand[QNPU_IN1] = qrt_matrix_at(k->device_ampls, weights_at(k, 0), k->all.terms, 1);
	qrt_record_work(rec, &work);
	qrt_record_tasks(rec, howmany(results, SUM_LANES), sums_task, k, sizeof(*k));
}

static enum qrt_status clear_sums(void *arg)
{
	const struct kan *k = arg;

	memset(k->sums.plane.data, 0, k->tile.rows * k->tile.outputs * sizeof(float));
	return QRT_OK;
}

static enum qrt_status store_sums(void *arg)
{
	const struct kan *k = arg;
	const float *sums = k->sums.plane.data;

	for (size_t row = 0; row < k->tile.rows; row++)
		qrt_convert(k->out + (k->at.rows + row) * k->all.outputs + k->at.outputs,
			    QRT_BFLOAT16, sums + row * k->tile.outputs, QRT_FLOAT32,
			    k->tile.outputs);
	return QRT_OK;
}

/* Sums all the terms of the tile's rows and outputs. */
static void sum_terms(struct qrt_recording *rec, struct kan *k)
{
	qrt_record_host(rec, clear_sums, k, sizeof(*k));
	for (k->at.terms = 0; k->at.terms < k->all.terms && !rec->status;
	     k->at.terms += k->tile.terms) {
		k->tile.terms = MIN(k->most.terms, k->all.terms - k->at.terms);
		(k->as_product ? add_as_product : add_as_written)(rec, k);
	}
	qrt_record_host(rec, store_sums, k, sizeof(*k));
}

static void plan_tiles(struct qrt_recording *rec, struct kan *k, const struct qrt_tensor *ampls)
{
	size_t terms = MAX(MIN(k->all.terms, TILE_TERMS), 1), room = TILE_ANGLES / terms;
	struct extent *most = &k->most;

	most->terms = terms;
	most->outputs = MIN(k->all.outputs, k->as_product ? PRODUCT_SIDE : room);
	most->rows = MIN(k->all.rows, k->as_product ? PRODUCT_SIDE : room / most->outputs);
	k->sums = qrt_record_scratch(rec, QNPU_DTYPE_F32, most->rows, most->outputs);
	k->terms = qrt_record_scratch(rec, QNPU_DTYPE_BF16,
				      k->as_product ? 2 * (most->rows + most->outputs) :
						      most->rows * most->outputs,
				      terms);
	if (!k->as_product)
		k->device_ampls = qrt_record_read(rec, ampls);
}

static void kan_record(struct qrt_recording *rec, const struct qrt_layer *layer,
		       const struct qrt_tensor *out)
{
	const int64_t *shape = layer->in[PHIS]->shape;
	struct qrt_tensor ampls = qrt_record_dense(rec, layer->in[AMPLS]);
	struct kan k = {
		.features = qrt_record_dense(rec, layer->in[FEATURES]).data,
		.phis = qrt_record_dense(rec, layer->in[PHIS]).data,
		.ampls = ampls.data,
		.ks = qrt_record_dense(rec, layer->in[KS]).data,
		.inputs = shape[1],
		.frequencies = shape[2],
		.all = { qrt_tensor_get_count(out) / shape[0], shape[0], shape[1] * shape[2] },
		.as_product = !qrt_is_stepwise() && qrt_context_has_exact_cos(rec->context),
		.out = out->data,
	};

	plan_tiles(rec, &k, &ampls);
	for (; !rec->status && k.at.rows < k.all.rows; k.at.rows += k.tile.rows) {
		k.tile.rows = MIN(k.most.rows, k.all.rows - k.at.rows);
		for (k.at.outputs = 0; k.at.outputs < k.all.outputs;
		     k.at.outputs += k.tile.outputs) {
			k.tile.outputs = MIN(k.most.outputs, k.all.outputs - k.at.outputs);
			sum_terms(rec, &k);
		}
	}
}

static enum qrt_status kan_shape(const struct qrt_layer *layer, struct qrt_shape *shape)
{
	const struct qrt_tensor *const *t = layer->in;
	static const char *const names[] = { "features", "phis", "ampls", "ks" };
	enum qrt_status status = qrt_layer_expect(t, names, ARGUMENTS);

	if (!status)
		status = qrt_layer_expect_twins(t + PHIS, names + PHIS, QRT_BFLOAT16);
	if (status)
		return status;
	if (!t[FEATURES]->rank || t[PHIS]->rank != 3 ||
	    t[FEATURES]->shape[t[FEATURES]->rank - 1] != t[PHIS]->shape[1] ||
	    !qrt_tensor_has_shape(t[KS], 1, &t[PHIS]->shape[2]))
		return qrt_fail(
			QRT_ERR_SHAPE,
			"features has shape %s, phis %s and ks %s, but they must be (..., n_in), (n_out, n_in, n_k) and (n_k,)",
			qrt_tensor_text(t[FEATURES]), qrt_tensor_text(t[PHIS]),
			qrt_tensor_text(t[KS]));
	return qrt_layer_shape_like(layer, 1, t[PHIS]->shape, shape);
}

const struct qrt_layer_type qrt_layer_kan = { QRT_LAYER_CAPS, kan_shape, kan_record };

enum qrt_status qrt_nn_kan(struct qrt_context *context, const struct qrt_tensor *features,
			   const struct qrt_tensor *phis, const struct qrt_tensor *ampls,
			   const struct qrt_tensor *ks, struct qrt_tensor **out)
{
	QRT_TRACE_OP(features, phis, ampls, ks);

	return qrt_layer_run(context, QRT_LAYER(kan, features, phis, ampls, ks), out);
}
