// SPDX-License-Identifier: MIT
#include "device/context.h"

#include <stdio.h>

#include "core/error.h"

#define SAME(name) _Static_assert((int)QRT_##name == (int)QNPU_##name, "passed on as it is")
SAME(CAP_DMA);
SAME(CAP_BF16);
SAME(CAP_SF16);
SAME(CAP_EVENTS);
SAME(CAP_EXACT_COS);
SAME(CAP_WEIGHTS_IN1);
SAME(EVENT_SATURATED);
SAME(EVENT_DIV0);
SAME(EVENT_INVALID);
SAME(EVENT_OVERFLOW);
SAME(EVENT_CLIPPED);
SAME(MAX_EVENTS);

void qrt_context_init(struct qrt_context *context, const struct qrt_device_kind *kind,
		      const char *name)
{
	*context = (struct qrt_context){
		.kind = kind,
		.pool = qrt_host_pool(),
		.generation = qrt_process_generation(),
		.refs = 1,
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
		context->kind->destroy(context);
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
	if (context->pool != qrt_host_pool())
		qrt_pool_close(context->pool);
	qrt_context_drop(context);
}

enum qrt_status qrt_context_check_any(const struct qrt_context *context)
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

enum qrt_status qrt_context_check(const struct qrt_context *context)
{
	enum qrt_status status = qrt_context_check_any(context);

	if (!status && context->gpu)
		return qrt_fail(QRT_ERR_UNSUPPORTED,
				"%s is a GPU, which runs only encodings, products and contractions",
				context->name);
	return status;
}

enum qrt_status qrt_context_check_analog(const struct qrt_context *context)
{
	if (!context->kind->follows_analog && qrt_settings()->config.analog)
		return qrt_fail(QRT_ERR_UNSUPPORTED,
				"%s is a card, and the analog model needs the emulator; choose emu",
				context->name);
	return QRT_OK;
}

enum qrt_status qrt_context_require(const struct qrt_context *context, uint32_t caps,
				    const char *what)
{
	enum qrt_status status = qrt_context_check(context);

	/* A recording leaves to the host what such a device lacks of these two; see emit.c. */
	if (!status && context->info.caps & QRT_CAP_BF16_ROUNDED)
		caps &= ~(QNPU_CAP_BF16 | QNPU_CAP_DMA);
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
	enum qrt_status status = qrt_context_check_any(context);
	struct qrt_device_info ours;

	if (status)
		return status;
	ours = context->info;
	if (context->kind->refresh)
		status = context->kind->refresh(context, &ours);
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
		status = context->kind->read_status(context, clear_events, clear_faults, &ours);
	return status ? status : qrt_struct_write(sticky, &ours, sizeof(ours), "status");
}

enum qrt_status qrt_context_read_sensors(struct qrt_context *context, struct qrt_sensors *sensors)
{
	enum qrt_status status = qrt_context_check(context);
	struct qrt_sensors ours = { 0 };

	if (!status)
		status = context->kind->read_sensors(context, &ours);
	return status ? status : qrt_struct_write(sensors, &ours, sizeof(ours), "sensors");
}
