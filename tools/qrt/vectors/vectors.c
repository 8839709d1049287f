// SPDX-License-Identifier: MIT
/* Writes the vectors for a testbench, and checks its results. docs/rtl.md gives the format. */
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "commands.h"
#include "common/report.h"
#include "hexfile.h"

#define MAGIC 0x514e505556454353 /* "QNPUVECS" */
#define VERSION 1

#define MAX_VECTORS 10000
#define MAX_MEMORY (64 << 20)

struct index {
	uint64_t magic, version, count, seed;
};

struct head {
	uint64_t unit, command_size, slot_count, memory_size, tolerance_count, event_count;
};

enum part {
	HEAD,
	COMMAND,
	SLOTS,
	BEFORE,
	AFTER,
	TOLERANCE,
	EVENTS,
	GOT_MEMORY,
	GOT_EVENTS
};

/* A vector and a testbench's results, as they are in a folder. */
struct stored {
	const char *folder;
	unsigned int number;
	struct head head;
	struct vector v;
	uint8_t *got;
	uint64_t got_events[QNPU_MAX_EVENTS];
};

#define BYTES(name, data, size)         \
	{                               \
		name, data, size, 1, 16 \
	}
#define ROWS(name, data, rows)                                                   \
	{                                                                        \
		name, data, sizeof(*(data)) / 8 * (rows), 8, sizeof(*(data)) / 8 \
	}

static struct hexfile find_part(struct stored *s, enum part which, char path[PATH_MAX])
{
	const struct hexfile parts[] = {
		[HEAD] = ROWS("head", &s->head, 1),
		[COMMAND] = BYTES("command", &s->v.cmd, s->head.command_size),
		[SLOTS] = ROWS("slots", s->v.slots, s->v.slot_count),
		[BEFORE] = BYTES("before", s->v.before, s->v.size),
		[AFTER] = BYTES("after", s->v.after, s->v.size),
		[TOLERANCE] = ROWS("tolerance", s->v.tolerances, s->v.tolerance_count),
		[EVENTS] = ROWS("events", s->v.events, s->head.event_count),
		[GOT_MEMORY] = BYTES("got-memory", s->got, s->v.size),
		[GOT_EVENTS] = ROWS("got-events", s->got_events, s->head.event_count),
	};

	snprintf(path, PATH_MAX, "%s/%04u.%s.hex", s->folder, s->number, parts[which].name);
	return parts[which];
}

static struct hexfile find_index(const char *folder, struct index *index, char path[PATH_MAX])
{
	snprintf(path, PATH_MAX, "%s/index.hex", folder);
	return (struct hexfile)ROWS("index", index, 1);
}

static int remove_old(const char *path)
{
	return unlink(path) && errno != ENOENT ?
		       cli_fail(EXIT_FAILURE, "cannot remove %s: %m", path) :
		       EXIT_SUCCESS;
}

/* An earlier run's results go, so that they cannot pass for new ones. */
static int save_vector(struct stored *s, const struct recipe *recipe, uint64_t seed)
{
	int status = EXIT_SUCCESS;
	char path[PATH_MAX];

	if (!vector_make(&s->v, recipe, seed, NULL))
		status = cli_fail(EXIT_FAILURE, "out of memory");
	s->head = (struct head){ qnpu_cmd_unit(&s->v.cmd), sizeof(s->v.cmd),
				 s->v.slot_count,	   s->v.size,
				 s->v.tolerance_count,	   QNPU_MAX_EVENTS };
	for (enum part which = HEAD; which <= GOT_EVENTS && !status; which++) {
		struct hexfile file = find_part(s, which, path);

		status = which < GOT_MEMORY ? hexfile_save(path, &file, recipe->name) :
					      remove_old(path);
	}
	vector_free(&s->v);
	return status;
}

static int parse_unit(const char *name, uint32_t *units)
{
	*units = UINT32_MAX;
	if (!name)
		return EXIT_SUCCESS;
	for (const struct recipe *recipe = recipes; recipe->name; recipe++) {
		*units = qnpu_cmd_unit(&recipe->cmd);
		if (!strcasecmp(name, capability_names[__builtin_ctz(*units)]))
			return EXIT_SUCCESS;
	}
	return cli_fail(EXIT_USAGE, "there is no unit '%s'; see 'qrt vectors write --help'", name);
}

