/* SPDX-License-Identifier: MIT */
/* $QRT_TRACE: spans of time, recorded as Chrome trace JSON. docs/c-interface.md has the format. */
#ifndef QRT_CORE_TRACE_H
#define QRT_CORE_TRACE_H

#include <qrt/tensor.h>
#include <stdatomic.h>

#include "core/util.h"

/* False until the environment has been read. Once true, it is all that a hook looks at. */
extern atomic_bool qrt_trace_is_off __attribute__((visibility("hidden")));

int64_t qrt_trace_enter(void);

/* Begins a span, which the same thread must end. Gives 0 if nothing is being traced. */
static inline int64_t qrt_trace_begin(void)
{
	if (__builtin_expect(atomic_load_explicit(&qrt_trace_is_off, memory_order_relaxed), true))
		return 0;
	return qrt_trace_enter();
}

/*
 * qrt_trace_end(start, category, name, format, ...) ends the span that began at @start. The format
 * gives the members of a JSON object. No text is escaped, so none may come from outside the library.
 */
#define qrt_trace_end(start, ...) ((start) ? qrt_trace_leave(start, __VA_ARGS__) : (void)0)
void qrt_trace_leave(int64_t start, const char *category, const char *name, const char *format, ...)
	PRINTF_LIKE(4, 5);

static inline void qrt_trace_end_copy(int64_t start, const char *name, size_t bytes)
{
	qrt_trace_end(start, "copy", name, "\"bytes\":%zu", bytes);
}

/* Records a moment. Only for use within a span that is being traced. */
void qrt_trace_mark(const char *category, const char *name, const char *members);

/* Likewise for a model's node, which has run. Only its @name may come from outside the library. */
void qrt_trace_node(int64_t start, int64_t end, const char *type, const char *name,
		    const char *place);

#define QRT_TRACE_INPUTS 4

struct qrt_trace_op {
	int64_t start;
	const char *name, *input_names;
	const struct qrt_tensor *inputs[QRT_TRACE_INPUTS];
};

void qrt_trace_leave_op(const struct qrt_trace_op *op);

static inline void qrt_trace_end_op(const struct qrt_trace_op *op)
{
	if (op->start)
		qrt_trace_leave_op(op);
}

/*
 * The first line of each public operation: a span that ends when the function returns. It takes up
 * to four of the function's tensors, any of which may be NULL, and records their types and shapes.
 */
#define QRT_TRACE_OP(...) QRT_TRACE_OP_AS(#__VA_ARGS__, __VA_ARGS__)

/* The same, where the tensors go by other @names, which commas separate. */
#define QRT_TRACE_OP_AS(names, ...)                                                       \
	__attribute__((cleanup(qrt_trace_end_op), unused)) struct qrt_trace_op traced = { \
		qrt_trace_begin(), __func__, names, { __VA_ARGS__ }                       \
	}

#endif /* QRT_CORE_TRACE_H */
