// SPDX-License-Identifier: MIT
#include "core/dlpack.h"

#include <stdlib.h>

#include "core/dtype.h"
#include "core/error.h"
#include "core/tensor.h"

static struct dl_dtype describe_dtype(enum qrt_dtype dtype)
{
	const struct qrt_type *t = qrt_type(dtype);

	return (struct dl_dtype){ t->dlpack_code, t->bits * (t->kind == QRT_KIND_COMPLEX ? 2 : 1),
				  t->lane ? QRT_PACKED_LANES : 1 };
}

static bool is_padded(enum qrt_dtype dtype)
{
	return !qrt_dtype_is_packed(dtype) && qrt_type(dtype)->bits < 8;
}

/* Where types share a description, the one that DLPack means comes first in the table. */
static enum qrt_status find_dtype(struct dl_dtype theirs, bool padded, enum qrt_dtype *found)
{
	for (enum qrt_dtype dtype = QRT_BOOL; qrt_type(dtype); dtype++) {
		struct dl_dtype ours = describe_dtype(dtype);

		if (ours.code != theirs.code || ours.bits != theirs.bits ||
		    ours.lanes != theirs.lanes)
			continue;
		if (ours.bits < 8 && padded != is_padded(dtype))
			return qrt_fail(QRT_ERR_DTYPE,
					"a DLPack tensor of %s must%s be padded to a byte a value",
					qrt_dtype_get_name(dtype), padded ? " not" : "");
		*found = dtype;
		return QRT_OK;
	}
	return qrt_fail(QRT_ERR_DTYPE,
			"the DLPack type with code %u, %u bits and %u lanes is unknown",
			theirs.code, theirs.bits, theirs.lanes);
}

static enum qrt_status import(const struct dl_tensor *dl, uint64_t flags, bool any_device,
			      void (*release)(void *), void *owner, struct qrt_tensor **tensor)
{
	struct qrt_wrap_options options = {
		.size = sizeof(options),
		.strides = dl->strides,
		.flags = flags & DL_FLAG_READ_ONLY ? QRT_TENSOR_READ_ONLY : 0,
		.release = release,
		.owner = owner,
	};
	enum qrt_status status;
	enum qrt_dtype dtype;

	if (!any_device && dl->device_type != DL_DEVICE_CPU &&
	    dl->device_type != DL_DEVICE_CUDA_HOST && dl->device_type != DL_DEVICE_ROCM_HOST)
		return qrt_fail(
			QRT_ERR_ARGUMENT,
			"the tensor is on a GPU or another device (DLPack type %d, id %d); move it to the CPU",
			dl->device_type, dl->device_id);
	if (dl->ndim < 0)
		return qrt_fail(QRT_ERR_SHAPE, "the DLPack tensor's ndim is %d", dl->ndim);
	status = find_dtype(dl->dtype, flags & DL_FLAG_PADDED, &dtype);
	if (status)
		return status;
	return qrt_tensor_wrap(dl->data ? (char *)dl->data + dl->byte_offset : NULL, dtype,
			       dl->ndim, dl->shape, &options, tensor);
}

static void release_versioned(void *owner)
{
	struct DLManagedTensorVersioned *managed = owner;

	if (managed->deleter)
		managed->deleter(managed);
}

enum qrt_status qrt_dlpack_import(struct DLManagedTensorVersioned *managed, bool any_device,
				  struct qrt_tensor **tensor)
{
	if (!managed)
		return qrt_fail_null("managed");
	if (managed->major != DL_VERSION_MAJOR)
		return qrt_fail(QRT_ERR_UNSUPPORTED, "the tensor is of DLPack %u.%u, not %d.x",
				managed->major, managed->minor, DL_VERSION_MAJOR);
	return import(&managed->tensor, managed->flags, any_device, release_versioned, managed,
		      tensor);
}

enum qrt_status qrt_tensor_from_dlpack(struct DLManagedTensorVersioned *managed,
				       struct qrt_tensor **tensor)
{
	return qrt_dlpack_import(managed, false, tensor);
}

