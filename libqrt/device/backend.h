/* SPDX-License-Identifier: MIT */
/* The function table behind a context: one for cards, one for the emulator. */
#ifndef QRT_DEVICE_BACKEND_H
#define QRT_DEVICE_BACKEND_H

#include <qnpu_cmd.h>
#include <qrt/cmdlist.h>

#include "core/config.h"
#include "core/tensor.h"

#define QRT_NO_DEADLINE INT64_MAX

/* Memory that the device can reach. */
struct qrt_memory {
	struct qrt_span span;
	uint32_t handle;
	bool writable;
};

/* A job whose commands have passed the validator. The submitter keeps it alive until it ends. */
struct qrt_submission {
	const struct qnpu_cmd *cmds;
	const struct qrt_memory *slots;
	uint32_t cmd_count, slot_count;
	uint64_t trace_id; /* its number in the trace, if there is one */

	/* The rest belongs to the backend, until a wait has found that the job ended. */
	struct qrt_job_result result;
	enum qrt_status status; /* of the emulator's engine */
	bool done;
	uint64_t seqno, point;
	int event_fd;
	struct qrt_settings settings;
	TAILQ_ENTRY(qrt_submission) link;
};

TAILQ_HEAD(qrt_submission_queue, qrt_submission);

enum qrt_access {
	QRT_ACCESS_READ,
	QRT_ACCESS_WRITE,
	QRT_ACCESS_END
};

struct qrt_backend {
	/* Frees the context, which nothing refers to any more. */
	void (*destroy)(struct qrt_context *context);
	enum qrt_status (*read_status)(struct qrt_context *context, uint32_t clear_events,
				       uint32_t clear_faults, struct qrt_sticky_status *status);

	/* Maps memory->span.size bytes of zeros, which the caller later unmaps. */
	enum qrt_status (*create)(struct qrt_context *context, struct qrt_memory *memory);
	enum qrt_status (*access)(struct qrt_context *context, const struct qrt_memory *memory,
				  enum qrt_access access);

	/* Submits and waits. Like wait, it succeeds if the job ended, however it ended. */
	enum qrt_status (*run)(struct qrt_context *context, struct qrt_submission *job);
	enum qrt_status (*submit)(struct qrt_context *context, struct qrt_submission *job);
	enum qrt_status (*wait)(struct qrt_context *context, struct qrt_submission *job,
				int64_t deadline_ns);
	enum qrt_status (*get_fd)(struct qrt_context *context, struct qrt_submission *job, int *fd);

	/* The rest is for cards only. */

	/* Updates the parts of @info that can change. */
	enum qrt_status (*refresh)(struct qrt_context *context, struct qrt_device_info *info);
	/* Tries to make the caller's memory reachable. */
	bool (*pin)(struct qrt_context *context, struct qrt_memory *memory);
	/* Gives a handle to a dma-buf that the caller has mapped. */
	enum qrt_status (*import)(struct qrt_context *context, int fd, struct qrt_memory *memory);
	enum qrt_status (*export)(struct qrt_context *context, const struct qrt_memory *memory,
				  int *fd);
	/* Drops the handle that create, pin or import gave. */
	void (*forget)(struct qrt_context *context, const struct qrt_memory *memory);
};

struct qrt_card;

enum qrt_status qrt_emulator_open(const char *name, uint32_t caps, struct qrt_context **context);
enum qrt_status qrt_drm_open(const struct qrt_card *card, enum qrt_priority priority,
			     struct qrt_context **context);

#endif /* QRT_DEVICE_BACKEND_H */
