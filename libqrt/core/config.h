/* SPDX-License-Identifier: MIT */
#ifndef QRT_CORE_CONFIG_H
#define QRT_CORE_CONFIG_H

#include <qrt/config.h>

#include "core/isa.h"
#include "core/util.h"

/* A thread's configuration with the defaults filled in. Plain data, which workers copy. */
struct qrt_settings {
	struct qrt_config config;
	enum qrt_isa isa;
};

const struct qrt_settings *qrt_settings(void);

/* Replaces $QRT_ROUNDING, for the threads that have not used the library yet. */
void qrt_settings_set_default_rounding(enum qrt_rounding rounding);

/* Makes the calling thread work on another's behalf: with its settings, but not its callback. */
void qrt_settings_adopt(const struct qrt_settings *settings);

/* Fails if an environment variable is wrong; until then, qrt_settings() ignores that variable. */
enum qrt_status qrt_settings_check(void);

static inline bool qrt_is_stepwise(void)
{
	return qrt_settings()->config.rounding == QRT_ROUNDING_STEPWISE;
}

#define QRT_INTERRUPT_PERIOD_NS (INT64_C(50) * NSEC_PER_MSEC)

/* Calls the thread's callback if one is set and due. Cheap enough to call every microsecond. */
enum qrt_status qrt_poll_interrupt(void);

/* Writes a line if $QRT_LOG or qrt_log_open() asked for it. */
void qrt_log(enum qrt_log_level level, const char *format, ...) PRINTF_LIKE(2, 3);

/* Differs between a process and its children, and is never 0. */
unsigned int qrt_process_generation(void);

#endif /* QRT_CORE_CONFIG_H */
