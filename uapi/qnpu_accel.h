/* SPDX-License-Identifier: (GPL-2.0-only WITH Linux-syscall-note) OR MIT */
/*
 * The ioctls of /dev/accel/accelN, for the driver named "qnpu".
 *
 * One open file is a context. It owns its buffer handles, a queue of jobs, sticky status and a
 * priority. Handles are closed, shared (PRIME) and synchronised (syncobjs, with timelines) through
 * DRM's own ioctls. Closing the file drops the jobs that have not started.
 *
 * Rules for change:
 *
 * - Ioctls, fields, flags and values are only added, and zero in a new field is the old behaviour.
 *   Each addition raises QNPU_UAPI_MINOR. DRM drops the tail of a struct that is longer than the
 *   driver's, so a flag announces each added input.
 * - Padding has a name and must be zero. Nonzero padding and unknown flags give EINVAL.
 * - A struct's size is a multiple of 8, and its layout is the same on 32 and 64 bits. A pointer
 *   is a __u64.
 * - An array carries its stride and a query its size, so their elements can grow too.
 * - Limits come from a query, not from this header.
 *
 * An ioctl that fails has changed nothing, unless its own argument could not be written back.
 * After EINTR, repeat it with the same argument. None gives EAGAIN. Besides the errors listed with
 * each, any may give:
 *
 *	EINVAL	nonzero padding, an unknown flag, or a value out of range
 *	EFAULT	a bad pointer
 *	ENOMEM	the host is out of memory
 *	ENODEV	the card is gone; mappings of its buffers stay valid
 */
#ifndef QNPU_ACCEL_H
#define QNPU_ACCEL_H

#ifdef __KERNEL__
#include <uapi/drm/drm.h>
#else
#include <drm.h>
#endif

#include "qnpu_cmd.h"

#define QNPU_DRIVER_NAME "qnpu"

/* Refuse a major version that you do not know. The minor version tells which additions exist. */
#define QNPU_UAPI_MAJOR 1
#define QNPU_UAPI_MINOR 2

enum qnpu_query_type {
	QNPU_QUERY_DEVICE = 0, /* struct qnpu_device_info */
	QNPU_QUERY_LIMITS = 1, /* struct qnpu_limits */
};

/**
 * struct qnpu_query - argument of DRM_IOCTL_QNPU_QUERY
 * @type: enum qnpu_query_type
 * @size: in, the bytes at @data, at most 4096; out, the size of the driver's struct
 * @data: receives as much of the struct as fits, and zeros after it
 */
struct qnpu_query {
	__u32 type;
	__u32 size;
	__u64 data;
};

/* A reset did not cure the card. Submits give EIO until an administrator's reset succeeds. */
#define QNPU_DEVICE_FAILED (1u << 0)
/* The last reading was at the critical temperature or above. Submits give EIO until it falls. */
#define QNPU_DEVICE_TOO_HOT (1u << 1)

/**
 * struct qnpu_device_info - what the card is
 * @uapi_major: the driver's QNPU_UAPI_MAJOR
 * @uapi_minor: the driver's QNPU_UAPI_MINOR
 * @caps: QNPU_CAP_*
 * @flags: QNPU_DEVICE_*
 * @fw_major: the firmware's major version
 * @fw_minor: its minor version
 * @fw_patch: its patch level
 * @reset_count: resets since the driver took the card; waking from sleep is not one
 * @serial: printable ASCII, padded with at least one NUL
 */
struct qnpu_device_info {
	__u32 uapi_major;
	__u32 uapi_minor;
	__u32 caps;
	__u32 flags;
	__u32 fw_major;
	__u32 fw_minor;
	__u32 fw_patch;
	__u32 reset_count;
	char serial[40];
};

/**
 * struct qnpu_limits - what a context may ask for; fixed while the file is open
 * @max_commands: commands in a job
 * @max_slots: buffers in a job
 * @max_syncs: syncobjs that a job waits for, and that it signals
 * @queue_depth: unfinished jobs
 * @result_history: WAIT knows this many of the latest jobs; at least @queue_depth
 * @pad: zero
 * @max_work: the work of a job's commands together; see struct qnpu_cmd
 * @max_buffer_size: bytes in a buffer
 * @max_memory: bytes in the buffers that the context has created, pinned or imported. A buffer
 *	counts until its last handle, dma-buf and job are gone. One that another context of this
 *	card holds already stays on that context's account.
 * @max_card_memory: bytes in its buffers on the card, which do not count against @max_memory.
 *	Other contexts share that memory, so less may be free. Zero without QNPU_CAP_MEMORY.
 */
