/* SPDX-License-Identifier: MIT */
/* The kernels' source, which is compiled at run time. */
#ifndef QRT_GPU_PROGRAMS_H
#define QRT_GPU_PROGRAMS_H

#include "gpu/gpu.h"

enum qrt_program {
	QRT_PROGRAM_ENCODE,
	QRT_PROGRAM_WALK,
	QRT_PROGRAMS
};

/* A program is compiled for each type that it is used with. */
#define QRT_VARIANT_DOUBLE 1
#define QRT_VARIANT_COMPLEX 2
#define QRT_VARIANTS 4

struct qrt_kernel_name {
	enum qrt_program program;
	const char *name;
};

extern const struct qrt_kernel_name qrt_kernel_names[QRT_KERNELS];

/* The files of gpu/kernels, which the assembler puts in. */
__attribute__((visibility("hidden"))) extern const char qrt_params_text[], qrt_dialect_text[],
	qrt_encode_text[], qrt_walk_text[];

/* The caller frees *@source. */
enum qrt_status qrt_program_source(enum qrt_program program, unsigned int variant, char **source);

#endif /* QRT_GPU_PROGRAMS_H */
