// SPDX-License-Identifier: MIT
/* Loads Q.ANT's driver library, and holds what the whole process shares of it. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "device/qant.h"

#define LIBRARY "libqant_native_computing_driver.so"
#define PREFIX "qant_driver_"

/* No call tells the version, so the symbols do. */
static const char *const versions[] = { "2.3", "2.4", "2.5" };

#define SYMBOL(name, since)                                                  \
	{                                                                    \
		PREFIX #name, offsetof(struct qrt_qant_library, name), since \
	}
static const struct {
	const char *name;
	size_t offset, since; /* an index into the versions */
} symbols[] = {
	SYMBOL(init_npu, 0),
	SYMBOL(release_npu, 0),
	SYMBOL(get_device_info, 0),
	SYMBOL(get_available_npus, 0),
	SYMBOL(get_perf_counter, 0),
	SYMBOL(mul_npu, 0),
	SYMBOL(scaled_periodic_nl_npu, 0),
	SYMBOL(mul_matrix_vec_batched, 0),
	SYMBOL(allocate, 1),
	SYMBOL(free, 1),
	SYMBOL(upload, 1),
	SYMBOL(download, 1),
	SYMBOL(mul_matrix_vec_batched_mem, 1),
	SYMBOL(get_device_capabilities, 2),
};

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards the two below */
static struct qrt_qant_library loaded; /* has no version until it is; never unloaded */
static struct claim {
	uint32_t id;
	size_t users;
} claims[QANT_MAX_DEVICES];

/* The parent's contexts are of no use to a child, and its other threads are gone. */
static void start_afresh(void)
{
	pthread_mutex_init(&lock, NULL);
	memset(claims, 0, sizeof(claims));
}

static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, start_afresh);
}

static enum qrt_status probe(void *handle, const char *path)
{
	struct qrt_qant_library found = { 0 };
	void *address[ARRAY_SIZE(symbols)];
	size_t version = 0;

	for (size_t i = 0; i < ARRAY_SIZE(symbols); i++) {
		address[i] = dlsym(handle, symbols[i].name);
		version = address[i] ? symbols[i].since : version;
	}
	for (size_t i = 0; i < ARRAY_SIZE(symbols); i++) {
		if (!address[i] && symbols[i].since <= version)
			return qrt_fail(QRT_ERR_DEVICE,
					"%s lacks %s, which Q.ANT's driver %s must have", path,
					symbols[i].name, versions[version]);
		memcpy((char *)&found + symbols[i].offset, &address[i], sizeof(void *));
	}
	loaded = found;
	loaded.version = versions[version];
	qrt_log(QRT_LOG_INFO, "loaded %s, with the calls of version %s", path, loaded.version);
	return QRT_OK;
}

static enum qrt_status load(void)
{
	const char *chosen = secure_getenv("QRT_QANT_LIBRARY");
	const char *path = chosen && *chosen ? chosen : LIBRARY;
	void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);

	if (!handle && path == chosen)
		return qrt_fail(QRT_ERR_DEVICE, "QRT_QANT_LIBRARY cannot be loaded: %s", dlerror());
	if (!handle) {
		qrt_error_set("Q.ANT's driver cannot be loaded: %s; QRT_QANT_LIBRARY names another",
			      dlerror());
		path = LIBRARY ".2";
		handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	}
	return handle ? probe(handle, path) : QRT_ERR_NO_DEVICE;
}

enum qrt_status qrt_qant_load(const struct qrt_qant_library **library)
{
	enum qrt_status status;

	pthread_once(&once, watch_forks);
	pthread_mutex_lock(&lock);
	status = loaded.version ? QRT_OK : load();
	pthread_mutex_unlock(&lock);
	*library = &loaded;
	return status;
}

enum qrt_status qrt_qant_check(const char *call, const struct qant_error *error)
{
	if (!error->code)
		return QRT_OK;
	/* The precision bounds the read, since the message may have no end. */
	return qrt_fail(QRT_ERR_DEVICE, PREFIX "%s failed with code %d: %.*s", call, error->code,
			QANT_TEXT_SIZE / 2, error->message);
}

/* The card's entry, or else a free one, or NULL. */
static struct claim *find_claim(uint32_t id)
{
	struct claim *found = NULL;

	for (struct claim *claim = claims; claim < claims + ARRAY_SIZE(claims); claim++) {
		if (claim->users && claim->id == id)
			return claim;
		found = claim->users ? found : claim;
	}
	return found;
}

enum qrt_status qrt_qant_claim(const struct qrt_qant_library *library, uint32_t id)
{
	enum qrt_status status = QRT_OK;
	struct claim *claim;

	pthread_mutex_lock(&lock);
	claim = find_claim(id);
	if (!claim)
		status = qrt_fail(QRT_ERR_LIMIT, "%d cards are open already", QANT_MAX_DEVICES);
	else if (!claim->users)
		status = qrt_qant_call(library, init_npu, id);
	if (!status)
		*claim = (struct claim){ id, claim->users + 1 };
	pthread_mutex_unlock(&lock);
	return status;
}

void qrt_qant_unclaim(const struct qrt_qant_library *library, uint32_t id)
{
	struct claim *claim;

	pthread_mutex_lock(&lock);
	claim = find_claim(id);
	if (claim && !--claim->users && qrt_qant_call(library, release_npu, id))
		qrt_log(QRT_LOG_WARN, "%s", qrt_error_message());
	pthread_mutex_unlock(&lock);
}
