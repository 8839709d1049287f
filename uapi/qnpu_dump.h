/* SPDX-License-Identifier: (GPL-2.0-only WITH Linux-syscall-note) OR MIT */
/*
 * The device coredump that the driver saves before it resets a card that has misbehaved. Root
 * reads it from /sys/class/devcoredump/devcdN/data. All fields are little-endian.
 *
 * Within a version, fields and reasons are only appended: find each part by its offset. A dump
 * holds no contents of any buffer. Whatever came from the card is unchecked.
 */
#ifndef QNPU_DUMP_H
#define QNPU_DUMP_H

#include "qnpu_hw.h"

#define QNPU_DUMP_MAGIC "QNPUDUMP"
#define QNPU_DUMP_VERSION 1

enum qnpu_reset_reason {
	QNPU_RESET_HANG = 1, /* a job ran past the time limit */
	QNPU_RESET_CRASH = 2, /* the card reported a crash, or stopped answering */
	QNPU_RESET_FAULT = 3, /* a job ended with QNPU_FAULT_UNIT, or with an unknown fault */
	QNPU_RESET_REQUEST = 4, /* an administrator asked; this saves no dump */
	QNPU_RESET_LOST_COMPLETION = 5, /* the firmware ended a job, but no completion came */
	QNPU_RESET_WRONG_TAG = 6, /* a job's completion came, with another tag than the job's */
	QNPU_RESET_BOOT = 7, /* the firmware crashed while it started, or never became ready */
	QNPU_RESET_LINK = 8, /* the PCI core reported an error on the link; this saves no dump */
};

/**
 * struct qnpu_dump_part - where something lies in the dump
 * @offset: bytes from the start of the dump; a multiple of 8
 * @size: its bytes, which may be zero
 */
struct qnpu_dump_part {
	__u32 offset;
	__u32 size;
};

/**
 * struct qnpu_dump_header - the start of a dump
 * @magic: QNPU_DUMP_MAGIC, without its NUL
 * @version: QNPU_DUMP_VERSION; in another version, all that follows may differ
 * @reason: enum qnpu_reset_reason
 * @time_ns: when it was taken, on CLOCK_REALTIME
 * @client: the drm-client-id, as in fdinfo, whose job was running; zero if none was
 * @seqno: that job's number in its context
 * @registers: the card's registers, from offset 0
 * @shared: struct qnpu_shared, with the rings and the firmware's log
 * @slots: the running job's array of struct qnpu_slot
 * @commands: its array of struct qnpu_cmd
 */
struct qnpu_dump_header {
	__u8 magic[8];
	__u32 version;
	__u32 reason;
	__u64 time_ns;
	__u64 client;
	__u64 seqno;
	struct qnpu_dump_part registers;
	struct qnpu_dump_part shared;
	struct qnpu_dump_part slots;
	struct qnpu_dump_part commands;
};

/**
 * struct qnpu_dump_job - more about the running job; all zero if none was running
 * @tag: the tag in its descriptor
 * @sequence: its number in the ring
 * @pid: the process that submitted it, in the host's PID namespace
 * @uid: the user who opened its context, in the host's user namespace
 * @pad: zero
 * @comm: that process's name, padded with NULs; it may hold any bytes
 * @completion: the job's entry of the completion ring, as the card left it
 *
 * It follows the header at once. The first drivers wrote none, so it exists only if
 * qnpu_dump_header.registers starts after its end.
 */
struct qnpu_dump_job {
	__u64 tag;
	__u32 sequence;
	__u32 pid;
	__u32 uid;
	__u32 pad;
	__u8 comm[16];
	struct qnpu_completion completion;
};

#endif /* QNPU_DUMP_H */