static void release_unversioned(void *owner)
{
	struct DLManagedTensor *managed = owner;

	if (managed->deleter)
		managed->deleter(managed);
}

enum qrt_status qrt_dlpack_import_unversioned(struct DLManagedTensor *managed, bool any_device,
					      struct qrt_tensor **tensor)
{
	if (!managed)
		return qrt_fail_null("managed");
	return import(&managed->tensor, 0, any_device, release_unversioned, managed, tensor);
}

enum qrt_status qrt_tensor_from_dlpack_unversioned(struct DLManagedTensor *managed,
						   struct qrt_tensor **tensor)
{
	return qrt_dlpack_import_unversioned(managed, false, tensor);
}

static enum qrt_status check_reachable(const struct qrt_tensor *tensor)
{
	if (tensor->foreign && tensor->foreign->device_type)
		return QRT_OK;
	return qrt_tensor_expect_host(tensor, "tensor");
}

static void take_back(struct qrt_tensor *tensor)
{
	if (tensor->foreign)
		tensor->foreign->returns++;
	qrt_tensor_release(tensor);
}

/* Points into @tensor, to which the caller holds a reference for as long. */
static struct dl_tensor describe(const struct qrt_tensor *tensor)
{
	return (struct dl_tensor){
		.data = qrt_tensor_get_data(tensor),
		.device_type = tensor->foreign ? tensor->foreign->device_type : DL_DEVICE_CPU,
		.device_id = tensor->foreign ? tensor->foreign->device_id : 0,
		.ndim = (int32_t)tensor->rank,
		.dtype = describe_dtype(tensor->dtype),
		.shape = (int64_t *)tensor->shape,
		.strides = (int64_t *)tensor->strides,
	};
}

static void delete_versioned(struct DLManagedTensorVersioned *managed)
{
	take_back(managed->manager_ctx);
	free(managed);
}

enum qrt_status qrt_tensor_to_dlpack(const struct qrt_tensor *tensor,
				     struct DLManagedTensorVersioned **managed)
{
	struct DLManagedTensorVersioned *made;

	if (!tensor || !managed)
		return qrt_fail_null(tensor ? "managed" : "tensor");
	if (check_reachable(tensor))
		return QRT_ERR_UNSUPPORTED;
	made = malloc(sizeof(*made));
	if (!made)
		return qrt_fail_memory(sizeof(*made));
	*made = (struct DLManagedTensorVersioned){
		.major = DL_VERSION_MAJOR,
		.minor = DL_VERSION_MINOR,
		.manager_ctx = qrt_tensor_retain(tensor),
		.deleter = delete_versioned,
		.flags = (tensor->read_only ? DL_FLAG_READ_ONLY : 0) |
			 (is_padded(tensor->dtype) ? DL_FLAG_PADDED : 0),
		.tensor = describe(tensor),
	};
	*managed = made;
	return QRT_OK;
}

static void delete_unversioned(struct DLManagedTensor *managed)
{
	take_back(managed->manager_ctx);
	free(managed);
}

enum qrt_status qrt_tensor_to_dlpack_unversioned(const struct qrt_tensor *tensor,
						 struct DLManagedTensor **managed)
{
	struct DLManagedTensor *made;

	if (!tensor || !managed)
		return qrt_fail_null(tensor ? "managed" : "tensor");
	if (check_reachable(tensor))
		return QRT_ERR_UNSUPPORTED;
	if (tensor->read_only || is_padded(tensor->dtype))
		return qrt_fail(QRT_ERR_UNSUPPORTED, "DLPack before 1.0 cannot mark a tensor as %s",
				tensor->read_only ? "read-only" : "padded to a byte a value");
	made = malloc(sizeof(*made));
	if (!made)
		return qrt_fail_memory(sizeof(*made));
	*made = (struct DLManagedTensor){ describe(tensor), qrt_tensor_retain(tensor),
					  delete_unversioned };
	*managed = made;
	return QRT_OK;
}
