// SPDX-License-Identifier: MIT
/* Elementwise formulas. The host computes them in double or int64, whatever the tensors' types. */
#include <math.h>

#include "graph/operators/support.h"
#include "kernels/cast.h"

#define PIECE 512

union piece {
	double real[PIECE];
	int64_t integer[PIECE];
};

struct map {
	struct qrt_walk walk;
	enum qrt_formula formula;
	enum qrt_dtype dtypes[QRT_WALK_OPERANDS];
};

/* The case for one formula, whose result replaces the first operand. */
#define CASE(formula, result)                      \
	case formula:                              \
		for (size_t i = 0; i < count; i++) \
			a[i] = (result);           \
		break

static double floored_remainder(double a, double b)
{
	double rest = fmod(a, b);

	if (rest == 0)
		return copysign(0, b);
	return (rest < 0) != (b < 0) ? rest + b : rest;
}

static ALWAYS_INLINE double quantized(double x, double scale, double zero, bool whole)
{
	/* ONNX divides in float32, and that decides the ties. */
	double steps = (float)x / (float)scale;

	/* This sum has no room for a fraction, and is much quicker than a call of rint(). */
	if (whole)
		return steps + 0x1.8p52 - 0x1.8p52 + zero;
	return zero ? steps + zero : steps;
}

static void reals(enum qrt_formula formula, bool whole, double *a, const double *b, const double *c,
		  size_t count)
{
	/* clang-format off */
	switch (formula) {
	CASE(QRT_ADD, a[i] + b[i]);
	CASE(QRT_SUB, a[i] - b[i]);
	CASE(QRT_MUL, a[i] * b[i]);
	CASE(QRT_DIV, a[i] / b[i]);
	CASE(QRT_MOD, floored_remainder(a[i], b[i]));
	CASE(QRT_FMOD, fmod(a[i], b[i]));
	CASE(QRT_POW, whole ? trunc(pow(a[i], b[i])) : pow(a[i], b[i]));
	CASE(QRT_MAX, a[i] > b[i] || isnan(a[i]) ? a[i] : b[i]);
	CASE(QRT_MIN, a[i] < b[i] || isnan(a[i]) ? a[i] : b[i]);
	CASE(QRT_PRELU, a[i] < 0 ? a[i] * b[i] : a[i]);
	CASE(QRT_EQUAL, a[i] == b[i]);
	CASE(QRT_LESS, a[i] < b[i]);
	CASE(QRT_LESS_OR_EQUAL, a[i] <= b[i]);
	CASE(QRT_GREATER, a[i] > b[i]);
	CASE(QRT_GREATER_OR_EQUAL, a[i] >= b[i]);
	CASE(QRT_NOT, !a[i]);
	CASE(QRT_IS_NAN, !!isnan(a[i]));
	CASE(QRT_NEG, -a[i]);
	CASE(QRT_ABS, fabs(a[i]));
	CASE(QRT_RECIPROCAL, 1 / a[i]);
	CASE(QRT_SQRT, sqrt(a[i]));
	CASE(QRT_EXP, exp(a[i]));
	CASE(QRT_LOG, log(a[i]));
	CASE(QRT_ERF, erf(a[i]));
	CASE(QRT_SIN, sin(a[i]));
	CASE(QRT_COS, cos(a[i]));
	CASE(QRT_CAST, trunc(a[i]));
	CASE(QRT_DEQUANTIZE, (a[i] - c[i]) * b[i]);
	default:
		for (size_t i = 0; i < count; i++)
			a[i] = quantized(a[i], b[i], c[i], whole);
	}
	/* clang-format on */
}

/* The functions on integers wrap around, and none of them traps. */
static ALWAYS_INLINE bool below(int64_t a, int64_t b, bool is_signed)
{
	return is_signed ? a < b : (uint64_t)a < (uint64_t)b;
}

static uint64_t quotient(int64_t a, int64_t b, bool is_signed)
{
	if (!b)
		return 0;
	if (!is_signed)
		return (uint64_t)a / (uint64_t)b;
	return b == -1 ? -(uint64_t)a : (uint64_t)(a / b);
}

