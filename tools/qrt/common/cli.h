/* SPDX-License-Identifier: MIT */
/* What the subcommands share: options, errors and opening a device. */
#ifndef QRT_TOOL_CLI_H
#define QRT_TOOL_CLI_H

#include <private.h>
#include <qrt/qrt.h>
#include <stdarg.h>

/* Prints the enclosing function's variable arguments, which follow @format, into an array. */
#define FORMAT_INTO(array, format)                              \
	do {                                                    \
		va_list rest_;                                  \
		va_start(rest_, format);                        \
		vsnprintf(array, sizeof(array), format, rest_); \
		va_end(rest_);                                  \
	} while (0)

/* Besides EXIT_SUCCESS and EXIT_FAILURE. */
#define EXIT_USAGE 2

#define MAX_OPTIONS 16

struct cli_option {
	const char *name;
	char letter; /* or 0 */
	const char *value; /* what the help calls its value; NULL for a switch */
	const char *help;
};

/* clang-format off */
#define OPTION_DEVICE { "device", 'd', "NAME", "the device (default: $QRT_DEVICE, else auto)" }
#define OPTION_JSON { "json", 0, NULL, "print JSON" }
#define OPTION_OUTPUT { "output", 'o', "FILE", "where to write the result" }
/* clang-format on */

struct cli_args;

struct cli_command {
	const char *name;
	const char *summary;
	const char *operands; /* as the help shows them; NULL if it takes none */
	int min_operands, max_operands;
	const char *details; /* more help, with examples */
	struct cli_option options[MAX_OPTIONS];
	/* A command either runs, and returns an exit status, or has commands under it. */
	int (*run)(const struct cli_args *args);
	const struct cli_command *const *subcommands; /* ends with NULL */
};

struct cli_args {
	const struct cli_command *command;
	const char *values[MAX_OPTIONS];
	char **operands;
	int operand_count;
};

/* Parses the words after @command's name and runs it. @path is all the words up to that name. */
int cli_dispatch(const struct cli_command *command, const char *path, int argc, char **argv);

/* The option's value, "" for a switch that was given, or NULL. */
const char *cli_get(const struct cli_args *args, const char *name);

/* Takes decimal, or hexadecimal after 0x. */
bool cli_parse_number(const char *text, int64_t low, int64_t high, int64_t *value);

/* Reads a whole number into @value if the option was given. Returns an exit status. */
int cli_get_number(const struct cli_args *args, const char *name, int64_t low, int64_t high,
		   int64_t *value);

/* Both print one line on standard error. */
int cli_fail(int exit_status, const char *format, ...) PRINTF_LIKE(2, 3);
/* Turns the status of a libqrt call into an exit status. */
int cli_check(enum qrt_status status);

/* Opens the device that --device names. Returns an exit status. */
int cli_open(const struct cli_args *args, struct qrt_context **context);
/* The same for a device that must run commands, which it also describes. */
int cli_open_runner(const struct cli_args *args, struct qrt_context **context,
		    struct qrt_device_info *info);

#endif /* QRT_TOOL_CLI_H */
