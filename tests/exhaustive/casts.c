// SPDX-License-Identifier: MIT
/*
 * Usage: casts [TYPE...]
 * Casts all 2^32 float32 values to each type, on each instruction set, and compares the bits and the
 * counts with those of the reference kernels.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/cast.h"

#define CHUNK 16384

struct outcome {
	struct qrt_cast cast;
	uint64_t values[CHUNK];
};

static void run(struct outcome *outcome, const struct qrt_cast *cast, size_t isa,
		const uint32_t *src)
{
	qrt_config_set(
		&(struct qrt_config){ sizeof(struct qrt_config), .isa = qrt_config_get_isa(isa) });
	outcome->cast = *cast;
	qrt_cast_run(&outcome->cast, outcome->values, src, CHUNK);
}

static bool agrees(const struct qrt_cast *cast)
{
	static struct outcome want, got;
	static uint32_t src[CHUNK];

	for (uint64_t first = 0; first <= UINT32_MAX; first += CHUNK) {
		for (size_t i = 0; i < CHUNK; i++)
			src[i] = first + i;
		run(&want, cast, QRT_ISA_REF, src);
		for (size_t isa = QRT_ISA_REF + 1; qrt_config_get_isa(isa); isa++) {
			run(&got, cast, isa, src);
			if (!memcmp(got.values, want.values, qrt_values_size(cast->to, CHUNK)) &&
			    got.cast.overflow == want.cast.overflow &&
			    got.cast.nan == want.cast.nan)
				continue;
			printf("%s differs in the %d values from %#010x\n", qrt_config_get_isa(isa),
			       CHUNK, src[0]);
			return false;
		}
	}
	return true;
}

static void check_type(enum qrt_dtype to, unsigned int tally[2])
{
	/* The other types always clamp. */
	bool may_overflow = qrt_type(to)->specials != QRT_SPECIALS_NONE;

	for (int saturate = 0; saturate <= may_overflow; saturate++) {
		bool same = agrees(&(struct qrt_cast){ QRT_FLOAT32, to, .saturate = saturate });

		printf("%s%s: %s\n", qrt_dtype_get_name(to), saturate ? ", saturating" : "",
		       same ? "ok" : "FAILED");
		fflush(stdout);
		tally[same]++;
	}
}

int main(int argc, char **argv)
{
	unsigned int tally[2] = { 0 };
	enum qrt_dtype to;

	if (!qrt_config_get_isa(QRT_ISA_REF + 1)) {
		puts("this CPU runs only the reference kernels\n0 passed, 0 failed, 1 skipped");
		return EXIT_SUCCESS;
	}
	for (int i = 1; i < argc; i++) {
		if (qrt_dtype_parse(argv[i], &to) || qrt_dtype_expect_real(to, argv[i])) {
			fprintf(stderr, "%s\n", qrt_error_message());
			return EXIT_FAILURE;
		}
		check_type(to, tally);
	}
	for (to = QRT_BOOL; argc == 1 && qrt_type(to); to++)
		if (!qrt_dtype_is_complex(to) && !qrt_dtype_is_packed(to))
			check_type(to, tally);
	printf("%u passed, %u failed\n", tally[true], tally[false]);
	return tally[false] ? EXIT_FAILURE : EXIT_SUCCESS;
}