struct qnpu_limits {
	__u32 max_commands;
	__u32 max_slots;
	__u32 max_syncs;
	__u32 queue_depth;
	__u32 result_history;
	__u32 pad;
	__u64 max_work;
	__u64 max_buffer_size;
	__u64 max_memory;
	__u64 max_card_memory;
};

/*
 * With QNPU_CAP_MEMORY: the buffer lies in the card's own memory. Only commands reach it, so it
 * cannot be mapped or exported. It survives sleep and suspend. A reset after the card has first
 * been given a job with it loses it for good: its jobs then end with QNPU_JOB_MEMORY_LOST.
 */
#define QNPU_BO_ON_CARD (1u << 0)

/**
 * struct qnpu_bo_create - argument of DRM_IOCTL_QNPU_BO_CREATE
 * @size: in, at least 1; out, rounded up to whole host pages
 * @flags: QNPU_BO_*
 * @handle: out
 *
 * Makes a buffer of zeros, in host memory unless @flags says otherwise.
 *
 *	E2BIG		@size is over max_buffer_size
 *	ENOSPC		the context would be over max_memory or max_card_memory, its user would be
 *			over the administrator's limit, or the card has no room
 *	EOPNOTSUPP	QNPU_BO_ON_CARD, without QNPU_CAP_MEMORY
 */
struct qnpu_bo_create {
	__u64 size;
	__u32 flags;
	__u32 handle;
};

/* Jobs may write to the pinned memory. Without this flag it may be a read-only mapping. */
#define QNPU_PIN_WRITE (1u << 0)

/**
 * struct qnpu_bo_pin - argument of DRM_IOCTL_QNPU_BO_PIN
 * @address: the start of the memory; a multiple of the host's page size
 * @size: its length; a nonzero multiple of the host's page size
 * @flags: QNPU_PIN_*
 * @handle: out
 *
 * Makes a buffer of the pages that lie at @address now; it does not follow a later munmap() or
 * mmap() there. They count against RLIMIT_MEMLOCK, unless the caller has CAP_IPC_LOCK. Such a
 * buffer cannot be mapped or exported.
 *
 *	E2BIG, ENOSPC	as for BO_CREATE
 *	ENOMEM		the process would be over RLIMIT_MEMLOCK
 *	EFAULT		the memory is not mapped, lacks the access, or cannot be pinned (a device's
 *			memory, or a writable shared mapping of a file on disk)
 */
struct qnpu_bo_pin {
	__u64 address;
	__u64 size;
	__u32 flags;
	__u32 handle;
};

/**
 * struct qnpu_bo_mmap_offset - argument of DRM_IOCTL_QNPU_BO_MMAP_OFFSET
 * @handle: a buffer from BO_CREATE
 * @pad: zero
 * @offset: out, the offset to give mmap() on this file
 *
 * The mapping must be MAP_SHARED and may be shorter than the buffer. It is cacheable, and stays
 * valid after the handle or the file is closed, and after the card is gone.
 *
 *	ENOENT		no such handle
 *	EOPNOTSUPP	the buffer is on the card, pinned, or imported (map the dma-buf instead)
 */
struct qnpu_bo_mmap_offset {
	__u32 handle;
	__u32 pad;
	__u64 offset;
};

enum qnpu_access {
	QNPU_ACCESS_BEGIN_READ = 1, /* waits for the jobs that write the buffer */
	QNPU_ACCESS_BEGIN_WRITE = 2, /* waits for all jobs that use it */
	QNPU_ACCESS_END = 3, /* gives the CPU's writes to the card; never waits for a job */
};

/**
 * struct qnpu_bo_access - argument of DRM_IOCTL_QNPU_BO_ACCESS
 * @handle: any buffer
 * @op: enum qnpu_access
 * @deadline_ns: as in struct qnpu_wait; zero for QNPU_ACCESS_END
 *
 * A job takes its buffers from the CPU when it starts and hands them back before it is reported
 * finished, so a program that submits and waits needs no more. This call is for one that does not
 * know which jobs, of any context or device, use a buffer. The CPU must not write to any part of
 * a buffer that an unfinished job may write: on a host with bounce buffers that write can be lost.
 *
 *	ENOENT		no such handle
 *	ETIMEDOUT	the deadline passed first
 */
