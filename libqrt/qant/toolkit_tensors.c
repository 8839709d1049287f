// SPDX-License-Identifier: MIT
/* The toolkit's tensors, its matrices on a device, and the transform, whose type libqrt lacks. */
#include <stdlib.h>

#include "toolkit.h"

/* DLPack 1.4's code for a pair of bfloat16, which older headers lack. */
#define BCOMPLEX 18
#define BCOMPLEX_SINCE 4

static int expect(qant_input given, const char *name, int rank, int code, int bits)
{
	const DLTensor *t = given ? &given->dl_tensor : NULL;

	if (!t)
		return qant_fail("%s is NULL", name);
	if (given->version.major != 1)
		return qant_fail("%s is of DLPack %u, not 1", name, given->version.major);
	if (t->device.device_type != kDLCPU)
		return qant_fail("%s is not in the host's memory", name);
	if (t->dtype.code != code || t->dtype.bits != bits || t->dtype.lanes != 1)
		return qant_fail("%s must be %s", name,
				 code == BCOMPLEX ? "bcomplex32" : "bfloat16");
	if (t->ndim != rank)
		return qant_fail("%s has %d axes, but must have %d", name, t->ndim, rank);
	return t->shape ? 0 : qant_fail("%s has no shape", name);
}

static int wrap(const DLTensor *t, int rank, const int64_t *shape, const int64_t *strides,
		struct qrt_tensor **tensor)
{
	struct qrt_wrap_options options = { sizeof(options), strides,
					    .flags = QRT_TENSOR_READ_ONLY };

	return qant_check(qrt_tensor_wrap(t->data ? (char *)t->data + t->byte_offset : NULL,
					  QRT_BFLOAT16, rank, shape, &options, tensor));
}

int toolkit_borrow(qant_input given, const char *name, int rank, struct qrt_tensor **tensor)
{
	if (expect(given, name, rank, kDLBfloat, 16))
		return -1;
	return wrap(&given->dl_tensor, rank, given->dl_tensor.shape, given->dl_tensor.strides,
		    tensor);
}

qant_result toolkit_deliver(const char *function, bool failed, struct qrt_tensor *tensor)
{
	qant_result result = NULL;

	toolkit_report(function, failed || qant_check(qrt_tensor_to_dlpack(tensor, &result)));
	qrt_tensor_release(tensor);
	return result;
}

static QantMemoryHandle *allocate(int32_t id, size_t rows, size_t cols, QantDataRole role)
{
	QantMemoryHandle *handle = malloc(sizeof(*handle));
	uint32_t device;

	if (!handle)
		qant_say("out of memory");
	else if (!toolkit_choose(id, 0, &device) &&
		 !qant_block_create(&handle->block, device, rows, cols, role))
		return handle;
	free(handle);
	return NULL;
}

QantMemoryHandle *npu_allocate(int32_t id, size_t rows, size_t cols, QantDataRole role)
{
	QantMemoryHandle *handle = allocate(id, rows, cols, role);

	REPORT(!handle);
	return handle;
}

int npu_free(QantMemoryHandle *handle)
{
	if (!handle)
		return REPORT(qant_fail("handle is NULL"));
	qrt_tensor_release(handle->block.tensor);
	free(handle);
	return 0;
}

int npu_upload_into(const QantMemoryHandle *handle, qant_input matrix)
{
	struct qrt_tensor *from = NULL, *to = handle ? handle->block.tensor : NULL;
	bool failed = qant_need(handle) || toolkit_borrow(matrix, "matrix", 2, &from) ||
		      qant_check(qrt_tensor_copy(from, &to));

	qrt_tensor_release(from);
	return REPORT(failed);
}

QantMemoryHandle *npu_upload(int32_t id, qant_input matrix, QantDataRole role)
{
	QantMemoryHandle *handle = NULL;

	if (!expect(matrix, "matrix", 2, kDLBfloat, 16))
		handle = allocate(id, matrix->dl_tensor.shape[0], matrix->dl_tensor.shape[1], role);
	if (REPORT(!handle) || !npu_upload_into(handle, matrix))
		return handle;
	npu_free(handle);
	return NULL;
}

qant_result npu_download(const QantMemoryHandle *handle)
{
	struct qrt_tensor *copy = NULL;
	bool failed =
		qant_need(handle) ||
		(handle->block.role == QANT_WEIGHTS && qant_fail("Weights cannot be downloaded")) ||
		qant_check(qrt_tensor_copy(handle->block.tensor, &copy));

	return toolkit_deliver(__func__, failed, copy);
}

int linear_fprop_preloaded(const QantMemoryHandle *x, const QantMemoryHandle *w,
			   const QantMemoryHandle *result)
{
	return REPORT(qant_need(x) || qant_need(w) || qant_need(result) ||
		      qant_block_multiply(&w->block, &x->block, &result->block));
}

static int borrow_pairs(const DLTensor *t, struct qrt_tensor **pairs)
{
	int64_t strides[] = { 0, 0, 1 };

	for (int i = 0; i < 2 && t->strides; i++)
		if (__builtin_mul_overflow(t->strides[i], 2, &strides[i]))
			return qant_fail("a stride is too large");
	return wrap(t, 3, (int64_t[]){ t->shape[0], t->shape[1], 2 }, t->strides ? strides : NULL,
		    pairs);
}

qant_result dft(int32_t id, qant_input rows)
{
	struct qrt_tensor *pairs = NULL, *out = NULL;
	qant_result result;
	uint32_t device;
	/* float32 stands in for the result's type, which is as large. */
	bool failed = toolkit_choose(id, QANT_DFT_IDS, &device) ||
		      expect(rows, "rows", 2, BCOMPLEX, 32) ||
		      borrow_pairs(&rows->dl_tensor, &pairs) ||
		      qant_check(qrt_tensor_create(QRT_FLOAT32, 2, rows->dl_tensor.shape, &out)) ||
		      qant_dft(device, pairs, qrt_tensor_get_data(out));

	qrt_tensor_release(pairs);
	result = toolkit_deliver(__func__, failed, out);
	if (result) {
		result->version.minor = BCOMPLEX_SINCE;
		result->dl_tensor.dtype.code = BCOMPLEX;
	}
	return result;
}
