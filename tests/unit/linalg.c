// SPDX-License-Identifier: MIT
/* Products and contractions against plain loops in complex doubles. */
#include <complex.h>
#include <math.h>

#include "core/tensor.h"
#include "support.h"

static const enum qrt_dtype dtypes[] = { QRT_BFLOAT16, QRT_FLOAT32, QRT_COMPLEX64, QRT_FLOAT64,
					 QRT_COMPLEX128 };

static const struct qrt_qualifier qualifiers[] = {
	{ QRT_STRUCTURE_GENERAL, 0 },
	{ QRT_STRUCTURE_GENERAL, QRT_QUALIFIER_CONJUGATE },
	{ QRT_STRUCTURE_SYMMETRIC, QRT_QUALIFIER_UPPER },
	{ QRT_STRUCTURE_HERMITIAN, 0 },
	{ QRT_STRUCTURE_TRIANGULAR, QRT_QUALIFIER_CONJUGATE },
	{ QRT_STRUCTURE_TRIANGULAR, QRT_QUALIFIER_UPPER | QRT_QUALIFIER_UNIT },
	{ QRT_STRUCTURE_DIAGONAL, QRT_QUALIFIER_CONJUGATE },
};

static double complex get(const struct qrt_tensor *t, size_t index)
{
	if (t->dtype == QRT_COMPLEX64)
		return *(float complex *)tensor_at(t, index);
	return t->dtype == QRT_COMPLEX128 ? *(double complex *)tensor_at(t, index) :
					    tensor_get(t, index);
}

/* Gives what the element then holds. */
static double complex draw_element(const struct qrt_tensor *t, size_t index)
{
	double complex value = random_uniform(-1, 1) + random_uniform(-1, 1) * I;

	if (t->dtype == QRT_COMPLEX64)
		*(float complex *)tensor_at(t, index) = value;
	else if (t->dtype == QRT_COMPLEX128)
		*(double complex *)tensor_at(t, index) = value;
	else
		element_set(tensor_at(t, index), t->dtype, creal(value));
	return get(t, index);
}

static struct qrt_tensor *draw_tensor(enum qrt_dtype dtype, size_t rank, const int64_t *shape)
{
	struct qrt_tensor *t = tensor_new(dtype, rank, shape, random_between(0, LAYOUT_COUNT - 1));

	for (size_t i = 0; i < qrt_tensor_get_count(t); i++)
		draw_element(t, i);
	return t;
}

#define MAX_SIDE 35

/* Fills in only the elements that define the matrix, so the others stay NaN. */
static struct qrt_tensor *draw_matrix(enum qrt_dtype dtype, struct qrt_qualifier q, int rows,
				      int cols, double complex dense[MAX_SIDE][MAX_SIDE])
{
	bool diagonal = q.structure == QRT_STRUCTURE_DIAGONAL;
	struct qrt_tensor *t = tensor_new(dtype, diagonal ? 1 : 2, (int64_t[]){ rows, cols },
					  random_between(0, LAYOUT_COUNT - 1));

	memset(dense, 0, MAX_SIDE * sizeof(*dense));
	for (int i = 0; i < rows * cols; i++) {
		int r = i / cols, c = i % cols;
		double complex value = 1;

		if (q.structure && r != c &&
		    (diagonal || (c > r) != !!(q.flags & QRT_QUALIFIER_UPPER)))
			continue;
		if (r != c || !(q.flags & QRT_QUALIFIER_UNIT))
			value = draw_element(t, diagonal ? r : i);
		dense[r][c] = q.flags & QRT_QUALIFIER_CONJUGATE ? conj(value) : value;
		if (q.structure == QRT_STRUCTURE_SYMMETRIC)
			dense[c][r] = dense[r][c];
		if (q.structure == QRT_STRUCTURE_HERMITIAN)
			dense[c][r] = r == c ? creal(value) : conj(dense[r][c]);
	}
	return t;
}

static struct qrt_linalg_options options_for(struct qrt_context *context)
{
	return (struct qrt_linalg_options){
		.size = sizeof(struct qrt_linalg_options),
		.context = context,
		.compute_type = context ? QRT_COMPUTE_BF16X3 : QRT_COMPUTE_DEFAULT,
	};
}

static void expect_near(const struct qrt_tensor *t, size_t index, double complex want)
{
	double bound = 1e-5 + (t->dtype == QRT_BFLOAT16 ? 0x1p-8 * cabs(want) : 0);

	expect(cabs(get(t, index) - want) <= bound, "%s element %zu is %g%+gi, not %g%+gi",
	       qrt_dtype_get_name(t->dtype), index, creal(get(t, index)), cimag(get(t, index)),
	       creal(want), cimag(want));
}

