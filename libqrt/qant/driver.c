// SPDX-License-Identifier: MIT
/* libqant_native_computing_driver.so: products, the periodic function and blocks of memory. */
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>

#define SYMBOL(name) qant_driver_##name
#define FIRST_ID 0
#include "driver_shared.h"

DECLARE(qant_each_fn, mul_npu);
DECLARE(qant_each_fn, scaled_periodic_nl_npu);
DECLARE(qant_product_fn, mul_matrix_vec_batched);
DECLARE(qant_allocate_fn, allocate);
DECLARE(qant_free_fn, free);
DECLARE(qant_upload_fn, upload);
DECLARE(qant_download_fn, download);
DECLARE(qant_block_product_fn, mul_matrix_vec_batched_mem);

/* A key is never used twice, so a stale handle finds nothing. */
struct entry {
	LIST_ENTRY(entry) link;
	uint64_t key;
	struct qant_block block;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards the two below */
static LIST_HEAD(, entry) entries;
static uint64_t last_key;

static void take_lock(void)
{
	pthread_mutex_lock(&lock);
}

static void give_lock(void)
{
	pthread_mutex_unlock(&lock);
}

/* A child keeps the blocks, so no other thread may be changing their list as it is made. */
static void __attribute__((constructor)) watch_forks(void)
{
	pthread_atfork(take_lock, give_lock, give_lock);
}

typedef enum qrt_status layer_fn(struct qrt_context *context, const struct qrt_tensor *a,
				 const struct qrt_tensor *b, struct qrt_tensor **out);

static enum qrt_status linear(struct qrt_context *context, const struct qrt_tensor *x,
			      const struct qrt_tensor *m, struct qrt_tensor **out)
{
	return qrt_nn_linear(context, x, m, NULL, out);
}

struct array {
	const uint16_t *data;
	size_t rows, cols;
};

/* @arrays are the layer's two inputs and its output. */
static struct qant_error run(uint32_t id, layer_fn *layer, const struct array arrays[3])
{
	struct qrt_tensor *t[3] = { 0 };
	enum qrt_status status = QRT_OK;
	struct qant_call call;

	if (expect_ours(id) || qant_begin(&call, id))
		return outcome(true);
	for (int i = 0; i < 3 && !status; i++)
		status = qant_wrap(arrays[i].data, arrays[i].rows, arrays[i].cols, &t[i]);
	if (!status)
		status = layer(call.context, t[0], t[1], &t[2]);
	for (int i = 0; i < 3; i++)
		qrt_tensor_release(t[i]);
	return outcome(qant_end(&call, status));
}

struct qant_error SYMBOL(mul_npu)(uint32_t id, const uint16_t *u, const uint16_t *v, uint16_t *out,
				  size_t n)
{
	return run(id, qrt_nn_mul, (struct array[]){ { u, 1, n }, { v, 1, n }, { out, 1, n } });
}

struct qant_error SYMBOL(scaled_periodic_nl_npu)(uint32_t id, const uint16_t *u, const uint16_t *v,
						 uint16_t *out, size_t n)
{
	return run(id, qrt_nn_periodic,
		   (struct array[]){ { u, 1, n }, { v, 1, n }, { out, 1, n } });
}

struct qant_error SYMBOL(mul_matrix_vec_batched)(uint32_t id, const uint16_t *m, const uint16_t *x,
						 uint16_t *out, size_t rows, size_t cols,
						 size_t vectors)
{
	return run(id, linear,
		   (struct array[]){
			   { x, vectors, cols }, { m, rows, cols }, { out, vectors, rows } });
}

struct qant_error SYMBOL(allocate)(uint32_t id, size_t rows, size_t cols, enum qant_role role,
				   struct qant_handle *out)
{
	struct entry *entry;

	if (qant_need(out))
		return outcome(true);
	entry = malloc(sizeof(*entry));
	if (!entry)
		return outcome(qant_fail("out of memory"));
	if (qant_block_create(&entry->block, id, rows, cols, role)) {
		free(entry);
		return outcome(true);
	}
	pthread_mutex_lock(&lock);
	entry->key = ++last_key;
	*out = (struct qant_handle){ id, entry->key };
	LIST_INSERT_HEAD(&entries, entry, link);
	pthread_mutex_unlock(&lock);
	return outcome(false);
}

/* The caller releases @block's tensor, which another thread may meanwhile free. */
static int find(struct qant_handle handle, struct qant_block *block, bool remove)
{
	struct entry *entry;

	block->tensor = NULL;
	pthread_mutex_lock(&lock);
	LIST_FOREACH(entry, &entries, link)
	if (entry->key == handle.key && entry->block.id == handle.npu_id)
		break;
	if (entry)
		*block = entry->block;
	if (entry && remove) {
		LIST_REMOVE(entry, link);
		free(entry);
	} else if (entry) {
		qrt_tensor_retain(block->tensor);
	}
	pthread_mutex_unlock(&lock);
	return block->tensor ? 0 :
			       qant_fail("device %u has no block %" PRIu64 "; was it freed?",
					 handle.npu_id, handle.key);
}

struct qant_error SYMBOL(free)(struct qant_handle handle)
{
	struct qant_block block;
	int failed = find(handle, &block, true);

	qrt_tensor_release(block.tensor);
	return outcome(failed);
}

static struct qant_error transfer(struct qant_handle handle, const uint16_t *data, bool upload)
{
	struct qrt_tensor *theirs = NULL;
	struct qant_block block;
	enum qrt_status status;
	const int64_t *shape;

	if (find(handle, &block, false))
		return outcome(true);
	shape = qrt_tensor_get_shape(block.tensor);
	status = qant_wrap(data, shape[0], shape[1], &theirs);
	if (!status)
		status = upload ? qrt_tensor_copy(theirs, &block.tensor) :
				  qrt_tensor_copy(block.tensor, &theirs);
	qrt_tensor_release(theirs);
	qrt_tensor_release(block.tensor);
	return outcome(qant_check(status));
}

struct qant_error SYMBOL(upload)(struct qant_handle handle, const uint16_t *data)
{
	return transfer(handle, data, true);
}

struct qant_error SYMBOL(download)(struct qant_handle handle, uint16_t *out)
{
	return transfer(handle, out, false);
}

struct qant_error SYMBOL(mul_matrix_vec_batched_mem)(struct qant_handle m, struct qant_handle x,
						     struct qant_handle out)
{
	struct qant_block b[3] = { 0 };
	bool failed = find(m, &b[0], false) || find(x, &b[1], false) || find(out, &b[2], false) ||
		      qant_block_multiply(&b[0], &b[1], &b[2]);

	for (int i = 0; i < 3; i++)
		qrt_tensor_release(b[i].tensor);
	return outcome(failed);
}
