// SPDX-License-Identifier: MIT
/* Decodes qnpu_dump.h. Nothing in a dump is trusted. */
#include <qnpu_dump.h>
#include <qnpu_validate.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "commands.h"
#include "common/bar.h"
#include "common/firmware.h"

#define NAME_OF(names, code) \
	((code) < ARRAY_SIZE(names) && (names)[code] ? (names)[code] : "unknown")

struct dump {
	const char *bytes;
	struct qnpu_dump_header header;
	struct qnpu_dump_job job; /* all zero if none was running, or an older driver wrote it */
	uint32_t registers[QNPU_REGISTERS_END / 4];
	struct qnpu_shared shared;
};

static int parse(struct dump *dump, const struct qrt_input *file, const char *path)
{
	struct qnpu_dump_header *header = &dump->header;
	const struct {
		const char *name;
		const struct qnpu_dump_part *part;
		size_t least;
	} parts[] = {
		{ "registers", &header->registers, sizeof(dump->registers) },
		{ "shared area", &header->shared, sizeof(dump->shared) },
		{ "slots", &header->slots, 0 },
		{ "commands", &header->commands, 0 },
	};

	dump->bytes = file->data;
	if (file->size < sizeof(header->magic) ||
	    memcmp(dump->bytes, QNPU_DUMP_MAGIC, sizeof(header->magic)))
		return cli_fail(EXIT_FAILURE, "%s is not a qnpu dump", path);
	if (file->size < sizeof(*header))
		return cli_fail(EXIT_FAILURE, "%s is truncated: it ends in its header", path);
	memcpy(header, dump->bytes, sizeof(*header));
	if (header->version != QNPU_DUMP_VERSION)
		return cli_fail(EXIT_FAILURE, "%s is a dump of version %u; only %d is read", path,
				header->version, QNPU_DUMP_VERSION);

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		if ((uint64_t)parts[i].part->offset + parts[i].part->size > file->size)
			return cli_fail(EXIT_FAILURE, "%s is truncated: it ends before its %s",
					path, parts[i].name);
		if (parts[i].part->size < parts[i].least)
			return cli_fail(EXIT_FAILURE, "%s is damaged: too few bytes for its %s",
					path, parts[i].name);
	}
	if (header->registers.offset >= sizeof(*header) + sizeof(dump->job))
		memcpy(&dump->job, dump->bytes + sizeof(*header), sizeof(dump->job));
	memcpy(dump->registers, dump->bytes + header->registers.offset, sizeof(dump->registers));
	memcpy(&dump->shared, dump->bytes + header->shared.offset, sizeof(dump->shared));
	return EXIT_SUCCESS;
}

static void add_summary(struct json_object *report, const struct dump *dump)
{
	static const char *const reasons[] = {
		[QNPU_RESET_HANG] = "hang",
		[QNPU_RESET_CRASH] = "crash",
		[QNPU_RESET_FAULT] = "fault",
		[QNPU_RESET_LOST_COMPLETION] = "lost_completion",
		[QNPU_RESET_WRONG_TAG] = "wrong_tag",
		[QNPU_RESET_BOOT] = "boot",
	};
	static const char *const states[] = {
		[QNPU_STATE_RESETTING] = "resetting", [QNPU_STATE_READY] = "ready",
		[QNPU_STATE_BOOTING] = "booting",     [QNPU_STATE_RUNNING] = "running",
		[QNPU_STATE_CRASHED] = "crashed",
	};
	static const char *const causes[] = {
		[QNPU_CRASH_NONE] = "",
		[QNPU_CRASH_IMAGE] = "image",
		[QNPU_CRASH_BUS] = "bus",
		[QNPU_CRASH_EXCEPTION] = "exception",
		[QNPU_CRASH_WATCHDOG] = "watchdog",
		[QNPU_CRASH_DOORBELL] = "doorbell",
	};
	uint32_t state = dump->registers[QNPU_REG_STATE / 4];

	report_text(report, "reason", NAME_OF(reasons, dump->header.reason));
	report_time(report, "time", (time_t)(dump->header.time_ns / 1000000000));
	report_text(report, "state", state == UINT32_MAX ? "no_response" : NAME_OF(states, state));
	report_text(report, "crash_cause",
		    NAME_OF(causes, dump->registers[QNPU_REG_CRASH_CAUSE / 4]));
	report_number(report, "client", dump->header.client);
	report_number(report, "job", dump->header.seqno);
}

