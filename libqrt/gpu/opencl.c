// SPDX-License-Identifier: MIT
/*
 * The OpenCL launcher. OpenCL's buffers have no addresses, so each gets a range of the host's with
 * nothing behind it. Views and overlaps then work as they do for any tensor.
 */
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "core/error.h"
#include "gpu/launcher.h"
#include "gpu/opencl_api.h"

#define MAX_PLATFORMS 16
#define NO_EVENTS 0, NULL, NULL

static struct {
	OPENCL_FUNCTIONS(QRT_FUNCTION_POINTER)
} cl;

static struct device {
	struct _cl_device_id *id;
	struct _cl_context *context;
	struct _cl_command_queue *work, *uploads;
	struct {
		CLBLAST_FUNCTIONS(QRT_FUNCTION_POINTER)
	} blast;
} devices[QRT_MAX_GPUS];

struct buffer {
	struct qrt_span span;
	struct _cl_mem *mem;
};

static void *buffers; /* a tree of them, by address */
static pthread_mutex_t buffers_lock = PTHREAD_MUTEX_INITIALIZER;

static enum qrt_status check(int error, const char *function)
{
	if (error == MY_CL_MEM_OBJECT_ALLOCATION_FAILURE || error == MY_CL_OUT_OF_HOST_MEMORY)
		return qrt_fail(QRT_ERR_MEMORY, "out of memory: %s failed with %d", function,
				error);
	if (error)
		return qrt_fail(QRT_ERR_DEVICE, "%s failed with OpenCL's error %d", function,
				error);
	return QRT_OK;
}

#define CALL(function, ...) check(cl.function(__VA_ARGS__), #function)

