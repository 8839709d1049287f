// SPDX-License-Identifier: MIT
/* The card's own memory, through the real firmware. */
#include <linux/pci_regs.h>

#include "rig.h"

#define LOCAL (QNPU_SLOT_LOCAL | QNPU_SLOT_WRITE)
#define MEMORY (1ull << 30)
#define LAST_PAGE (MEMORY - QNPU_PAGE_SIZE)

static void write_last_page(void)
{
	rig.slots[0] = (struct qnpu_slot){ LAST_PAGE, QNPU_PAGE_SIZE, 0, LOCAL, 0 };
	rig.commands[0] = fill_command(QNPU_PAGE_SIZE / 2, 0x1234);
	ck_assert_uint_eq(rig_run(1)->fault, QNPU_FAULT_NONE);
}

/* The last element of the memory, through a slot with these flags. */
static uint16_t read_last(uint32_t flags)
{
	rig.slots[0] = (struct qnpu_slot){ rig_address(rig.data), 4, 0, QNPU_SLOT_WRITE, 0 };
	rig.slots[1] = (struct qnpu_slot){ LAST_PAGE, QNPU_PAGE_SIZE, 0, flags, 0 };
	rig.commands[0] = qnpu_cmd_transfer(0, 4, QNPU_REF_MAX_WORK);
	rig.commands[0].operand[QNPU_IN0].offset = QNPU_PAGE_SIZE - 4;
	ck_assert_uint_eq(rig_run(1)->fault, QNPU_FAULT_NONE);
	return rig.data[1];
}

START_TEST(it_holds_data_until_it_is_zeroed)
{
	uint64_t before = rig_get(SIM_BUS_BYTES);

	ck_assert_uint_eq(rig_read(QNPU_REG_MEMORY_PAGES), MEMORY / QNPU_PAGE_SIZE);
	write_last_page();
	ck_assert_uint_eq(rig_get(SIM_BUS_BYTES) - before,
			  sizeof(struct qnpu_descriptor) + QNPU_MAX_OPERANDS * sizeof(*rig.slots) +
				  sizeof(*rig.commands) + sizeof(struct qnpu_completion));
	ck_assert_uint_eq(read_last(QNPU_SLOT_LOCAL), 0x1234);
	ck_assert_uint_eq(read_last(QNPU_SLOT_LOCAL | QNPU_SLOT_ZERO), 0);
}
END_TEST

START_TEST(only_a_parked_card_keeps_it)
{
	uint32_t power = rig_capability(PCI_CAP_ID_PM) + PCI_PM_CTRL;

	write_last_page();
	rig_write(QNPU_REG_CONTROL, QNPU_CONTROL_PARK);
	card_config_write(rig.card, power, 2, 3);
	card_config_write(rig.card, power, 2, 0);
	rig_enable();
	ck_assert_uint_eq(rig_read(QNPU_REG_MEMORY_KEPT), 1);
	ck_assert_uint_eq(rig_boot(), QNPU_STATE_RUNNING);
	ck_assert_uint_eq(read_last(QNPU_SLOT_LOCAL), 0x1234);

	ck_assert_uint_eq(rig_reset(), QNPU_STATE_READY);
	ck_assert_uint_eq(rig_read(QNPU_REG_MEMORY_KEPT), 0);
	ck_assert_uint_eq(rig_boot(), QNPU_STATE_RUNNING);
	ck_assert_uint_ne(read_last(QNPU_SLOT_LOCAL), 0x1234);
}
END_TEST

static const struct qnpu_slot bad_slots[] = {
	{ LAST_PAGE, QNPU_PAGE_SIZE + 1, 0, LOCAL, 0 },
	{ MEMORY + QNPU_PAGE_SIZE, 0, 0, LOCAL, 0 },
	{ QNPU_PAGE_SIZE, ~0ull, 0, LOCAL, 0 },
	{ 2048, 2, 0, LOCAL, 0 },
	{ 0, 2, 1, LOCAL, 0 },
	{ 0, 2, 0, LOCAL | 8, 0 },
	{ 0, 2, 0, QNPU_SLOT_ZERO, 0 },
};

START_TEST(a_bad_slot_is_refused)
{
	rig.slots[1] = bad_slots[_i];
	ck_assert_uint_eq(rig_run(1)->fault, QNPU_FAULT_BAD_DESCRIPTOR);
	ck_assert_uint_eq(rig_get(SIM_COMMANDS), 0);
}
END_TEST

SUITE(memory)
{
	tcase_add_checked_fixture(tc, rig_start, rig_stop);
	tcase_add_test(tc, it_holds_data_until_it_is_zeroed);
	tcase_add_test(tc, only_a_parked_card_keeps_it);
	tcase_add_loop_test(tc, a_bad_slot_is_refused, 0, ARRAY_SIZE(bad_slots));
}
