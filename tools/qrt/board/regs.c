// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "commands.h"
#include "common/bar.h"
#include "common/report.h"

#define MAX_ACCESSES 256

struct access {
	uint32_t offset, value;
	bool writes;
};

/* Read-only here, since the kernel owns them. */
static const struct register_info msix_table[] = {
	{ "MSIX_ADDRESS_LO", QNPU_MSIX_TABLE, QNPU_ACCESS_RO,
	  "where the interrupt is sent, low half" },
	{ "MSIX_ADDRESS_HI", QNPU_MSIX_TABLE + 4, QNPU_ACCESS_RO,
	  "where the interrupt is sent, high half" },
	{ "MSIX_DATA", QNPU_MSIX_TABLE + 8, QNPU_ACCESS_RO, "what the interrupt writes there" },
	{ "MSIX_CONTROL", QNPU_MSIX_TABLE + 12, QNPU_ACCESS_RO, "bit 0 masks the interrupt" },
	{ "MSIX_PENDING", QNPU_MSIX_PBA, QNPU_ACCESS_RO, "bit 0: a masked interrupt is waiting" },
	{ NULL, 0, 0, NULL },
};

static const struct register_info *describe(uint32_t offset)
{
	for (const struct register_info *info = msix_table; info->name; info++)
		if (info->offset == offset)
			return info;
	return register_at(offset);
}

static bool find_name(const struct register_info *info, const char *name, uint32_t *offset)
{
	while (info->name && strcasecmp(name, info->name))
		info++;
	*offset = info->offset;
	return info->name;
}

static int find_register(const char *name, uint32_t *offset)
{
	int64_t number;

	if (find_name(register_table, name, offset) || find_name(msix_table, name, offset))
		return EXIT_SUCCESS;
	if (strncmp(name, "0x", 2))
		return cli_fail(EXIT_USAGE, "unknown register '%s'; 'qrt regs --list' names them",
				name);
	if (!cli_parse_number(name, 0, QNPU_BAR_SIZE, &number) || number % 4 ||
	    (number >= QNPU_REGISTERS_END && !describe(number)))
		return cli_fail(
			EXIT_USAGE,
			"the offset %s is not a multiple of 4 below %#x, nor in the MSI-X table at %#x",
			name, QNPU_REGISTERS_END, QNPU_MSIX_TABLE);
	*offset = number;
	return EXIT_SUCCESS;
}

static int parse(char *word, struct access *access)
{
	const char *name = strsep(&word, "=");
	const struct register_info *info;
	int64_t value = 0;

	if (find_register(name, &access->offset))
		return EXIT_USAGE;
	if (word && !cli_parse_number(word, 0, UINT32_MAX, &value))
		return cli_fail(EXIT_USAGE, "the value '%s' for %s is not from 0 to 0xffffffff",
				word, name);
	info = describe(access->offset);
	if (info && !(info->access & (word ? QNPU_ACCESS_WO : QNPU_ACCESS_RO)))
		return cli_fail(EXIT_USAGE, "%s is %s-only", info->name, word ? "read" : "write");
	access->value = value;
	access->writes = word;
	return EXIT_SUCCESS;
}

static void add_row(struct json_object *rows, const struct access *access, bool with_value)
{
	static const char *const modes[] = {
		[QNPU_ACCESS_RO] = "ro",
		[QNPU_ACCESS_WO] = "wo",
		[QNPU_ACCESS_RW] = "rw",
	};
	const struct register_info *info = describe(access->offset);
	struct json_object *row = report_row(rows);

	report_text(row, "name", info ? info->name : NULL);
	report_hex(row, "offset", access->offset, 3);
	report_text(row, "access", info ? modes[info->access] : NULL);
	if (with_value)
		report_hex(row, "value", access->value, 8);
	report_text(row, "description", info ? info->description : NULL);
}

static int print_rows(const struct cli_args *args, const struct access *accesses, int count)
{
	struct json_object *report = json_object_new_object();
	struct json_object *rows = report_array(report, "registers");

	for (int i = 0; i < count; i++)
		if (!accesses[i].writes)
			add_row(rows, &accesses[i], !cli_get(args, "list"));
	if (json_object_array_length(rows) || cli_get(args, "json"))
		report_print(args, report);
	else
		json_object_put(report);
	return EXIT_SUCCESS;
}

static int perform(const struct cli_args *args, const struct card *card, struct access *accesses,
		   int count)
{
	int status = EXIT_SUCCESS;
	struct bar bar;

	for (int i = 0; i < count; i++)
		if (accesses[i].writes && *card->driver && !cli_get(args, "force"))
			return cli_fail(EXIT_FAILURE,
					"the driver %s is bound to %s; a write needs --force",
					card->driver, card->name);
	if (!bar_open(&bar, card))
		status = cli_fail(EXIT_FAILURE, "cannot reach the registers of %s: %s", card->name,
				  bar.problem);

	for (int i = 0; i < count && !status && !bar.error; i++) {
		if (accesses[i].writes)
			bar_write(&bar, accesses[i].offset, accesses[i].value);
		else
			accesses[i].value = bar_read(&bar, accesses[i].offset);
	}

	if (!status && bar.error)
		status = cli_fail(EXIT_FAILURE, "the driver refused an access to %s: %s",
				  card->name, strerror(bar.error));
	if (!status)
		status = print_rows(args, accesses, count);
	if (!status && bar_read(&bar, QNPU_REG_ID) == UINT32_MAX)
		status = cli_fail(EXIT_FAILURE, "%s does not answer: it reads as all ones",
				  card->name);
	bar_close(&bar);
	return status;
}

static int run(const struct cli_args *args)
{
	struct access accesses[MAX_ACCESSES] = { 0 };
	int count = args->operand_count, status;
	bool list = cli_get(args, "list");
	struct bus bus;

	if (list && count)
		return cli_fail(EXIT_USAGE, "--list takes no registers");
	for (int i = 0; i < count; i++)
		if (parse(args->operands[i], &accesses[i]))
			return EXIT_USAGE;
	for (int i = 0; !args->operand_count && register_table[i].name; i++)
		if (list || register_table[i].access & QNPU_ACCESS_RO)
			accesses[count++].offset = register_table[i].offset;
	if (list)
		return print_rows(args, accesses, count);

	status = bus_choose_one(&bus, args);
	if (!status)
		status = perform(args, bus.cards, accesses, count);
	bus_close(&bus);
	return status;
}

const struct cli_command regs_command = {
	.name = "regs",
	.summary = "Read and write a card's registers, with or without the driver",
	.operands = "[REGISTER[=VALUE]]...",
	.max_operands = MAX_ACCESSES,
	.options = { OPTION_CARD,
		     { "force", 0, NULL, "write even though a driver is bound" },
		     { "list", 'l', NULL, "name the registers, and touch no card" },
		     OPTION_JSON },
	.details =
		"A register is a name or an offset such as 0x0c. Accesses are made in order; with\n"
		"none, every register is read. The MSI-X table can be read too, from 0x2000 or as\n"
		"MSIX_ADDRESS_LO, MSIX_ADDRESS_HI, MSIX_DATA, MSIX_CONTROL and MSIX_PENDING. It needs\n"
		"root.\n"
		"\n"
		"Examples:\n"
		"  qrt regs STATE CRASH_CAUSE\n"
		"  qrt regs -d npu1 --force SCRATCH=0xcafe SCRATCH\n",
	.run = run,
};
