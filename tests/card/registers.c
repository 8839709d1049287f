// SPDX-License-Identifier: MIT
/* The simulated card's registers, boot, interrupt and PCI behaviour. */
#include <engine/engine.h>
#include <linux/pci_regs.h>
#include <string.h>

#include "rig.h"

#define ROW(name, offset, access, description) { offset, QNPU_ACCESS_##access },
static const struct {
	uint32_t offset;
	uint32_t access;
} registers[] = { QNPU_REGISTERS(ROW) };

START_TEST(identifies_itself)
{
	ck_assert_uint_eq(card_config_read(rig.card, PCI_VENDOR_ID, 4), 0x4e501234);
	ck_assert_uint_eq(card_config_read(rig.card, PCI_CLASS_DEVICE, 2), 0x1200);
	card_config_write(rig.card, PCI_BASE_ADDRESS_0, 4, ~0u);
	ck_assert_uint_eq(card_config_read(rig.card, PCI_BASE_ADDRESS_0, 4), 0xffffc004);
	ck_assert_uint_eq(card_config_read(rig.card, 254, 4), ~0u);

	ck_assert_uint_eq(rig_read(QNPU_REG_ID), QNPU_ID);
	ck_assert_uint_eq(rig_read(QNPU_REG_CAPS), QRT_ENGINE_CAPS | QNPU_CAP_MEMORY);
	ck_assert_uint_eq(rig_read(QNPU_REG_SERIAL_HI), 0x11223344);
	ck_assert_uint_eq(rig_read(QNPU_REG_STATE), QNPU_STATE_READY);
	ck_assert_uint_eq(rig_read(QNPU_REG_FW_VERSION), 0);
	ck_assert_uint_eq(rig_read(QNPU_REG_SCRATCH + 0x1000), 0);
}
END_TEST

START_TEST(access_is_as_listed_and_reset_clears)
{
	const uint32_t pattern = 0xa5a5a5a5;

	for (size_t i = 0; i < ARRAY_SIZE(registers); i++)
		rig_write(registers[i].offset, pattern);
	for (size_t i = 0; i < ARRAY_SIZE(registers); i++)
		ck_assert_int_eq(rig_read(registers[i].offset) == pattern,
				 registers[i].access == QNPU_ACCESS_RW);

	ck_assert_uint_eq(rig_reset(), QNPU_STATE_READY);
	for (size_t i = 0; i < ARRAY_SIZE(registers); i++)
		if (registers[i].access != QNPU_ACCESS_RO)
			ck_assert_uint_eq(rig_read(registers[i].offset), 0);
}
END_TEST

START_TEST(masked_interrupt_waits)
{
	rig_write(QNPU_REG_IRQ_TEST, 0);
	ck_assert_uint_eq(rig_get(SIM_INTERRUPTS), 1);

	rig_write(QNPU_MSIX_TABLE + PCI_MSIX_ENTRY_VECTOR_CTRL, PCI_MSIX_ENTRY_CTRL_MASKBIT);
	rig_write(QNPU_REG_IRQ_TEST, 0);
	rig_write(QNPU_REG_IRQ_TEST, 0);
	ck_assert_uint_eq(rig_get(SIM_INTERRUPTS), 1);
	ck_assert_uint_eq(rig_read(QNPU_MSIX_PBA), 1);

	rig_write(QNPU_MSIX_TABLE + PCI_MSIX_ENTRY_VECTOR_CTRL, 0);
	ck_assert_uint_eq(rig_get(SIM_INTERRUPTS), 2);
	ck_assert_uint_eq(rig_read(QNPU_MSIX_PBA), 0);
}
END_TEST

START_TEST(boots_and_runs_at_the_promised_cost)
{
	ck_assert_uint_eq(rig_boot(), QNPU_STATE_RUNNING);
	ck_assert_uint_eq(rig_read(QNPU_REG_FW_VERSION), rig.image->header.version);
	ck_assert_uint_eq(rig_read(QNPU_REG_MAX_WORK_LO), QNPU_REF_MAX_WORK);
	ck_assert_uint_eq(rig_read(QNPU_REG_BUSY_LO), 0);

	rig_set(SIM_READS, 0);
	rig_set(SIM_WRITES, 0);
	for (int i = 0; i < 3 * QNPU_RING_ENTRIES; i++)
		rig_check_works();
	ck_assert_uint_eq(rig_get(SIM_READS), 0);
	ck_assert_uint_eq(rig_get(SIM_WRITES), rig.submitted);
	ck_assert_uint_eq(rig_get(SIM_INTERRUPTS), rig.submitted);
	ck_assert_uint_eq(rig_get(SIM_JOBS), rig.submitted);
	ck_assert_uint_eq(rig_get(SIM_COMMANDS), 2 * rig.submitted);
	ck_assert_uint_eq(rig_read(QNPU_REG_FW_JOB), rig.submitted);
	ck_assert_uint_gt(rig_read(QNPU_REG_BUSY_LO), 0);
}
END_TEST

