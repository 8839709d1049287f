// SPDX-License-Identifier: MIT
/* The kernels compile as CUDA, which needs NVRTC but no GPU. */
#include <elf.h>
#include <stdio.h>
#include <stdlib.h>

#include "../unit/support.h"
#include "gpu/launcher.h"

/* As if the driver were of this version, so that any toolkit will do. */
#define NEWEST_CUDA 20

static char *compile(enum qrt_program program, unsigned int variant, int sm)
{
	enum qrt_status status;
	char *source, *code;

	expect_ok(qrt_program_source(program, variant, &source));
	status = qrt_nvrtc_compile(source, NEWEST_CUDA, sm, &code);
	free(source);
	if (status == QRT_ERR_UNSUPPORTED)
		runner_skip("NVRTC is not installed");
	expect_ok(status);
	return code;
}

static bool has_code_for(const char *cubin, const char *kernel)
{
	const Elf64_Ehdr *header = (const void *)cubin;
	const Elf64_Shdr *sections = (const void *)(cubin + header->e_shoff);
	const char *names = cubin + sections[header->e_shstrndx].sh_offset;
	char wanted[64];

	snprintf(wanted, sizeof(wanted), ".text.%s", kernel);
	for (int i = 0; i < header->e_shnum; i++)
		if (!strcmp(names + sections[i].sh_name, wanted))
			return sections[i].sh_size;
	return false;
}

START_TEST(every_kernel_compiles_for_sm_80_and_sm_90)
{
	for (enum qrt_program program = 0; program < QRT_PROGRAMS; program++) {
		for (unsigned int variant = 0; variant < QRT_VARIANTS; variant++) {
			char *cubin;

			if (program == QRT_PROGRAM_ENCODE && !(variant & QRT_VARIANT_COMPLEX))
				continue;
			cubin = compile(program, variant, _i ? 90 : 80);
			ck_assert_mem_eq(cubin, ELFMAG, SELFMAG);
			for (int k = 0; k < QRT_KERNELS; k++)
				ck_assert(has_code_for(cubin, qrt_kernel_names[k].name) ==
					  (qrt_kernel_names[k].program == program));
			free(cubin);
		}
	}
}
END_TEST

START_TEST(a_gpu_newer_than_the_toolkit_gets_ptx)
{
	char *ptx = compile(QRT_PROGRAM_WALK, 0, 990);

	ck_assert(strstr(ptx, ".entry combine("));
	free(ptx);
}
END_TEST

START_TEST(a_gpu_older_than_the_toolkit_is_named)
{
	char *code;
	enum qrt_status status = qrt_nvrtc_compile("", NEWEST_CUDA, 35, &code);

	if (status == QRT_ERR_UNSUPPORTED)
		runner_skip("NVRTC is not installed");
	expect_error(status, QRT_ERR_DEVICE, "(sm_35) is too old");
}
END_TEST

SUITE(nvrtc)
{
	tcase_add_loop_test(tc, every_kernel_compiles_for_sm_80_and_sm_90, 0, 2);
	tcase_add_test(tc, a_gpu_newer_than_the_toolkit_gets_ptx);
	tcase_add_test(tc, a_gpu_older_than_the_toolkit_is_named);
}
