// SPDX-License-Identifier: MIT
#include "core/trace.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "core/config.h"
#include "core/tensor.h"
#include "core/trace_file.h"

atomic_bool qrt_trace_is_off;

static _Thread_local unsigned int depth; /* of the spans that have begun */

static void record(const char *phase, const char *category, const char *name, const char *members)
{
	int error = qrt_trace_file_add(phase, category, name, members, !depth);

	if (error && !atomic_exchange(&qrt_trace_is_off, true))
		qrt_log(QRT_LOG_ERROR, "the trace ends here: %s", strerror(error));
}

int64_t qrt_trace_enter(void)
{
	qrt_settings(); /* reads the environment, which opens the file */
	if (!qrt_trace_file_is_open()) {
		qrt_trace_is_off = true;
		return 0;
	}
	depth++;
	return qrt_now_ns();
}

/* Times are in microseconds. %f would follow the locale. */
#define TIME "%" PRId64 ".%03d"
#define TIME_OF(ns) (ns) / 1000, (int)((ns) % 1000)

void qrt_trace_leave(int64_t start, const char *category, const char *name, const char *format, ...)
{
	int64_t duration = qrt_now_ns() - start;
	char phase[96], members[QRT_TRACE_MEMBERS_SIZE];
	int saved_errno = errno;
	va_list args;

	va_start(args, format);
	if (vsnprintf(members, sizeof(members), format, args) >= QRT_TRACE_MEMBERS_SIZE)
		members[0] = '\0';
	va_end(args);
	snprintf(phase, sizeof(phase), "\"ph\":\"X\",\"ts\":" TIME ",\"dur\":" TIME, TIME_OF(start),
		 TIME_OF(duration));
	depth--;
	record(phase, category, name, members);
	errno = saved_errno;
}

void qrt_trace_mark(const char *category, const char *name, const char *members)
{
	int64_t now = qrt_now_ns();
	char phase[64];

	snprintf(phase, sizeof(phase), "\"ph\":\"i\",\"s\":\"t\",\"ts\":" TIME, TIME_OF(now));
	record(phase, category, name, members);
}

void qrt_trace_leave_op(const struct qrt_trace_op *op)
{
	char members[QRT_TRACE_MEMBERS_SIZE] = "";
	const char *names = op->input_names;
	size_t size = 0;

	for (size_t i = 0; i < QRT_TRACE_INPUTS; i++) {
		const struct qrt_tensor *input = op->inputs[i];
		int length = (int)strcspn(names, ",");

		if (input)
			size += snprintf(members + size, sizeof(members) - size,
					 "%s\"%.*s\":\"%s %s\"", size ? "," : "", MIN(length, 32),
					 names, qrt_dtype_get_name(input->dtype),
					 qrt_tensor_text(input));
		names += length + strspn(names + length, ", ");
	}
	qrt_trace_leave(op->start, "op", op->name, "%s", members);
}