static void check_crash(enum qnpu_crash_cause cause)
{
	ck_assert_uint_eq(rig_boot(), QNPU_STATE_CRASHED);
	ck_assert_uint_eq(rig_read(QNPU_REG_CRASH_CAUSE), cause);
	ck_assert_uint_eq(rig.shared->crash_cause, cause);
	ck_assert_uint_eq(rig_get(SIM_INTERRUPTS), 1);
}

static void check_recovers(void)
{
	image_load(rig.image);
	ck_assert_uint_eq(rig_boot(), QNPU_STATE_RUNNING);
	rig_check_works();
}

START_TEST(boot_rom_checks_the_image)
{
	rig.image->payload[100] ^= 1;
	if (_i)
		rig.image->size = ~0u;
	check_crash(QNPU_CRASH_IMAGE);
	ck_assert_uint_eq(rig_read(QNPU_REG_CRASH_DETAIL),
			  _i ? QNPU_FW_BAD_SIZE : QNPU_FW_BAD_CHECKSUM);
	check_recovers();
}
END_TEST

static const struct {
	uint32_t instruction;
	enum qnpu_crash_cause cause;
} programs[] = {
	{ 0x00000000, QNPU_CRASH_EXCEPTION }, /* illegal */
	{ 0xffc02283, QNPU_CRASH_EXCEPTION }, /* lw t0, -4(zero) */
	{ 0x0000006f, QNPU_CRASH_WATCHDOG }, /* j . */
};

/* The card runs the image that it was given, not a firmware of its own. */
START_TEST(bad_firmware_crashes)
{
	memcpy(rig.image->payload, &programs[_i].instruction, sizeof(uint32_t));
	image_seal(rig.image);
	check_crash(programs[_i].cause);
	check_recovers();
}
END_TEST

START_TEST(no_dma_without_bus_mastering)
{
	card_config_write(rig.card, PCI_COMMAND, 2, PCI_COMMAND_MEMORY);
	ck_assert_uint_eq(rig_boot(), QNPU_STATE_CRASHED);
	ck_assert_uint_eq(rig_read(QNPU_REG_CRASH_CAUSE), QNPU_CRASH_BUS);
	ck_assert_uint_eq(rig.shared->crash_cause, 0);
	ck_assert_uint_eq(rig_get(SIM_INTERRUPTS), 0);
}
END_TEST

enum reset {
	BY_REGISTER,
	BY_FLR,
	BY_D3,
	BY_BUS,
	RESET_KINDS
};

static void reset(enum reset kind)
{
	uint32_t power = rig_capability(PCI_CAP_ID_PM) + PCI_PM_CTRL;

	if (kind == BY_REGISTER) {
		rig_reset();
		return;
	}
	if (kind == BY_FLR)
		card_config_write(rig.card, rig_capability(PCI_CAP_ID_EXP) + PCI_EXP_DEVCTL, 2,
				  PCI_EXP_DEVCTL_BCR_FLR);
	if (kind == BY_D3) {
		card_config_write(rig.card, power, 2, 3);
		ck_assert_uint_eq(rig_read(QNPU_REG_ID), ~0u);
		card_config_write(rig.card, power, 2, 0);
	}
	if (kind == BY_BUS)
		card_bus_reset(rig.card);
	ck_assert_uint_eq(card_config_read(rig.card, PCI_COMMAND, 2), 0);
	rig_enable();
}

START_TEST(reset_abandons_the_running_job)
{
	ck_assert_uint_eq(rig_boot(), QNPU_STATE_RUNNING);
	rig_set(SIM_HOLD, 1);
	rig_submit(1);
	rig_await(SIM_STALLED, 1);

	reset(_i);
	rig_set(SIM_HOLD, 0);
	ck_assert_uint_eq(rig_read(QNPU_REG_STATE), QNPU_STATE_READY);
	ck_assert_uint_eq(rig_read(QNPU_REG_FW_JOB), 0);
	ck_assert_uint_eq(rig_get(SIM_FLRS), _i == BY_FLR);
	ck_assert_uint_eq(rig_get(SIM_SLEEPS), _i == BY_D3);
	ck_assert_uint_eq(rig_completion(1)->sequence, 0);
	ck_assert_uint_eq(rig.data[0], 0);
	check_recovers();
}
END_TEST

SUITE(registers)
{
	tcase_add_checked_fixture(tc, rig_power_on, rig_stop);
	tcase_add_test(tc, identifies_itself);
	tcase_add_test(tc, access_is_as_listed_and_reset_clears);
	tcase_add_test(tc, masked_interrupt_waits);
	tcase_add_test(tc, boots_and_runs_at_the_promised_cost);
	tcase_add_loop_test(tc, boot_rom_checks_the_image, 0, 2);
	tcase_add_loop_test(tc, bad_firmware_crashes, 0, ARRAY_SIZE(programs));
	tcase_add_test(tc, no_dma_without_bus_mastering);
	tcase_add_loop_test(tc, reset_abandons_the_running_job, 0, RESET_KINDS);
}
