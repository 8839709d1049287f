/* SPDX-License-Identifier: MIT */
/*
 * A recording is a list of steps: jobs for the device, and functions for the host. An operation
 * names the tensors that the device will read and write, and records work of any size on them:
 *
 *	qrt_recording_begin(&rec, context);
 *	work.operand[QNPU_IN0] = qrt_record_read(&rec, x);
 *	work.operand[QNPU_OUT] = qrt_record_write(&rec, y);
 *	qrt_record_work(&rec, &work);
 *	return qrt_recording_end(&rec);
 *
 * The recording makes the memory reachable, and cuts the work into commands and jobs that the
 * device accepts. Its first failure sticks: later calls do nothing, and the end reports it.
 *
 * So far each step runs as soon as it is complete, and none is kept. While `keep` is set, the steps
 * go there instead. qrt_recording_replay() runs them, on whatever the tensors hold by then.
 */
#ifndef QRT_DEVICE_RECORDING_H
#define QRT_DEVICE_RECORDING_H

#include "core/threads.h"
#include "core/walk.h"
#include "device/draft.h"

/* A range of memory that the recording's commands may use. */
struct qrt_region {
	struct qrt_span span; /* by its address in this process */
	struct qrt_memory memory; /* the same bytes, or a stand-in for them */
	enum {
		QRT_REGION_REACHED, /* the device reaches it anyway */
		QRT_REGION_PINNED,
		QRT_REGION_STAND_IN,
		QRT_REGION_SCRATCH,
		QRT_REGION_SPARE, /* scratch memory that may be handed out again */
	} kind;
	struct qrt_block *block; /* if the memory is the recording's own */
	/* As much of the card's own memory, which does not mirror it; itself if there was no room. */
	struct qrt_region *on_card;
	bool busy; /* commands have used it since the recording last settled */
	bool dirty; /* a stand-in holds results that are not copied out yet */
	int slot; /* in the draft, or -1 */
	SLIST_ENTRY(qrt_region) link;
};

struct qrt_matrix {
	struct qrt_plane plane; /* by its address in this process; no data if absent */
	enum qnpu_dtype dtype;
	struct qrt_region *region;
};

/* Another matrix in the same memory as @base, @offset elements on from it. */
static inline struct qrt_matrix qrt_matrix_at(struct qrt_matrix base, ptrdiff_t offset,
					      ptrdiff_t row_stride, ptrdiff_t col_stride)
{
	if (base.plane.data)
		base.plane = (struct qrt_plane){
			(char *)base.plane.data + offset * (ptrdiff_t)qnpu_dtype_size(base.dtype),
			{ row_stride, col_stride },
		};
	return base;
}

/* An axis along which work is repeated, each operand moving by its own number of elements. */
struct qrt_batch_axis {
	size_t count;
	ptrdiff_t stride[QNPU_ALL_OPERANDS];
};

static inline struct qrt_batch_axis qrt_batch_axis_of(const struct qrt_walk *walk, size_t axis)
{
	struct qrt_batch_axis batch = { .count = walk->shape[axis] };

	for (size_t i = 0; i < walk->count; i++)
		batch.stride[i] = walk->operand[i].strides[axis];
	return batch;
}

/* A command without limits. With no rows or columns it does nothing; a sum of no depth is 0. */
struct qrt_work {
	uint16_t opcode, flags;
	size_t rows, cols, depth;
	struct qrt_matrix operand[QNPU_ALL_OPERANDS];
	union qnpu_param param; /* without the operands that lie in it */
	size_t batch_rank;
	const struct qrt_batch_axis *batch; /* the last axis fastest */
};

/* Commands and host steps that were kept. All zeros is none. */
struct qrt_steps {
	char *items;
	size_t size, capacity;
	size_t commands, host_steps;
};

/* When some steps ran. A card times only whole jobs, so its commands get shares by their work. */
struct qrt_timing {
	int64_t start_ns, end_ns, busy_ns;
};

/*
 * For a replay of steps that are all commands: their scratch memory lies on the card, and so does
 * each operand at an address that @holds accepts. Those bytes must be neither read nor written in
 * any other way, since the memory at that address never sees them.
 */
struct qrt_placement {
	bool (*holds)(const void *arg, const char *address);
	const void *arg;
};

struct qrt_recording {
	struct qrt_context *context;
	enum qrt_status status;
	uint64_t jobs, events[QRT_MAX_EVENTS]; /* of what has run; valid after the end too */
	struct qrt_steps *keep;
	struct qrt_timing *timing; /* if set, the steps that are added now are timed there */
	const struct qrt_placement *placement; /* if set, for the steps that are replayed now */
	bool memory_lost; /* the failure is that a reset has lost what was placed on the card */
	bool exact_sums; /* while set, the host computes the products that the device would round */
	const char *host_reason; /* why the host last did work that another device would do */
	SLIST_HEAD(, qrt_region) regions;
	struct qrt_matrix zero, partial, rounded; /* for emit.c and rounded.c, made on first use */
	bool has_indirect, has_scratch; /* false saves a search for such regions */
	struct qrt_context *host; /* opened for this recording alone, if it was given none */
	struct qrt_draft draft; /* the next job */
	struct qrt_timing *timings[QNPU_REF_MAX_COMMANDS]; /* of its commands */
};

