// SPDX-License-Identifier: MIT
#include "graph/store.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "graph/plan.h"

/* Values that are converted at a time. */
#define PIECE ((size_t)1 << 18)

/* It lies in the graph's memory, which outlasts the constant. */
struct qrt_deferred {
	struct qrt_stored from;
	struct qrt_span span; /* empty once the constant has been released */
	bool present;
	uint64_t round; /* the last that needed it */
	SLIST_ENTRY(qrt_deferred) link;
};

static void release(void *owner)
{
	struct qrt_deferred *d = owner;

	munmap(d->span.start, d->span.size);
	d->span = (struct qrt_span){ 0 };
	d->present = false;
}

enum qrt_status qrt_graph_defer(struct qrt_graph *graph, int value, struct qrt_stored from,
				size_t rank, const int64_t *shape)
{
	struct qrt_tensor layout =
		qrt_tensor_dense_at(NULL, qrt_inner_dtype(from.dtype), rank, shape);
	size_t size = qrt_tensor_get_count(&layout) * qrt_dtype_get_size(layout.dtype);
	struct qrt_deferred *d = qrt_graph_alloc(graph, 1, sizeof(*d));
	struct qrt_wrap_options options = { sizeof(options), .release = release, .owner = d };
	enum qrt_status status;
	void *data;

	if (!d)
		return QRT_ERR_MEMORY;
	data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (data == MAP_FAILED)
		return qrt_fail_memory(size);
	madvise(data, size, MADV_HUGEPAGE);
	*d = (struct qrt_deferred){ .from = from, .span = { data, size } };
	status = qrt_tensor_wrap(data, layout.dtype, rank, shape, &options,
				 &graph->values[value].constant);
	if (status)
		release(d);
	else
		SLIST_INSERT_HEAD(&graph->store->constants, d, link);
	return status;
}

static struct qrt_deferred *find(const struct qrt_store *store, const struct qrt_tensor *constant)
{
	struct qrt_deferred *d;

	SLIST_FOREACH(d, &store->constants, link)
		if (qrt_span_holds(d->span, (struct qrt_span){ constant->data, 1 }))
			break;
	return d;
}

/* Reads @count values of any type into @data, as @dtype. */
static enum qrt_status read_as(struct qrt_store *store, struct qrt_stored from, char *data,
			       enum qrt_dtype dtype, size_t count)
{
	size_t width = qrt_dtype_get_size(from.dtype);
	enum qrt_status status = QRT_OK;
	void *spare;

	if (dtype == from.dtype)
		return store->read(store, from, data, count * width);
	spare = malloc(PIECE * width);
	if (!spare)
		return qrt_fail_memory(PIECE * width);
	for (size_t done = 0; done < count && !status; done += PIECE) {
		int64_t length = (int64_t)MIN(PIECE, count - done);
		struct qrt_tensor piece = qrt_tensor_dense_at(spare, from.dtype, 1, &length);
		struct qrt_tensor to = qrt_tensor_dense_at(data + done * qrt_dtype_get_size(dtype),
							   dtype, 1, &length);

		status = store->read(store, from, spare, length * width) ?:
				 qrt_convert_tensor(&to, &piece, false);
		from.offset += length * width;
	}
	free(spare);
	return status;
}

/* Only when another constant needs the room, since the next round often wants the same again. */
static void drop_old(struct qrt_store *store)
{
	struct qrt_deferred *d;

	SLIST_FOREACH(d, &store->constants, link) {
		if (d->present && d->round != store->round) {
			madvise(d->span.start, d->span.size, MADV_DONTNEED);
			d->present = false;
		}
	}
}

void qrt_store_fetch(struct qrt_store *store, const struct qrt_tensor *constant)
{
	struct qrt_deferred *d = find(store, constant);

	if (!d)
		return;
	d->round = store->round;
	if (d->present || store->status)
		return;
	drop_old(store);
	d->present = true;
	store->status = read_as(store, d->from, d->span.start, constant->dtype,
				d->span.size / qrt_dtype_get_size(constant->dtype));
	if (store->status)
		snprintf(store->failure, sizeof(store->failure), "%s", qrt_error_message());
}

enum qrt_status qrt_store_end_round(struct qrt_store *store, enum qrt_status status)
{
	if (!store)
		return status;
	store->round++;
	return store->status ? qrt_fail(store->status, "%s", store->failure) : status;
}

enum qrt_status qrt_store_convert(struct qrt_store *store, const struct qrt_tensor *to,
				  const struct qrt_tensor *constant)
{
	struct qrt_deferred *d = store ? find(store, constant) : NULL;

	if (d && !d->present && qrt_tensor_is_dense(constant) &&
	    qrt_tensor_span(constant).size == d->span.size) {
		drop_old(store);
		return read_as(store, d->from, to->data, to->dtype, qrt_tensor_get_count(to));
	}
	if (d)
		qrt_store_fetch(store, constant);
	return qrt_store_end_round(store, qrt_convert_tensor(to, constant, false));
}
