// SPDX-License-Identifier: MIT
#include "ops/fixed/array.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "core/walk.h"
#include "ops/cast.h"
#include "ops/fixed/policy.h"

struct survey {
	pthread_mutex_t lock; /* guards census */
	struct qrt_sf16_census *census;
};

/* Takes over the caller's reference to @codes. */
static enum qrt_status adopt(struct qrt_tensor *codes, const char *device, unsigned int generation,
			     struct qrt_range bounds, struct qrt_fixed **result)
{
	struct qrt_fixed *array = malloc(sizeof(*array));

	if (!array) {
		qrt_tensor_release(codes);
		return qrt_fail_memory(sizeof(*array));
	}
	*array = (struct qrt_fixed){ .codes = codes, .generation = generation, .bounds = bounds };
	snprintf(array->device, sizeof(array->device), "%s", device);
	codes->read_only = true;
	*result = array;
	return QRT_OK;
}

static enum qrt_status place(const struct qrt_context *context, struct qrt_tensor *codes,
			     struct qrt_fixed **array)
{
	return adopt(codes, context ? context->name : QRT_FIXED_HOST,
		     qrt_pool_of(context)->generation, QRT_ANY_CODE, array);
}

enum qrt_status qrt_fixed_alloc(struct qrt_context *context, size_t rank, const int64_t *shape,
				struct qrt_fixed **array)
{
	struct qrt_tensor *codes;
	enum qrt_status status =
		qrt_tensor_alloc(qrt_pool_of(context), QRT_SF16, rank, shape, &codes);

	return status ? status : place(context, codes, array);
}

enum qrt_status qrt_fixed_deliver(struct qrt_fixed *array, enum qrt_status status,
				  struct qrt_fixed **result)
{
	if (!status && !result)
		status = qrt_fail_null("result");
	if (status)
		qrt_fixed_release(array);
	else
		*result = array;
	return status;
}

void qrt_fixed_release(struct qrt_fixed *array)
{
	if (!array)
		return;
	qrt_tensor_release(array->codes);
	free(array->census);
	free(array);
}

enum qrt_status qrt_fixed_check(const char *what, const struct qrt_fixed *const arrays[],
				size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const struct qrt_fixed *array = arrays[i];

		if (!array)
			return qrt_fail(QRT_ERR_ARGUMENT, "%s: an array is NULL", what);
		if (array->generation && array->generation != qrt_process_generation())
			return qrt_fail(
				QRT_ERR_FORKED,
				"%s: the array is the parent process's, on %s; move it to the host before fork",
				what, array->device);
		if (strcmp(array->device, arrays[0]->device))
			return qrt_fail(
				QRT_ERR_PLACEMENT,
				"%s: the operands are on %s and on %s; move them to one device",
				what, arrays[0]->device, array->device);
	}
	return QRT_OK;
}

enum qrt_status qrt_fixed_home(struct qrt_context *given, const char *what,
			       const struct qrt_fixed *array, struct qrt_context **home)
{
	*home = NULL;
	if (!strcmp(array->device, QRT_FIXED_HOST))
		return QRT_OK;
	if (!given || strcmp(given->name, array->device))
		return qrt_fail(
			QRT_ERR_PLACEMENT,
			"%s: the operands are on %s and need a context on that device, not %s",
			what, array->device, given ? given->name : "NULL");
	*home = given;
	return qrt_context_check(given);
}

bool qrt_fixed_wants_offload(const struct qrt_fixed *const arrays[], size_t count)
{
	uint64_t least = qrt_settings()->config.offload_elements;

	for (size_t i = 0; least && i < count; i++)
		if (qrt_tensor_get_count(arrays[i]->codes) >= least)
			return true;
	return false;
}

enum qrt_status qrt_fixed_broadcast(const char *what, const struct qrt_tensor *const tensors[],
				    size_t count, size_t *rank, int64_t shape[QRT_MAX_RANK])
{
	const struct qrt_tensor *from[QRT_MAX_RANK] = { 0 };

	*rank = 0;
	for (size_t i = 0; i < count; i++)
		*rank = MAX(*rank, tensors[i]->rank);
	for (size_t axis = 0; axis < *rank; axis++)
		shape[axis] = 1;

	for (size_t i = 0; i < count; i++) {
		const struct qrt_tensor *t = tensors[i];

		for (size_t own = 0, axis = *rank - t->rank; own < t->rank; own++, axis++) {
			if (t->shape[own] == 1)
				continue;
			if (from[axis] && t->shape[own] != shape[axis])
				return qrt_fail(
					QRT_ERR_SHAPE,
					"%s: shapes %s and %s do not broadcast; from the last axis on, sizes must be equal or 1",
					what, qrt_tensor_text(from[axis]), qrt_tensor_text(t));
			shape[axis] = t->shape[own];
			from[axis] = t;
		}
	}
	return QRT_OK;
}

struct qrt_range qrt_fixed_range(const struct qrt_fixed *array)
{
	const struct qrt_sf16_census *census = array->census;

	if (!census || census->min > census->max)
		return array->bounds;
	return (struct qrt_range){ census->min, census->max };
}

