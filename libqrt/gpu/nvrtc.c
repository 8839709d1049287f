// SPDX-License-Identifier: MIT
/* Compiles the kernels as CUDA. This needs no GPU. */
#include <stdio.h>
#include <stdlib.h>

#include "core/error.h"
#include "gpu/cuda_api.h"
#include "gpu/launcher.h"

/* The oldest that every supported toolkit knows. The driver translates it for any later GPU. */
#define PORTABLE_OPTION "--gpu-architecture=compute_75"

static struct {
	NVRTC_FUNCTIONS(QRT_FUNCTION_POINTER)
} nvrtc;

static enum qrt_status load(int driver_major)
{
	static const char *const names[] = { NVRTC_FUNCTIONS(QRT_FUNCTION_NAME) NULL };
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	enum qrt_status status = QRT_OK;

	pthread_mutex_lock(&lock);
	if (!nvrtc.nvrtcCreateProgram)
		status = qrt_toolkit_load("nvrtc", driver_major, names, &nvrtc);
	pthread_mutex_unlock(&lock);
	return status;
}

/* One of a program's outputs, which the caller frees, or NULL. */
static char *fetch(struct _nvrtcProgram *program, __typeof__(nvrtc.nvrtcGetPTXSize) get_size,
		   __typeof__(nvrtc.nvrtcGetPTX) get)
{
	size_t size;
	char *bytes = get_size(program, &size) ? NULL : malloc(size);

	if (bytes && get(program, bytes)) {
		free(bytes);
		return NULL;
	}
	return bytes;
}

static unsigned int compile_for(const char *source, const char *option, bool is_portable,
				char **code)
{
	struct _nvrtcProgram *program = NULL;
	unsigned int error = nvrtc.nvrtcCreateProgram(&program, source, "qrt.cu", 0, NULL, NULL);
	char *log = NULL;

	if (!error)
		error = nvrtc.nvrtcCompileProgram(program, 1, &option);
	if (error && program)
		log = fetch(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog);
	else if (!error && is_portable)
		*code = fetch(program, nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX);
	else if (!error)
		*code = fetch(program, nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN);
	if (!*code)
		qrt_error_set("NVRTC gave no code for %s: %s %s", option,
			      nvrtc.nvrtcGetErrorString(error), log ?: "");
	free(log);
	if (program)
		nvrtc.nvrtcDestroyProgram(&program);
	return error;
}

enum qrt_status qrt_nvrtc_compile(const char *source, int driver_major, int sm, char **code)
{
	enum qrt_status status = load(driver_major);
	char option[64];

	*code = NULL;
	if (status)
		return status;
	snprintf(option, sizeof(option), "--gpu-architecture=sm_%d", sm);
	/* The GPU may be newer than the toolkit. */
	if (compile_for(source, option, false, code) == MY_NVRTC_ERROR_INVALID_OPTION)
		compile_for(source, PORTABLE_OPTION, true, code);
	return *code ? QRT_OK : QRT_ERR_DEVICE;
}
