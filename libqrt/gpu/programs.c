// SPDX-License-Identifier: MIT
#include "gpu/programs.h"

#include <qrt/encode.h>
#include <qrt/linalg.h>
#include <stdio.h>

#include "core/error.h"

#define SAME(ours, theirs) _Static_assert(GPU_##ours == QRT_##theirs##_##ours, "kernels rely on it")
SAME(ANGLE, ENCODING);
SAME(BASIS, ENCODING);
SAME(PHASE, ENCODING);
SAME(IQP, ENCODING);
SAME(SYMMETRIC, STRUCTURE);
SAME(HERMITIAN, STRUCTURE);
SAME(DIAGONAL, STRUCTURE);

#define EMBED(name, file)                                                                 \
	__asm__(".pushsection .rodata\n.globl " #name "\n.hidden " #name "\n" #name ":\n" \
		".incbin \"libqrt/gpu/kernels/" file "\"\n.byte 0\n.popsection")

EMBED(qrt_params_text, "params.h");
EMBED(qrt_dialect_text, "dialect.cl");
EMBED(qrt_encode_text, "encode.cl");
EMBED(qrt_walk_text, "walk.cl");

const struct qrt_kernel_name qrt_kernel_names[QRT_KERNELS] = {
	[QRT_KERNEL_MEASURE] = { QRT_PROGRAM_ENCODE, "measure" },
	[QRT_KERNEL_SCALE] = { QRT_PROGRAM_ENCODE, "scale" },
	[QRT_KERNEL_PREPARE] = { QRT_PROGRAM_ENCODE, "prepare" },
	[QRT_KERNEL_EXPAND] = { QRT_PROGRAM_ENCODE, "expand" },
	[QRT_KERNEL_ENTANGLE] = { QRT_PROGRAM_ENCODE, "entangle" },
	[QRT_KERNEL_TRANSFORM] = { QRT_PROGRAM_ENCODE, "transform" },
	[QRT_KERNEL_MOVE] = { QRT_PROGRAM_WALK, "move" },
	[QRT_KERNEL_GATHER] = { QRT_PROGRAM_WALK, "gather" },
	[QRT_KERNEL_COMBINE] = { QRT_PROGRAM_WALK, "combine" },
};

enum qrt_status qrt_program_source(enum qrt_program program, unsigned int variant, char **source)
{
	if (asprintf(source, "#define IS_DOUBLE %d\n#define IS_COMPLEX %d\n%s%s#line 1\n%s",
		     !!(variant & QRT_VARIANT_DOUBLE), !!(variant & QRT_VARIANT_COMPLEX),
		     qrt_params_text, qrt_dialect_text,
		     program == QRT_PROGRAM_ENCODE ? qrt_encode_text : qrt_walk_text) < 0)
		return qrt_fail(QRT_ERR_MEMORY, "out of memory");
	return QRT_OK;
}
