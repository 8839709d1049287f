// SPDX-License-Identifier: MIT
/* Running sums, as a product with a lower triangle of ones: on the host, then the default device. */
#include <qrt/qrt.h>
#include <stdio.h>
#include <stdlib.h>

static void check(enum qrt_status status)
{
	if (status) {
		fprintf(stderr, "triangular: %s\n", qrt_error_message());
		exit(EXIT_FAILURE);
	}
}

static void multiply(const char *device, const struct qrt_operands *operands)
{
	struct qrt_linalg_options options = {
		.size = sizeof(options),
		.qualifiers = { { .structure = QRT_STRUCTURE_TRIANGULAR } },
	};
	struct qrt_tensor *result = NULL;
	const float *sums;

	check(qrt_context_open(device, NULL, &options.context));
	check(qrt_linalg_matmul(operands, &options, &result));
	sums = qrt_tensor_get_data(result);
	printf("%s: %g %g %g %g\n", qrt_context_get_name(options.context), sums[0], sums[1],
	       sums[2], sums[3]);
	qrt_tensor_release(result);
	qrt_context_close(options.context);
}

int main(void)
{
	float ones[4][4] = { { 1 }, { 1, 1 }, { 1, 1, 1 }, { 1, 1, 1, 1 } },
	      terms[] = { 4, 5, 7, 9 };
	struct qrt_operands operands = { .size = sizeof(operands) };
	struct qrt_tensor *a, *b;

	ones[0][3] = 1000; /* above the diagonal, so never used */
	check(qrt_tensor_wrap(ones, QRT_FLOAT32, 2, (int64_t[]){ 4, 4 }, NULL, &a));
	check(qrt_tensor_wrap(terms, QRT_FLOAT32, 1, (int64_t[]){ 4 }, NULL, &b));
	operands.inputs[0] = a;
	operands.inputs[1] = b;
	multiply("host", &operands);
	multiply(NULL, &operands);
	qrt_tensor_release(a);
	qrt_tensor_release(b);
	return 0;
}
