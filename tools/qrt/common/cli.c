// SPDX-License-Identifier: MIT
#include "cli.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "report.h"

/* What getopt_long() returns for an option that has no letter. */
#define LONG_ONLY 256

int cli_fail(int exit_status, const char *format, ...)
{
	char text[2048];

	FORMAT_INTO(text, format);
	fflush(stdout);
	fputs("qrt: ", stderr);
	print_text(stderr, text);
	fputc('\n', stderr);
	return exit_status;
}

int cli_check(enum qrt_status status)
{
	return status ? cli_fail(EXIT_FAILURE, "%s", qrt_error_message()) : EXIT_SUCCESS;
}

static int option_count(const struct cli_command *command)
{
	int count = 0;

	while (count < MAX_OPTIONS && command->options[count].name)
		count++;
	return count;
}

const char *cli_get(const struct cli_args *args, const char *name)
{
	for (int i = 0; i < option_count(args->command); i++)
		if (!strcmp(args->command->options[i].name, name))
			return args->values[i];
	return NULL;
}

bool cli_parse_number(const char *text, int64_t low, int64_t high, int64_t *value)
{
	char *end;

	errno = 0;
	*value = strtoll(text, &end, strncmp(text, "0x", 2) ? 10 : 16);
	return !errno && end != text && !*end && *value >= low && *value <= high;
}

int cli_get_number(const struct cli_args *args, const char *name, int64_t low, int64_t high,
		   int64_t *value)
{
	const char *text = cli_get(args, name);

	if (text && !cli_parse_number(text, low, high, value))
		return cli_fail(EXIT_USAGE,
				"--%s is '%s'; it must be a whole number from %" PRId64
				" to %" PRId64,
				name, text, low, high);
	return EXIT_SUCCESS;
}

int cli_open(const struct cli_args *args, struct qrt_context **context)
{
	return cli_check(qrt_context_open(cli_get(args, "device"), NULL, context));
}

int cli_open_runner(const struct cli_args *args, struct qrt_context **context,
		    struct qrt_device_info *info)
{
	int status = cli_open(args, context);

	if (!status)
		status = cli_check(qrt_context_get_info(*context, info));
	if (!status && !info->caps)
		status = cli_fail(EXIT_FAILURE, "%s runs no commands; choose emu or a card",
				  qrt_context_get_name(*context));
	if (status) {
		qrt_context_close(*context);
		*context = NULL;
	}
	return status;
}

static void print_option(const struct cli_option *option)
{
	int width = option->letter ? printf("  -%c, ", option->letter) : printf("      ");

	width += printf("--%s %s", option->name, option->value ? option->value : "");
	printf("%*s %s\n", width < 26 ? 26 - width : 0, "", option->help);
}

static int print_help(const struct cli_command *command, const char *path)
{
	printf("Usage: %s", path);
	if (command->subcommands)
		printf(" COMMAND ...");
	else
		printf(" [OPTIONS]%s%s", command->operands ? " " : "",
		       command->operands ? command->operands : "");
	printf("\n\n%s.\n", command->summary);

	if (command->subcommands)
		printf("\nCommands:\n");
	for (size_t i = 0; command->subcommands && command->subcommands[i]; i++)
		printf("  %-20s %s\n", command->subcommands[i]->name,
		       command->subcommands[i]->summary);

	printf("\nOptions:\n");
	for (int i = 0; i < option_count(command); i++)
		print_option(&command->options[i]);
	print_option(&(struct cli_option){ "help", 'h', NULL, "show this help" });
	if (command->details)
		printf("\n%s", command->details);
	return EXIT_SUCCESS;
}

static int descend(const struct cli_command *command, const char *path, int argc, char **argv)
{
	char longer[128];

	if (argc < 2)
		return cli_fail(EXIT_USAGE, "a command is needed; '%s --help' lists them", path);
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h"))
		return print_help(command, path);

	for (size_t i = 0; command->subcommands[i]; i++) {
		if (strcmp(argv[1], command->subcommands[i]->name))
			continue;
		snprintf(longer, sizeof(longer), "%s %s", path, argv[1]);
		return cli_dispatch(command->subcommands[i], longer, argc - 1, argv + 1);
	}
	return cli_fail(EXIT_USAGE, "unknown %s '%s'; '%s --help' lists the commands",
			argv[1][0] == '-' ? "option" : "command", argv[1], path);
}

/* Fills in getopt's two tables. An option's code is its letter, or LONG_ONLY plus its index. */
static void describe_options(const struct cli_command *command, struct option *table, char *letters)
{
	int count = option_count(command);

	letters = stpcpy(letters, ":h");
	for (int i = 0; i < count; i++) {
		const struct cli_option *option = &command->options[i];

		table[i] = (struct option){ option->name, !!option->value, NULL,
					    option->letter ? option->letter : LONG_ONLY + i };
		if (option->letter)
			letters +=
				sprintf(letters, "%c%s", option->letter, option->value ? ":" : "");
	}
	table[count] = (struct option){ "help", no_argument, NULL, 'h' };
}

int cli_dispatch(const struct cli_command *command, const char *path, int argc, char **argv)
{
	struct option table[MAX_OPTIONS + 2] = { 0 };
	struct cli_args args = { .command = command };
	char letters[2 * MAX_OPTIONS + 3];
	int code;

	if (command->subcommands)
		return descend(command, path, argc, argv);

	describe_options(command, table, letters);
	while ((code = getopt_long(argc, argv, letters, table, NULL)) != -1) {
		if (code == 'h')
			return print_help(command, path);
		if (code == ':')
			return cli_fail(EXIT_USAGE, "%s needs a value", argv[optind - 1]);
		if (code == '?' && optopt && optopt < LONG_ONLY)
			return cli_fail(EXIT_USAGE, "unknown option '-%c'; see '%s --help'", optopt,
					path);
		if (code == '?')
			return cli_fail(EXIT_USAGE, "unknown option '%s'; see '%s --help'",
					argv[optind - 1], path);
		for (int i = 0; i < option_count(command); i++)
			if (table[i].val == code)
				args.values[i] = command->options[i].value ? optarg : "";
	}

	args.operands = argv + optind;
	args.operand_count = argc - optind;
	if (args.operand_count < command->min_operands ||
	    args.operand_count > command->max_operands)
		return cli_fail(EXIT_USAGE, "'%s' takes %s, but got %d operand%s", path,
				command->operands ? command->operands : "no operands",
				args.operand_count, args.operand_count == 1 ? "" : "s");
	return command->run(&args);
}
