/* SPDX-License-Identifier: MIT */
/* Visits the elements of several strided arrays of one shape together. */
#ifndef QRT_CORE_WALK_H
#define QRT_CORE_WALK_H

#include "core/plane.h"
#include "core/tensor.h"

#define QRT_WALK_OPERANDS 4
/* No run of qrt_walk_map() is longer. */
#define QRT_WALK_RUN 65536

/*
 * Operand 0 is the output. Axes are kept in order, with those of size 1 dropped and neighbours
 * merged where every operand allows it. There are always at least two; the last two are a plane.
 */
struct qrt_walk {
	size_t count; /* of operands */
	size_t rank;
	int64_t shape[QRT_MAX_RANK];
	struct {
		char *data; /* NULL for an absent operand */
		int64_t size; /* of an element */
		int64_t strides[QRT_MAX_RANK];
	} operand[QRT_WALK_OPERANDS];
};

/* By numpy's rule. */
bool qrt_broadcasts_to(const struct qrt_tensor *t, size_t rank, const int64_t *shape);

/* Each tensor must broadcast to the shape. With tensors[0] NULL, nothing is written. */
void qrt_walk_init(struct qrt_walk *walk, size_t rank, const int64_t *shape,
		   const struct qrt_tensor *const tensors[], size_t count);

/* For a walk that was filled in by hand. */
void qrt_walk_simplify(struct qrt_walk *walk);

/* 0 if there are no elements. */
size_t qrt_walk_planes(const struct qrt_walk *walk);
struct qrt_plane qrt_walk_plane(const struct qrt_walk *walk, size_t operand, size_t plane);

typedef void qrt_map_fn(void *arg, void *const data[], size_t count);

/*
 * Calls @fn, on several threads, for runs of elements that are dense in every operand; strided
 * ones pass through scratch memory, and a dense one never does, so its address tells a run's place.
 * An input may be the very same array as the output.
 */
enum qrt_status qrt_walk_map(const struct qrt_walk *walk, qrt_map_fn *fn, void *arg);

/* Copies operand 1 to operand 0, on several threads. */
enum qrt_status qrt_walk_copy(const struct qrt_walk *walk);

/* The same for a tensor @src that broadcasts to @dst. */
enum qrt_status qrt_copy_elements(const struct qrt_tensor *dst, const struct qrt_tensor *src);

#endif /* QRT_CORE_WALK_H */
