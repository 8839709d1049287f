// SPDX-License-Identifier: MIT
/* A user's program, in both C and C++. It prints the library's version, its device and 3 * 4. */
#include <qnpu_cmd.h>
#include <qrt/qrt.h>
#include <stdio.h>

int main(void)
{
	float values[2] = { 3, 4 };
	struct qrt_tensor *u = NULL, *v = NULL, *product = NULL;
	struct qrt_context *context = NULL;

	if (qrt_context_open(NULL, NULL, &context) ||
	    qrt_tensor_wrap(&values[0], QRT_FLOAT32, 0, NULL, NULL, &u) ||
	    qrt_tensor_wrap(&values[1], QRT_FLOAT32, 0, NULL, NULL, &v) ||
	    qrt_nn_mul_f32(context, u, v, &product)) {
		fprintf(stderr, "%s\n", qrt_error_message());
		return 1;
	}
	printf("%s %s %g\n", qrt_version_get(), qrt_context_get_name(context),
	       *(float *)qrt_tensor_get_data(product));
	return 0;
}
