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

/* Numbered as $QRT_LOG numbers them. */
enum qrt_log_level {
	QRT_LOG_TRACE,
	QRT_LOG_DEBUG,
	QRT_LOG_INFO,
	QRT_LOG_WARN,
	QRT_LOG_ERROR,
	QRT_LOG_OFF,
};

/* Writes a line to standard error if $QRT_LOG asks for it. */
void qrt_log(enum qrt_log_level level, const char *format, ...) PRINTF_LIKE(2, 3);

/* Differs between a process and its children, and is never 0. */
unsigned int qrt_process_generation(void);

#endif /* QRT_CORE_CONFIG_H */
