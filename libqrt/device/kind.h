/* SPDX-License-Identifier: MIT */
/* All that differs between kinds of device. open.c has the table of kinds. */
#ifndef QRT_DEVICE_KIND_H
#define QRT_DEVICE_KIND_H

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
	struct qrt_block *block; /* if find() gave a block of the context's pool */
};

/* A reset has lost card memory that the job needed, so it did not run. No caller sees this fault. */
#define QRT_FAULT_MEMORY_LOST 6

static inline bool qrt_memory_serves(const struct qrt_memory *memory,
				     const struct qrt_memory *wanted)
{
	return qrt_span_holds(memory->span, wanted->span) &&
	       (memory->writable || !wanted->writable);
}

/* A job whose commands have passed the validator. The submitter keeps it alive until it ends. */
struct qrt_submission {
	const struct qnpu_cmd *cmds;
	const struct qrt_memory *slots;
	uint32_t cmd_count, slot_count;
	uint64_t *command_ns; /* if set, a device that times each command writes the times there */
	uint64_t trace_id; /* its number in the trace, if there is one */

	/* The rest belongs to the device's kind, until a wait has found that the job ended. */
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

struct qrt_device_kind {
	const char *choices; /* its devices' names, for a message */
	bool numbered; /* qrt_context_options.device_id chooses among its devices */
	bool takes_arranged; /* weights, as engine/arranged.h has them */
	bool follows_analog; /* its results follow the calling thread's analog model */

	/* Counts its devices, and names number @index if that is below the count. */
	enum qrt_status (*list)(size_t index, char name[QRT_NAME_SIZE], size_t *count);
	/* Leaves @context NULL unless @name is one of its own, or is "auto" and it has a device. */
	enum qrt_status (*open)(const char *name, const struct qrt_context_options *options,
				struct qrt_context **context);
	/* Another context on the same device, whose jobs leave no trace in this one's status. */
	enum qrt_status (*open_twin)(const struct qrt_context *context, struct qrt_context **twin);
	/* Frees the context, which nothing refers to any more. */
	void (*destroy)(struct qrt_context *context);

	/* Updates the parts of @info that can change. Optional. */
	enum qrt_status (*refresh)(struct qrt_context *context, struct qrt_device_info *info);
	enum qrt_status (*read_sensors)(struct qrt_context *context, struct qrt_sensors *sensors);
	enum qrt_status (*read_status)(struct qrt_context *context, uint32_t clear_events,
				       uint32_t clear_faults, struct qrt_sticky_status *status);

	/* Whether the device reaches memory->span already. If so, @memory becomes all that holds it. */
	bool (*find)(struct qrt_context *context, struct qrt_memory *memory);
	/* Maps memory->span.size bytes of zeros, which the caller later unmaps. */
	enum qrt_status (*create)(struct qrt_context *context, struct qrt_memory *memory);
	/* With QNPU_CAP_MEMORY: tries to give memory->span.size bytes on the card a handle. */
	bool (*create_on_card)(struct qrt_context *context, struct qrt_memory *memory);
	/* Tries to make the caller's memory reachable. */
	bool (*pin)(struct qrt_context *context, struct qrt_memory *memory);
	/* Gives a handle to a dma-buf that the caller has mapped. Optional, as are the next three. */
	enum qrt_status (*import)(struct qrt_context *context, int fd, struct qrt_memory *memory);
	enum qrt_status (*export)(struct qrt_context *context, const struct qrt_memory *memory,
				  int *fd);
	/* Lets find() see memory that will last, until it is forgotten. */
	void (*remember)(struct qrt_context *context, const struct qrt_memory *memory);
	/* Drops the handle that create, pin or import gave. */
	void (*forget)(struct qrt_context *context, const struct qrt_memory *memory);
	enum qrt_status (*access)(struct qrt_context *context, const struct qrt_memory *memory,
				  enum qrt_access access);

	/* Submits and waits. Like wait, it succeeds if the job ended, however it ended. */
	enum qrt_status (*run)(struct qrt_context *context, struct qrt_submission *job);
	enum qrt_status (*submit)(struct qrt_context *context, struct qrt_submission *job);
	enum qrt_status (*wait)(struct qrt_context *context, struct qrt_submission *job,
				int64_t deadline_ns);
	enum qrt_status (*get_fd)(struct qrt_context *context, struct qrt_submission *job, int *fd);
	/* Better words than "it hung" for a job that has just timed out, or NULL. Optional. */
	const char *(*explain_timeout)(const struct qrt_context *context);
};

extern const struct qrt_device_kind qrt_qnpu_kind, qrt_emulator_kind, qrt_qant_kind, qrt_gpu_kind;

/* An emulator that is no listed device, for commands that the host itself is to compute. */
enum qrt_status qrt_emulator_open_for_host(struct qrt_context **context);

#endif /* QRT_DEVICE_KIND_H */
