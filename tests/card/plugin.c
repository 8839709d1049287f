// SPDX-License-Identifier: MIT
/* Plug-ins in place of a unit and of the whole card, and the log of accesses. */
#include <inttypes.h>
#include <linux/pci_regs.h>
#include <stdlib.h>
#include <string.h>

#include "rig.h"

#define UNIT PLUGIN_PATH "/test_unit.so"
#define WHOLE_CARD PLUGIN_PATH "/whole_card.so"

/* Eight bytes of a read-only slot, which straddle two pages, go to the start of slot 0. */
static void start_copy(const char *argument)
{
	uint8_t *second = rig_pages(1), *first = rig_pages(1);

	ck_assert_ptr_null(card_use_plugin(0, UNIT, argument));
	rig_start();
	rig.slots[1] = (struct qnpu_slot){ .size = 2 * QNPU_PAGE_SIZE, .levels = 1 };
	rig_map(&rig.slots[1], 0, first);
	rig_map(&rig.slots[1], QNPU_PAGE_SIZE, second);
	memset(first, 0x11, QNPU_PAGE_SIZE);
	memset(second, 0x22, QNPU_PAGE_SIZE);

	rig.commands[0] = fill_command(8, 0);
	rig.commands[0].opcode = QNPU_OP_COPY;
	rig.commands[0].operand[QNPU_IN0] = (struct qnpu_operand){ .slot = 1,
								   .dtype = QNPU_DTYPE_BF16,
								   .offset = QNPU_PAGE_SIZE - 2,
								   .stride = { 0, 1 } };
}

START_TEST(a_unit_runs_its_commands_and_declines_others)
{
	uint64_t resets;

	start_copy("");
	resets = rig_run(1)->events[QNPU_EVENT_CLIPPED];
	ck_assert_mem_eq(rig.data, ((uint16_t[]){ 0x1111, 0x2222, 0x2222, 0x2222, 0 }), 10);
	/* One at power-on and one by CONTROL, and then one after each job. */
	ck_assert_uint_eq(resets, 2);
	ck_assert_uint_eq(rig_run(1)->events[QNPU_EVENT_CLIPPED], 3);
	rig_check_works();
	rig_stop();
}
END_TEST

START_TEST(a_unit_is_held_to_its_slots)
{
	start_copy("");
	rig.commands[0].operand[QNPU_IN0].stride[0] = _i;
	ck_assert_uint_eq(rig_run(1)->fault, QNPU_FAULT_PAGE);
	ck_assert_uint_eq(rig.data[0], 0);
	rig_stop();
}
END_TEST

START_TEST(a_reset_ends_a_unit_that_hangs)
{
	start_copy("hang");
	rig_submit(1);
	rig_await(SIM_COMMANDS, 1);
	ck_assert_uint_eq(rig_boot(), QNPU_STATE_RUNNING);
	ck_assert_uint_eq(rig.data[0], 0);
	rig_check_works();
	rig_stop();
}
END_TEST

START_TEST(a_whole_card_boots_and_runs_jobs)
{
	ck_assert_ptr_null(card_use_plugin(0, WHOLE_CARD, "2"));
	rig_power_on();
	for (int round = 0; round < 2; round++) {
		rig_enable();
		rig.submitted = 0;
		rig_write(QNPU_REG_SHARED_LO, rig_address(rig.shared));
		rig_write(QNPU_REG_SHARED_HI, rig_address(rig.shared) >> 32);
		rig_write(QNPU_REG_IMAGE_LO, rig_address(&rig.image->header));
		rig_write(QNPU_REG_IMAGE_HI, rig_address(&rig.image->header) >> 32);
		rig_write(QNPU_REG_CONTROL, QNPU_CONTROL_BOOT);
		while (rig_read(QNPU_REG_STATE) == QNPU_STATE_BOOTING)
			;
		ck_assert_uint_eq(rig_read(QNPU_REG_FW_VERSION), rig.image->header.version);
		for (int i = 1; i < QNPU_MAX_OPERANDS; i++)
			rig.slots[i] =
				(struct qnpu_slot){ .root = rig_address(rig.data), .size = 2 };
		rig_check_works();
		ck_assert_uint_eq(rig_get(SIM_BOOTS), 0);

		card_config_write(rig.card, rig_capability(PCI_CAP_ID_EXP) + PCI_EXP_DEVCTL, 2,
				  PCI_EXP_DEVCTL_BCR_FLR);
	}
	rig_stop();
}
END_TEST