static int64_t modulo(int64_t a, int64_t b, bool is_signed, bool floored)
{
	int64_t rest = b ? (int64_t)(a - quotient(a, b, is_signed) * b) : 0;

	return floored && is_signed && rest && (rest < 0) != (b < 0) ? rest + b : rest;
}

static uint64_t power(uint64_t base, int64_t exponent)
{
	uint64_t result = 1;

	/* A negative power is a fraction, unless the base is 1 or -1. */
	if (exponent < 0 && base != 1 && base != UINT64_MAX)
		return 0;
	for (uint64_t bits = exponent; bits; bits >>= 1, base *= base)
		result *= bits & 1 ? base : 1;
	return result;
}

static void integers(enum qrt_formula formula, bool is_signed, int64_t *a, const int64_t *b,
		     size_t count)
{
	/* clang-format off */
	switch (formula) {
	CASE(QRT_ADD, (uint64_t)a[i] + b[i]);
	CASE(QRT_SUB, (uint64_t)a[i] - b[i]);
	CASE(QRT_MUL, (uint64_t)a[i] * b[i]);
	CASE(QRT_DIV, quotient(a[i], b[i], is_signed));
	CASE(QRT_MOD, modulo(a[i], b[i], is_signed, true));
	CASE(QRT_FMOD, modulo(a[i], b[i], is_signed, false));
	CASE(QRT_POW, power(a[i], b[i]));
	CASE(QRT_MAX, below(a[i], b[i], is_signed) ? b[i] : a[i]);
	CASE(QRT_MIN, below(a[i], b[i], is_signed) ? a[i] : b[i]);
	CASE(QRT_PRELU, (uint64_t)a[i] * (below(a[i], 0, is_signed) ? b[i] : 1));
	CASE(QRT_EQUAL, a[i] == b[i]);
	CASE(QRT_LESS, below(a[i], b[i], is_signed));
	CASE(QRT_LESS_OR_EQUAL, !below(b[i], a[i], is_signed));
	CASE(QRT_GREATER, below(b[i], a[i], is_signed));
	CASE(QRT_GREATER_OR_EQUAL, !below(a[i], b[i], is_signed));
	CASE(QRT_NEG, -(uint64_t)a[i]);
	CASE(QRT_ABS, (uint64_t)a[i] * (below(a[i], 0, is_signed) ? -1 : 1));
	default:
		break;
	}
	/* clang-format on */
}

static ALWAYS_INLINE void choose(void *const data[], size_t count, size_t size)
{
	const uint8_t *condition = data[1];
	const char *yes = data[2], *no = data[3];
	char *out = data[0];

	for (size_t i = 0; i < count; i++)
		memcpy(out + i * size, (condition[i] ? yes : no) + i * size, size);
}

static void conjoin(uint8_t *out, const uint8_t *a, const uint8_t *b, size_t count)
{
#pragma omp simd
	for (size_t i = 0; i < count; i++)
		out[i] = (a[i] != 0) & (b[i] != 0);
}

