// SPDX-License-Identifier: MIT
#include "core/isa.h"

#include <qrt/config.h>
#include <stdio.h>
#include <string.h>

#include "core/error.h"

static const char *const names[QRT_ISA_COUNT] = {
	[QRT_ISA_REF] = "ref",
#ifdef __x86_64__
	[QRT_ISA_AVX2] = "avx2",
	[QRT_ISA_AVX512] = "avx512",
	[QRT_ISA_AVX512_BF16] = "avx512bf16",
#elif defined(__AARCH64EL__)
	[QRT_ISA_NEON] = "neon",
#endif
};

enum qrt_isa qrt_isa_best(void)
{
#ifdef __x86_64__
	__builtin_cpu_init();
	/* F16C is older than AVX2 on every CPU, and not every compiler can ask for it. */
	if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
		return QRT_ISA_REF;
	if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512bw") ||
	    !__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512vl"))
		return QRT_ISA_AVX2;
	return __builtin_cpu_supports("avx512bf16") ? QRT_ISA_AVX512_BF16 : QRT_ISA_AVX512;
#else
	return QRT_ISA_COUNT - 1;
#endif
}

const char *qrt_isa_name(enum qrt_isa isa)
{
	return names[isa];
}

const char *qrt_config_get_isa(size_t index)
{
	return index <= qrt_isa_best() ? names[index] : NULL;
}

enum qrt_status qrt_isa_parse(const char *name, const char *source, enum qrt_isa *isa)
{
	char known[64];
	size_t length = 0;

	for (size_t i = 0; qrt_config_get_isa(i); i++) {
		if (!strcmp(name, names[i])) {
			*isa = (enum qrt_isa)i;
			return QRT_OK;
		}
		length += snprintf(known + length, sizeof(known) - length, "%s%s", i ? ", " : "",
				   names[i]);
	}
	return qrt_fail(QRT_ERR_UNSUPPORTED, "%s is '%s', but this CPU runs only: %s", source, name,
			length ? known : "");
}
