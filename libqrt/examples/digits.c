// SPDX-License-Identifier: MIT
/*
 * Classifies handwritten digits with a two-layer network, on the default device.
 *
 *	digits libqrt/examples/digits
 */
#include <limits.h>
#include <qrt/qrt.h>
#include <stdio.h>
#include <stdlib.h>

static void check(enum qrt_status status)
{
	if (status) {
		fprintf(stderr, "digits: %s\n", qrt_error_message());
		exit(EXIT_FAILURE);
	}
}

static struct qrt_tensor *cast(struct qrt_tensor *tensor, enum qrt_dtype dtype)
{
	struct qrt_tensor *result = NULL;

	check(qrt_tensor_cast(tensor, dtype, NULL, NULL, &result));
	qrt_tensor_release(tensor);
	return result;
}

static struct qrt_tensor *load(const char *folder, const char *name, enum qrt_dtype dtype)
{
	struct qrt_tensor *stored = NULL;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s.npy", folder, name);
	check(qrt_npy_load(path, &stored));
	return cast(stored, dtype);
}

/* Takes over all three tensors. */
static struct qrt_tensor *layer(struct qrt_context *context, struct qrt_tensor *features,
				struct qrt_tensor *weights, struct qrt_tensor *bias,
				enum qrt_activation activation)
{
	struct qrt_linear_options options = {
		.size = sizeof(options),
		.bias = bias,
		.activation = activation,
	};
	struct qrt_tensor *result = NULL;

	check(qrt_nn_linear(context, features, weights, &options, &result));
	qrt_tensor_release(features);
	qrt_tensor_release(weights);
	qrt_tensor_release(bias);
	return result;
}

/* One row of class probabilities for each image. */
static struct qrt_tensor *classify(struct qrt_context *context, const char *folder)
{
	struct qrt_tensor *x = load(folder, "images", QRT_BFLOAT16), *probabilities = NULL;

	x = layer(context, x, load(folder, "hidden_weights", QRT_BFLOAT16),
		  load(folder, "hidden_bias", QRT_BFLOAT16), QRT_ACTIVATION_RELU);
	x = layer(context, x, load(folder, "output_weights", QRT_BFLOAT16),
		  load(folder, "output_bias", QRT_BFLOAT16), QRT_ACTIVATION_NONE);
	check(qrt_nn_softmax(context, x, &probabilities));
	qrt_tensor_release(x);
	return cast(probabilities, QRT_FLOAT32);
}

static size_t count_correct(const struct qrt_tensor *probabilities, const struct qrt_tensor *labels)
{
	const uint8_t *label = qrt_tensor_get_data(labels);
	const float *row = qrt_tensor_get_data(probabilities);
	size_t classes = qrt_tensor_get_shape(probabilities)[1], correct = 0;

	for (size_t i = 0; i < qrt_tensor_get_count(labels); i++, row += classes) {
		size_t best = 0;

		for (size_t digit = 1; digit < classes; digit++)
			if (row[digit] > row[best])
				best = digit;
		if (best == label[i])
			correct++;
		else
			printf("image %3zu shows %u, but looks like %zu (%.0f%% sure)\n", i,
			       label[i], best, 100 * row[best]);
	}
	return correct;
}

int main(int argc, char **argv)
{
	struct qrt_tensor *probabilities, *labels;
	struct qrt_context *context = NULL;
	int status = EXIT_FAILURE;

	if (argc != 2) {
		fprintf(stderr, "usage: digits FOLDER, where FOLDER is libqrt/examples/digits\n");
		return 2;
	}
	check(qrt_context_open(NULL, NULL, &context));
	probabilities = classify(context, argv[1]);
	labels = load(argv[1], "labels", QRT_UINT8);

	if (qrt_tensor_get_rank(probabilities) == 2 && qrt_tensor_get_shape(probabilities)[1] &&
	    (size_t)qrt_tensor_get_shape(probabilities)[0] == qrt_tensor_get_count(labels)) {
		printf("correct %zu/%zu on %s\n", count_correct(probabilities, labels),
		       qrt_tensor_get_count(labels), qrt_context_get_name(context));
		status = EXIT_SUCCESS;
	} else {
		fprintf(stderr, "digits: there is not one label for each row of images.npy\n");
	}

	qrt_tensor_release(probabilities);
	qrt_tensor_release(labels);
	qrt_context_close(context);
	return status;
}