void qrt_formula_run(enum qrt_formula formula, const enum qrt_dtype dtypes[QRT_WALK_OPERANDS],
		     void *const data[QRT_WALK_OPERANDS], size_t count)
{
	bool whole = qrt_dtype_is_int(dtypes[0]);
	bool exact = qrt_dtype_is_int(dtypes[1]) && (!dtypes[2] || qrt_dtype_is_int(dtypes[2]));
	struct qrt_cast store = {
		.from = exact ? QRT_INT64 : QRT_FLOAT64,
		.to = dtypes[0],
		.saturate = formula == QRT_QUANTIZE || formula == QRT_CAST_SATURATING,
	};
	union piece in[QRT_WALK_OPERANDS - 1];

	if (formula == QRT_WHERE) {
		if (dtypes[0] == QRT_FLOAT32)
			choose(data, count, sizeof(float));
		else
			choose(data, count, qrt_dtype_get_size(dtypes[0]));
		return;
	}
	if (formula == QRT_AND) {
		conjoin(data[0], data[1], data[2], count);
		return;
	}
	/* Only from a float to an integer does our cast round otherwise than C's. */
	if (formula == QRT_CAST_SATURATING || (formula == QRT_CAST && (exact || !whole))) {
		store.from = dtypes[1];
		qrt_cast_run(&store, data[0], data[1], count);
		return;
	}

	for (size_t at = 0; at < count; at += PIECE) {
		size_t n = MIN(PIECE, count - at);

		for (size_t i = 1; i < QRT_WALK_OPERANDS; i++)
			if (dtypes[i])
				qrt_convert(&in[i - 1], store.from,
					    (char *)data[i] + qrt_values_size(dtypes[i], at),
					    dtypes[i], n);
			else if (!at)
				memset(&in[i - 1], 0, n * sizeof(double));
		if (exact)
			integers(formula, dtypes[1] != QRT_UINT64, in[0].integer, in[1].integer, n);
		else
			reals(formula, whole, in[0].real, in[1].real, in[2].real, n);
		qrt_cast_run(&store, (char *)data[0] + qrt_values_size(dtypes[0], at), in, n);
	}
}

static void map_run(void *arg, void *const data[], size_t count)
{
	const struct map *m = arg;

	qrt_formula_run(m->formula, m->dtypes, data, count);
}

static enum qrt_status map_step(void *arg)
{
	struct map *m = arg;

	return qrt_walk_map(&m->walk, map_run, m);
}

static bool map_on_device(struct qrt_site *site, enum qrt_formula formula,
			  const struct qrt_tensor *out, const struct qrt_tensor *a,
			  const struct qrt_tensor *b)
{
	static const enum qrt_fn functions[] = {
		[QRT_ADD] = QRT_FN_ADD, [QRT_SUB] = QRT_FN_SUB, [QRT_MUL] = QRT_FN_MUL,
		[QRT_DIV] = QRT_FN_DIV, [QRT_NEG] = QRT_FN_MUL, [QRT_RECIPROCAL] = QRT_FN_DIV,
	};
	struct qrt_tensor one;

	if (formula >= ARRAY_SIZE(functions) || !functions[formula] ||
	    qrt_meant_type(out) != QRT_FLOAT32 || qrt_meant_type(a) != QRT_FLOAT32 ||
	    (b && qrt_meant_type(b) != QRT_FLOAT32))
		return false;
	if (!b)
		one = qrt_site_scalar(site, formula == QRT_NEG ? -1 : 1);
	qrt_net_each(site->rec, (struct qrt_function){ .fn = functions[formula] }, out,
		     b ? a : &one, b ? b : a);
	return true;
}

void qrt_site_map(struct qrt_site *site, enum qrt_formula formula, const struct qrt_tensor *out,
		  const struct qrt_tensor *a, const struct qrt_tensor *b,
		  const struct qrt_tensor *c)
{
	const struct qrt_tensor *tensors[] = { out, a, b, c };
	struct qrt_tensor views[ARRAY_SIZE(tensors)];
	struct map m = { .formula = formula };
	int64_t order[QRT_MAX_RANK];

	if (!qrt_tensor_get_count(out) || map_on_device(site, formula, out, a, b))
		return;

	/* A walk keeps the order of its axes, so give it the one in which the output is dense. */
	qrt_memory_order(out, order);
	for (size_t i = 0; i < ARRAY_SIZE(tensors); i++) {
		if (i && !tensors[i])
			continue;
		m.dtypes[i] = tensors[i]->dtype;
		views[i] = qrt_expanded(tensors[i], out->rank, out->shape);
		views[i] = qrt_permuted(&views[i], order);
		tensors[i] = &views[i];
	}
	qrt_walk_init(&m.walk, out->rank, tensors[0]->shape, tensors, ARRAY_SIZE(tensors));
	qrt_record_host(site->rec, map_step, &m, sizeof(m));
}
