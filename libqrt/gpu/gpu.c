// SPDX-License-Identifier: MIT
/* Finds and starts GPUs, and queues work on them. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/config.h"
#include "core/error.h"
#include "gpu/launcher.h"

struct driver {
	const struct qrt_launcher *launcher;
	struct qrt_gpu *gpus;
	size_t count;
	atomic_uint generation; /* of the process that loaded it, or 0 */
	char failure[QRT_MESSAGE_SIZE / 2]; /* why it has no GPUs */
};

static struct driver drivers[] = { { .launcher = &qrt_cuda_launcher },
				   { .launcher = &qrt_opencl_launcher } };

/* A name is a family's, and a number that counts the family's GPUs. */
static const struct family {
	const char *prefix;
	struct driver *driver;
	uint32_t vendor; /* 0 for any */
} families[] = {
	{ "cuda", &drivers[0], 0 },
	{ "opencl", &drivers[1], 0 },
	{ "amd", &drivers[1], QRT_VENDOR_AMD },
};

/* Guards the loading of drivers, and the starting of GPUs. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static enum qrt_status check_generation(unsigned int generation, const char *name)
{
	if (!generation || generation == qrt_process_generation())
		return QRT_OK;
	return qrt_fail(
		QRT_ERR_FORKED,
		"%s was in use before this process forked, so the child cannot use it; spawn the process instead",
		name);
}

static void load(struct driver *d)
{
	d->generation = qrt_process_generation();
	d->gpus = calloc(QRT_MAX_GPUS, sizeof(*d->gpus));
	if (!d->gpus || d->launcher->list(d->gpus, &d->count)) {
		snprintf(d->failure, sizeof(d->failure), "%s",
			 d->gpus ? qrt_error_message() : "out of memory");
		d->count = 0;
	}
	for (size_t i = 0; i < d->count; i++) {
		d->gpus[i].launcher = d->launcher;
		snprintf(d->gpus[i].info.name, QRT_NAME_SIZE, "%s%zu", d->launcher->name, i);
	}
}

static void load_once(struct driver *d)
{
	if (d->generation && d->generation != qrt_process_generation())
		return;
	pthread_mutex_lock(&lock);
	if (!d->generation)
		load(d);
	pthread_mutex_unlock(&lock);
}

enum qrt_status qrt_gpu_get_info(size_t index, struct qrt_gpu_info *info)
{
	size_t before = 0;

	for (struct driver *d = drivers; d < drivers + ARRAY_SIZE(drivers); before += d++->count) {
		load_once(d);
		if (index - before < d->count)
			return qrt_struct_write(info, &d->gpus[index - before].info, sizeof(*info),
						"info");
	}
	return qrt_fail(QRT_ERR_NO_DEVICE, "index is %zu, but there are %zu GPUs", index, before);
}

static const struct family *parse(const char *name, size_t *number)
{
	for (const struct family *f = families; f < families + ARRAY_SIZE(families); f++) {
		const char *digits;

		if (strncmp(name, f->prefix, strlen(f->prefix)))
			continue;
		digits = name + strlen(f->prefix);
		if (!*digits || digits[strspn(digits, "0123456789")] ||
		    (*digits == '0' && digits[1]))
			return NULL;
		*number = strtoull(digits, NULL, 10);
		return f;
	}
	return NULL;
}

bool qrt_is_gpu_name(const char *name)
{
	size_t number;

	return parse(name, &number);
}

static enum qrt_status start_once(struct qrt_gpu *gpu)
{
	enum qrt_status status = QRT_OK;

	pthread_mutex_lock(&lock);
	if (!gpu->generation)
		status = gpu->launcher->start(gpu);
	if (!gpu->generation && !status) {
		pthread_mutex_init(&gpu->lock, NULL);
		qrt_gpu_init_pools(gpu);
		gpu->generation = qrt_process_generation();
	}
	pthread_mutex_unlock(&lock);
	return status;
}

enum qrt_status qrt_gpu_open(const char *name, struct qrt_gpu **gpu)
{
	size_t number, seen = 0;
	const struct family *family = parse(name, &number);
	struct driver *d;

	*gpu = NULL;
	if (!family)
		return QRT_OK;
	d = family->driver;
	load_once(d);
	if (!d->count)
		return qrt_fail(QRT_ERR_NO_DEVICE, "there is no %s: %s", name, d->failure);
	if (check_generation(d->generation, d->launcher->name))
		return QRT_ERR_FORKED;
	for (struct qrt_gpu *found = d->gpus; found < d->gpus + d->count; found++) {
		enum qrt_status status;

		if ((family->vendor && found->info.vendor != family->vendor) || seen++ != number)
			continue;
		status = start_once(found);
		*gpu = status ? NULL : found;
		return status;
	}
	return qrt_fail(QRT_ERR_NO_DEVICE, "there is no %s: the %s driver has %zu device%s%s", name,
			d->launcher->name, seen, seen == 1 ? "" : "s",
			family->vendor ? " from that maker" : "");
}

const char *qrt_gpu_name(const struct qrt_gpu *gpu)
{
	return gpu->info.name;
}

const char *qrt_tensor_get_gpu(const struct qrt_tensor *tensor)
{
	return tensor->gpu ? qrt_gpu_name(tensor->gpu) : NULL;
}

enum qrt_status qrt_gpu_require_doubles(const struct qrt_gpu *gpu, const char *what)
{
	if (gpu->has_doubles)
		return QRT_OK;
	return qrt_fail(QRT_ERR_UNSUPPORTED,
			"%s (%s) has no double precision (cl_khr_fp64), which is needed for %s",
			gpu->info.name, gpu->info.model, what);
}

bool qrt_gpu_gemm_takes(const struct qrt_gpu *gpu, const struct qrt_gpu_matrices *m, size_t count,
			size_t rows, size_t cols)
{
	return !gpu->launcher->gemm_takes || gpu->launcher->gemm_takes(m, count, rows, cols);
}

bool qrt_gpu_multiplies_bf16(const struct qrt_gpu *gpu)
{
	return gpu->multiplies_bf16;
}

enum qrt_status qrt_gpu_leave(struct qrt_gpu *gpu, enum qrt_status status)
{
	if (gpu->launcher->leave)
		gpu->launcher->leave(gpu);
	return status;
}

/*
 * Another library may give a tensor back while its own work on it is still queued, on a stream that
 * we do not know. That work must end before the pool's memory is written again.
 */
