// SPDX-License-Identifier: MIT
/*
 * Runs an image classifier from its ONNX file, and prints each image's class. Given the true
 * labels, it prints the mistakes and the score. The images must be as the model takes them.
 */
#include <qrt/qrt.h>
#include <stdio.h>
#include <stdlib.h>

static void check(bool failed, const char *why)
{
	if (failed) {
		fprintf(stderr, "classify: %s\n", why ? why : qrt_error_message());
		exit(EXIT_FAILURE);
	}
}

int main(int argc, char **argv)
{
	struct qrt_tensor *images, *raw = NULL, *scores = NULL, *stored, *labels = NULL;
	size_t count, classes, correct = 0;
	struct qrt_context *context;
	struct qrt_model *model;

	check(argc != 3 && argc != 4, "usage: classify MODEL.onnx IMAGES.npy [LABELS.npy]");
	check(qrt_context_open(NULL, NULL, &context), NULL);
	check(qrt_model_load(context, argv[1], NULL, &model), NULL);
	check(qrt_model_get_input_count(model) != 1 || qrt_model_get_output_count(model) != 1,
	      "the model must have one input and one output");
	check(qrt_npy_load(argv[2], &images), NULL);
	check(qrt_model_run(model, (const struct qrt_tensor *[]){ images }, NULL, &raw), NULL);
	check(qrt_tensor_cast(raw, QRT_FLOAT32, NULL, NULL, &scores), NULL);
	check(qrt_tensor_get_rank(scores) < 2 || !qrt_tensor_get_count(scores),
	      "it gave no scores");
	count = qrt_tensor_get_shape(scores)[0];
	classes = qrt_tensor_get_count(scores) / count;
	if (argc == 4) {
		check(qrt_npy_load(argv[3], &stored), NULL);
		check(qrt_tensor_cast(stored, QRT_INT32, NULL, NULL, &labels), NULL);
		check(qrt_tensor_get_count(labels) != count, "each image needs one label");
	}

	for (size_t i = 0; i < count; i++) {
		const float *row = (float *)qrt_tensor_get_data(scores) + i * classes;
		int best = 0, label = labels ? ((int32_t *)qrt_tensor_get_data(labels))[i] : -1;

		for (size_t k = 1; k < classes; k++)
			best = row[k] > row[best] ? (int)k : best;
		correct += best == label;
		if (!labels)
			printf("image %3zu looks like %d (score %.2f)\n", i, best, row[best]);
		else if (best != label)
			printf("image %3zu shows %d, but looks like %d\n", i, label, best);
	}
	if (labels)
		printf("correct %zu/%zu on %s\n", correct, count, qrt_context_get_name(context));
	return EXIT_SUCCESS;
}
