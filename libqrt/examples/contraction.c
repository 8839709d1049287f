// SPDX-License-Identifier: MIT
/* The expectation <state|X|state> of a qubit, planned once and run on two states. */
#include <complex.h>
#include <inttypes.h>
#include <math.h>
#include <qrt/qrt.h>
#include <stdio.h>
#include <stdlib.h>

static void check(enum qrt_status status)
{
	if (status) {
		fprintf(stderr, "contraction: %s\n", qrt_error_message());
		exit(EXIT_FAILURE);
	}
}

int main(void)
{
	float complex pauli_x[2][2] = { { 0, 1 }, { 1, 0 } }, amplitudes[2] = { M_SQRT1_2 };
	const float complex phases[] = { 1, I };
	struct qrt_linalg_options options = {
		.size = sizeof(options),
		.qualifiers = { { .flags = QRT_QUALIFIER_CONJUGATE } },
	};
	struct qrt_operands operands = { .size = sizeof(operands) };
	struct qrt_plan_info info = { .size = sizeof(info) };
	struct qrt_tensor *x, *state, *result = NULL;
	struct qrt_plan *plan;

	check(qrt_tensor_wrap(pauli_x, QRT_COMPLEX64, 2, (int64_t[]){ 2, 2 }, NULL, &x));
	check(qrt_tensor_wrap(amplitudes, QRT_COMPLEX64, 1, (int64_t[]){ 2 }, NULL, &state));
	operands.inputs[0] = state;
	operands.inputs[1] = x;
	operands.inputs[2] = state;
	check(qrt_plan_create_contraction("i,ij,j->", &operands, &options, &plan));
	check(qrt_plan_get_info(plan, &info));
	printf("first %c and %c, %" PRIu64 " operations, %" PRIu64 " bytes\n", 'a' + info.order[0],
	       'a' + info.order[1], info.flops, info.workspace);

	/* The first run makes the result, and the second writes into it. */
	for (int i = 0; i < 2; i++) {
		amplitudes[1] = amplitudes[0] * phases[i];
		check(qrt_plan_execute(plan, &operands, &result));
		printf("<X> = %.2f\n", crealf(*(float complex *)qrt_tensor_get_data(result)));
	}
	qrt_plan_release(plan);
	qrt_tensor_release(result);
	qrt_tensor_release(state);
	qrt_tensor_release(x);
	return 0;
}
