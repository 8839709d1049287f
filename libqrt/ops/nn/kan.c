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

#include "core/threads.h"
#include "core/trace.h"
#include "kernels/bf16.h"
#include "kernels/cast.h"
#include "ops/nn/layer.h"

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
	struct qrt_launch launch;
	struct qrt_matrix device_ampls;
	struct qrt_matrix work; /* pairs for each row and then each output, or else angles */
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
		qrt_kan_kernels()->phasors((uint16_t *)k->work.plane.data + i * 2 * terms, angles,
					   ampls, terms);
	}
}

static enum qrt_status add_as_product(struct kan *k)
{
	struct qrt_op op = {
		.opcode = QNPU_OP_MATVEC,
		.rows = k->tile.rows,
		.cols = k->tile.outputs,
		.depth = 2 * k->tile.terms,
		.param.matvec.scale = QNPU_SCALE_ONE,
	};
	enum qrt_status status;

	k->per_task = howmany(TASK_ELEMENTS, k->tile.terms);
	status = qrt_parallel(howmany(op.rows + op.cols, k->per_task), phasors_task, k);
	if (status)
		return status;

	op.operand[QNPU_OUT] = qrt_matrix_at(k->sums, 0, op.cols, 1);
	op.operand[QNPU_IN0] = qrt_matrix_at(k->work, 0, op.depth, 1);
	op.operand[QNPU_IN1] = qrt_matrix_at(k->work, op.rows * op.depth, op.depth, 1);
	op.operand[QNPU_IN2] = op.operand[QNPU_OUT];
	qrt_launch_emit(&k->launch, &op);
	return qrt_launch_flush(&k->launch);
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
		qrt_kan_kernels()->angles((uint16_t *)k->work.plane.data + i * terms, products,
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
		qrt_plane_dense((uint16_t *)k->work.plane.data + first * terms, terms);
	uint16_t *columns = ((struct workspace *)scratch)->columns;

	qrt_plane_copy(qrt_plane_dense(columns, count), qrt_plane_transpose(rows), terms, count, 2);
	qrt_kan_kernels()->accumulate((float *)k->sums.plane.data + first, columns, terms, count,
				      qrt_is_stepwise());
}

static enum qrt_status add_as_written(struct kan *k)
{
	size_t results = k->tile.rows * k->tile.outputs;
	struct qrt_op op = {
		.opcode = QNPU_OP_PERIODIC,
		.flags = qrt_rounding_flag(),
		.rows = k->tile.outputs,
		.cols = k->tile.terms,
	};
	enum qrt_status status;

	k->per_task = howmany(TASK_ELEMENTS, k->tile.terms);
	status = qrt_parallel(howmany(results, k->per_task), angles_task, k);
	if (status)
		return status;

	op.operand[QNPU_IN1] = qrt_matrix_at(k->device_ampls, weights_at(k, 0), k->all.terms, 1);
	for (size_t row = 0; row < k->tile.rows; row++) {
		op.operand[QNPU_OUT] = qrt_matrix_at(k->work, row * op.rows * op.cols, op.cols, 1);
		op.operand[QNPU_IN0] = op.operand[QNPU_OUT];
		qrt_launch_emit(&k->launch, &op);
	}
	status = qrt_launch_flush(&k->launch);
	return status ? status : qrt_parallel(howmany(results, SUM_LANES), sums_task, k);
}

/* Sums all the terms of the tile's rows and outputs. */
static enum qrt_status sum_terms(struct kan *k, uint16_t *out)
{
	const float *sums = k->sums.plane.data;

