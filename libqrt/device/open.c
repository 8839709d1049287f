// SPDX-License-Identifier: MIT
/* From a device's name to a context. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "device/cards.h"
#include "device/context.h"
#include "engine/engine.h"

static const struct {
	const char *name;
	uint32_t caps;
} software_devices[] = {
	{ "emu", QRT_ENGINE_CAPS },
	{ "emu-noflags", QRT_ENGINE_CAPS & ~QNPU_CAP_EVENTS },
	{ "host", 0 },
};

enum qrt_status qrt_device_get_name(size_t index, char name[QRT_NAME_SIZE])
{
	struct qrt_card card;
	size_t cards, count;

	if (!name)
		return qrt_fail_null("name");
	if (qrt_card_find(index, &card, &cards))
		return QRT_ERR_IO;
	count = cards + ARRAY_SIZE(software_devices);
	if (index >= count)
		return qrt_fail(QRT_ERR_NO_DEVICE, "index is %zu, but there are %zu devices", index,
				count);
	snprintf(name, QRT_NAME_SIZE, "%s",
		 index < cards ? card.name : software_devices[index - cards].name);
	return QRT_OK;
}

static enum qrt_status open_software(size_t index, struct qrt_context **context)
{
	return qrt_emulator_open(software_devices[index].name, software_devices[index].caps,
				 context);
}

static bool parse_card(const char *name, size_t *index)
{
	char *end;

	if (strncmp(name, "npu", 3) || !isdigit((unsigned char)name[3]) || strlen(name) > 9)
		return false;
	*index = strtoul(name + 3, &end, 10);
	return !*end && (name[3] != '0' || !name[4]);
}

static enum qrt_status open_named(const char *name, const char *source,
				  const struct qrt_context_options *options,
				  struct qrt_context **context)
{
	bool automatic = !strcmp(name, "auto");
	size_t index = 0, cards;
	enum qrt_status status;
	struct qrt_card card;

	for (size_t i = 0; i < ARRAY_SIZE(software_devices); i++)
		if (!strcmp(name, software_devices[i].name))
			return open_software(i, context);
	if (!automatic && !parse_card(name, &index))
		return qrt_fail(
			QRT_ERR_NO_DEVICE,
			"%s is '%s', which is no device; choose auto, emu, emu-noflags, host, or a card: npu0, npu1, ...",
			source, name);

	index += options->device_id;
	status = qrt_card_find(index, &card, &cards);
	if (status)
		return qrt_fail(status, "%s (QRT_DEVICE=emu chooses the emulator)",
				qrt_error_message());
	if (automatic && !cards)
		return open_software(0, context);
	if (index >= cards)
		return qrt_fail(QRT_ERR_NO_DEVICE,
				"there is no npu%zu: this machine has %zu card%s", index, cards,
				cards == 1 ? "" : "s");

	status = qrt_drm_open(&card, options->priority, context);
	if (status)
		qrt_error_set("cannot use %s at %s: %s (QRT_DEVICE=emu chooses the emulator)",
			      card.name, card.address, qrt_error_message());
	return status;
}

/* A card is found by its address, since unplugging another may have changed its number. */
enum qrt_status qrt_context_open_twin(const struct qrt_context *context, struct qrt_context **twin)
{
	struct qrt_card card;

	if (!context->is_card)
		return qrt_emulator_open(context->name, context->info.caps, twin);
	memcpy(card.name, context->name, sizeof(card.name));
	memcpy(card.address, context->info.pci_address, sizeof(card.address));
	return qrt_drm_open(&card, QRT_PRIORITY_NORMAL, twin);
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
	if (!device && !strcmp(name, "host"))
		return qrt_fail(QRT_ERR_ARGUMENT,
				"QRT_DEVICE is 'host', which runs no commands; choose emu instead");

	status = open_named(name, device ? "the device" : "QRT_DEVICE", &opt, context);
	if (!status)
		qrt_log(QRT_LOG_INFO, "opened %s for '%s'; host kernels: %s, %u threads",
			(*context)->name, name, qrt_settings()->config.isa,
			qrt_settings()->config.threads);
	return status;
}