/* For a function that returns an object, and its error through its last argument. */
#define MAKE(object, function, ...)                           \
	({                                                    \
		int error_ = 0;                               \
		(object) = cl.function(__VA_ARGS__, &error_); \
		check(error_, #function);                     \
	})

/* Leaves @value as it is if the device does not say. */
#define ASK(id, what, value) \
	cl.clGetDeviceInfo(id, MY_CL_DEVICE_##what, sizeof(value), &(value), NULL)

static void describe(struct qrt_gpu *gpu, struct device *d, bool is_gpu)
{
	uint64_t doubles = 0;
	uint32_t vendor = 0;
	char model[1024] = "";

	ASK(d->id, NAME, model);
	ASK(d->id, GLOBAL_MEM_SIZE, gpu->info.memory);
	ASK(d->id, MAX_MEM_ALLOC_SIZE, gpu->info.largest_tensor);
	ASK(d->id, DOUBLE_FP_CONFIG, doubles);
	ASK(d->id, VENDOR_ID, vendor);
	gpu->info.vendor = is_gpu ? vendor : 0;
	snprintf(gpu->info.model, QRT_NAME_SIZE, "%.*s", QRT_NAME_SIZE - 1, model);
	gpu->has_doubles = doubles;
	gpu->state = d;
}

static void add_devices(struct _cl_platform_id *platform, uint64_t type, struct qrt_gpu *gpus,
			size_t *count)
{
	struct _cl_device_id *ids[QRT_MAX_GPUS];
	uint32_t found = 0;

	if (cl.clGetDeviceIDs(platform, type, QRT_MAX_GPUS, ids, &found))
		return;
	for (size_t i = 0; i < found && *count < QRT_MAX_GPUS; i++, ++*count) {
		devices[*count].id = ids[i];
		describe(&gpus[*count], &devices[*count], type == MY_CL_DEVICE_TYPE_GPU);
	}
}

/* CPUs are listed too, after every GPU, so that all this can be tested where there is none. */
static enum qrt_status opencl_list(struct qrt_gpu gpus[QRT_MAX_GPUS], size_t *count)
{
	static const char *const names[] = { OPENCL_FUNCTIONS(QRT_FUNCTION_NAME) NULL };
	static const uint64_t types[] = { MY_CL_DEVICE_TYPE_GPU, MY_CL_DEVICE_TYPE_CPU };
	struct _cl_platform_id *platforms[MAX_PLATFORMS];
	uint32_t found = 0;

	if (qrt_library_load("libOpenCL.so.1", names, &cl))
		return qrt_fail(QRT_ERR_NO_DEVICE,
				"OpenCL needs the package ocl-icd-libopencl1, and a driver (%s)",
				qrt_error_message());
	if (cl.clGetPlatformIDs(MAX_PLATFORMS, platforms, &found))
		found = 0;
	for (size_t type = 0; type < ARRAY_SIZE(types); type++)
		for (size_t i = 0; i < MIN(found, MAX_PLATFORMS); i++)
			add_devices(platforms[i], types[type], gpus, count);
	if (!*count)
		return qrt_fail(
			QRT_ERR_NO_DEVICE,
			"OpenCL finds no device; install the OpenCL driver of the GPU's maker");
	return QRT_OK;
}

static enum qrt_status opencl_start(struct qrt_gpu *gpu)
{
	struct device *d = gpu->state;
	enum qrt_status status = MAKE(d->context, clCreateContext, NULL, 1, &d->id, NULL, NULL);

	if (!status)
		status = MAKE(d->work, clCreateCommandQueue, d->context, d->id, 0);
	return status ?: MAKE(d->uploads, clCreateCommandQueue, d->context, d->id, 0);
}

static int compare(const void *first, const void *second)
{
	const struct buffer *a = first, *b = second;

	if (qrt_spans_overlap(a->span, b->span))
		return 0;
	return (uintptr_t)a->span.start < (uintptr_t)b->span.start ? -1 : 1;
}

/* The buffer that holds @data, or NULL. */
static struct buffer *look_up(const void *data)
{
	struct buffer key = { .span = { (char *)data, 1 } }, **node, *found;

	pthread_mutex_lock(&buffers_lock);
	node = tfind(&key, &buffers, compare);
	found = node ? *node : NULL;
	pthread_mutex_unlock(&buffers_lock);
	return found;
}

static struct _cl_mem *locate(const void *data, size_t *offset)
{
	const struct buffer *buffer = look_up(data);

	*offset = buffer ? (const char *)data - buffer->span.start : 0;
	return buffer ? buffer->mem : NULL;
}

static void drop(const struct device *d, struct buffer *buffer, bool pinned)
{
	if (buffer->span.start && pinned) {
		cl.clEnqueueUnmapMemObject(d->uploads, buffer->mem, buffer->span.start, NO_EVENTS);
		cl.clFinish(d->uploads);
	} else if (buffer->span.start) {
		munmap(buffer->span.start, buffer->span.size);
	}
	if (buffer->mem)
		cl.clReleaseMemObject(buffer->mem);
	free(buffer);
}

static enum qrt_status give_addresses(const struct device *d, struct buffer *buffer, bool pinned)
{
	size_t size = buffer->span.size;
	void *range;

	if (pinned)
		return MAKE(buffer->span.start, clEnqueueMapBuffer, d->uploads, buffer->mem, true,
			    MY_CL_MAP_READ | MY_CL_MAP_WRITE, 0, size, NO_EVENTS);
	range = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (range == MAP_FAILED)
		return qrt_fail_memory(size);
	buffer->span.start = range;
	return QRT_OK;
}

static enum qrt_status opencl_alloc(struct qrt_gpu *gpu, size_t size, bool pinned, void **data)
{
	struct buffer *buffer = calloc(1, sizeof(*buffer));
	const struct device *d = gpu->state;
	enum qrt_status status;

	if (!buffer)
		return qrt_fail_memory(sizeof(*buffer));
	buffer->span.size = size;
	status = MAKE(buffer->mem, clCreateBuffer, d->context,
		      MY_CL_MEM_READ_WRITE | (pinned ? MY_CL_MEM_ALLOC_HOST_PTR : 0), size, NULL);
	if (!status)
		status = give_addresses(d, buffer, pinned);
	pthread_mutex_lock(&buffers_lock);
	if (!status && !tsearch(buffer, &buffers, compare))
		status = qrt_fail_memory(sizeof(*buffer));
	pthread_mutex_unlock(&buffers_lock);
	if (status)
		drop(d, buffer, pinned);
	else
		*data = buffer->span.start;
	return status;
}

static void opencl_free(struct qrt_gpu *gpu, void *data, bool pinned)
{
	struct buffer *buffer = look_up(data);

	pthread_mutex_lock(&buffers_lock);
	tdelete(buffer, &buffers, compare);
	pthread_mutex_unlock(&buffers_lock);
	drop(gpu->state, buffer, pinned);
}

static enum qrt_status opencl_send(struct qrt_gpu *gpu, void *dst, const void *src, size_t size)
{
	const struct device *d = gpu->state;
	size_t offset;
	struct _cl_mem *mem = locate(dst, &offset);

	/* A blocking write promises only that @src has been read. */
	return CALL(clEnqueueWriteBuffer, d->uploads, mem, false, offset, size, src, NO_EVENTS) ?:
		       CALL(clFinish, d->uploads);
}

static enum qrt_status opencl_receive(struct qrt_gpu *gpu, void *dst, const void *src, size_t size)
{
	const struct device *d = gpu->state;
	size_t offset;
	struct _cl_mem *mem = locate(src, &offset);

	return CALL(clEnqueueReadBuffer, d->work, mem, true, offset, size, dst, NO_EVENTS);
}

static enum qrt_status opencl_wait(struct qrt_gpu *gpu, bool for_all __attribute__((unused)))
{
	return CALL(clFinish, ((struct device *)gpu->state)->work);
}

static enum qrt_status opencl_compile(struct qrt_gpu *gpu, const char *source, void **program)
{
	const struct device *d = gpu->state;
	struct _cl_program *made;
	enum qrt_status status =
		MAKE(made, clCreateProgramWithSource, d->context, 1, &source, NULL);
	size_t size = 0;
	char *log;

	if (status)
		return status;
	status = CALL(clBuildProgram, made, 1, &d->id, "-w", NULL, NULL);
	if (!status) {
		*program = made;
		return QRT_OK;
	}
	cl.clGetProgramBuildInfo(made, d->id, MY_CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
	log = calloc(1, size + 1);
	if (log && !cl.clGetProgramBuildInfo(made, d->id, MY_CL_PROGRAM_BUILD_LOG, size, log, NULL))
		qrt_error_set("%s: %s", qrt_error_message(), log);
	free(log);
	cl.clReleaseProgram(made);
	return status;
}

static enum qrt_status opencl_find(void *program, const char *name, void **kernel)
{
	return MAKE(*kernel, clCreateKernel, program, name);
}

static enum qrt_status opencl_zero(struct qrt_gpu *gpu, void *data, size_t size)
{
	static const uint32_t zero;
	const struct device *d = gpu->state;
	size_t offset;
	struct _cl_mem *mem = locate(data, &offset);

	return CALL(clEnqueueFillBuffer, d->work, mem, &zero, sizeof(zero), offset, size,
		    NO_EVENTS);
}

static enum qrt_status opencl_launch(struct qrt_gpu *gpu, void *kernel,
				     const struct qrt_launch *launch)
{
	size_t group = GPU_GROUP, threads = roundup(launch->threads, group), offset;
	const struct device *d = gpu->state;
	struct gpu_offsets offsets;

	for (int n = 0; n < GPU_BUFFERS; n++) {
		void *mem = locate(launch->buffers[n], &offset);

		offsets.at[n] = (gpu_int)offset;
		if (CALL(clSetKernelArg, kernel, n, sizeof(mem), &mem))
			return QRT_ERR_DEVICE;
	}
	if (CALL(clSetKernelArg, kernel, GPU_BUFFERS, sizeof(offsets), &offsets) ||
	    CALL(clSetKernelArg, kernel, GPU_BUFFERS + 1, launch->params_size, launch->params))
		return QRT_ERR_DEVICE;
	return CALL(clEnqueueNDRangeKernel, d->work, kernel, 1, NULL, &threads, &group, NO_EVENTS);
}

static unsigned int operation(const struct qrt_gpu_matrices *m)
{
	if (m->conjugate)
		return MY_CLBlastTransposeConjugate;
	return m->transposed ? MY_CLBlastTransposeYes : MY_CLBlastTransposeNo;
}

/*
 * For large products, CLBlast uses a matrix with no gaps between its rows where it lies, and then
 * overlooks both its offset in the buffer and its batch's stride.
 */
static bool opencl_gemm_takes(const struct qrt_gpu_matrices *m, size_t count, size_t rows,
			      size_t cols)
{
	size_t offset;

	locate(m->data, &offset);
	return (size_t)m->stride > cols ||
	       (!offset && (count == 1 || (size_t)m->batch_stride == rows * cols));
}

static enum qrt_status opencl_gemm(struct qrt_gpu *gpu, const struct qrt_gemm *g)
{
	static const char *const names[] = { CLBLAST_FUNCTIONS(QRT_FUNCTION_NAME) NULL };
	const struct qrt_gpu_matrices *m[] = { &g->a, &g->b, &g->out };
	size_t size = qrt_dtype_get_size(g->dtype), offset[ARRAY_SIZE(m)];
	struct _cl_mem *mem[ARRAY_SIZE(m)];
	struct device *d = gpu->state;
	int error;

	if (!d->blast.CLBlastSgemmStridedBatched &&
	    qrt_library_load("libclblast.so.1", names, &d->blast))
		return qrt_fail(QRT_ERR_UNSUPPORTED,
				"products on %s need CLBlast; install the package libclblast1 (%s)",
				gpu->info.name, qrt_error_message());
	for (size_t i = 0; i < ARRAY_SIZE(m); i++) {
		mem[i] = locate(m[i]->data, &offset[i]);
		if (look_up(m[i]->data)->span.size / size > INT_MAX)
			return qrt_fail(QRT_ERR_LIMIT,
					"CLBlast takes no buffer of 2^31 elements or more");
	}

/* It refuses a stride of 0 for the result, even in a batch of one. */
#define MATRICES(i) mem[i], offset[i] / size, m[i]->stride, g->batch > 1 ? m[i]->batch_stride : 1
#define GEMM(letter, one, zero)                                                                   \
	d->blast.CLBlast##letter##gemmStridedBatched(MY_CLBlastLayoutRowMajor, operation(m[0]),   \
						     operation(m[1]), g->rows, g->cols, g->depth, \
						     one, MATRICES(0), MATRICES(1), zero,         \
						     MATRICES(2), g->batch, &d->work, NULL)
	if (g->dtype == QRT_FLOAT32)
		error = GEMM(S, 1, 0);
	else if (g->dtype == QRT_FLOAT64)
		error = GEMM(D, 1, 0);
	else if (g->dtype == QRT_COMPLEX64)
		error = GEMM(C, (cl_float2){ .s[0] = 1 }, (cl_float2){ .s[0] = 0 });
	else
		error = GEMM(Z, (cl_double2){ .s[0] = 1 }, (cl_double2){ .s[0] = 0 });
	return check(error, "CLBlast's gemm");
}

const struct qrt_launcher qrt_opencl_launcher = {
	.name = "opencl",
	.list = opencl_list,
	.start = opencl_start,
	.alloc = opencl_alloc,
	.free = opencl_free,
	.send = opencl_send,
	.receive = opencl_receive,
	.wait = opencl_wait,
	.compile = opencl_compile,
	.find = opencl_find,
	.zero = opencl_zero,
	.launch = opencl_launch,
	.gemm = opencl_gemm,
	.gemm_takes = opencl_gemm_takes,
};
