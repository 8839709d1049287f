// SPDX-License-Identifier: MIT
#include "core/config.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/analog.h"
#include "core/error.h"
#include "core/trace_file.h"

static const char *const level_names[] = { "trace", "debug", "info", "warn", "error", "off" };

/* The environment, which is read once. */
static pthread_once_t environment_once = PTHREAD_ONCE_INIT;
static struct qrt_settings defaults;
static enum qrt_status environment_status;
static char environment_message[QRT_MESSAGE_SIZE];

/* The environment sets these too, but the program may change them later. */
static _Atomic uint32_t default_rounding = QRT_ROUNDING_PRECISE;
static _Atomic enum qrt_log_level log_level = QRT_LOG_OFF;
static _Atomic int log_file = -1; /* once opened it keeps its number, so writers need no lock */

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
		default_rounding = QRT_ROUNDING_STEPWISE;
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
		{ "QRT_NUM_THREADS", parse_threads }, { "QRT_ISA", parse_isa },
		{ "QRT_ROUNDING", parse_rounding },   { "QRT_LOG", parse_log },
		{ "QRT_TRACE", qrt_trace_file_open },
	};

	defaults.config.size = sizeof(defaults.config);
	defaults.config.threads = available_cpus();
	defaults.isa = qrt_isa_best();

	for (size_t i = 0; i < ARRAY_SIZE(variables) && !environment_status; i++) {
		const char *text = secure_getenv(variables[i].name);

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
		current.config.rounding = default_rounding;
	}
	return &current;
}

void qrt_settings_set_default_rounding(enum qrt_rounding rounding)
{
	pthread_once(&environment_once, read_environment);
	default_rounding = rounding;
}

void qrt_settings_adopt(const struct qrt_settings *settings)
{
	current = *settings;
	current.config.interrupted = NULL;
}

static enum qrt_status check_policies(const struct qrt_config *config)
{
	static const char *const names[] = { "preflight", "invalid", "divide", "over" };
	const uint32_t values[] = { config->preflight, config->invalid, config->divide,
				    config->over };

	for (size_t i = 0; i < ARRAY_SIZE(values); i++)
		if (values[i] > QRT_POLICY_IGNORE)
			return qrt_fail(QRT_ERR_ARGUMENT, "%s is %u, which is no enum qrt_policy",
					names[i], values[i]);
	return QRT_OK;
}

enum qrt_status qrt_config_set(const struct qrt_config *config)
{
	struct qrt_settings next;
	enum qrt_status status = qrt_settings_check();

	if (!status)
		status = qrt_struct_read(&next.config, sizeof(next.config), config, "config");
	if (!status)
		status = check_policies(&next.config);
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
	status = qrt_analog_keep(next.config.analog);
	if (status)
		return status;

	next.config.size = sizeof(next.config);
	next.config.isa = qrt_isa_name(next.isa);
	if (!next.config.threads)
		next.config.threads = defaults.config.threads;
	if (!next.config.rounding)
		next.config.rounding = default_rounding;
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
	dprintf(log_file < 0 ? STDERR_FILENO : log_file, "qrt: %s: %s\n", level_names[level], text);
}

enum qrt_status qrt_log_open(const char *path, enum qrt_log_level level)
{
	int fd, in_use = -1;

	if (!path)
		return qrt_fail_null("path");
	if (level > QRT_LOG_OFF)
		return qrt_fail(QRT_ERR_ARGUMENT, "level is %u, which is no enum qrt_log_level",
				level);
	fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
	if (fd < 0)
		return qrt_fail(QRT_ERR_IO, "cannot open the log %s: %s", path, strerror(errno));
	if (!atomic_compare_exchange_strong(&log_file, &in_use, fd)) {
		dup3(fd, in_use, O_CLOEXEC);
		close(fd);
	}
	pthread_once(&environment_once, read_environment);
	log_level = level;
	qrt_log(QRT_LOG_INFO, "version %s logs for process %d", QRT_VERSION, getpid());
	return QRT_OK;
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
