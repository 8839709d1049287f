// SPDX-License-Identifier: MIT
/*
 * The kind of device for Q.ANT's cards. Their driver's calls are synchronous and take any host
 * memory, so a job runs while it is submitted, on the caller's own memory.
 */
#include "device/qant.h"

#include <ctype.h>
#include <math.h>
#include <qnpu_validate.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

#include "core/error.h"
#include "device/job_trace.h"

/* No job can time out, so this only bounds the dense copies and the wait for an interrupt. */
#define MAX_WORK (UINT64_C(1) << 34)

struct roster {
	uint32_t ids[QANT_MAX_DEVICES];
	char serials[QANT_MAX_DEVICES][QANT_TEXT_SIZE];
	size_t count;
};

static struct qrt_qant *to_card(struct qrt_context *context)
{
	return container_of(context, struct qrt_qant, context);
}

static enum qrt_status enumerate(const struct qrt_qant_library **library, struct roster *roster)
{
	enum qrt_status status = qrt_qant_load(library);

	memset(roster, 0, sizeof(*roster));
	if (!status)
		status = qrt_qant_call(*library, get_available_npus, roster->ids, roster->serials,
				       QANT_MAX_DEVICES, &roster->count);
	if (!status && roster->count > QANT_MAX_DEVICES)
		return qrt_fail(QRT_ERR_DEVICE, "the driver lists %zu cards in room for %d",
				roster->count, QANT_MAX_DEVICES);
	return status;
}

/* A library that does not work stands as one card, so that opening it tells why. */
static enum qrt_status qant_list(size_t index, char name[QRT_NAME_SIZE], size_t *count)
{
	const struct qrt_qant_library *library;
	struct roster roster;
	enum qrt_status status = enumerate(&library, &roster);

	*count = status ? status != QRT_ERR_NO_DEVICE : roster.count;
	if (index < *count)
		snprintf(name, QRT_NAME_SIZE, "qant%zu", index);
	return QRT_OK;
}

static enum qrt_status copy_text(char to[QRT_NAME_SIZE], const char from[QANT_TEXT_SIZE],
				 const char *what)
{
	if (!memchr(from, 0, QANT_TEXT_SIZE))
		return qrt_fail(QRT_ERR_DEVICE, "the driver left the %s unterminated", what);
	for (size_t i = 0; i < QRT_NAME_SIZE - 1 && from[i]; i++)
		to[i] = (char)(from[i] >= ' ' && from[i] <= '~' ? from[i] : '?');
	return QRT_OK;
}

static enum qrt_status read_abilities(struct qrt_qant *card)
{
	struct qant_caps caps = { .mul = true, .non_lin = true, .mem_handling = true };

	if (card->library->get_device_capabilities)
		caps = card->library->get_device_capabilities(card->id);
	if (qrt_qant_check("get_device_capabilities", &caps.error))
		return QRT_ERR_DEVICE;
	card->has_periodic = caps.non_lin;
	card->has_memory = caps.mem_handling && card->library->allocate;
	return caps.mul ? QRT_OK : qrt_fail(QRT_ERR_UNSUPPORTED, "the card cannot multiply");
}

static enum qrt_status identify(struct qrt_qant *card, const char serial[QANT_TEXT_SIZE])
{
	struct qrt_device_info *ours = &card->context.info;
	struct qant_info theirs = card->library->get_device_info(card->id);

	*ours = (struct qrt_device_info){
		.caps = QRT_CAP_BF16_ROUNDED,
		.max_commands = QNPU_REF_MAX_COMMANDS,
		.max_slots = QNPU_REF_MAX_SLOTS,
		.max_work = MAX_WORK,
	};
	if (qrt_qant_check("get_device_info", &theirs.error) ||
	    copy_text(ours->firmware_version, theirs.fw_version, "firmware's version") ||
	    copy_text(ours->serial, serial, "serial"))
		return QRT_ERR_DEVICE;
	return read_abilities(card);
}

static void qant_destroy(struct qrt_context *context)
{
	struct qrt_qant *card = to_card(context);

	if (qrt_qant_forget_factors(card))
		qrt_log(QRT_LOG_WARN, "%s", qrt_error_message());
	qrt_qant_unclaim(card->library, card->id);
	free(card);
}

static enum qrt_status open_card(size_t index, const char *name, struct qrt_context **context)
{
	const struct qrt_qant_library *library;
	struct qrt_qant *card;
	struct roster roster;
	char why[QRT_MESSAGE_SIZE];
	enum qrt_status status = enumerate(&library, &roster);

	if (!status && index >= roster.count)
		status = qrt_fail(QRT_ERR_NO_DEVICE, "Q.ANT's driver lists %zu card%s",
				  roster.count, roster.count == 1 ? "" : "s");
	if (status)
		return status;
	card = calloc(1, sizeof(*card));
	if (!card)
		return qrt_fail_memory(sizeof(*card));
	qrt_context_init(&card->context, &qrt_qant_kind, name);
	card->library = library;
	card->index = index;
	card->id = roster.ids[index];
	pthread_mutex_init(&card->lock, NULL);
	TAILQ_INIT(&card->factors);
	status = qrt_qant_claim(library, card->id);
	if (status) {
		free(card);
		return status;
	}
	status = identify(card, roster.serials[index]);
	if (!status) {
		*context = &card->context;
		return QRT_OK;
	}
	snprintf(why, sizeof(why), "%s", qrt_error_message());
	qant_destroy(&card->context);
	return qrt_fail(status, "%s", why);
}