struct qnpu_bo_access {
	__u32 handle;
	__u32 op;
	__s64 deadline_ns;
};

/**
 * struct qnpu_array - an array in the caller's memory
 * @data: the first element; ignored if @count is zero, as is @stride
 * @count: elements
 * @stride: bytes from one to the next: sizeof(element), or more, up to 4096, if the rest is zeros
 */
struct qnpu_array {
	__u64 data;
	__u32 count;
	__u32 stride;
};

/**
 * struct qnpu_submit_slot - a buffer that a job uses
 * @handle: the buffer; it may fill several slots (see struct qnpu_operand on shared memory)
 * @flags: QNPU_SLOT_WRITE, or zero
 */
struct qnpu_submit_slot {
	__u32 handle;
	__u32 flags;
};

/**
 * struct qnpu_submit_sync - a syncobj that a job waits for or signals
 * @handle: the syncobj
 * @pad: zero
 * @point: a point on its timeline, or zero for a binary syncobj
 */
struct qnpu_submit_sync {
	__u32 handle;
	__u32 pad;
	__u64 point;
};

/* Give EBUSY instead of blocking while the context's queue is full. */
#define QNPU_SUBMIT_NONBLOCK (1u << 0)

/**
 * struct qnpu_submit - argument of DRM_IOCTL_QNPU_SUBMIT
 * @commands: struct qnpu_cmd, from 1 to max_commands
 * @slots: struct qnpu_submit_slot, from 1 to max_slots
 * @waits: struct qnpu_submit_sync, up to max_syncs; each must hold a fence already
 * @signals: struct qnpu_submit_sync, up to max_syncs; each gets the job's fence. Export it as a
 *	sync file to poll() for completion. The fence carries an error if the job fails. A timeline
 *	may forget a point that has signalled, and its error, once it has a later one.
 * @flags: QNPU_SUBMIT_*
 * @error: out, enum qnpu_cmd_error; other than QNPU_CMD_OK only with EINVAL
 * @error_command: out, with @error: the index of the command that was refused
 * @error_operand: out, with @error: enum qnpu_operand_index, or -1 if no one operand is at fault
 * @seqno: out, the job's number: 1 for the context's first job, and one more for each after it
 *
 * Queues a job, whole or not at all. The arrays are copied, and the job holds its buffers, so
 * all may be changed or closed at once. A context's jobs run and finish in order. A job also waits
 * for earlier jobs, of any context or device, that write a buffer it uses or use one it writes. It
 * runs even if one that it waited for has failed.
 *
 *	ENOENT	no such buffer or syncobj
 *	EINVAL	also: a refused command, or a syncobj in @waits that has no fence at its point
 *	E2BIG	an array is longer than its limit
 *	EACCES	QNPU_SLOT_WRITE on read-only memory
 *	EBUSY	the queue is full, with QNPU_SUBMIT_NONBLOCK
 *	EIO	the card has failed, or is too hot; see QNPU_DEVICE_*
 *	EPERM	the user's jobs have hung the card more often than the administrator allows
 */
struct qnpu_submit {
	struct qnpu_array commands;
	struct qnpu_array slots;
	struct qnpu_array waits;
	struct qnpu_array signals;
	__u32 flags;
	__u32 error;
	__u32 error_command;
	__s32 error_operand;
	__u64 seqno;
};

/* How a job ended. After any but QNPU_JOB_OK, what it was to write is unspecified. */
enum qnpu_job_result {
	QNPU_JOB_OK = 0,
	QNPU_JOB_HANG = 1, /* it ran past the time limit, and the card was reset */
	QNPU_JOB_DMA_ERROR = 2, /* the card could not reach one of its buffers */
	QNPU_JOB_RESET = 3, /* it was running when the card crashed or was reset */
	QNPU_JOB_REJECTED = 4, /* the card refused it, or its user was banned while it waited */
	QNPU_JOB_NO_DEVICE = 5, /* the card has failed, or is gone */
	QNPU_JOB_MEMORY_LOST = 6, /* it did not run, since a reset has lost one of its buffers */
};

/* A job that ends with result r, other than QNPU_JOB_OK, sets this bit in the sticky faults. */
#define QNPU_FAULT(r) (1u << (r))

#define QNPU_NO_DEADLINE 0x7fffffffffffffffll

