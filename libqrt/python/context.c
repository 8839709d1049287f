// SPDX-License-Identifier: MIT
/* The shared contexts, and each thread's default device. The GIL guards them. */
#include "python/qpy.h"

struct request {
	const char *name;
	bool from_environment;
	int64_t device_id;
};

/* A request that was met. Several may lead to one context, and each holds a reference to it. */
struct known {
	struct known *next;
	struct qrt_context *context;
	bool from_environment;
	int64_t device_id;
	char name[];
};

static struct known *known;
static _Thread_local char chosen_device[QRT_NAME_SIZE]; /* empty for the default */

void qpy_drop_context(struct qrt_context **context)
{
	if (*context && !qrt_context_is_inherited(*context))
		qrt_context_drop(*context);
}

static void remove_entries(const struct qrt_context *context)
{
	for (struct known **link = &known; *link;) {
		struct known *entry = *link;

		if (entry->context != context) {
			link = &entry->next;
			continue;
		}
		*link = entry->next;
		qpy_drop_context(&entry->context);
		free(entry);
	}
}

void qpy_forget_context(const struct qrt_context *context)
{
	for (struct known *entry = known; entry; entry = entry->next) {
		if (entry->context == context) {
			struct qrt_context *last = qrt_context_hold(entry->context);

			remove_entries(last);
			qrt_context_close(last);
			return;
		}
	}
}

static bool is_lost(struct qrt_context *context)
{
	struct qrt_device_info info = { .size = sizeof(info) };

	return qrt_context_get_info(context, &info) == QRT_ERR_NO_DEVICE;
}

void qpy_forget_lost_cards(void)
{
	for (struct known *entry = known; entry;) {
		if (is_lost(entry->context)) {
			qpy_forget_context(entry->context);
			entry = known;
		} else {
			entry = entry->next;
		}
	}
}

static struct qrt_context *look_up(const struct request *request)
{
	while (known && qrt_context_is_inherited(known->context))
		remove_entries(known->context);
	for (struct known *entry = known; entry; entry = entry->next)
		if ((entry->device_id == request->device_id || !entry->context->kind->numbered) &&
		    entry->from_environment == request->from_environment &&
		    !strcmp(entry->name, request->name))
			return entry->context;
	return NULL;
}

/* Takes over @opened, and gives the one context that is kept for its device; NULL without memory. */
static struct qrt_context *remember(const struct request *request, struct qrt_context *opened)
{
	size_t name_size = strlen(request->name) + 1;
	struct known *entry = malloc(sizeof(*entry) + name_size), *other = known;

	while (other && strcmp(other->context->name, opened->name))
		other = other->next;
	if (!entry || other)
		qrt_context_close(opened);
	if (!entry)
		return NULL;
	*entry = (struct known){ known, other ? qrt_context_hold(other->context) : opened,
				 request->from_environment, request->device_id };
	memcpy(entry->name, request->name, name_size);
	known = entry;
	return entry->context;
}

static int get_context(struct request request, struct qrt_context **context)
{
	bool countable = request.device_id >= 0 && request.device_id <= UINT32_MAX;
	struct qrt_context_options options = { sizeof(options),
					       .device_id = countable ? request.device_id : 0 };
	struct qrt_context *found = look_up(&request);
	const char *name = request.from_environment ? NULL : request.name;

	if (!found) {
		enum qrt_status status = QPY_UNLOCKED(qrt_context_open(name, &options, &found));

		if (!status && found->kind->numbered && !countable) {
			qrt_context_close(found);
			status = qrt_fail(QRT_ERR_ARGUMENT,
					  "device_id is %lld, which counts no card",
					  (long long)request.device_id);
		}
		if (!status) {
			found = remember(&request, found);
			status = found ? QRT_OK : qrt_fail_memory(sizeof(*known));
		}
		if (qpy_check(status))
			return -1;
	}
	*context = qrt_context_hold(found);
	return 0;
}

static const char *environment_device(void)
{
	const char *name = getenv("QRT_DEVICE");

	return name && *name ? name : "auto";
}

int qpy_context(PyObject *device_id, struct qrt_context **context)
{
	struct request request = { .name = chosen_device, .from_environment = !*chosen_device };

	if (device_id && qpy_int(device_id, "device_id", INT64_MIN, INT64_MAX, &request.device_id))
		return -1;
	if (request.from_environment)
		request.name = environment_device();
	return get_context(request, context);
}

int qpy_named_context(PyObject *device, struct qrt_context **context)
{
	struct request request = { 0 };

	if (device == Py_None)
		return qpy_context(NULL, context);
	return qpy_text(device, "device", &request.name) ? -1 : get_context(request, context);
}

QPY_FUNCTION(check_device, 1)
{
	QPY_CONTEXT *context = NULL;

	if (qpy_named_context(args[0], &context))
		return NULL;
	if (!context->info.caps)
		return PyErr_Format(
			PyExc_ValueError,
			"%s runs no commands, so it cannot be the default device; choose emu",
			context->name);
	Py_RETURN_NONE;
}

QPY_FUNCTION(set_device, 1)
{
	const char *name = "";

	if (args[0] != Py_None && qpy_text(args[0], "device", &name))
		return NULL;
	snprintf(chosen_device, sizeof(chosen_device), "%s", name);
	Py_RETURN_NONE;
}

QPY_FUNCTION(default_device, 0)
{
	return PyUnicode_DecodeFSDefault(environment_device());
}

/* The device that a call with this device_id runs on. */
QPY_FUNCTION(device_name, 1)
{
	QPY_CONTEXT *context = NULL;

	return qpy_context(args[0], &context) ? NULL : PyUnicode_FromString(context->name);
}

/* That device's totals, by which tests tell what reached it. */
QPY_FUNCTION(counters, 1)
{
	struct qrt_counters c = { .size = sizeof(c) };
	QPY_CONTEXT *context = NULL;

	if (qpy_context(args[0], &context) || qpy_check(qrt_context_get_counters(context, &c)))
		return NULL;
	return Py_BuildValue("{s:K,s:K,s:K,s:K}", "jobs", c.jobs, "commands", c.commands, "pins",
			     c.pins, "copies", c.copies);
}

QPY_FUNCTION(devices, 0)
{
	QPY_OBJECT *names = PyList_New(0);
	char name[QRT_NAME_SIZE];

	for (size_t i = 0; names; i++) {
		enum qrt_status status = qrt_device_get_name(i, name);

		if (status == QRT_ERR_NO_DEVICE)
			break;
		if (qpy_check(status))
			return NULL;

		QPY_OBJECT *text = PyUnicode_FromString(name);

		if (!text || PyList_Append(names, text))
			return NULL;
	}
	return names ? PyList_AsTuple(names) : NULL;
}
