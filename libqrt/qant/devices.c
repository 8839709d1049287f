// SPDX-License-Identifier: MIT
#include "devices.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* As many as the vendor's own emulator has. */
#define EMULATORS 3

static _Thread_local char message[QANT_TEXT_SIZE];

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards all below */
static size_t device_count; /* 0 until the environment has been read */
static char backend[QRT_NAME_SIZE];
static struct qrt_analog *analog;
static struct device {
	struct qrt_context *context; /* NULL while it is released */
	size_t users;
	struct qrt_sensors at_reset;
} devices[QANT_DFT_IDS];

const char *qant_message(void)
{
	return message;
}

void qant_say(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
}

/* The parent's contexts are of no use to a child, and its other threads are gone. */
static void start_afresh(void)
{
	pthread_mutex_init(&lock, NULL);
	memset(devices, 0, sizeof(devices));
}

static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, start_afresh);
}

static enum qrt_status open_device(uint32_t index, struct qrt_context **context)
{
	return qrt_context_open(backend,
				&(struct qrt_context_options){ sizeof(struct qrt_context_options),
							       .device_id = index },
				context);
}

static int count_devices(void)
{
	struct qrt_device_info info = { .size = sizeof(info) };
	struct qrt_context *context = NULL;
	enum qrt_status status = open_device(0, &context);

	if (!status)
		status = qrt_context_get_info(context, &info);
	qrt_context_close(context);
	if (status)
		return qant_fail("QRT_QANT_BACKEND: %s", qrt_error_message());
	if (!(info.caps & QRT_CAP_BF16))
		return qant_fail("QRT_QANT_BACKEND: %s has no bfloat16 unit", backend);
	device_count = *info.pci_address ? 1 : EMULATORS;
	while (*info.pci_address && device_count < QANT_DFT_IDS &&
	       !open_device(device_count, &context)) {
		qrt_context_close(context);
		device_count++;
	}
	return 0;
}

/* $QRT_DEVICE is not read, since it may name the card that this very library stands for. */
static int read_environment(void)
{
	const char *name = secure_getenv("QRT_QANT_BACKEND");
	const char *profile = secure_getenv("QRT_QANT_ANALOG");

	snprintf(backend, sizeof(backend), "%s", name && *name ? name : "auto");
	if (!strncmp(backend, "qant", 4))
		return qant_fail("QRT_QANT_BACKEND is '%s', but must be emu or a qnpu card",
				 backend);
	if (profile && *profile && !analog && qrt_analog_load(profile, &analog))
		return qant_fail("QRT_QANT_ANALOG: %s", qrt_error_message());
	return count_devices();
}

int qant_count(size_t *count)
{
	int failed;

	pthread_once(&once, watch_forks);
	pthread_mutex_lock(&lock);
	failed = device_count ? 0 : read_environment();
	*count = device_count;
	pthread_mutex_unlock(&lock);
	return failed;
}

int qant_expect_id(uint32_t id, uint32_t first)
{
	size_t count;

	if (qant_count(&count))
		return -1;
	if (id < first || id - first >= count)
		return qant_fail("id %u is no device that can do this; those are %u to %zu", id,
				 first, first + count - 1);
	return 0;
}

static int take(uint32_t id, struct qrt_context **context)
{
	struct device *device = &devices[id % QANT_DFT_IDS];
	enum qrt_status status = QRT_OK;

	if (qant_expect_id(id, id < QANT_DFT_IDS ? 0 : QANT_DFT_IDS))
		return -1;
	pthread_mutex_lock(&lock);
	if (!device->context)
		status = open_device(id % QANT_DFT_IDS, &device->context);
	device->users += !status;
	*context = device->context;
	pthread_mutex_unlock(&lock);
	return qant_check(status);
}

static void give_back(uint32_t id)
{
	pthread_mutex_lock(&lock);
	devices[id % QANT_DFT_IDS].users--;
	pthread_mutex_unlock(&lock);
}

int qant_open(uint32_t id)
{
	struct qrt_context *context;

	if (take(id, &context))
		return -1;
	give_back(id);
	return 0;
}

/* A device that another thread is using stays open. */
void qant_release(uint32_t id)
{
	struct device *device = &devices[id % QANT_DFT_IDS];

	pthread_mutex_lock(&lock);
	if (!device->users) {
		qrt_context_close(device->context);
		*device = (struct device){ 0 };
	}
	pthread_mutex_unlock(&lock);
}

int qant_begin(struct qant_call *call, uint32_t id)
{
	struct qrt_config config;

	*call = (struct qant_call){ .id = id, .before.size = sizeof(call->before) };
	if (qant_check(qrt_config_get(&call->before)) || take(id, &call->context))
		return -1;
	config = call->before;
	config.rounding = QRT_ROUNDING_STEPWISE;
	config.analog = config.analog ? config.analog : analog;
	if (!qant_check(qrt_config_set(&config)))
		return 0;
	give_back(id);
	return -1;
}

int qant_end(struct qant_call *call, enum qrt_status status)
{
	int failed = qant_check(status);

	qrt_config_set(&call->before);
	give_back(call->id);
	return failed;
}

int qant_read_counters(uint32_t id, struct qant_counters *counters)
{
	struct qrt_sensors now = { .size = sizeof(now) };
	struct qrt_sensors *start = &devices[id % QANT_DFT_IDS].at_reset;
	struct qant_call call;
	enum qrt_status status;

	if (qant_begin(&call, id))
		return -1;
	pthread_mutex_lock(&lock);
	status = qrt_context_read_sensors(call.context, &now);
	if (!status && counters) {
		int64_t idle = MAX(now.idle_us - start->idle_us, 0);
		int64_t busy = MAX(now.busy_us - start->busy_us, 0);

		*counters =
			(struct qant_counters){ (double)(busy + idle) / 1e6, (double)idle / 1e6 };
	} else if (!status) {
		*start = now;
	}
	pthread_mutex_unlock(&lock);
	return qant_end(&call, status);
}
