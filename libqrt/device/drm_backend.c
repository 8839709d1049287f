// SPDX-License-Identifier: MIT
/* Opening a card, and asking it about itself. */
#include "device/drm_backend.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <qnpu_validate.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/error.h"
#include "device/cards.h"

#define SAME(ours, theirs) _Static_assert((int)(ours) == (int)(theirs), "passed on as it is")
SAME(QRT_PRIORITY_LOW, QNPU_PRIORITY_LOW);
SAME(QRT_PRIORITY_HIGH, QNPU_PRIORITY_HIGH);
SAME(QRT_FAULT_HANG, QNPU_JOB_HANG);
SAME(QRT_FAULT_DMA, QNPU_JOB_DMA_ERROR);
SAME(QRT_FAULT_RESET, QNPU_JOB_RESET);
SAME(QRT_FAULT_REJECTED, QNPU_JOB_REJECTED);
SAME(QRT_FAULT_NO_DEVICE, QNPU_JOB_NO_DEVICE);
SAME(QRT_FAULT_MEMORY_LOST, QNPU_JOB_MEMORY_LOST);

enum qrt_status qrt_drm_fail(const struct qrt_drm *drm, const char *action)
{
	static const struct {
		int error;
		enum qrt_status status;
		const char *reason;
	} reasons[] = {
		{ ENODEV, QRT_ERR_NO_DEVICE, "the card is gone" },
		{ EIO, QRT_ERR_DEVICE,
		  "the card has failed, and a reset did not cure it; or it is too hot" },
		{ ENOMEM, QRT_ERR_MEMORY, "out of memory" },
		{ EMFILE, QRT_ERR_MEMORY, "too many open files" },
		{ ENOSPC, QRT_ERR_MEMORY,
		  "the context has all the memory that the driver allows it or its user" },
		{ E2BIG, QRT_ERR_LIMIT, "it is larger than the driver allows" },
		{ EACCES, QRT_ERR_PERMISSION, "permission denied" },
		{ EPERM, QRT_ERR_PERMISSION, "this user is banned for hanging the card" },
		{ ENOENT, QRT_ERR_ARGUMENT, "no such buffer or job" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(reasons); i++)
		if (reasons[i].error == errno)
			return qrt_fail(reasons[i].status, "cannot %s on %s: %s", action,
					drm->context.name, reasons[i].reason);
	return qrt_fail(QRT_ERR_DEVICE, "cannot %s on %s: %m", action, drm->context.name);
}

static enum qrt_status query(struct qrt_drm *drm, enum qnpu_query_type type, void *data,
			     size_t size)
{
	struct qnpu_query args = { .type = type, .size = size, .data = (uintptr_t)data };

	if (drmIoctl(drm->fd, DRM_IOCTL_QNPU_QUERY, &args))
		return qrt_drm_fail(drm, "ask the driver about the card");
	return QRT_OK;
}

static void describe(const struct qnpu_device_info *card, struct qrt_device_info *info)
{
	info->caps = card->caps;
	info->reset_count = card->reset_count;
	snprintf(info->serial, sizeof(info->serial), "%.*s", (int)sizeof(card->serial),
		 card->serial);
	snprintf(info->firmware_version, sizeof(info->firmware_version), "%u.%u.%u", card->fw_major,
		 card->fw_minor, card->fw_patch);
}

static enum qrt_status drm_refresh(struct qrt_context *context, struct qrt_device_info *info)
{
	struct qnpu_device_info card = { 0 };
	enum qrt_status status = query(to_drm(context), QNPU_QUERY_DEVICE, &card, sizeof(card));