enum qrt_status qrt_gpu_enter(struct qrt_gpu *gpu)
{
	enum qrt_status status = check_generation(gpu->generation, gpu->info.name);
	uint64_t returns = gpu->memory.returns;

	if (!status && gpu->launcher->enter)
		status = gpu->launcher->enter(gpu);
	if (status || gpu->settled == returns)
		return status;
	status = gpu->launcher->wait(gpu, true);
	if (status)
		return qrt_gpu_leave(gpu, status);
	gpu->settled = returns;
	return QRT_OK;
}

enum qrt_status qrt_gpu_finish(struct qrt_gpu *gpu, enum qrt_status status)
{
	char message[QRT_MESSAGE_SIZE];

	if (!status)
		return qrt_gpu_call(gpu, wait, false);
	snprintf(message, sizeof(message), "%s", qrt_error_message());
	qrt_gpu_finish(gpu, QRT_OK);
	return qrt_fail(status, "%s", message);
}

static enum qrt_status begin_queueing(struct qrt_gpu *gpu)
{
	enum qrt_status status = qrt_gpu_enter(gpu);

	if (!status)
		pthread_mutex_lock(&gpu->lock);
	return status;
}

static enum qrt_status end_queueing(struct qrt_gpu *gpu, enum qrt_status status)
{
	pthread_mutex_unlock(&gpu->lock);
	return qrt_gpu_leave(gpu, status);
}

static enum qrt_status compile(struct qrt_gpu *gpu, enum qrt_program program, unsigned int variant)
{
	char *source;
	enum qrt_status status = qrt_program_source(program, variant, &source);

	if (status)
		return status;
	status = gpu->launcher->compile(gpu, source, &gpu->programs[program][variant]);
	free(source);
	return status;
}

static enum qrt_status compile_and_launch(struct qrt_gpu *gpu, const struct qrt_launch *launch)
{
	const struct qrt_kernel_name *k = &qrt_kernel_names[launch->kernel];
	bool is_double = launch->dtype == QRT_FLOAT64 || launch->dtype == QRT_COMPLEX128;
	unsigned int variant = is_double * QRT_VARIANT_DOUBLE +
			       qrt_dtype_is_complex(launch->dtype) * QRT_VARIANT_COMPLEX;
	void **kernel = &gpu->kernels[launch->kernel][variant];
	enum qrt_status status = QRT_OK;

	if (!gpu->programs[k->program][variant])
		status = compile(gpu, k->program, variant);
	if (!status && !*kernel)
		status = gpu->launcher->find(gpu->programs[k->program][variant], k->name, kernel);
	return status ?: gpu->launcher->launch(gpu, *kernel, launch);
}

enum qrt_status qrt_gpu_launch(struct qrt_gpu *gpu, const struct qrt_launch *launch)
{
	return begin_queueing(gpu) ?: end_queueing(gpu, compile_and_launch(gpu, launch));
}

enum qrt_status qrt_gpu_zero(struct qrt_gpu *gpu, const struct qrt_tensor *dense)
{
	size_t size = qrt_tensor_span(dense).size;

	return begin_queueing(gpu) ?:
				     end_queueing(gpu, gpu->launcher->zero(gpu, dense->data, size));
}

enum qrt_status qrt_gpu_gemm(struct qrt_gpu *gpu, const struct qrt_gemm *gemm)
{
	return begin_queueing(gpu) ?: end_queueing(gpu, gpu->launcher->gemm(gpu, gemm));
}
