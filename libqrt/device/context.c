// SPDX-License-Identifier: MIT
#include "device/context.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/error.h"

#define SAME(name) _Static_assert((int)QRT_##name == (int)QNPU_##name, "passed on as it is")
SAME(CAP_DMA);
SAME(CAP_BF16);
SAME(CAP_SF16);
SAME(CAP_EVENTS);
SAME(CAP_EXACT_COS);
SAME(EVENT_SATURATED);
SAME(EVENT_DIV0);
SAME(EVENT_INVALID);
SAME(EVENT_OVERFLOW);
SAME(EVENT_CLIPPED);
SAME(MAX_EVENTS);

void qrt_context_init(struct qrt_context *context, const struct qrt_backend *backend,
		      const char *name)
{
	*context = (struct qrt_context){
		.backend = backend,
		.pool = qrt_host_pool(),
		.generation = qrt_process_generation(),
		.refs = 1,
		.opened_ns = qrt_now_ns(),
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	snprintf(context->name, sizeof(context->name), "%s", name);
}

struct qrt_context *qrt_context_hold(struct qrt_context *context)
{
	context->refs++;
	return context;
}

void qrt_context_drop(struct qrt_context *context)
{
	if (!--context->refs)
		context->backend->destroy(context);
}

bool qrt_context_is_inherited(const struct qrt_context *context)
{
	return context->generation != qrt_process_generation();
}

/* An inherited context is left alone: its locks and its card's file are the parent's. */
void qrt_context_close(struct qrt_context *context)
{
	if (!context || qrt_context_is_inherited(context))
		return;
	if (context->is_card)
		qrt_pool_close(context->pool);
	qrt_context_drop(context);
}

enum qrt_status qrt_context_check(const struct qrt_context *context)
{
	if (!context)
		return qrt_fail_null("context");
	if (qrt_context_is_inherited(context))
		return qrt_fail(
			QRT_ERR_FORKED,
			"this belongs to the parent process's context on %s; after fork, open a new one",
			context->name);
	return QRT_OK;
}

enum qrt_status qrt_context_check_analog(const struct qrt_context *context)
{
	if (context->is_card && qrt_settings()->config.analog)
		return qrt_fail(QRT_ERR_UNSUPPORTED,
				"%s is a card, and the analog model needs the emulator; choose emu",
				context->name);
	return QRT_OK;
}

enum qrt_status qrt_context_require(const struct qrt_context *context, uint32_t caps,
				    const char *what)
{
	enum qrt_status status = qrt_context_check(context);

	if (!status && (caps & ~context->info.caps))
		return qrt_fail(QRT_ERR_UNSUPPORTED, "%s has no unit for %s; emu has",
				context->name, what);
	return status;
}

const char *qrt_context_get_name(const struct qrt_context *context)
{
	return context->name;
}

enum qrt_status qrt_context_create_tensor(struct qrt_context *context, enum qrt_dtype dtype,
					  size_t rank, const int64_t *shape,
					  struct qrt_tensor **tensor)
{
	enum qrt_status status = qrt_context_check(context);

	if (status)
		return status;
	if (!tensor)
		return qrt_fail_null("tensor");
	return qrt_tensor_alloc(context->pool, dtype, rank, shape, tensor);
}

enum qrt_status qrt_context_get_info(struct qrt_context *context, struct qrt_device_info *info)
{
	enum qrt_status status = qrt_context_check(context);
	struct qrt_device_info ours;

	if (status)
		return status;
	ours = context->info;
	if (context->is_card)
		status = context->backend->refresh(context, &ours);
	return status ? status : qrt_struct_write(info, &ours, sizeof(ours), "info");
}

enum qrt_status qrt_context_get_counters(struct qrt_context *context, struct qrt_counters *counters)
{
	enum qrt_status status = qrt_context_check(context);
	struct qrt_counters ours;

	if (status)
		return status;
	ours = (struct qrt_counters){
		.jobs = context->jobs,
		.commands = context->commands,
		.pins = context->pins,
		.copies = context->copies,
		.copied_bytes = context->copied_bytes,
	};
	return qrt_struct_write(counters, &ours, sizeof(ours), "counters");
}

enum qrt_status qrt_context_read_status(struct qrt_context *context, uint32_t clear_events,
					uint32_t clear_faults, struct qrt_sticky_status *sticky)
{
	enum qrt_status status = qrt_context_check(context);
	struct qrt_sticky_status ours = { 0 };

	/* Make sure that the status can be delivered before any of it is cleared. */
	if (!status)
		status = qrt_struct_write(sticky, &ours, sizeof(ours), "status");
	if (!status)
		status = context->backend->read_status(context, clear_events, clear_faults, &ours);
	return status ? status : qrt_struct_write(sticky, &ours, sizeof(ours), "status");
}

/* Ranges that overlap compare as equal, so the tree never holds two such. */
static int compare_memory(const void *left, const void *right)
{
	const struct qrt_memory *a = left, *b = right;

	if (qrt_spans_overlap(a->span, b->span))
		return 0;
	return (uintptr_t)a->span.start < (uintptr_t)b->span.start ? -1 : 1;
}

void qrt_context_list_memory(struct qrt_context *context, const struct qrt_memory *memory)
{
	struct qrt_memory *entry = context->is_card ? malloc(sizeof(*entry)) : NULL, **node;

	if (!entry)
		return;
	*entry = *memory;
	pthread_mutex_lock(&context->lock);
	node = tsearch(entry, &context->reachable, compare_memory);
	if (!node || *node != entry)
		free(entry);
	pthread_mutex_unlock(&context->lock);
}

void qrt_context_unlist_memory(struct qrt_context *context, const struct qrt_memory *memory)
{
	struct qrt_memory **node;

	pthread_mutex_lock(&context->lock);
	node = tfind(memory, &context->reachable, compare_memory);
	if (node && (*node)->handle == memory->handle) {
		struct qrt_memory *entry = *node;

		tdelete(entry, &context->reachable, compare_memory);
		free(entry);
	}
	pthread_mutex_unlock(&context->lock);
}

bool qrt_context_find_memory(struct qrt_context *context, struct qrt_span span,
			     struct qrt_memory *memory)
{
	struct qrt_memory key = { .span = span }, **node;
	bool found;

	pthread_mutex_lock(&context->lock);
	node = tfind(&key, &context->reachable, compare_memory);
	found = node && qrt_span_holds((*node)->span, span);
	if (found)
		*memory = **node;
	pthread_mutex_unlock(&context->lock);
	return found;
}