	if (!status)
		describe(&card, info);
	return status;
}

static enum qrt_status drm_read_status(struct qrt_context *context, uint32_t clear_events,
				       uint32_t clear_faults, struct qrt_sticky_status *status)
{
	struct qnpu_status args = { .clear_events = clear_events, .clear_faults = clear_faults };

	if (drmIoctl(to_drm(context)->fd, DRM_IOCTL_QNPU_STATUS, &args))
		return qrt_drm_fail(to_drm(context), "read the status");
	status->events = args.events;
	status->faults = args.faults & ~QNPU_FAULT(QNPU_JOB_MEMORY_LOST);
	memcpy(status->counts, args.counts, sizeof(args.counts));
	return QRT_OK;
}

static void drm_destroy(struct qrt_context *context)
{
	struct qrt_drm *drm = to_drm(context);

	if (drm->fd >= 0)
		close(drm->fd);
	free(drm->handle_refs);
	free(drm);
}

static enum qrt_status open_node(struct qrt_drm *drm, const struct qrt_card *card)
{
	char *node = drm->context.info.node;
	enum qrt_status status = qrt_card_get_node(card, node);

	if (status)
		return status;
	drm->fd = open(node, O_RDWR | O_CLOEXEC);
	if (drm->fd >= 0)
		return QRT_OK;
	if (errno == EACCES || errno == EPERM)
		return qrt_fail(QRT_ERR_PERMISSION,
				"no permission to open %s; join its group, usually render", node);
	return qrt_fail(QRT_ERR_DEVICE, "cannot open %s: %m", node);
}

static enum qrt_status identify(struct qrt_drm *drm)
{
	struct qrt_device_info *info = &drm->context.info;
	struct qnpu_device_info card = { 0 };
	enum qrt_status status = query(drm, QNPU_QUERY_DEVICE, &card, sizeof(card));

	if (status)
		return status;
	if (card.uapi_major != QNPU_UAPI_MAJOR)
		return qrt_fail(QRT_ERR_DEVICE,
				"its driver speaks version %u of the interface, and libqrt only %d",
				card.uapi_major, QNPU_UAPI_MAJOR);
	if (card.flags & QNPU_DEVICE_FAILED)
		return qrt_fail(QRT_ERR_DEVICE,
				"its firmware is dead, and a reset did not cure it");
	status = query(drm, QNPU_QUERY_LIMITS, &drm->limits, sizeof(drm->limits));
	if (status)
		return status;

	describe(&card, info);
	info->max_commands = MIN(drm->limits.max_commands, QNPU_REF_MAX_COMMANDS);
	info->max_slots = MIN(drm->limits.max_slots, QNPU_REF_MAX_SLOTS);
	info->max_work = drm->limits.max_work;
	return QRT_OK;
}

static enum qrt_status set_priority(struct qrt_drm *drm, enum qrt_priority priority)
{
	struct qnpu_set_priority args = { .priority = priority };

	if (!priority || !drmIoctl(drm->fd, DRM_IOCTL_QNPU_SET_PRIORITY, &args))
		return QRT_OK;
	if (errno == EACCES)
		return qrt_fail(QRT_ERR_PERMISSION, "high priority needs CAP_SYS_NICE");
	return qrt_drm_fail(drm, "set the priority");
}

static enum qrt_status open_card(const struct qrt_card *card, enum qrt_priority priority,
				 struct qrt_context **context)
{
	struct qrt_drm *drm = calloc(1, sizeof(*drm));
	enum qrt_status status;

	if (!drm)
		return qrt_fail_memory(sizeof(*drm));
	qrt_context_init(&drm->context, &qrt_qnpu_kind, card->name);
	qrt_pool_init(&drm->pool, &qrt_drm_allocator);
	drm->context.pool = &drm->pool;
	memcpy(drm->context.info.pci_address, card->address, sizeof(card->address));
	drm->fd = -1;
	pthread_mutex_init(&drm->handle_lock, NULL);
	pthread_mutex_init(&drm->lookup_lock, NULL);
	pthread_mutex_init(&drm->submit_lock, NULL);
	pthread_mutex_init(&drm->pending_lock, NULL);
	TAILQ_INIT(&drm->pending);