static void survey_run(void *arg, void *const data[], size_t count)
{
	struct qrt_sf16_census part = QRT_SF16_NO_CODES;
	struct survey *survey = arg;
	struct qrt_sf16_census *census = survey->census;

	qrt_sf16_kernels()->survey(&part, data[1], count);
	pthread_mutex_lock(&survey->lock);
	census->min = MIN(census->min, part.min);
	census->max = MAX(census->max, part.max);
	census->zeros += part.zeros;
	census->negatives += part.negatives;
	census->at_limits += part.at_limits;
	pthread_mutex_unlock(&survey->lock);
}

enum qrt_status qrt_fixed_survey(const struct qrt_fixed *array)
{
	const struct qrt_tensor *tensors[] = { NULL, array->codes };
	struct survey survey = { .lock = PTHREAD_MUTEX_INITIALIZER };
	struct qrt_fixed *shared = (struct qrt_fixed *)array;
	struct qrt_sf16_census *none = NULL;
	enum qrt_status status;
	struct qrt_walk walk;

	if (array->census)
		return QRT_OK;
	survey.census = malloc(sizeof(*survey.census));
	if (!survey.census)
		return qrt_fail_memory(sizeof(*survey.census));
	*survey.census = QRT_SF16_NO_CODES;

	qrt_walk_init(&walk, array->codes->rank, array->codes->shape, tensors, ARRAY_SIZE(tensors));
	status = qrt_walk_map(&walk, survey_run, &survey);
	/* Another thread may have been quicker. */
	if (status || !atomic_compare_exchange_strong(&shared->census, &none, survey.census))
		free(survey.census);
	return status;
}

static enum qrt_status check_destination(const struct qrt_context *context)
{
	if (!context)
		return QRT_OK;
	return qrt_context_require(
		context, strcmp(context->name, QRT_FIXED_HOST) ? QNPU_CAP_SF16 : 0, "sf16");
}

static enum qrt_status quantise(struct qrt_context *context, const struct qrt_tensor *values,
				struct qrt_outcome *outcome, struct qrt_fixed **array)
{
	struct qrt_cast_report report = { .size = sizeof(report) };
	struct qrt_tensor *codes = NULL;
	enum qrt_status status = values ? check_destination(context) : qrt_fail_null("values");

	if (!status)
		status = qrt_cast_into_pool(qrt_pool_of(context), values, QRT_SF16, NULL, &report,
					    &codes);
	if (!status)
		status = place(context, codes, array);
	if (status)
		return status;

	outcome->elements = qrt_tensor_get_count(codes);
	outcome->counts[QRT_EVENT_SATURATED] = report.overflow;
	outcome->counts[QRT_EVENT_DIV0] = 0;
	outcome->counts[QRT_EVENT_INVALID] = report.nan;
	outcome->exact = true;
	status = qrt_outcome_judge(outcome);
	return status ? status : qrt_fixed_survey(*array);
}

enum qrt_status qrt_fixed_create(struct qrt_context *context, const struct qrt_tensor *values,
				 struct qrt_fixed **result, struct qrt_fixed_status *report)
{
	QRT_TRACE_OP(values);
	struct qrt_fixed *array = NULL;
	struct qrt_outcome outcome;
	enum qrt_status status = qrt_outcome_begin(&outcome, "conversion to sf16", report);

	if (!status)
		status = qrt_outcome_end(&outcome, quantise(context, values, &outcome, &array));
	return qrt_fixed_deliver(array, status, result);
}

enum qrt_status qrt_fixed_move(struct qrt_context *context, const struct qrt_fixed *array,
			       struct qrt_fixed **result)
{
	QRT_TRACE_FIXED(array);
	enum qrt_status status = qrt_fixed_check("move", &array, 1);
	struct qrt_fixed *moved = NULL;

	if (!status)
		status = check_destination(context);
	if (!status)
		status = qrt_fixed_alloc(context, array->codes->rank, array->codes->shape, &moved);
	if (!status) {
		moved->bounds = qrt_fixed_range(array);
		status = qrt_copy_elements(moved->codes, array->codes);
	}
	return qrt_fixed_deliver(moved, status, result);
}

enum qrt_status qrt_fixed_view(const struct qrt_fixed *array, int64_t offset, size_t rank,
			       const int64_t *shape, const int64_t *strides,
			       struct qrt_fixed **result)
{
	enum qrt_status status = qrt_fixed_check("view", &array, 1);
	struct qrt_fixed *view = NULL;
	struct qrt_tensor *codes;

	if (!status)
		status = qrt_tensor_view(array->codes, offset, rank, shape, strides, &codes);
	/* A view can reach the gaps in its base, which the base's census left out. */
	if (!status)
		status = adopt(codes, array->device, array->generation,
			       qrt_tensor_is_dense(array->codes) ? qrt_fixed_range(array) :
								   array->bounds,
			       &view);
	return qrt_fixed_deliver(view, status, result);
}

const char *qrt_fixed_get_device(const struct qrt_fixed *array)
{
	return array->device;
}

enum qrt_status qrt_fixed_get_codes(const struct qrt_fixed *array, const struct qrt_tensor **codes)
{
	enum qrt_status status = codes ? qrt_fixed_check("read", &array, 1) :
					 qrt_fail_null("codes");

	if (!status)
		*codes = array->codes;
	return status;
}
