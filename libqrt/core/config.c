// SPDX-License-Identifier: MIT
#include "core/config.h"

#include <pthread.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/error.h"

static const char *const level_names[] = { "trace", "debug", "info", "warn", "error", "off" };

/* The environment, which is read once. */
static pthread_once_t environment_once = PTHREAD_ONCE_INIT;
static struct qrt_settings defaults;
static enum qrt_log_level log_level = QRT_LOG_OFF;
static enum qrt_status environment_status;
static char environment_message[QRT_MESSAGE_SIZE];

static unsigned int generation = 1;

static _Thread_local struct qrt_settings current; /* unset while config.size is 0 */
static _Thread_local int64_t next_poll_ns;

static uint32_t available_cpus(void)
{
	cpu_set_t set;
	long count = sched_getaffinity(0, sizeof(set), &set) ? sysconf(_SC_NPROCESSORS_ONLN) :
							       CPU_COUNT(&set);

	return MIN(MAX(count, 1), QRT_MAX_THREADS);
}

static enum qrt_status parse_threads(const char *text)
{
	char *end;
	long count = strtol(text, &end, 10);

	if (*end || count < 1 || count > QRT_MAX_THREADS)
		return qrt_fail(QRT_ERR_ARGUMENT,
				"QRT_NUM_THREADS is '%s'; it must be from 1 to %d", text,
				QRT_MAX_THREADS);
	defaults.config.threads = count;
	return QRT_OK;
}

static enum qrt_status parse_isa(const char *text)
{
	return qrt_isa_parse(text, "QRT_ISA", &defaults.isa);
}

static enum qrt_status parse_rounding(const char *text)
{
	if (!strcmp(text, "stepwise"))
		defaults.config.rounding = QRT_ROUNDING_STEPWISE;
	else if (strcmp(text, "precise"))
		return qrt_fail(QRT_ERR_ARGUMENT,
				"QRT_ROUNDING is '%s'; it must be precise or stepwise", text);
	return QRT_OK;
}

static enum qrt_status parse_log(const char *text)
{
	for (int level = 0; level <= QRT_LOG_OFF; level++) {
		if (!strcmp(text, level_names[level]) || (text[0] == '0' + level && !text[1])) {
			log_level = (enum qrt_log_level)level;
			return QRT_OK;
		}
	}
	return qrt_fail(QRT_ERR_ARGUMENT,
			"QRT_LOG is '%s'; it must be trace, debug, info, warn, error or off", text);
}

static void note_fork(void)
{
	generation++;
}

static void read_environment(void)
{
	static const struct {
		const char *name;
		enum qrt_status (*parse)(const char *text);
	} variables[] = {
		{ "QRT_NUM_THREADS", parse_threads },
		{ "QRT_ISA", parse_isa },
		{ "QRT_ROUNDING", parse_rounding },
		{ "QRT_LOG", parse_log },
	};

	defaults.config.size = sizeof(defaults.config);
	defaults.config.threads = available_cpus();
	defaults.config.rounding = QRT_ROUNDING_PRECISE;
	defaults.isa = qrt_isa_best();

	for (size_t i = 0; i < ARRAY_SIZE(variables) && !environment_status; i++) {
		const char *text = getenv(variables[i].name);

		if (text && *text)
			environment_status = variables[i].parse(text);
	}
	snprintf(environment_message, sizeof(environment_message), "%s", qrt_error_message());
	defaults.config.isa = qrt_isa_name(defaults.isa);
	pthread_atfork(NULL, NULL, note_fork);
}

enum qrt_status qrt_settings_check(void)
{
	pthread_once(&environment_once, read_environment);
	return environment_status ? qrt_fail(environment_status, "%s", environment_message) :
				    QRT_OK;
}

const struct qrt_settings *qrt_settings(void)
{
	if (!current.config.size) {
		pthread_once(&environment_once, read_environment);
		current = defaults;
	}
	return &current;
}

void qrt_settings_adopt(const struct qrt_settings *settings)
{
	current = *settings;
	current.config.interrupted = NULL;
}

enum qrt_status qrt_config_set(const struct qrt_config *config)
{
	struct qrt_settings next;
	enum qrt_status status = qrt_settings_check();

	if (!status)
		status = qrt_struct_read(&next.config, sizeof(next.config), config, "config");
	if (status)
		return status;
	if (next.config.threads > QRT_MAX_THREADS)
		return qrt_fail(QRT_ERR_ARGUMENT, "threads is %u; it must be at most %d",
				next.config.threads, QRT_MAX_THREADS);
	if (next.config.rounding > QRT_ROUNDING_STEPWISE)
		return qrt_fail(QRT_ERR_ARGUMENT, "rounding is %u, which is no enum qrt_rounding",
				next.config.rounding);
	next.isa = defaults.isa;
	if (next.config.isa && qrt_isa_parse(next.config.isa, "isa", &next.isa))
		return QRT_ERR_UNSUPPORTED;

	next.config.size = sizeof(next.config);
	next.config.isa = qrt_isa_name(next.isa);
	if (!next.config.threads)
		next.config.threads = defaults.config.threads;
	if (!next.config.rounding)
		next.config.rounding = defaults.config.rounding;
	current = next;
	return QRT_OK;
}

enum qrt_status qrt_config_get(struct qrt_config *config)
{
	enum qrt_status status = qrt_settings_check();

	if (status)
		return status;
	return qrt_struct_write(config, &qrt_settings()->config, sizeof(*config), "config");
}

enum qrt_status qrt_poll_interrupt(void)
{
	int64_t now;

	if (!current.config.interrupted)
		return QRT_OK;
	now = qrt_now_ns();
	if (now < next_poll_ns)
		return QRT_OK;
	next_poll_ns = now + QRT_INTERRUPT_PERIOD_NS;
	if (current.config.interrupted(current.config.interrupted_arg))
		return qrt_fail(QRT_ERR_INTERRUPTED, "interrupted");
	return QRT_OK;
}

void qrt_log(enum qrt_log_level level, const char *format, ...)
{
	char text[QRT_MESSAGE_SIZE];
	va_list args;

	pthread_once(&environment_once, read_environment);
	if (level < log_level)
		return;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	fprintf(stderr, "qrt: %s: %s\n", level_names[level], text);
}

unsigned int qrt_process_generation(void)
{
	pthread_once(&environment_once, read_environment);
	return generation;
}

const char *qrt_version_get(void)
{
	return QRT_VERSION;
}
