/* SPDX-License-Identifier: MIT */
#ifndef QRT_DEVICE_CONTEXT_H
#define QRT_DEVICE_CONTEXT_H

#include "core/analog.h"
#include "device/kind.h"

/* Each kind of device embeds this in a struct of its own. */
struct qrt_context {
	const struct qrt_device_kind *kind;
	char name[QRT_NAME_SIZE];
	struct qrt_device_info info; /* as it was at open */
	struct qrt_pool *pool; /* for results and scratch memory */
	struct qrt_gpu *gpu; /* NULL unless it is one; the pool is then still the host's */
	unsigned int generation;
	atomic_uint refs;

	_Atomic uint64_t jobs, commands, pins, copies, copied_bytes;
	/*
	 * The low half has a bit for each sf16 op that passed its probe. The high half is the
	 * number of resets that the device had been through by then.
	 */
	_Atomic uint64_t probed;
};

void qrt_context_init(struct qrt_context *context, const struct qrt_device_kind *kind,
		      const char *name);
struct qrt_context *qrt_context_hold(struct qrt_context *context);
void qrt_context_drop(struct qrt_context *context);

/* NULL stands for the host. */
static inline struct qrt_pool *qrt_pool_of(const struct qrt_context *context)
{
	return context ? context->pool : qrt_host_pool();
}

bool qrt_context_is_inherited(const struct qrt_context *context);

/* Fails for NULL, and in the child of a fork. */
enum qrt_status qrt_context_check_any(const struct qrt_context *context);

/* The same, and fails for a GPU. */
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

/* Fails while the thread has an analog model that the device could not follow. */
enum qrt_status qrt_context_check_analog(const struct qrt_context *context);

#endif /* QRT_DEVICE_CONTEXT_H */
