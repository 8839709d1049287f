/* SPDX-License-Identifier: MIT */
/* Settings. Each thread has its own, and starts with the defaults. */
#ifndef QRT_CONFIG_H
#define QRT_CONFIG_H

#include <qrt/error.h>
#include <stddef.h>
#include <stdint.h>

#define QRT_MAX_THREADS 256

enum qrt_rounding {
	QRT_ROUNDING_DEFAULT = 0, /* $QRT_ROUNDING, else precise */
	QRT_ROUNDING_PRECISE = 1, /* compute in float32 and round once */
	QRT_ROUNDING_STEPWISE = 2, /* round every step to bfloat16; the same bits everywhere */
};

/* What an sf16 operation does about an event; see <qrt/fixed.h>. */
enum qrt_policy {
	QRT_POLICY_RAISE = 0, /* fail */
	QRT_POLICY_WARN = 1,
	QRT_POLICY_IGNORE = 2, /* for `preflight`, this turns the check off */
};

struct qrt_analog;

struct qrt_config {
	size_t size;
	/* Threads that one call may use. Default: $QRT_NUM_THREADS, else the CPUs available. */
	uint32_t threads;
	uint32_t rounding; /* enum qrt_rounding */
	/* A name from qrt_config_get_isa(). Default: $QRT_ISA, else the CPU's best. */
	const char *isa;
	/*
	 * Called on this thread about 20 times a second during long work. If it returns nonzero
	 * the call ends with QRT_ERR_INTERRUPTED, and its output holds unspecified values.
	 */
	int (*interrupted)(void *arg);
	void *interrupted_arg;
	/*
	 * Each is an enum qrt_policy. `preflight` is for what an sf16 operation finds before it
	 * runs; the others are for undefined results, divisions by zero and saturation.
	 */
	uint32_t preflight;
	uint32_t invalid;
	uint32_t divide;
	uint32_t over;
	/* An sf16 operation on a host array this large moves to the device. Default: never. */
	uint64_t offload_elements;
	/* See <qrt/analog.h>. The thread keeps it alive. While it is set, cards refuse all work. */
	struct qrt_analog *analog;
};

/* Replaces the calling thread's settings. NULL restores the defaults. */
QRT_API enum qrt_status qrt_config_set(const struct qrt_config *config);

/*
 * Reads the calling thread's settings, with the defaults filled in. It fails if an environment
 * variable has a wrong value.
 */
QRT_API enum qrt_status qrt_config_get(struct qrt_config *config);

/*
 * Returns the name of an instruction set that this CPU can run. @index 0 is "ref", and the last is
 * the best. Past that it returns NULL.
 */
QRT_API const char *qrt_config_get_isa(size_t index);

/* $QRT_LOG takes these numbers as well as the names. */
enum qrt_log_level {
	QRT_LOG_TRACE = 0,
	QRT_LOG_DEBUG = 1,
	QRT_LOG_INFO = 2,
	QRT_LOG_WARN = 3,
	QRT_LOG_ERROR = 4,
	QRT_LOG_OFF = 5,
};

/*
 * Sends the library's log to a file. From now on, the whole process appends its messages of at
 * least @level to the file at @path.
 */
QRT_API enum qrt_status qrt_log_open(const char *path, enum qrt_log_level level);

/* Returns the library's version, such as "1.2.3". */
QRT_API const char *qrt_version_get(void);

#endif /* QRT_CONFIG_H */
