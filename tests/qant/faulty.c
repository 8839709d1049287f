// SPDX-License-Identifier: MIT
/*
 * A driver with Q.ANT's ABI that shares no code with ours. It has two cards, with the ids 7 and 3.
 * $FAULT names a call that is to fail, or another way to misbehave.
 */
#include "faulty.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "device/qant_abi.h"
#include "kernels/bf16.h"

qant_device_fn qant_driver_init_npu, qant_driver_release_npu;
qant_info_fn qant_driver_get_device_info;
qant_list_fn qant_driver_get_available_npus;
qant_counters_fn qant_driver_get_perf_counter;
qant_caps_fn qant_driver_get_device_capabilities;
qant_each_fn qant_driver_mul_npu, qant_driver_scaled_periodic_nl_npu;
qant_product_fn qant_driver_mul_matrix_vec_batched;
qant_allocate_fn qant_driver_allocate;
qant_free_fn qant_driver_free;
qant_upload_fn qant_driver_upload;
qant_download_fn qant_driver_download;
qant_block_product_fn qant_driver_mul_matrix_vec_batched_mem;

struct faulty_counts faulty_counts;

static struct block {
	size_t rows, cols;
	enum qant_role role;
	uint16_t *data;
} blocks[64];

static bool has_fault(const char *name)
{
	const char *fault = getenv("FAULT");

	return fault && !strcmp(fault, name);
}

/* The message fills its array, and has no end. */
static struct qant_error failure(bool failed)
{
	struct qant_error error = { .code = failed ? 42 : 0 };

	memset(error.message, '!', sizeof(error.message));
	memcpy(error.message, "as told\n", strlen("as told\n"));
	return error;
}

#define OUTCOME failure(has_fault(__func__ + strlen("qant_driver_")))

struct qant_error qant_driver_init_npu(uint32_t id)
{
	faulty_counts.open += !OUTCOME.code;
	faulty_counts.last_id = id;
	return OUTCOME;
}

struct qant_error qant_driver_release_npu(uint32_t id)
{
	faulty_counts.open--;
	faulty_counts.last_id = id;
	return OUTCOME;
}

struct qant_info qant_driver_get_device_info(uint32_t id)
{
	struct qant_info info = { .sensor = { [0] = 41.5, [13] = 12.25, [16] = NAN },
				  .fw_version = "1.\xff\n",
				  .error = OUTCOME };

	faulty_counts.last_id = id;
	if (has_fault("endless version"))
		memset(info.fw_version, 'v', sizeof(info.fw_version));
	return info;
}

struct qant_error qant_driver_get_available_npus(uint32_t *ids, char (*serials)[QANT_TEXT_SIZE],
						 size_t capacity, size_t *count)
{
	*count = has_fault("too many") ? capacity + 1 : 2;
	for (int i = 0; i < 2; i++) {
		ids[i] = i ? 3 : 7;
		memset(serials[i], 'a' + i, QANT_TEXT_SIZE);
		if (!has_fault("endless serial"))
			serials[i][100] = '\0';
	}
	return OUTCOME;
}

struct qant_error qant_driver_get_perf_counter(uint32_t id, struct qant_counters *out)
{
	faulty_counts.last_id = id;
	*out = (struct qant_counters){ 3, 2 };
	return OUTCOME;
}

struct qant_caps qant_driver_get_device_capabilities(uint32_t id)
{
	faulty_counts.last_id = id;
	return (struct qant_caps){ !has_fault("no mul"), !has_fault("no non_lin"), false,
				   !has_fault("no memory"), OUTCOME };
}

struct qant_error qant_driver_mul_npu(uint32_t id, const uint16_t *u, const uint16_t *v,
				      uint16_t *out, size_t count)
{
	faulty_counts.last_id = id;
	for (size_t i = 0; i < count; i++)
		out[i] = bf16_from_f32(bf16_to_f32(u[i]) * bf16_to_f32(v[i]));
	return OUTCOME;
}

struct qant_error qant_driver_scaled_periodic_nl_npu(uint32_t id, const uint16_t *u,
						     const uint16_t *v, uint16_t *out, size_t count)
{
	faulty_counts.last_id = id;
	for (size_t i = 0; i < count; i++)
		out[i] = bf16_from_f32(bf16_round(cosf(bf16_to_f32(u[i]))) * bf16_to_f32(v[i]));
	return OUTCOME;
}

static void multiply(const uint16_t *m, const uint16_t *x, uint16_t *out, size_t rows, size_t cols,
		     size_t vectors)
{
	for (size_t i = 0; i < vectors * rows; i++) {
		float sum = 0;

		for (size_t k = 0; k < cols; k++)
			sum += bf16_round(bf16_to_f32(m[i % rows * cols + k]) *
					  bf16_to_f32(x[i / rows * cols + k]));
		out[i] = bf16_from_f32(sum);
	}
}

struct qant_error qant_driver_mul_matrix_vec_batched(uint32_t id, const uint16_t *m,
						     const uint16_t *x, uint16_t *out, size_t rows,
						     size_t cols, size_t vectors)
{
	faulty_counts.last_id = id;
	faulty_counts.plain_products++;
	multiply(m, x, out, rows, cols, vectors);
	return OUTCOME;
}

struct qant_error qant_driver_allocate(uint32_t id, size_t rows, size_t cols, enum qant_role role,
				       struct qant_handle *out)
{
	size_t key = 0;

	while (key < sizeof(blocks) / sizeof(*blocks) && blocks[key].data)
		key++;
	if (key == sizeof(blocks) / sizeof(*blocks) || OUTCOME.code ||
	    (has_fault("two blocks") && key == 2))
		return failure(true);
	blocks[key] = (struct block){ rows, cols, role, malloc(rows * cols * sizeof(uint16_t)) };
	*out = (struct qant_handle){ id, key };
	faulty_counts.blocks++;
	return failure(false);
}

struct qant_error qant_driver_free(struct qant_handle block)
{
	free(blocks[block.key].data);
	blocks[block.key].data = NULL;
	faulty_counts.blocks--;
	return OUTCOME;
}

struct qant_error qant_driver_upload(struct qant_handle block, const uint16_t *data)
{
	struct block *b = &blocks[block.key];

	faulty_counts.weight_uploads += b->role == QANT_WEIGHTS;
	memcpy(b->data, data, b->rows * b->cols * sizeof(*data));
	return OUTCOME;
}

struct qant_error qant_driver_download(struct qant_handle block, uint16_t *out)
{
	struct block *b = &blocks[block.key];

	memcpy(out, b->data, b->rows * b->cols * sizeof(*out));
	return OUTCOME;
}

struct qant_error qant_driver_mul_matrix_vec_batched_mem(struct qant_handle m, struct qant_handle x,
							 struct qant_handle out)
{
	struct block *w = &blocks[m.key], *in = &blocks[x.key], *y = &blocks[out.key];

	if (w->role != QANT_WEIGHTS || in->role != QANT_FEATURES || y->role != QANT_FEATURES ||
	    w->cols != in->cols || y->rows != in->rows || y->cols != w->rows)
		return failure(true);
	multiply(w->data, in->data, y->data, w->rows, w->cols, in->rows);
	return OUTCOME;
}