static void check_pair(struct qrt_linalg_options *options, enum qrt_dtype dtype, int depth,
		       bool add)
{
	static double complex x[MAX_SIDE][MAX_SIDE], y[MAX_SIDE][MAX_SIDE];
	int rows = options->qualifiers[0].structure ? depth : 3;
	int cols = options->qualifiers[1].structure ? depth : 5;
	struct qrt_tensor *a = draw_matrix(dtype, options->qualifiers[0], rows, depth, x);
	struct qrt_tensor *b = draw_matrix(dtype, options->qualifiers[1], depth, cols, y);
	struct qrt_tensor *c = add ? draw_tensor(dtype, SHAPE(cols)) : NULL, *out = NULL;
	struct qrt_scalar alpha = { -0.5, add && qrt_dtype_is_complex(dtype) },
			  beta = { 2 * add, 0 };
	struct qrt_operands operands = { sizeof(operands), { a, b }, c, &alpha, &beta };

	expect_ok(qrt_linalg_matmul(&operands, options, &out));
	expect_shape(out, SHAPE(rows, cols));
	for (int i = 0; i < rows * cols; i++) {
		double complex sum = 0;

		for (int k = 0; k < depth; k++)
			sum += x[i / cols][k] * y[k][i % cols];
		expect_near(out, i,
			    (alpha.real + alpha.imag * I) * sum + (c ? 2 * get(c, i % cols) : 0));
	}
	release_all(a, b, c, out);
}

static void check_qualifiers(struct qrt_context *context, size_t dtype_count)
{
	struct qrt_linalg_options options = options_for(context);
	size_t count = ARRAY_SIZE(qualifiers);

	for (size_t i = 0; i < count * count * dtype_count; i++) {
		/* The larger side takes two panels, and is slow in a guest. */
		bool large = !random_between(0, testing_card() ? 15 : 1);

		options.qualifiers[0] = qualifiers[i % count];
		options.qualifiers[1] = qualifiers[i / count % count];
		check_pair(&options, dtypes[i / count / count], large ? MAX_SIDE : 6,
			   random_between(0, 1));
	}
}

/* s is summed in one input alone, and the result's axes are no matrix. */
static void check_contraction(struct qrt_context *context, enum qrt_dtype dtype)
{
	enum {
		NI = 3,
		NS = 2,
		NJ = 4,
		NB = 9,
		NK = 2,
		NL = 3
	};
	struct qrt_tensor *a = draw_tensor(dtype, SHAPE(NI, NS, NJ));
	struct qrt_tensor *b = draw_tensor(dtype, SHAPE(NB, NJ, NK));
	struct qrt_tensor *c = draw_tensor(dtype, SHAPE(NK, NL, NB)), *out = NULL;
	struct qrt_operands operands = { .size = sizeof(operands), .inputs = { a, b, c } };
	struct qrt_linalg_options options = options_for(context);

	options.qualifiers[1].flags = QRT_QUALIFIER_CONJUGATE;
	expect_ok(qrt_linalg_contract("isj,bjk,klb->lbi", &operands, &options, &out));
	expect_shape(out, SHAPE(NL, NB, NI));
	for (int at = 0; at < NL * NB * NI; at++) {
		int l = at / NI / NB, batch = at / NI % NB, i = at % NI;
		double complex sum = 0;

		for (int sj = 0; sj < NS * NJ; sj++)
			for (int k = 0; k < NK; k++)
				sum += get(a, i * NS * NJ + sj) *
				       conj(get(b, (batch * NJ + sj % NJ) * NK + k)) *
				       get(c, (k * NL + l) * NB + batch);
		expect_near(out, at, sum);
	}
	release_all(a, b, c, out);
}

static void check_elementwise_and_empty(struct qrt_context *context, enum qrt_dtype dtype)
{
	struct qrt_tensor *a = draw_tensor(dtype, SHAPE(5, 7)), *b = draw_tensor(dtype, SHAPE(7));
	struct qrt_tensor *none = draw_tensor(dtype, SHAPE(0)), *out = NULL;
	struct qrt_operands operands = { .size = sizeof(operands), .inputs = { a, b } };
	struct qrt_linalg_options options = options_for(context);

	expect_ok(qrt_linalg_contract("ij,j->ij", &operands, &options, &out));
	for (int i = 0; i < 5 * 7; i++)
		expect_near(out, i, get(a, i) * get(b, i % 7));
	operands.inputs[1] = none;
	expect_ok(qrt_linalg_contract("ij,k->ij", &operands, &options, &out));
	for (int i = 0; i < 5 * 7; i++)
		expect(get(out, i) == 0, "an empty sum is %g", creal(get(out, i)));
	release_all(a, b, none, out);
}

