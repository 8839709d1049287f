// SPDX-License-Identifier: MIT
/* Arithmetic, comparisons, activations and casts. */
#include <math.h>

#include "graph/operators/table.h"

/* Gives output 0 the shape to which all the inputs broadcast, in the largest one's memory order. */
static enum qrt_status broadcast_output(struct qrt_site *site, enum qrt_dtype dtype,
					const struct qrt_tensor **out)
{
	const struct qrt_tensor *largest = qrt_site_input(site, 0);
	struct qrt_shape shape = { 0 };

	for (size_t i = 0; i < site->node->input_count; i++) {
		const struct qrt_tensor *t = qrt_site_input(site, i);
		enum qrt_status status = qrt_broadcast(&shape, t);

		if (status)
			return status;
		if (qrt_tensor_get_count(t) > qrt_tensor_get_count(largest))
			largest = t;
	}
	return qrt_site_output(site, 0, dtype, shape.rank, shape.extent, largest, out);
}

static uint32_t types_of(enum qrt_formula formula)
{
	if (formula == QRT_AND || formula == QRT_NOT)
		return QRT_TYPE(QRT_BOOL);
	if (formula == QRT_EQUAL)
		return QRT_NUMBERS | QRT_TYPE(QRT_BOOL);
	if (formula == QRT_IS_NAN)
		return QRT_FLOATS | QRT_EIGHT_BIT_FLOATS;
	return formula >= QRT_RECIPROCAL ? QRT_FLOATS : QRT_NUMBERS;
}

/* One input, or any number that the formula combines from the left. */
enum qrt_status qrt_lower_formula(struct qrt_site *site)
{
	const struct qrt_tensor *x = qrt_site_input(site, 0), *out;
	enum qrt_formula formula = site->node->op->variant;
	enum qrt_status status = qrt_site_expect(site, 0, types_of(formula));
	bool tests = formula >= QRT_EQUAL && formula <= QRT_IS_NAN;
	size_t count = site->node->input_count;

	for (size_t i = 1; !status && i < count; i++)
		status = qrt_site_expect_like(site, i, 0);
	if (!status && formula == QRT_PRELU)
		status = qrt_expect_broadcast(qrt_site_input(site, 1), x);
	if (!status)
		status = broadcast_output(site, tests ? QRT_BOOL : qrt_site_result_type(site, x),
					  &out);
	if (status)
		return status;

	if (formula == QRT_MOD && qrt_node_int(site->node, "fmod", 0))
		formula = QRT_FMOD;
	if (count == 1 && (formula == QRT_MAX || formula == QRT_MIN))
		qrt_site_copy(site, out, x);
	else
		qrt_site_map(site, formula, out, x, qrt_site_input(site, 1), NULL);
	for (size_t i = 2; i < count; i++)
		qrt_site_map(site, formula, out, out, qrt_site_input(site, i), NULL);
	return QRT_OK;
}

enum qrt_status qrt_lower_pow(struct qrt_site *site)
{
	const struct qrt_tensor *x = qrt_site_input(site, 0), *y = qrt_site_input(site, 1), *out;
	enum qrt_status status = qrt_site_expect(site, 0, QRT_NUMBERS);
	double exponent = 0;

	if (!status)
		status = qrt_site_expect(site, 1, QRT_NUMBERS);
	if (!status)
		status = broadcast_output(site, x->dtype, &out);
	if (status)
		return status;

	/* The device can square and cube, which is all that norms and GELU ask for. */
	if (qrt_site_knows(site, 1) && qrt_tensor_get_count(y) == 1)
		exponent = qrt_real_at(y, 0);
	if (exponent == 2 || exponent == 3)
		qrt_site_map(site, QRT_MUL, out, x, x, NULL);
	else
		qrt_site_map(site, QRT_POW, out, x, y, NULL);
	if (exponent == 3)
		qrt_site_map(site, QRT_MUL, out, out, x, NULL);
	return QRT_OK;
}

enum qrt_status qrt_lower_where(struct qrt_site *site)
{
	const struct qrt_tensor *yes = qrt_site_input(site, 1), *out;
	enum qrt_status status = qrt_site_expect(site, 0, QRT_TYPE(QRT_BOOL));

	if (!status)
		status = qrt_site_expect_like(site, 2, 1);
	if (!status)
		status = broadcast_output(site, yes->dtype, &out);
	if (!status)
		qrt_site_map(site, QRT_WHERE, out, qrt_site_input(site, 0), yes,
			     qrt_site_input(site, 2));
	return status;
}

static enum qrt_status read_activation(const struct qrt_node *node, struct qrt_function *f)
{
	static const char *const approximations[] = { "none", "tanh", NULL };
	enum qrt_status status = QRT_OK;
	int choice = 0;

	*f = (struct qrt_function){ .fn = node->op->variant };
	if (f->fn == QRT_FN_LEAKY_RELU)
		f->alpha = qrt_node_float(node, "alpha", 0.01f);
	if (f->fn == QRT_FN_HARD_SIGMOID) {
		f->alpha = qrt_node_float(node, "alpha", 0.2f);
		f->beta = qrt_node_float(node, "beta", 0.5f);
	}
	if (f->fn == QRT_FN_GELU)
		status = qrt_node_choice(node, "approximate", approximations, &choice);
	if (choice)
		f->fn = QRT_FN_GELU_TANH;
	return status;
}