static int save_all(const char *folder, uint32_t units, uint64_t seed, struct json_object *rows)
{
	struct index index = { MAGIC, VERSION, 0, seed };
	char path[PATH_MAX];
	struct hexfile file = find_index(folder, &index, path);

	if (mkdir(folder, 0777) && errno != EEXIST)
		return cli_fail(EXIT_FAILURE, "cannot make the folder %s: %m", folder);
	/* The index goes first and comes last, so a folder that has one is whole. */
	if (remove_old(path))
		return EXIT_FAILURE;
	for (const struct recipe *recipe = recipes; recipe->name; recipe++) {
		struct stored s = { .folder = folder, .number = index.count };
		struct json_object *row;

		if (!(qnpu_cmd_unit(&recipe->cmd) & units))
			continue;
		if (save_vector(&s, recipe, seed))
			return EXIT_FAILURE;
		row = report_row(rows);
		report_number(row, "number", index.count++);
		report_text(row, "name", recipe->name);
		report_text(row, "command", qnpu_cmd_name(&recipe->cmd));
		report_number(row, "memory_bytes", s.head.memory_size);
		report_number(row, "tolerances", s.head.tolerance_count);
	}
	return hexfile_save(path, &file, "qnpu conformance vectors: magic, version, count, seed");
}

static int run_write(const struct cli_args *args)
{
	struct json_object *report;
	int64_t seed = VECTOR_SEED;
	uint32_t units;
	int status;

	if (cli_get_number(args, "seed", 0, INT64_MAX, &seed) ||
	    parse_unit(cli_get(args, "unit"), &units))
		return EXIT_USAGE;
	report = json_object_new_object();
	status = save_all(args->operands[0], units, seed, report_array(report, "vectors"));
	if (status)
		json_object_put(report);
	else
		report_print(args, report);
	return status;
}

static bool load_parts(struct stored *s, enum part first, enum part last, char *problem)
{
	char path[PATH_MAX];

	for (enum part which = first; which <= last; which++) {
		struct hexfile file = find_part(s, which, path);

		if (!hexfile_load(path, &file, problem))
			return false;
	}
	return true;
}

static bool allocate(struct stored *s)
{
	const struct head *head = &s->head;
	struct vector *v = &s->v;

	if (head->command_size > sizeof(v->cmd) || head->slot_count > ARRAY_SIZE(v->slots) ||
	    !head->memory_size || head->memory_size > MAX_MEMORY ||
	    head->tolerance_count > head->memory_size || head->event_count > QNPU_MAX_EVENTS)
		return false;
	v->slot_count = head->slot_count;
	v->size = head->memory_size;
	v->tolerance_count = head->tolerance_count;
	v->before = malloc(v->size);
	v->after = malloc(v->size);
	v->tolerances = calloc(v->tolerance_count + 1, sizeof(*v->tolerances));
	s->got = malloc(v->size);
	return v->before && v->after && v->tolerances && s->got;
}

static bool in_memory(const struct vector *v, uint64_t address, uint64_t size)
{
	return size && address <= v->size && size <= v->size - address;
}

static bool rows_are_sound(const struct vector *v)
{
	for (size_t i = 0; i < v->slot_count; i++)
		if (!in_memory(v, v->slots[i].address, v->slots[i].size))
			return false;
	for (size_t i = 0; i < v->tolerance_count; i++)
		if (!in_memory(v, v->tolerances[i].address,
			       qnpu_dtype_size(v->tolerances[i].dtype)))
			return false;
	return true;
}

static bool refuse(char verdict[VERDICT_SIZE], const char *text)
{
	snprintf(verdict, VERDICT_SIZE, "%s", text);
	return false;
}

