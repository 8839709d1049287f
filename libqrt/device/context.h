/* SPDX-License-Identifier: MIT */
#ifndef QRT_DEVICE_CONTEXT_H
#define QRT_DEVICE_CONTEXT_H

#include "core/analog.h"
#include "device/backend.h"

/* A backend embeds this in a struct of its own. */
struct qrt_context {
	const struct qrt_backend *backend;
	char name[QRT_NAME_SIZE];
	struct qrt_device_info info; /* as it was at open */
	struct qrt_pool *pool; /* for results and scratch memory */
	bool is_card; /* otherwise the device reaches all of the process's memory */
	unsigned int generation;
	atomic_uint refs;

	pthread_mutex_t lock; /* guards reachable */
	void *reachable; /* a tsearch() tree of struct qrt_memory, by address */

	_Atomic uint64_t jobs, commands, pins, copies, copied_bytes;
	int64_t opened_ns;
	_Atomic uint64_t busy_ns; /* of the emulator; a card keeps its own time */
	/* The sf16 ops that passed their probe, below the reset count at which they did. */
	_Atomic uint64_t probed;
};

void qrt_context_init(struct qrt_context *context, const struct qrt_backend *backend,
		      const char *name);
struct qrt_context *qrt_context_hold(struct qrt_context *context);
void qrt_context_drop(struct qrt_context *context);

/* Another context on the same device, whose jobs leave no trace in this one's status. */
enum qrt_status qrt_context_open_twin(const struct qrt_context *context, struct qrt_context **twin);

bool qrt_context_is_inherited(const struct qrt_context *context);

/* Fails for NULL, and in the child of a fork. */
enum qrt_status qrt_context_check(const struct qrt_context *context);

/* The same, and fails unless the device has all of @caps. @what names the operation. */
enum qrt_status qrt_context_require(const struct qrt_context *context, uint32_t caps,
				    const char *what);

/* Whether identities of the cosine hold for the device's tcos. */
static inline bool qrt_context_has_exact_cos(const struct qrt_context *context)
{
	const struct qrt_analog *analog = qrt_settings()->config.analog;

	return context->info.caps & QNPU_CAP_EXACT_COS && !(analog && analog->params.tcos);
}

/* Fails for a card while the thread has an analog model, which the card could not follow. */
enum qrt_status qrt_context_check_analog(const struct qrt_context *context);

/* Lets operations find @memory by address. If it cannot be listed, they pin or copy instead. */
void qrt_context_list_memory(struct qrt_context *context, const struct qrt_memory *memory);
void qrt_context_unlist_memory(struct qrt_context *context, const struct qrt_memory *memory);
bool qrt_context_find_memory(struct qrt_context *context, struct qrt_span span,
			     struct qrt_memory *memory);

#endif /* QRT_DEVICE_CONTEXT_H */