static enum qrt_status qant_open(const char *name, const struct qrt_context_options *options,
				 struct qrt_context **context)
{
	char chosen[QRT_NAME_SIZE];
	enum qrt_status status;
	size_t index;

	if (strncmp(name, "qant", 4) || !isdigit((unsigned char)name[4]) || strlen(name) > 10)
		return QRT_OK;
	index = strtoul(name + 4, NULL, 10);
	snprintf(chosen, sizeof(chosen), "qant%zu", index);
	if (strcmp(name, chosen))
		return QRT_OK;
	index += options->device_id;
	snprintf(chosen, sizeof(chosen), "qant%zu", index);
	status = open_card(index, chosen, context);
	return status ? qrt_fail(status, "cannot use %s: %s", chosen, qrt_error_message()) : QRT_OK;
}

static enum qrt_status qant_open_twin(const struct qrt_context *context, struct qrt_context **twin)
{
	return open_card(container_of(context, struct qrt_qant, context)->index, context->name,
			 twin);
}

/* Whether @value is a reading at all. */
static bool scale(double value, double factor, int64_t *scaled)
{
	bool sound = fabs(value) < 1e12;

	*scaled = sound ? llround(value * factor) : 0;
	return sound;
}

static enum qrt_status qant_read_sensors(struct qrt_context *context, struct qrt_sensors *sensors)
{
	struct qrt_qant *card = to_card(context);
	struct qant_info info = card->library->get_device_info(card->id);
	struct qant_counters time = { 0 };

	if (qrt_qant_check("get_device_info", &info.error) ||
	    qrt_qant_call(card->library, get_perf_counter, card->id, &time))
		return QRT_ERR_DEVICE;
	if (scale(info.sensor[QANT_FIRST_TEMPERATURE], 1e3, &sensors->temperature_mc))
		sensors->present |= QRT_SENSOR_TEMPERATURE;
	if (scale(info.sensor[QANT_VOLTAGE_12V], 1e3, &sensors->voltage_mv))
		sensors->present |= QRT_SENSOR_VOLTAGE;
	if (scale(info.sensor[QANT_CURRENT_12V], 1e3, &sensors->current_ma))
		sensors->present |= QRT_SENSOR_CURRENT;
	scale(time.stalling_counter, 1e6, &sensors->idle_us);
	scale(time.timebased_counter - time.stalling_counter, 1e6, &sensors->busy_us);
	return QRT_OK;
}

/* The card counts no events, and a job's failure is its submitter's. */
static enum qrt_status qant_read_status(struct qrt_context *context, uint32_t clear_events,
					uint32_t clear_faults, struct qrt_sticky_status *status)
{
	(void)context;
	(void)clear_events;
	(void)clear_faults;
	(void)status;
	return QRT_OK;
}

static bool qant_reach(struct qrt_context *context, struct qrt_memory *memory)
{
	return qrt_emulator_kind.find(context, memory);
}

static enum qrt_status qant_create(struct qrt_context *context, struct qrt_memory *memory)
{
	return qrt_emulator_kind.create(context, memory);
}

static enum qrt_status qant_access(struct qrt_context *context, const struct qrt_memory *memory,
				   enum qrt_access access)
{
	(void)context;
	(void)memory;
	(void)access;
	return QRT_OK;
}

static enum qrt_status qant_run(struct qrt_context *context, struct qrt_submission *job)
{
	struct qrt_qant *card = to_card(context);
	enum qrt_status status = QRT_OK;

	pthread_mutex_lock(&card->lock);
	for (uint32_t i = 0; i < job->cmd_count && !status; i++) {
		int64_t traced = qrt_trace_begin(), start = qrt_now_ns(), took;

		status = qrt_qant_execute(card, &job->cmds[i], job->slots);
		took = MAX(qrt_now_ns() - start, 1);
		job->result.engine_ns += took;
		if (job->command_ns)
			job->command_ns[i] = took;
		qrt_trace_end_command(traced, job, i);
	}
	pthread_mutex_unlock(&card->lock);
	if (status)
		qrt_error_set("a job failed on %s: %s", context->name, qrt_error_message());
	return status;
}

static enum qrt_status qant_wait(struct qrt_context *context, struct qrt_submission *job,
				 int64_t deadline_ns)
{
	(void)context;
	(void)job;
	(void)deadline_ns;
	return QRT_OK;
}

static enum qrt_status qant_get_fd(struct qrt_context *context, struct qrt_submission *job, int *fd)
{
	(void)context;
	(void)job;
	*fd = eventfd(1, EFD_CLOEXEC);
	return *fd < 0 ? qrt_fail(QRT_ERR_MEMORY, "cannot make a descriptor: %m") : QRT_OK;
}

const struct qrt_device_kind qrt_qant_kind = {
	.choices = "qant0, qant1, ...",
	.numbered = true,
	.list = qant_list,
	.open = qant_open,
	.open_twin = qant_open_twin,
	.destroy = qant_destroy,
	.read_sensors = qant_read_sensors,
	.read_status = qant_read_status,
	.find = qant_reach,
	.create = qant_create,
	.pin = qant_reach,
	.access = qant_access,
	.run = qant_run,
	.submit = qant_run,
	.wait = qant_wait,
	.get_fd = qant_get_fd,
};