/* Its entry of the completion ring is shown as 32-bit words, eight to a line after their offset. */
static void add_running(struct json_object *running, const struct qnpu_dump_job *job)
{
	uint32_t words[sizeof(job->completion) / 4];
	char text[4 * sizeof(words)], *at = text;

	report_hex(running, "tag", job->tag, 16);
	report_number(running, "sequence", job->sequence);
	report_number(running, "pid", job->pid);
	report_number(running, "uid", job->uid);
	report_format(running, "command", "%.*s", (int)sizeof(job->comm), job->comm);
	memcpy(words, &job->completion, sizeof(words));
	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (i % 8 == 0)
			at += sprintf(at, "%02zx:", 4 * i);
		at += sprintf(at, " %08x%s", words[i], i % 8 == 7 ? "\n" : "");
	}
	report_lines(running, "raw_completion", text, at - text);
}

static void add_slots(struct json_object *rows, const struct dump *dump)
{
	struct qnpu_slot slot;

	for (size_t i = 0; i < dump->header.slots.size / sizeof(slot); i++) {
		struct json_object *row = report_row(rows);

		memcpy(&slot, dump->bytes + dump->header.slots.offset + i * sizeof(slot),
		       sizeof(slot));
		report_number(row, "slot", i);
		report_number(row, "size", slot.size);
		report_flag(row, "writable", slot.flags & QNPU_SLOT_WRITE);
		report_number(row, "levels", slot.levels);
		report_hex(row, "root", slot.root, 8);
	}
}

static void add_operand(struct json_object *row, const char *key, const struct qnpu_operand *o)
{
	static const char *const dtypes[] = {
		[QNPU_DTYPE_BF16] = "bf16",
		[QNPU_DTYPE_F32] = "f32",
		[QNPU_DTYPE_SF16] = "sf16",
		[QNPU_DTYPE_SF64] = "sf64",
	};

	if (o->dtype == QNPU_DTYPE_NONE)
		report_text(row, key, NULL);
	else
		report_format(row, key, "%s@%u+%llu[%lld,%lld]", NAME_OF(dtypes, o->dtype), o->slot,
			      (unsigned long long)o->offset, (long long)o->stride[0],
			      (long long)o->stride[1]);
}

static void add_commands(struct json_object *rows, const struct dump *dump)
{
	static const char *const operands[QNPU_MAX_OPERANDS] = { "out", "in0", "in1", "in2" };
	struct qnpu_cmd cmd;

	for (size_t i = 0; i < dump->header.commands.size / sizeof(cmd); i++) {
		struct json_object *row = report_row(rows);

		memcpy(&cmd, dump->bytes + dump->header.commands.offset + i * sizeof(cmd),
		       sizeof(cmd));
		report_number(row, "command", i);
		report_text(row, "name", qnpu_cmd_name(&cmd));
		report_hex(row, "flags", cmd.flags, 1);
		report_number(row, "rows", cmd.rows);
		report_number(row, "cols", cmd.cols);
		report_number(row, "depth", cmd.depth);
		for (int n = 0; n < QNPU_MAX_OPERANDS; n++)
			add_operand(row, operands[n], &cmd.operand[n]);
	}
}

