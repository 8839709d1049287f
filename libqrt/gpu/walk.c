// SPDX-License-Identifier: MIT
/* Gives a kernel the axes of several strided tensors. */
#include "gpu/gpu.h"

static void add_axis(struct qrt_gpu_walk *walk, int64_t extent, const int64_t strides[GPU_BUFFERS])
{
	walk->extent[walk->rank] = extent;
	for (int n = 0; n < GPU_BUFFERS; n++)
		walk->stride[n][walk->rank] = strides[n];
	walk->rank++;
}

/* Each buffer has merged the index's axes in its own way, so they are cut wherever any has an end. */
void qrt_gpu_walk_add(struct qrt_gpu_walk *walk, const struct qrt_axes *const axes[GPU_BUFFERS])
{
	int64_t left[GPU_BUFFERS] = { 0 }, strides[GPU_BUFFERS] = { 0 }, extent;
	size_t taken[GPU_BUFFERS] = { 0 }, count = axes[0]->count;

	if (count == 1)
		add_axis(walk, 1, strides);
	for (; count > 1; count /= extent) {
		extent = (int64_t)count;
		for (int n = 0; n < GPU_BUFFERS; n++) {
			if (axes[n] && left[n] <= 1) {
				size_t axis = axes[n]->rank - ++taken[n];

				left[n] = axes[n]->extent[axis];
				strides[n] = axes[n]->stride[axis];
			}
			extent = axes[n] ? MIN(extent, left[n]) : extent;
		}
		add_axis(walk, extent, strides);
		for (int n = 0; n < GPU_BUFFERS; n++) {
			left[n] /= extent;
			strides[n] *= extent;
		}
	}
}

/* Launches once for each index along the axes that the kernel has no room for. */
static enum qrt_status launch_each(struct qrt_gpu *gpu, const struct qrt_gpu_walk *walk,
				   size_t rank, const struct qrt_launch *launch)
{
	enum qrt_status status = QRT_OK;
	struct qrt_launch part = *launch;

	if (rank <= GPU_AXES)
		return qrt_gpu_launch(gpu, launch);
	for (int64_t i = 0; i < walk->extent[rank - 1] && !status; i++) {
		for (int n = 0; n < GPU_BUFFERS; n++)
			if (launch->buffers[n])
				part.buffers[n] = (char *)launch->buffers[n] +
						  i * walk->stride[n][rank - 1] * walk->size[n];
		status = launch_each(gpu, walk, rank - 1, &part);
	}
	return status;
}

enum qrt_status qrt_gpu_walk_run(struct qrt_gpu *gpu, const struct qrt_gpu_walk *walk)
{
	struct gpu_walk p = walk->params;
	struct qrt_launch launch = { walk->kernel, walk->dtype, .params = &p,
				     .params_size = sizeof(p) };

	p.rank = MIN(walk->rank, GPU_AXES);
	p.count = 1;
	for (int axis = 0; axis < p.rank; axis++) {
		p.extent[axis] = walk->extent[axis];
		p.count *= walk->extent[axis];
		for (int n = 0; n < GPU_BUFFERS; n++)
			p.stride[n][axis] = walk->stride[n][axis];
	}
	for (int n = 0; n < GPU_BUFFERS; n++) {
		launch.buffers[n] = walk->data[n];
		p.absent |= !walk->data[n] << n;
	}
	launch.threads = p.count;
	return launch_each(gpu, walk, walk->rank, &launch);
}
