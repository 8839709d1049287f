// SPDX-License-Identifier: MIT
/* A context on a GPU. It runs no commands, and only tells an operation where to work. */
#include "gpu/gpu.h"

#include <stdlib.h>

#include "core/error.h"
#include "device/context.h"

/* To list them would load their drivers, so that is left to qrt_gpu_get_info(). */
static enum qrt_status gpu_list(size_t index __attribute__((unused)),
				char name[QRT_NAME_SIZE] __attribute__((unused)), size_t *count)
{
	*count = 0;
	return QRT_OK;
}

static enum qrt_status gpu_open(const char *name,
				const struct qrt_context_options *options __attribute__((unused)),
				struct qrt_context **context)
{
	struct qrt_gpu *gpu;
	enum qrt_status status = qrt_gpu_open(name, &gpu);

	if (!gpu)
		return status;
	*context = malloc(sizeof(**context));
	if (!*context)
		return qrt_fail_memory(sizeof(**context));
	qrt_context_init(*context, &qrt_gpu_kind, qrt_gpu_name(gpu));
	(*context)->gpu = gpu;
	return QRT_OK;
}

static void gpu_destroy(struct qrt_context *context)
{
	qrt_gpu_trim(context->gpu);
	free(context);
}

const struct qrt_device_kind qrt_gpu_kind = {
	.choices = "a GPU such as cuda0 or opencl0",
	.list = gpu_list,
	.open = gpu_open,
	.destroy = gpu_destroy,
};

enum qrt_status qrt_tensor_move(struct qrt_context *context, const struct qrt_tensor *tensor,
				struct qrt_tensor **moved)
{
	enum qrt_status status = context ? qrt_context_check_any(context) : QRT_OK;

	if (!tensor || !moved)
		return qrt_fail_null(tensor ? "moved" : "tensor");
	return status ?: qrt_gpu_bring(context ? context->gpu : NULL, tensor, moved);
}
