// SPDX-License-Identifier: MIT
/* The log, which lives in host memory so that it outlasts a crash. */
#include <stdarg.h>

#include "firmware.h"

struct line {
	char text[120];
	__u32 length;
};

static __u32 head;

/* Leaves room for the newline. */
static void put_char(struct line *line, char c)
{
	if (line->length < sizeof(line->text) - 1)
		line->text[line->length++] = c;
}

static void put_string(struct line *line, const char *text)
{
	while (*text)
		put_char(line, *text++);
}

static void put_number(struct line *line, unsigned int value)
{
	unsigned int power = 1;

	while (value / power >= 10)
		power *= 10;
	for (; power; power /= 10)
		put_char(line, '0' + value / power % 10);
}

static bool append(char *text, __u32 length)
{
	while (length) {
		__u32 at = head % QNPU_LOG_SIZE;
		__u32 part = length < QNPU_LOG_SIZE - at ? length : QNPU_LOG_SIZE - at;

		if (!shared_write(SHARED(log) + at, text, part))
			return false;
		head += part;
		text += part;
		length -= part;
	}
	return shared_write(SHARED(log_head), &head, sizeof(head));
}

bool log_line(const char *format, ...)
{
	struct line line = { .length = 0 };
	va_list args;

	va_start(args, format);
	for (; *format; format++) {
		if (*format != '%')
			put_char(&line, *format);
		else if (*++format == 's')
			put_string(&line, va_arg(args, const char *));
		else
			put_number(&line, va_arg(args, unsigned int));
	}
	va_end(args);

	line.text[line.length++] = '\n';
	return append(line.text, line.length);
}

bool log_start(void)
{
	head = 0;
	return log_line("qnpu firmware %u.%u.%u, interface %u.%u", FIRMWARE_MAJOR, FIRMWARE_MINOR,
			FIRMWARE_PATCH, QNPU_INTERFACE_MAJOR, QNPU_INTERFACE_MINOR);
}