enum qrt_status qrt_lower_activation(struct qrt_site *site)
{
	const struct qrt_tensor *x = qrt_site_input(site, 0), *out;
	enum qrt_status status = qrt_site_expect(site, 0, QRT_DEVICE_FLOATS);
	struct qrt_function f;

	if (!status)
		status = read_activation(site->node, &f);
	if (!status)
		status = qrt_site_output_like(site, 0, qrt_site_float_type(site, 0), x, &out);
	if (!status)
		qrt_net_each(site->rec, f, out, x, NULL);
	return status;
}

/* Relu is the Clip whose row takes no bounds. */
static bool is_relu(const struct qrt_node *node)
{
	return node->op->max_inputs == 1;
}

/* From bounds that can be read now, or are NULL. Where they cross, the upper one wins. */
static struct qrt_function clamp(const struct qrt_node *node, const struct qrt_tensor *min,
				 const struct qrt_tensor *max)
{
	float low = min ? qrt_real_at(min, 0) : is_relu(node) ? 0 : -INFINITY;
	float high = max ? qrt_real_at(max, 0) : INFINITY;

	return (struct qrt_function){ QRT_FN_CLAMP, fminf(low, high), high };
}

enum qrt_status qrt_lower_clip(struct qrt_site *site)
{
	const struct qrt_tensor *x = qrt_site_input(site, 0), *out;
	const struct qrt_tensor *min = qrt_site_input(site, 1), *max = qrt_site_input(site, 2);
	enum qrt_status status = qrt_site_expect(site, 0, QRT_NUMBERS);
	bool on_device = qrt_meant_type(x) == QRT_FLOAT32;
	struct qrt_tensor bound;

	for (size_t i = 1; !status && i <= 2; i++) {
		status = qrt_site_expect_like(site, i, 0);
		if (!status)
			status = qrt_site_expect_scalar(site, i);
		on_device &= !qrt_site_input(site, i) || qrt_site_knows(site, i);
	}
	if (!status)
		status = qrt_site_output_like(site, 0, qrt_site_result_type(site, x), x, &out);
	if (status)
		return status;

	if (on_device) {
		qrt_net_each(site->rec, clamp(site->node, min, max), out, x, NULL);
		return QRT_OK;
	}
	if (min)
		bound = qrt_expanded(min, 0, NULL);
	if (min || is_relu(site->node))
		qrt_site_map(site, QRT_MAX, out, x, min ? &bound : NULL, NULL);
	else
		qrt_site_copy(site, out, x);
	if (max) {
		bound = qrt_expanded(max, 0, NULL);
		qrt_site_map(site, QRT_MIN, out, out, &bound, NULL);
	}
	return QRT_OK;
}

bool qrt_node_activation(const struct qrt_graph *graph, const struct qrt_node *node,
			 struct qrt_function *function)
{
	const struct qrt_tensor *bounds[2];

	if (node->op->lower == qrt_lower_activation)
		return !read_activation(node, function);
	if (node->op->lower != qrt_lower_clip)
		return false;
	for (size_t i = 0; i < 2; i++) {
		int value = qrt_node_input(node, i + 1);

		bounds[i] = qrt_graph_constant(graph, value);
		if (value != QRT_NO_VALUE && (!bounds[i] || bounds[i]->dtype != QRT_FLOAT32 ||
					      qrt_tensor_get_count(bounds[i]) != 1))
			return false;
	}
	*function = clamp(node, bounds[0], bounds[1]);
	return true;
}

enum qrt_status qrt_lower_cast(struct qrt_site *site)
{
	const uint32_t types = QRT_NUMBERS | QRT_EIGHT_BIT_FLOATS | QRT_TYPE(QRT_BOOL);
	const struct qrt_tensor *x = qrt_site_input(site, 0), *out;
	int64_t number = qrt_node_int(site->node, "to", 0);
	enum qrt_dtype to = qrt_onnx_dtype(number);
	bool half = to == QRT_FLOAT16 || to == QRT_BFLOAT16;
	bool saturate = QRT_TYPE(to) & QRT_EIGHT_BIT_FLOATS &&
			qrt_node_int(site->node, "saturate", 1);
	enum qrt_status status = qrt_site_expect(site, 0, types);
	struct qrt_tensor rounded;

	if (status)
		return status;
	if (!half && !(QRT_TYPE(to) & types))
		return qrt_unsupported("a cast to ONNX's type %" PRId64 " is not supported",
				       number);
	if (to == x->dtype)
		return qrt_site_view(site, 0, 0, x);
	status = qrt_site_output_like(site, 0, half ? QRT_FLOAT32 : to, x, &out);
	if (status)
		return status;

	if (half) {
		rounded = qrt_site_as(site, x, to, false);
		qrt_site_copy(site, out, &rounded);
	} else {
		qrt_site_map(site, saturate ? QRT_CAST_SATURATING : QRT_CAST, out, x, NULL, NULL);
	}
	return QRT_OK;
}