START_TEST(a_bad_plugin_is_refused)
{
	ck_assert_ptr_nonnull(strstr(card_use_plugin(0, "libm.so.6", ""), "No such file"));
	ck_assert_ptr_nonnull(strstr(card_use_plugin(0, FIRMWARE_PATH, ""), "ELF"));
	ck_assert_str_eq(card_use_plugin(0, PLUGIN_PATH "/../lib/libqrt.so.1", ""),
			 "it does not define qnpu_sim_plugin");
	ck_assert_ptr_null(card_use_plugin(0, UNIT, ""));
	ck_assert_ptr_nonnull(strstr(card_use_plugin(0, UNIT, ""), "already replaces"));
	ck_assert_ptr_nonnull(strstr(card_use_plugin(0, WHOLE_CARD, ""), "already replaces"));
	ck_assert_ptr_null(card_use_plugin(1, WHOLE_CARD, ""));
}
END_TEST

/* Returns what follows the line, so that the order is checked too. */
static const char *logged(const char *log, const char *kind, uint64_t address, uint64_t value,
			  const char *name)
{
	char line[128];

	snprintf(line, sizeof(line), " 0 %s 0x%" PRIx64 " 0x%" PRIx64 "%s\n", kind, address, value,
		 name);
	log = strstr(log, line);
	ck_assert_msg(log, "the log lacks, or has too early:%s", line);
	return log + strlen(line);
}

START_TEST(the_log_shows_a_job_from_doorbell_to_interrupt)
{
	uint64_t done, table, source;
	const char *rest;
	size_t size;
	char *text;
	FILE *log = open_memstream(&text, &size);

	card_use_log(log);
	start_copy("");
	rig.commands[1] = square_command(3);
	done = rig_address(rig_run(2));
	table = rig.slots[1].root;
	rig_stop();
	fclose(log);

	ck_assert_int_eq(strncmp(text, "qnpu-bus-log 1\n0.", 17), 0);
	ck_assert_ptr_null(strstr(text, "config-write 0xe4"));
	rest = logged(text, "config-write", PCI_COMMAND, 6, "");
	rest = logged(rest, "bar-write", QNPU_MSIX_TABLE + 8, 0x4321, "");
	rest = logged(rest, "bar-read", QNPU_REG_STATE, QNPU_STATE_RUNNING, " STATE");
	rest = logged(rest, "bar-write", QNPU_REG_DOORBELL, 1, " DOORBELL");
	rest = logged(rest, "dma-read", rig_address(rig.commands), 2 * sizeof(*rig.commands), "");
	/* start_copy() took the first two pages of RAM, and mapped them in reverse. */
	source = rig_address(rig.shared) - 2 * QNPU_PAGE_SIZE;
	rest = logged(rest, "table-read", table + 8, source | QNPU_PTE_VALID, "");
	rest = logged(rest, "dma-read", source, 6, "");
	rest = logged(rest, "dma-write", rig_address(rig.data), 8, "");
	rest = logged(rest, "dma-read", rig_address(rig.data), QNPU_PAGE_SIZE, "");
	rest = logged(rest, "dma-write", rig_address(rig.data), 6, "");
	rest = logged(rest, "dma-write", done + offsetof(struct qnpu_completion, sequence), 4, "");
	logged(rest, "interrupt", 0x1fee00000, 0x4321, "");
	free(text);
}
END_TEST

SUITE(plugin)
{
	tcase_add_test(tc, a_unit_runs_its_commands_and_declines_others);
	tcase_add_loop_test(tc, a_unit_is_held_to_its_slots, 1, 3);
	tcase_add_test(tc, a_reset_ends_a_unit_that_hangs);
	tcase_add_test(tc, a_whole_card_boots_and_runs_jobs);
	tcase_add_test(tc, a_bad_plugin_is_refused);
	tcase_add_test(tc, the_log_shows_a_job_from_doorbell_to_interrupt);
}
