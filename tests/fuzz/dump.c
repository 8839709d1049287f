// SPDX-License-Identifier: MIT
/* `qrt dump`. Whatever a dump holds, the command prints plain text or JSON, or else refuses it. */
#include <json.h>
#include <qnpu_dump.h>
#include <qnpu_hw.h>
#include <string.h>

#include "commands.h"
#include "file.h"

#define REGISTERS (sizeof(struct qnpu_dump_header) + sizeof(struct qnpu_dump_job))
#define SHARED (REGISTERS + QNPU_REGISTERS_END)
#define SLOTS (SHARED + sizeof(struct qnpu_shared))
#define COMMANDS (SLOTS + 2 * sizeof(struct qnpu_slot))
#define END (COMMANDS + 2 * sizeof(struct qnpu_cmd))

static void decode(const void *data, size_t size, bool json)
{
	char *path = fuzz_file(data, size);
	struct cli_args args = { &dump_command, .operands = &path, .operand_count = 1 };
	FILE *out = stdout, *err = stderr;
	size_t length;
	char *text;
	int status;

	for (int i = 0; json && dump_command.options[i].name; i++)
		if (!strcmp(dump_command.options[i].name, "json"))
			args.values[i] = "";
	stdout = open_memstream(&text, &length);
	stderr = stdout;
	status = dump_command.run(&args);
	fclose(stdout);
	stdout = out;
	stderr = err;

	require(length && (status == EXIT_SUCCESS || status == EXIT_FAILURE));
	for (size_t i = 0; i < length; i++)
		require(text[i] == '\n' || (text[i] >= ' ' && text[i] <= '~'));
	if (json && !status)
		require(json_object_put(json_tokener_parse(text)));
	free(text);
}

/* A dump is longer than a fuzzer's input, which therefore also serves as changes to a sound one. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct qnpu_dump_header header = {
		.version = QNPU_DUMP_VERSION,
		.registers = { REGISTERS, SHARED - REGISTERS },
		.shared = { SHARED, SLOTS - SHARED },
		.slots = { SLOTS, COMMANDS - SLOTS },
		.commands = { COMMANDS, END - COMMANDS },
	};
	struct source in = { data, size, 0 };
	bool json = draw_byte(&in) & 1;
	uint8_t dump[END] = { 0 };

	memcpy(header.magic, QNPU_DUMP_MAGIC, sizeof(header.magic));
	memcpy(dump, &header, sizeof(header));
	while (in.size) {
		size_t at = draw_bytes(&in, 2) % END, end = at + draw_byte(&in) % 16;

		while (at <= MIN(end, END - 1))
			dump[at++] = draw_byte(&in);
	}
	decode(dump, END, json);
	decode(data, size, json);
	return 0;
}
