// SPDX-License-Identifier: MIT
/* From a device's name to a context. */
#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "device/context.h"
#include "gpu/gpu.h"

/* In the order in which devices are listed, and in which "auto" tries them. */
static const struct qrt_device_kind *const kinds[] = { &qrt_qnpu_kind, &qrt_emulator_kind,
						       &qrt_qant_kind, &qrt_gpu_kind };

enum qrt_status qrt_device_get_name(size_t index, char name[QRT_NAME_SIZE])
{
	size_t before = 0, count;

	if (!name)
		return qrt_fail_null("name");
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++, before += count) {
		if (kinds[i]->list(index - before, name, &count))
			return QRT_ERR_IO;
		if (index - before < count)
			return QRT_OK;
	}
	return qrt_fail(QRT_ERR_NO_DEVICE, "index is %zu, but there are %zu devices", index,
			before);
}

static enum qrt_status open_named(const char *name, const char *source,
				  const struct qrt_context_options *options,
				  struct qrt_context **context)
{
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		struct qrt_context *opened = NULL;
		enum qrt_status status = kinds[i]->open(name, options, &opened);

		if (opened)
			*context = opened;
		if (status || opened)
			return status;
	}
	qrt_error_set("%s is '%s', which is no device; choose auto", source, name);
	for (size_t i = 1; i < ARRAY_SIZE(kinds); i++)
		qrt_error_set("%s, %s", qrt_error_message(), kinds[i]->choices);
	return qrt_fail(QRT_ERR_NO_DEVICE, "%s, or %s", qrt_error_message(), kinds[0]->choices);
}

enum qrt_status qrt_context_open(const char *device, const struct qrt_context_options *options,
				 struct qrt_context **context)
{
	const char *name = device ? device : secure_getenv("QRT_DEVICE");
	enum qrt_status status = qrt_settings_check();
	struct qrt_context_options opt;

	if (!status)
		status = qrt_struct_read(&opt, sizeof(opt), options, "options");
	if (status)
		return status;
	if (!context)
		return qrt_fail_null("context");
	if (opt.priority > QRT_PRIORITY_HIGH)
		return qrt_fail(QRT_ERR_ARGUMENT, "priority is %u, which is no enum qrt_priority",
				opt.priority);
	if (!device && (!name || !*name))
		name = "auto";
	if (!device && (!strcmp(name, "host") || qrt_is_gpu_name(name)))
		return qrt_fail(QRT_ERR_ARGUMENT,
				"QRT_DEVICE is '%s', which runs no commands; choose emu instead",
				name);

	status = open_named(name, device ? "the device" : "QRT_DEVICE", &opt, context);
	if (!status)
		qrt_log(QRT_LOG_INFO, "opened %s for '%s'; host kernels: %s, %u threads",
			(*context)->name, name, qrt_settings()->config.isa,
			qrt_settings()->config.threads);
	return status;
}
