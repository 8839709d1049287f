/* SPDX-License-Identifier: MIT */
/*
 * Large constants that stay in their file while a model loads. Each has its addresses from the
 * start, but values only while a pass needs them, so the file's weights and the device's are never
 * all in memory together.
 */
#ifndef QRT_GRAPH_STORE_H
#define QRT_GRAPH_STORE_H

#include "core/error.h"
#include "core/tensor.h"

/* A smaller constant is not worth it. */
#define QRT_STORE_LEAST ((size_t)256 << 10)

struct qrt_graph;

/* Where dense values lie. */
struct qrt_stored {
	const char *file; /* the front end's name for it */
	uint64_t offset;
	enum qrt_dtype dtype;
};

/* A front end fills in `read`, and has its graph point here until the model has loaded. */
struct qrt_store {
	enum qrt_status (*read)(struct qrt_store *store, struct qrt_stored from, void *data,
				size_t size);

	SLIST_HEAD(, qrt_deferred) constants;
	uint64_t round;
	enum qrt_status status; /* of the first read that failed; its constant holds zeros */
	char failure[QRT_MESSAGE_SIZE];
};

/* Makes @value a constant that is read later. It has the type that qrt_inner_dtype() gives. */
enum qrt_status qrt_graph_defer(struct qrt_graph *graph, int value, struct qrt_stored from,
				size_t rank, const int64_t *shape);

/* Makes sure that @constant, or what it is a view of, holds its values until the round ends. */
void qrt_store_fetch(struct qrt_store *store, const struct qrt_tensor *constant);

/* These two take NULL for no store. This one gives the failure of a read, or else @status. */
enum qrt_status qrt_store_end_round(struct qrt_store *store, enum qrt_status status);

/* Converts @constant into dense @to. One that is still in its file goes a piece at a time. */
enum qrt_status qrt_store_convert(struct qrt_store *store, const struct qrt_tensor *to,
				  const struct qrt_tensor *constant);

#endif /* QRT_GRAPH_STORE_H */