	status = open_node(drm, card);
	if (!status)
		status = identify(drm);
	if (!status)
		status = set_priority(drm, priority);
	if (status)
		drm_destroy(&drm->context);
	else
		*context = &drm->context;
	return status;
}

static enum qrt_status drm_list(size_t index, char name[QRT_NAME_SIZE], size_t *count)
{
	struct qrt_card card;
	enum qrt_status status = qrt_card_find(index, &card, count);

	if (!status && index < *count)
		memcpy(name, card.name, QRT_NAME_SIZE);
	return status;
}

static bool parse_card(const char *name, size_t *index)
{
	char *end;

	if (strncmp(name, "npu", 3) || !isdigit((unsigned char)name[3]) || strlen(name) > 9)
		return false;
	*index = strtoul(name + 3, &end, 10);
	return !*end && (name[3] != '0' || !name[4]);
}

/* Leaves @card without a name unless @name is a card's, or is "auto" and there is one. */
static enum qrt_status choose_card(const char *name, size_t places_after, struct qrt_card *card)
{
	bool automatic = !strcmp(name, "auto");
	size_t index = 0, cards;
	enum qrt_status status;

	if (qrt_card_is_lasting_name(name)) {
		status = qrt_card_find_by_name(name, &index, card);
		if (status || !places_after)
			return status;
	} else if (!automatic && !parse_card(name, &index)) {
		return QRT_OK;
	}
	index += places_after;
	status = qrt_card_find(index, card, &cards);
	if (status)
		return qrt_fail(status, "%s (QRT_DEVICE=emu chooses the emulator)",
				qrt_error_message());
	if (index < cards || (automatic && !cards))
		return QRT_OK;
	return qrt_fail(QRT_ERR_NO_DEVICE, "there is no npu%zu: this machine has %zu card%s", index,
			cards, cards == 1 ? "" : "s");
}

static enum qrt_status drm_open(const char *name, const struct qrt_context_options *options,
				struct qrt_context **context)
{
	struct qrt_card card = { 0 };
	enum qrt_status status = choose_card(name, options->device_id, &card);

	if (status || !*card.name)
		return status;
	status = open_card(&card, options->priority, context);
	if (status)
		qrt_error_set("cannot use %s at %s: %s (QRT_DEVICE=emu chooses the emulator)",
			      card.name, card.address, qrt_error_message());
	return status;
}

/* The card is found by its address, since unplugging another may have changed its number. */
static enum qrt_status drm_open_twin(const struct qrt_context *context, struct qrt_context **twin)
{
	struct qrt_card card;

	memcpy(card.name, context->name, sizeof(card.name));
	memcpy(card.address, context->info.pci_address, sizeof(card.address));
	return open_card(&card, QRT_PRIORITY_NORMAL, twin);
}

static const char *drm_explain_timeout(const struct qrt_context *context)
{
	return qrt_card_explain_timeout(context->info.pci_address);
}

const struct qrt_device_kind qrt_qnpu_kind = {
	.choices = "a card: npu0, npu1, ..., its PCI address or its serial",
	.numbered = true,
	.list = drm_list,
	.open = drm_open,
	.open_twin = drm_open_twin,
	.destroy = drm_destroy,
	.refresh = drm_refresh,
	.read_sensors = qrt_drm_read_sensors,
	.read_status = drm_read_status,
	.find = qrt_drm_find,
	.create = qrt_drm_create,
	.create_on_card = qrt_drm_create_on_card,
	.pin = qrt_drm_pin,
	.import = qrt_drm_import,
	.export = qrt_drm_export,
	.remember = qrt_drm_remember,
	.forget = qrt_drm_forget,
	.access = qrt_drm_access,
	.run = qrt_drm_run,
	.submit = qrt_drm_submit,
	.wait = qrt_drm_wait,
	.get_fd = qrt_drm_get_fd,
	.explain_timeout = drm_explain_timeout,
};
