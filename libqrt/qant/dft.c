// SPDX-License-Identifier: MIT
/* Fourier transforms of complex numbers that are pairs of bfloat16. */
#include "devices.h"

enum step {
	FLOATS,
	SIGNAL,
	SPECTRUM,
	PARTS,
	RESULT,
	STEPS
};

/* The dense @from, as another type. */
static enum qrt_status retype(const struct qrt_tensor *from, enum qrt_dtype dtype, size_t rank,
			      const int64_t *shape, struct qrt_tensor **to)
{
	return qrt_tensor_wrap(qrt_tensor_get_data(from), dtype, rank, shape, NULL, to);
}

int qant_dft(uint32_t id, const struct qrt_tensor *pairs, uint16_t *out)
{
	const int64_t *shape = qrt_tensor_get_shape(pairs);
	struct qrt_tensor *t[STEPS] = { 0 };
	enum qrt_status status = QRT_OK;
	struct qant_call call;

	if (qant_expect_id(id, QANT_DFT_IDS) || qant_begin(&call, id))
		return -1;
	if (qrt_tensor_get_count(pairs) &&
	    (qrt_tensor_wrap(out, QRT_BFLOAT16, 3, shape, NULL, &t[RESULT]) ||
	     qrt_tensor_cast(pairs, QRT_FLOAT32, NULL, NULL, &t[FLOATS]) ||
	     retype(t[FLOATS], QRT_COMPLEX64, 2, shape, &t[SIGNAL]) ||
	     qrt_fft_forward(call.context, t[SIGNAL], NULL, &t[SPECTRUM]) ||
	     retype(t[SPECTRUM], QRT_FLOAT32, 3, shape, &t[PARTS]) ||
	     qrt_tensor_cast(t[PARTS], QRT_BFLOAT16, NULL, NULL, &t[RESULT])))
		status = QRT_ERR_DEVICE;
	for (int i = 0; i < STEPS; i++)
		qrt_tensor_release(t[i]);
	return qant_end(&call, status);
}
