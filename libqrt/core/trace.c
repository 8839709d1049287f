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

static void record_span(int64_t start, int64_t end, const char *category, const char *name,
			const char *members)
{
	char phase[96];

	snprintf(phase, sizeof(phase), "\"ph\":\"X\",\"ts\":" TIME ",\"dur\":" TIME, TIME_OF(start),
		 TIME_OF(end - start));
	record(phase, category, name, members);
}

void qrt_trace_leave(int64_t start, const char *category, const char *name, const char *format, ...)
{
	int64_t end = qrt_now_ns();
	char members[QRT_TRACE_MEMBERS_SIZE];
	int saved_errno = errno;
	va_list args;

	va_start(args, format);
	if (vsnprintf(members, sizeof(members), format, args) >= QRT_TRACE_MEMBERS_SIZE)
		members[0] = '\0';
	va_end(args);
	depth--;
	record_span(start, end, category, name, members);
	errno = saved_errno;
}

/* The length of the UTF-8 sequence that @text begins with, or 0 if it is not one. */
static size_t sequence_length(const unsigned char *text)
{
	static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	size_t length = *text < 0xc0 ? 0 : *text < 0xe0 ? 2 : *text < 0xf0 ? 3 : 4;
	uint32_t code = *text & 0xff >> length;

	for (size_t i = 1; i < length; i++) {
		if (text[i] >> 6 != 2)
			return 0;
		code = code << 6 | (text[i] & 0x3f);
	}
	return code < least[length] || code > 0x10ffff || code >> 11 == 0x1b ? 0 : length;
}

void qrt_trace_node(int64_t start, int64_t end, const char *type, const char *name,
		    const char *place)
{
	char members[QRT_TRACE_MEMBERS_SIZE], *at = members;

	at += sprintf(at, "\"place\":\"%s\",\"node\":\"", place);
	for (const unsigned char *c = (const void *)name;
	     *c && at < members + sizeof(members) - 16;) {
		size_t length = *c >= ' ' && *c < 0x7f ? *c != '"' && *c != '\\' :
							 sequence_length(c);

		if (length)
			at = mempcpy(at, c, length);
		else
			at += sprintf(at, "\\u%04x", *c < 0x80 ? *c : 0xfffd);
		c += MAX(length, 1);
	}
	memcpy(at, "\"", 2);
	record_span(start, end, "node", type, members);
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
