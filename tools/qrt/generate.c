// SPDX-License-Identifier: MIT
/* The manual page and the shell completions, from the tables that --help prints. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "commands.h"

typedef void visit_fn(const struct cli_command *command, const char *path);

static const struct cli_option *options_end(const struct cli_command *command)
{
	const struct cli_option *end = command->options;

	while (end < command->options + MAX_OPTIONS && end->name)
		end++;
	return end;
}

static void visit_below(const struct cli_command *command, const char *path, visit_fn *visit)
{
	for (size_t i = 0; command->subcommands && command->subcommands[i]; i++) {
		char longer[128];

		snprintf(longer, sizeof(longer), "%s %s", path, command->subcommands[i]->name);
		visit(command->subcommands[i], longer);
		visit_below(command->subcommands[i], longer, visit);
	}
}

/* Prints @length characters so that roff shows them as they are, then @after unchanged. */
static void roff_part(const char *text, size_t length, const char *after)
{
	static const char *const escapes[128] = {
		['\\'] = "\\e",	 ['-'] = "\\-",	  ['\''] = "\\(aq", ['"'] = "\\(dq",
		['`'] = "\\(ga", ['^'] = "\\(ha", ['~'] = "\\(ti",
	};

	if (*text == '.')
		printf("\\&");
	for (size_t i = 0; i < length; i++) {
		unsigned char c = text[i];

		if (c < ARRAY_SIZE(escapes) && escapes[c])
			printf("%s", escapes[c]);
		else
			putchar(c);
	}
	printf("%s", after);
}

static void roff(const char *before, const char *text, const char *after)
{
	printf("%s", before);
	roff_part(text, strlen(text), after);
}

/* Indented lines are examples and tables, which keep their layout. The rest is filled. */
static void man_details(const char *text)
{
	bool verbatim = false;

	printf(".PP\n");
	while (*text) {
		size_t length = strcspn(text, "\n");

		if (verbatim != (*text == ' ')) {
			verbatim = !verbatim;
			printf(verbatim ? ".EX\n" : ".EE\n");
		}
		roff_part(text, length, length ? "\n" : ".PP\n");
		text += length + !!text[length];
	}
	if (verbatim)
		printf(".EE\n");
}

static void man_body(const struct cli_command *command)
{
	const struct cli_option *end = options_end(command);

	roff("", command->summary, ".\n");
	for (const struct cli_option *option = command->options; option < end; option++) {
		printf(".TP\n");
		if (option->letter)
			printf("\\fB\\-%c\\fR, ", option->letter);
		roff("\\fB\\-\\-", option->name, "\\fR");
		if (option->value)
			roff(" \\fI", option->value, "\\fR");
		roff("\n", option->help, "\n");
	}
	if (command->details)
		man_details(command->details);
}

static void man_command(const struct cli_command *command, const char *path)
{
	roff(".SS ", path, command->subcommands ? " \\fICOMMAND\\fR" : "");
	if (command->operands)
		roff(" \\fI", command->operands, "\\fR");
	printf("\n");
	man_body(command);
}

static void print_man(void)
{
	printf(".TH QRT 1 \"\" \"qrt %s\"\n.nh\n.ad l\n", qrt_version_get());
	roff(".SH NAME\nqrt \\- ", qrt_command.summary, "\n");
	printf(".SH SYNOPSIS\n\\fBqrt\\fR \\fICOMMAND\\fR [\\fIOPTIONS\\fR] [\\fIOPERANDS\\fR]\n");
	printf(".SH DESCRIPTION\n");
	man_body(&qrt_command);
	printf(".SH COMMANDS\n");
	visit_below(&qrt_command, "qrt", man_command);
	printf(".SH ENVIRONMENT\nThe variables of\n.BR libqrt (3)\napply.\n");
	printf(".SH SEE ALSO\n.BR libqrt (3),\n.BR qnpu (4),\n.BR lspci (8)\n");
}

static void shell_row(const struct cli_command *command, const char *path)
{
	const struct cli_option *end = options_end(command);

	printf("\t\t'%s') commands='", path);
	for (size_t i = 0; command->subcommands && command->subcommands[i]; i++)
		printf(" %s", command->subcommands[i]->name);
	printf("' options='--help");
	for (const struct cli_option *option = command->options; option < end; option++)
		printf(" --%s", option->name);
	printf("' valued='");
	for (const struct cli_option *option = command->options; option < end; option++) {
		if (option->value)
			printf(" --%s", option->name);
		if (option->value && option->letter)
			printf(" -%c", option->letter);
	}
	printf("' operands=%s ;;\n", command->operands ? "yes" : "");
}