/*
 * @context has passed qrt_context_require(), and outlives the recording. With NULL, the host
 * computes as the emulator does. @rec must not move afterwards.
 */
void qrt_recording_begin(struct qrt_recording *rec, struct qrt_context *context);

/* Ends the job. Unless steps are being kept, the host may then use its scratch memory. */
enum qrt_status qrt_recording_flush(struct qrt_recording *rec);

/* The same, and brings the results that lie in stand-ins back to their tensors. */
enum qrt_status qrt_recording_settle(struct qrt_recording *rec);

/*
 * Adds @steps, which this recording kept under the present settings, with no lowering and no
 * allocation. Their commands share jobs with those before and after them.
 */
void qrt_recording_replay(struct qrt_recording *rec, const struct qrt_steps *steps);
void qrt_steps_release(struct qrt_steps *steps);

/* Drops the regions within @span, whose memory may then go. No step may use them again. */
void qrt_recording_forget(struct qrt_recording *rec, struct qrt_span span);

enum qrt_status qrt_recording_end(struct qrt_recording *rec);

/*
 * These two give the matrix of the tensor's last two axes, taking a vector as one row. Its memory
 * must last until the end. A NULL tensor gives an absent matrix. A written one is dense, and the
 * device must write all of it before it reads any. Ask again after the host has changed a tensor.
 */
struct qrt_matrix qrt_record_read(struct qrt_recording *rec, const struct qrt_tensor *tensor);
struct qrt_matrix qrt_record_write(struct qrt_recording *rec, const struct qrt_tensor *tensor);

/* Dense memory that the device and host steps can share. It has no data after a failure. */
struct qrt_matrix qrt_record_scratch(struct qrt_recording *rec, enum qnpu_dtype dtype, size_t rows,
				     size_t cols);
struct qrt_tensor qrt_record_temporary(struct qrt_recording *rec, enum qrt_dtype dtype, size_t rank,
				       const int64_t *shape);

/* A row that no other step uses, so that it can be filled while the work is being recorded. */
struct qrt_matrix qrt_record_lasting(struct qrt_recording *rec, enum qnpu_dtype dtype,
				     size_t count);

/* Lets later steps reuse all the scratch memory that was handed out so far. */
void qrt_record_free_scratch(struct qrt_recording *rec);

void qrt_record_work(struct qrt_recording *rec, const struct qrt_work *work);

/*
 * Records elementwise @work over @tensors, the output first; the others broadcast to it. Each of
 * the work's operands only says which memory its tensor lies in.
 */
void qrt_record_each(struct qrt_recording *rec, const struct qrt_work *work,
		     const struct qrt_tensor *const tensors[], size_t count);

/*
 * Host steps, which end the job before them: a call of @fn, or qrt_parallel() on it. One that is kept
 * has a copy of the @size bytes at @arg, so they may point only to what lasts until the end.
 */
typedef enum qrt_status qrt_step_fn(void *arg);

void qrt_record_host(struct qrt_recording *rec, qrt_step_fn *fn, void *arg, size_t size);
void qrt_record_tasks(struct qrt_recording *rec, size_t count, qrt_task_fn *fn, void *arg,
		      size_t size);

/* The flag that gives a bfloat16 command the calling thread's rounding. */
static inline uint16_t qrt_rounding_flag(void)
{
	return qrt_is_stepwise() ? QNPU_CMD_STEPWISE : 0;
}

/* The rest joins the four files that implement this one. */

/* Adds @cmd, whose slots are still to be chosen for the @regions of its operands. */
void qrt_recording_add_command(struct qrt_recording *rec, const struct qnpu_cmd *cmd,
			       struct qrt_region *const regions[QNPU_ALL_OPERANDS]);

/* For one matrix of work, of which qrt_cmd_needs_wide_sum() holds. */
void qrt_record_rounded_matvec(struct qrt_recording *rec, const struct qrt_work *work);

/* A host step that goes before the draft, whose commands it must not depend on. */
void qrt_recording_add_step(struct qrt_recording *rec, qrt_step_fn *fn, void *arg, size_t size);
/* Where @operand really lies, which is in @region unless rec->placement says otherwise. */
struct qrt_region *qrt_region_place(struct qrt_recording *rec, struct qrt_region *region,
				    const struct qnpu_operand *operand);
void qrt_regions_copy_out(struct qrt_recording *rec);

#endif /* QRT_DEVICE_RECORDING_H */