static bool check_vector(struct stored *s, bool with_events, char verdict[VERDICT_SIZE])
{
	if (!load_parts(s, HEAD, HEAD, verdict))
		return false;
	if (!allocate(s))
		return refuse(verdict,
			      "its head is damaged, or asks for more than this qrt can hold");
	if (!load_parts(s, COMMAND, with_events ? GOT_EVENTS : GOT_MEMORY, verdict))
		return false;
	if (!rows_are_sound(&s->v))
		return refuse(verdict,
			      "it is damaged: a slot or a tolerance is outside its memory");
	return memory_is_right(&s->v, s->got, verdict) &&
	       (!with_events || events_are_right(s->v.events, s->got_events, verdict));
}

static int load_index(const char *folder, struct index *index)
{
	char path[PATH_MAX], problem[VERDICT_SIZE];
	struct hexfile file = find_index(folder, index, path);

	if (!hexfile_load(path, &file, problem))
		return cli_fail(EXIT_FAILURE, "%s", problem);
	if (index->magic != MAGIC)
		return cli_fail(EXIT_FAILURE, "%s is not an index of qnpu vectors", path);
	if (index->version != VERSION)
		return cli_fail(EXIT_FAILURE, "%s is of version %" PRIu64 "; only %d is read", path,
				index->version, VERSION);
	if (!index->count || index->count > MAX_VECTORS)
		return cli_fail(EXIT_FAILURE, "%s counts %" PRIu64 " vectors, not 1 to %d", path,
				index->count, MAX_VECTORS);
	return EXIT_SUCCESS;
}

static int run_check(const struct cli_args *args)
{
	struct json_object *report, *rows;
	bool all_passed = true;
	struct index index;

	if (load_index(args->operands[0], &index))
		return EXIT_FAILURE;
	report = json_object_new_object();
	rows = report_array(report, "vectors");
	for (unsigned int number = 0; number < index.count; number++) {
		struct stored s = { .folder = args->operands[0], .number = number };
		struct json_object *row = report_row(rows);
		char verdict[VERDICT_SIZE] = "";
		bool passed = check_vector(&s, !cli_get(args, "no-events"), verdict);

		report_number(row, "number", number);
		report_text(row, "command", qnpu_cmd_name(&s.v.cmd));
		report_text(row, "result", passed ? "passed" : "failed");
		report_text(row, "detail", verdict);
		all_passed &= passed;
		vector_free(&s.v);
		free(s.got);
	}
	report_flag(report, "passed", all_passed);
	report_print(args, report);
	return all_passed ? EXIT_SUCCESS : EXIT_FAILURE;
}

static const struct cli_command write_subcommand = {
	.name = "write",
	.summary = "Write vectors for every command, as files for $readmemh",
	.operands = "FOLDER",
	.min_operands = 1,
	.max_operands = 1,
	.options = { { "unit", 'u', "NAME", "only those of one unit: dma, bf16, sf16 or vector" },
		     { "seed", 's', "N", "chooses the inputs (default: 1, as in the self-test)" },
		     OPTION_JSON },
	.details = "A vector is a command, the memory before and after it, tolerances and event\n"
		   "counts. Earlier vectors in FOLDER are replaced, and their results removed.\n"
		   "\n"
		   "Example:\n"
		   "  qrt vectors write --unit sf16 --seed 7 vectors\n",
	.run = run_write,
};

static const struct cli_command check_subcommand = {
	.name = "check",
	.summary = "Check what a testbench wrote for those vectors",
	.operands = "FOLDER",
	.min_operands = 1,
	.max_operands = 1,
	.options = { { "no-events", 0, NULL, "the design has no event counters" }, OPTION_JSON },
	.details =
		"For vector 0007 it reads 0007.got-memory.hex and 0007.got-events.hex. It shows\n"
		"the first wrong element of each vector with its inputs, and then exits with 1.\n"
		"\n"
		"Example:\n"
		"  qrt vectors check vectors\n",
	.run = run_check,
};

const struct cli_command vectors_command = {
	.name = "vectors",
	.summary = "Write conformance vectors for a testbench, and check its results",
	.details = "Examples:\n"
		   "  qrt vectors write vectors\n"
		   "  qrt vectors check vectors\n",
	.subcommands =
		(const struct cli_command *const[]){ &write_subcommand, &check_subcommand, NULL },
};
