// SPDX-License-Identifier: MIT
/* libqant_native_computing_driver_gen2plus.so, which toolkit 2.5 needs beside the first. */
#define SYMBOL(name) qant_gen2p_driver_##name
#define FIRST_ID QANT_DFT_IDS
#include "driver_shared.h"

DECLARE(qant_dft_fn, dft_batched);

struct qant_error SYMBOL(dft_batched)(uint32_t id, const uint16_t *in, uint16_t *out, size_t size,
				      size_t count)
{
	const int64_t shape[] = { (int64_t)count, (int64_t)size, 2 };
	struct qrt_tensor *pairs = NULL;
	bool failed =
		qant_check(qrt_tensor_wrap((void *)in, QRT_BFLOAT16, 3, shape, NULL, &pairs)) ||
		qant_dft(id, pairs, out);

	qrt_tensor_release(pairs);
	return outcome(failed);
}
