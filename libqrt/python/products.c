// SPDX-License-Identifier: MIT
/* For qrt.torch: products of bfloat16 factors whose float32 sums need not be rounded. */
#include "python/qpy.h"

/* Of the arguments a, b and device_id. */
struct product {
	struct qrt_context *context;
	struct qrt_tensor *a, *b, *out;
};

static void drop_product(struct product *p)
{
	qrt_tensor_release(p->a);
	qrt_tensor_release(p->b);
	qrt_tensor_release(p->out);
	qpy_drop_context(&p->context);
}

#define PRODUCT __attribute__((cleanup(drop_product))) struct product

static int read_product(struct product *p, PyObject *const *args)
{
	if (qpy_tensor(args[0], "input", QRT_BFLOAT16, &p->a) ||
	    qpy_tensor(args[1], "weight", QRT_BFLOAT16, &p->b))
		return -1;
	return qpy_context(args[2], &p->context);
}

static enum qrt_status multiply(struct product *p, const char *expr, bool wide)
{
	struct qrt_operands operands = { sizeof(operands), .inputs = { p->a, p->b } };
	struct qrt_linalg_options options = { sizeof(options), .context = p->context };
	struct qrt_plan *plan = NULL;
	enum qrt_status status = qrt_context_require(p->context, QRT_CAP_BF16, "a matrix product");

	if (!status)
		status = expr ? qrt_plan_create_contraction(expr, &operands, &options, &plan) :
				qrt_plan_create_matmul(&operands, &options, &plan);
	if (!status) {
		plan->result_dtype = wide ? QRT_FLOAT32 : QRT_BFLOAT16;
		status = qrt_plan_execute(plan, &operands, &p->out);
	}
	qrt_plan_release(plan);
	return status;
}

/* Then an einsum expression, or None for a matrix product, and whether to keep float32. */
QPY_FUNCTION(multiply, 5)
{
	const char *expr = NULL;
	PRODUCT p = { 0 };

	if (read_product(&p, args) ||
	    (args[3] != Py_None && qpy_text(args[3], "equation", &expr)) ||
	    QPY_RUN(multiply(&p, expr, args[4] == Py_True)))
		return NULL;
	return qpy_array(p.out);
}

/* Then a tuple of the options, in the order of torch.convolution. */
QPY_FUNCTION(convolve_wide, 4)
{
	struct qrt_layer l = { .result_dtype = QRT_FLOAT32 };
	PRODUCT p = { 0 };
	int transposed;

	if (read_product(&p, args) ||
	    !PyArg_ParseTuple(args[3], "(LL)(LL)(LL)p(LL)L", &l.stride[0], &l.stride[1],
			      &l.padding[0], &l.padding[1], &l.dilation[0], &l.dilation[1],
			      &transposed, &l.output_padding[0], &l.output_padding[1], &l.groups))
		return NULL;
	l.type = transposed ? &qrt_layer_conv_transpose : &qrt_layer_conv;
	l.in[0] = p.a;
	l.in[1] = p.b;
	return QPY_RUN(qrt_layer_run(p.context, &l, &p.out)) ? NULL : qpy_array(p.out);
}