static void check_space(struct qrt_context *context)
{
	check_qualifiers(context, testing_card() ? 3 : ARRAY_SIZE(dtypes));
	for (size_t i = 0; i < ARRAY_SIZE(dtypes); i++) {
		check_contraction(context, dtypes[i]);
		check_elementwise_and_empty(context, dtypes[i]);
	}
}

START_TEST(on_the_host)
{
	check_space(NULL);
}

START_TEST(on_a_device)
{
	struct qrt_context *context = backend_open(_i);

	check_space(context);
	ck_assert_uint_gt(counters_of(context).commands, 0);
	qrt_context_close(context);
}

START_TEST(a_plan_outlives_its_context_and_operands)
{
	struct qrt_context *context = backend_open(_i);
	struct qrt_tensor *a = tensor_new(QRT_FLOAT32, SHAPE(2, 2), LAYOUT_TRANSPOSED), *out = NULL;
	struct qrt_tensor *b = tensor_of(QRT_FLOAT32, SHAPE(2, 2), (double[]){ 1, 2, 3, 4 });
	struct qrt_operands operands = { .size = sizeof(operands), .inputs = { a, a } };
	struct qrt_linalg_options options = options_for(context);
	struct qrt_plan_info info = { .size = sizeof(info) };
	struct qrt_plan *plan;

	expect_ok(qrt_plan_create_matmul(&operands, &options, &plan));
	qrt_context_close(context);
	qrt_tensor_release(a);
	expect_ok(qrt_plan_get_info(plan, &info));
	ck_assert(info.flops == 16 && info.input_count == 2 && info.order[1] == 1);

	operands.inputs[0] = operands.inputs[1] = b;
	expect_ok(qrt_plan_execute(plan, &operands, &out));
	expect_ok(qrt_plan_execute(plan, &operands, &b));
	qrt_plan_release(plan);
	for (int i = 0; i < 4; i++)
		expect_near(out, i, (double[]){ 7, 10, 15, 22 }[i]);
	expect_same_bits(out, b);
	release_all(b, out);
}

START_TEST(refusals_name_the_cause)
{
	struct qrt_tensor *a = tensor_random(QRT_FLOAT32, SHAPE(2, 2), LAYOUT_DENSE), *out = NULL;
	struct qrt_operands operands = { .size = sizeof(operands), .inputs = { a } };
	struct qrt_linalg_options options = options_for(NULL);
	struct qrt_plan *plan;

	expect_error(qrt_linalg_matmul(NULL, NULL, &out), QRT_ERR_ARGUMENT, "operands is NULL");
	expect_error(qrt_linalg_matmul(&operands, NULL, &out), QRT_ERR_ARGUMENT, "b is NULL");
	operands.inputs[1] = a;
	expect_error(qrt_linalg_matmul(&operands, NULL, NULL), QRT_ERR_ARGUMENT, "out is NULL");
	expect_error(qrt_linalg_contract(NULL, &operands, NULL, &out), QRT_ERR_ARGUMENT, "expr");
	expect_error(qrt_plan_execute(NULL, &operands, &out), QRT_ERR_ARGUMENT, "plan is NULL");
	expect_error(qrt_plan_create_matmul(&operands, NULL, NULL), QRT_ERR_ARGUMENT,
		     "plan is NULL");

	options.qualifiers[1].structure = QRT_STRUCTURE_SYMMETRIC;
	expect_error(qrt_linalg_contract("ij,jk", &operands, &options, &out), QRT_ERR_ARGUMENT,
		     "b must be general");
	options.qualifiers[1].flags = QRT_QUALIFIER_UNIT;
	expect_error(qrt_linalg_matmul(&operands, &options, &out), QRT_ERR_ARGUMENT, "unit");
	options.qualifiers[1].flags = 8;
	expect_error(qrt_linalg_matmul(&operands, &options, &out), QRT_ERR_ARGUMENT, "unknown");
	options.qualifiers[1].flags = 0;
	options.compute_type = QRT_COMPUTE_BF16;
	expect_error(qrt_linalg_matmul(&operands, &options, &out), QRT_ERR_ARGUMENT,
		     "for a device");

	expect_ok(qrt_plan_create_matmul(&operands, NULL, &plan));
	operands.inputs[2] = a;
	expect_error(qrt_linalg_matmul(&operands, NULL, &out), QRT_ERR_ARGUMENT, "two inputs");
	expect_error(qrt_plan_execute(plan, &operands, &out), QRT_ERR_ARGUMENT, "for 2 inputs");
	ck_assert_ptr_null(out);
	qrt_plan_release(plan);
	qrt_plan_release(NULL);
	qrt_tensor_release(a);
}

SUITE(linalg)
{
	tcase_add_test(tc, on_the_host);
	add_backend_test(on_a_device);
	add_backend_test(a_plan_outlives_its_context_and_operands);
	tcase_add_test(tc, refusals_name_the_cause);
}