	memset(k->sums.plane.data, 0, k->tile.rows * k->tile.outputs * sizeof(*sums));
	for (k->at.terms = 0; k->at.terms < k->all.terms; k->at.terms += k->tile.terms) {
		enum qrt_status status;

		k->tile.terms = MIN(k->most.terms, k->all.terms - k->at.terms);
		status = k->as_product ? add_as_product(k) : add_as_written(k);
		if (status)
			return status;
	}
	for (size_t row = 0; row < k->tile.rows; row++)
		qrt_convert(out + (k->at.rows + row) * k->all.outputs + k->at.outputs, QRT_BFLOAT16,
			    sums + row * k->tile.outputs, QRT_FLOAT32, k->tile.outputs);
	return QRT_OK;
}

static void plan_tiles(struct kan *k, const struct qrt_tensor *ampls)
{
	size_t terms = MAX(MIN(k->all.terms, TILE_TERMS), 1), room = TILE_ANGLES / terms;
	struct extent *most = &k->most;

	most->terms = terms;
	most->outputs = MIN(k->all.outputs, k->as_product ? PRODUCT_SIDE : room);
	most->rows = MIN(k->all.rows, k->as_product ? PRODUCT_SIDE : room / most->outputs);
	k->sums = qrt_launch_scratch(&k->launch, QNPU_DTYPE_F32, most->rows, most->outputs);
	k->work = qrt_launch_scratch(&k->launch, QNPU_DTYPE_BF16,
				     k->as_product ? 2 * (most->rows + most->outputs) :
						     most->rows * most->outputs,
				     terms);
	if (!k->as_product)
		k->device_ampls = qrt_launch_read(&k->launch, ampls);
}

static enum qrt_status run(struct qrt_context *context, struct qrt_tensor *const dense[],
			   const struct qrt_tensor *out)
{
	const int64_t *shape = dense[PHIS]->shape;
	struct kan k = {
		.features = dense[FEATURES]->data,
		.phis = dense[PHIS]->data,
		.ampls = dense[AMPLS]->data,
		.ks = dense[KS]->data,
		.inputs = shape[1],
		.frequencies = shape[2],
		.all = { qrt_tensor_get_count(out) / shape[0], shape[0], shape[1] * shape[2] },
		.as_product = !qrt_is_stepwise() && qrt_context_has_exact_cos(context),
	};
	enum qrt_status status;

	qrt_launch_begin(&k.launch, context);
	plan_tiles(&k, dense[AMPLS]);
	status = k.launch.status;
	for (; !status && k.at.rows < k.all.rows; k.at.rows += k.tile.rows) {
		k.tile.rows = MIN(k.most.rows, k.all.rows - k.at.rows);
		for (k.at.outputs = 0; !status && k.at.outputs < k.all.outputs;
		     k.at.outputs += k.tile.outputs) {
			k.tile.outputs = MIN(k.most.outputs, k.all.outputs - k.at.outputs);
			status = sum_terms(&k, out->data);
		}
	}
	/* Nothing is left to flush, so the launch can only repeat a failure that status holds. */
	qrt_launch_end(&k.launch);
	return status;
}

static enum qrt_status run_dense(struct qrt_context *context, const struct qrt_result *result)
{
	struct qrt_tensor *dense[ARGUMENTS] = { NULL };
	enum qrt_status status = QRT_OK;

	if (!qrt_tensor_get_count(result->tensor))
		return QRT_OK;
	for (int i = 0; i < ARGUMENTS && !status; i++)
		status = qrt_tensor_densify(context->pool, result->inputs[i], &dense[i]);
	if (!status)
		status = run(context, dense, result->tensor);
	for (int i = 0; i < ARGUMENTS; i++)
		qrt_tensor_release(dense[i]);
	return status;
}

static enum qrt_status check(const struct qrt_tensor *const t[])
{
	static const char *const names[] = { "features", "phis", "ampls", "ks" };
	enum qrt_status status = qrt_layer_expect(t, names, ARGUMENTS);

	if (!status)
		status = qrt_layer_expect_twins(t[PHIS], t[AMPLS], names + PHIS, QRT_BFLOAT16);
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
	return QRT_OK;
}

enum qrt_status qrt_nn_kan(struct qrt_context *context, const struct qrt_tensor *features,
			   const struct qrt_tensor *phis, const struct qrt_tensor *ampls,
			   const struct qrt_tensor *ks, struct qrt_tensor **out)
{
	QRT_TRACE_OP(features, phis, ampls, ks);
	struct qrt_result result = { .out = out, .inputs = { features, phis, ampls, ks } };
	enum qrt_status status = qrt_layer_require(context);
	int64_t shape[QRT_MAX_RANK];

	if (!status)
		status = check(result.inputs);
	if (status)
		return status;

	memcpy(shape, features->shape, features->rank * sizeof(*shape));
	shape[features->rank - 1] = phis->shape[0];
	result.pool = context->pool;
	status = qrt_result_begin(&result, QRT_BFLOAT16, features->rank, shape);
	return status ? status : qrt_result_end(&result, run_dense(context, &result));
}
