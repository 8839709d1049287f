// SPDX-License-Identifier: MIT
/* Compiles the kernels as CUDA. This needs no GPU. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "gpu/cuda_api.h"
#include "gpu/launcher.h"

/* The oldest that every supported toolkit knows. The driver translates it for any later GPU. */
#define PORTABLE_SM 75

static struct {
	NVRTC_FUNCTIONS(QRT_FUNCTION_POINTER)
} nvrtc;

/* NVRTC asks for this library by name alone, and so misses it outside the linker's path. */
static void load_builtins(void)
{
	char file[PATH_MAX];
	const char *slash;
	int major, minor;
	Dl_info found;

	if (nvrtc.nvrtcVersion(&major, &minor) || !dladdr(nvrtc.nvrtcVersion, &found))
		return;
	slash = strrchr(found.dli_fname, '/');
	snprintf(file, sizeof(file), "%.*slibnvrtc-builtins.so.%d.%d",
		 slash ? (int)(slash + 1 - found.dli_fname) : 0, found.dli_fname, major, minor);
	dlopen(file, RTLD_LAZY | RTLD_LOCAL);
}

static enum qrt_status load(int driver_major)
{
	static const char *const names[] = { NVRTC_FUNCTIONS(QRT_FUNCTION_NAME) NULL };
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	enum qrt_status status = QRT_OK;

	pthread_mutex_lock(&lock);
	if (!nvrtc.nvrtcCreateProgram) {
		status = qrt_toolkit_load("nvrtc", driver_major, names, &nvrtc);
		if (!status)
			load_builtins();
	}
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

static unsigned int compile_for(const char *source, int sm, bool is_portable, char **code)
{
	struct _nvrtcProgram *program = NULL;
	unsigned int error = nvrtc.nvrtcCreateProgram(&program, source, "qrt.cu", 0, NULL, NULL);
	char option[64], *log = NULL;

	snprintf(option, sizeof(option), "--gpu-architecture=%s_%d", is_portable ? "compute" : "sm",
		 sm);
	if (!error)
		error = nvrtc.nvrtcCompileProgram(program, 1, (const char *[]){ option });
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

	*code = NULL;
	if (status)
		return status;
	if (compile_for(source, sm, false, code) == MY_NVRTC_ERROR_INVALID_OPTION) {
		if (sm < PORTABLE_SM)
			return qrt_fail(
				QRT_ERR_DEVICE,
				"the GPU (sm_%d) is too old for this NVRTC; it needs an older CUDA toolkit",
				sm);
		compile_for(source, PORTABLE_SM, true, code);
	}
	return *code ? QRT_OK : QRT_ERR_DEVICE;
}