/* What bash and zsh share. */
static void print_offers(void)
{
	printf("# _qrt_offer CURRENT PREVIOUS WORD...: sets offer to a list of words, or to / for files.\n"
	       "_qrt_offer() {\n"
	       "\tlocal current=$1 previous=$2 at=qrt word commands options valued operands\n\n"
	       "\tshift 2\n"
	       "\tfor word in \"$@\" ''; do\n"
	       "\t\tcase $at in\n");
	shell_row(&qrt_command, "qrt");
	visit_below(&qrt_command, "qrt", shell_row);
	printf("\t\tesac\n"
	       "\t\t[[ -n $word && \"$commands \" == *\" $word \"* ]] || break\n"
	       "\t\tat=\"$at $word\"\n"
	       "\tdone\n\n"
	       "\tif [[ -n $previous && \"$valued \" == *\" $previous \"* ]]; then\n"
	       "\t\toffer=/\n"
	       "\t\t[[ $previous != --device && $previous != -d ]] ||\n"
	       "\t\t\toffer=$(qrt generate devices 2>/dev/null)\n"
	       "\telif [[ $current == -* || -z $commands$operands ]]; then\n"
	       "\t\toffer=$options\n"
	       "\telse\n"
	       "\t\toffer=${commands:-/}\n"
	       "\tfi\n"
	       "}\n\n");
}

static void print_bash(void)
{
	print_offers();
	printf("_qrt() {\n"
	       "\tlocal offer current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}\n\n"
	       "\t# Bash splits --name=value into three words.\n"
	       "\t[[ $current != = ]] || current=\n"
	       "\t[[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}\n"
	       "\t_qrt_offer \"$current\" \"$previous\" \"${COMP_WORDS[@]:1:COMP_CWORD - 1}\"\n"
	       "\tif [[ $offer == / ]]; then\n"
	       "\t\tcompopt -o filenames 2>/dev/null\n"
	       "\t\tmapfile -t COMPREPLY < <(compgen -f -- \"$current\")\n"
	       "\telse\n"
	       "\t\tmapfile -t COMPREPLY < <(compgen -W \"$offer\" -- \"$current\")\n"
	       "\tfi\n"
	       "}\n\n"
	       "complete -F _qrt qrt\n");
}

static void print_zsh(void)
{
	printf("#compdef qrt\n\n");
	print_offers();
	printf("local offer\n"
	       "_qrt_offer \"$words[CURRENT]\" \"$words[CURRENT - 1]\" \"${(@)words[2,CURRENT - 1]}\"\n"
	       "if [[ $offer == / ]]; then\n"
	       "\t_files\n"
	       "else\n"
	       "\tcompadd -- ${=offer}\n"
	       "fi\n");
}

/* Unlike `qrt list`, this opens nothing, so a Tab key wakes no card. */
static void print_devices(void)
{
	char name[QRT_NAME_SIZE];

	puts("auto");
	for (size_t i = 0; !qrt_device_get_name(i, name); i++)
		puts(name);
}

static int run(const struct cli_args *args)
{
	static const struct {
		const char *name;
		void (*print)(void);
	} kinds[] = {
		{ "man", print_man },
		{ "bash", print_bash },
		{ "zsh", print_zsh },
		{ "devices", print_devices },
	};

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (!strcmp(args->operands[0], kinds[i].name)) {
			kinds[i].print();
			return EXIT_SUCCESS;
		}
	}
	return cli_fail(EXIT_USAGE, "cannot generate '%s'; choose man, bash, zsh or devices",
			args->operands[0]);
}

const struct cli_command generate_command = {
	.name = "generate",
	.summary = "Print the manual page or a shell's completion",
	.operands = "man|bash|zsh|devices",
	.min_operands = 1,
	.max_operands = 1,
	.details = "'devices' prints the names that the completions offer after --device.\n"
		   "\n"
		   "Examples:\n"
		   "  qrt generate man | man -l -\n"
		   "  source <(qrt generate bash)\n",
	.run = run,
};