/**
 * struct qnpu_wait - argument of DRM_IOCTL_QNPU_WAIT
 * @seqno: a job of this context
 * @deadline_ns: an absolute time on the caller's CLOCK_MONOTONIC. One in the past only polls.
 * @flags: zero
 * @result: out, enum qnpu_job_result. Treat a value that you do not know as a failure.
 * @engine_ns: out, how long the card worked on the job
 * @events: out, the job's count of each enum qnpu_event
 *
 * Succeeds once the job has finished, however it ended. It may be repeated.
 *
 *	ETIMEDOUT	the deadline passed first
 *	ENOENT		no job has had this number
 *	ESTALE		the job has finished, but result_history later ones have been submitted
 */
struct qnpu_wait {
	__u64 seqno;
	__s64 deadline_ns;
	__u32 flags;
	__u32 result;
	__u64 engine_ns;
	__u64 events[QNPU_MAX_EVENTS];
};

/**
 * struct qnpu_status - argument of DRM_IOCTL_QNPU_STATUS
 * @clear_events: the events to clear, as a mask; any bits may be set
 * @clear_faults: the faults to clear, as a mask of QNPU_FAULT(); any bits may be set
 * @events: out, the mask of events whose count is not zero
 * @faults: out, the mask of faults
 * @counts: out, how often each event has occurred; a count stops at its largest value
 *
 * Reads the sticky status of the context's finished jobs, and then clears the chosen part, in one
 * atomic step. It never blocks and is never interrupted.
 */
struct qnpu_status {
	__u32 clear_events;
	__u32 clear_faults;
	__u32 events;
	__u32 faults;
	__u64 counts[QNPU_MAX_EVENTS];
};

enum qnpu_priority {
	QNPU_PRIORITY_NORMAL = 0,
	QNPU_PRIORITY_LOW = 1,
	QNPU_PRIORITY_HIGH = 2,
};

/**
 * struct qnpu_set_priority - argument of DRM_IOCTL_QNPU_SET_PRIORITY
 * @priority: enum qnpu_priority
 * @pad: zero
 *
 * Within a priority, users take turns job by job, and so do one user's contexts. A lower priority
 * runs when no higher one has a job ready. A running job is never interrupted, and a queued one
 * keeps the priority it had.
 *
 *	EACCES	QNPU_PRIORITY_HIGH without CAP_SYS_NICE
 */
struct qnpu_set_priority {
	__u32 priority;
	__u32 pad;
};

#define DRM_QNPU_QUERY 0x00
#define DRM_QNPU_BO_CREATE 0x01
#define DRM_QNPU_BO_PIN 0x02
#define DRM_QNPU_BO_MMAP_OFFSET 0x03
#define DRM_QNPU_BO_ACCESS 0x04
#define DRM_QNPU_SUBMIT 0x05
#define DRM_QNPU_WAIT 0x06
#define DRM_QNPU_STATUS 0x07
#define DRM_QNPU_SET_PRIORITY 0x08

/* All are read-write, so that any of them can gain an output. */
#define QNPU_IOCTL(name, type) DRM_IOWR(DRM_COMMAND_BASE + DRM_QNPU_##name, struct type)

#define DRM_IOCTL_QNPU_QUERY QNPU_IOCTL(QUERY, qnpu_query)
#define DRM_IOCTL_QNPU_BO_CREATE QNPU_IOCTL(BO_CREATE, qnpu_bo_create)
#define DRM_IOCTL_QNPU_BO_PIN QNPU_IOCTL(BO_PIN, qnpu_bo_pin)
#define DRM_IOCTL_QNPU_BO_MMAP_OFFSET QNPU_IOCTL(BO_MMAP_OFFSET, qnpu_bo_mmap_offset)
#define DRM_IOCTL_QNPU_BO_ACCESS QNPU_IOCTL(BO_ACCESS, qnpu_bo_access)
#define DRM_IOCTL_QNPU_SUBMIT QNPU_IOCTL(SUBMIT, qnpu_submit)
#define DRM_IOCTL_QNPU_WAIT QNPU_IOCTL(WAIT, qnpu_wait)
#define DRM_IOCTL_QNPU_STATUS QNPU_IOCTL(STATUS, qnpu_status)
#define DRM_IOCTL_QNPU_SET_PRIORITY QNPU_IOCTL(SET_PRIORITY, qnpu_set_priority)

#endif /* QNPU_ACCEL_H */