/* The jobs still in the ring, oldest first, each with its own completion if that came. */
static void add_ring(struct json_object *rows, const struct dump *dump)
{
	static const char *const faults[] = {
		[QNPU_FAULT_NONE] = "ok",
		[QNPU_FAULT_BAD_DESCRIPTOR] = "bad_descriptor",
		[QNPU_FAULT_BAD_COMMAND] = "bad_command",
		[QNPU_FAULT_PAGE] = "page_fault",
		[QNPU_FAULT_BUS] = "bus_error",
		[QNPU_FAULT_UNIT] = "unit_failed",
		[QNPU_FAULT_WITHDRAWN] = "withdrawn",
	};

	for (uint32_t i = 1; i <= QNPU_RING_ENTRIES; i++) {
		uint32_t entry = (dump->registers[QNPU_REG_DOORBELL / 4] + i) % QNPU_RING_ENTRIES;
		const struct qnpu_completion *done = &dump->shared.completions[entry];
		const struct qnpu_descriptor *job = &dump->shared.jobs[entry];
		struct json_object *row;

		if (!job->commands)
			continue;
		row = report_row(rows);
		report_number(row, "entry", entry);
		report_number(row, "commands", job->command_count);
		report_text(row, "completion",
			    done->tag == job->tag ? NAME_OF(faults, done->fault) : NULL);
		report_number(row, "engine_ns", done->tag == job->tag ? done->engine_ns : 0);
	}
}

static void print_dump(const struct cli_args *args, const struct dump *dump)
{
	struct json_object *report = json_object_new_object(), *registers;

	add_summary(report, dump);
	if (dump->job.tag || dump->job.sequence)
		add_running(report_object(report, "running"), &dump->job);
	add_commands(report_array(report, "commands"), dump);
	add_slots(report_array(report, "slots"), dump);
	add_ring(report_array(report, "ring"), dump);
	registers = report_object(report, "registers");
	for (const struct register_info *info = register_table; info->name; info++)
		if (info->access & QNPU_ACCESS_RO)
			report_hex(registers, info->name, dump->registers[info->offset / 4], 8);
	firmware_report_log(report, &dump->shared);
	report_print(args, report);
}

static int decode(const struct cli_args *args, const char *path)
{
	const char *copy = cli_get(args, "output");
	struct dump dump = { 0 };
	struct qrt_input file;
	int status = file_load(&file, path);

	/* First, so that a dump that this version cannot read is still kept. */
	if (!status && copy)
		status = file_save(copy, file.data, file.size);
	if (!status)
		status = parse(&dump, &file, path);
	if (!status)
		print_dump(args, &dump);
	qrt_input_close(&file);
	return status;
}

static int decode_card(const struct cli_args *args, const struct card *card)
{
	char path[PATH_MAX];
	int status, error;

	if (!card_find_dump(card, path))
		return cli_fail(EXIT_FAILURE, "the kernel holds no dump of %s", card->name);
	if (access(path, R_OK))
		return cli_fail(EXIT_FAILURE, "cannot read the dump of %s: it needs root",
				card->name);
	status = decode(args, path);
	error = !status && cli_get(args, "discard") ? sysfs_write("1", "%s", path) : 0;
	return error ? cli_fail(EXIT_FAILURE, "cannot discard %s: %s", path, strerror(error)) :
		       status;
}

static int run(const struct cli_args *args)
{
	struct bus bus;
	int status;

	if (args->operand_count && (cli_get(args, "device") || cli_get(args, "discard")))
		return cli_fail(EXIT_USAGE, "--device and --discard do not go with a FILE");
	if (args->operand_count)
		return decode(args, args->operands[0]);
	status = bus_choose_one(&bus, args);
	if (!status)
		status = decode_card(args, bus.cards);
	bus_close(&bus);
	return status;
}

const struct cli_command dump_command = {
	.name = "dump",
	.summary = "Decode the device coredump of a card that hung or crashed",
	.operands = "[FILE]",
	.max_operands = 1,
	.options = { OPTION_CARD,
		     { "output", 'o', "FILE", "also save the dump as it is" },
		     { "discard", 0, NULL, "then let the kernel drop it, and keep the next" },
		     OPTION_JSON },
	.details =
		"With no FILE it reads the dump that the kernel holds, which needs root. The kernel\n"
		"keeps a card's first dump for five minutes. An operand is shown as\n"
		"TYPE@SLOT+OFFSET[ROW STRIDE,COLUMN STRIDE].\n"
		"\n"
		"Examples:\n"
		"  qrt dump -d npu0 -o hang.dump --discard\n"
		"  qrt dump hang.dump --json\n",
	.run = run,
};
