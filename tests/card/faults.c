// SPDX-License-Identifier: MIT
/* Each fault does what control.h says. If one did nothing, the driver's tests would prove nothing. */
#include <string.h>

#include "rig.h"

static void check_revives(void)
{
	ck_assert_uint_eq(rig_boot(), QNPU_STATE_RUNNING);
	rig_check_works();
}

START_TEST(hold_lasts_until_released)
{
	uint32_t idle_current = rig_read(QNPU_REG_CURRENT);

	rig_set(SIM_HOLD, 1);
	rig_submit(1);
	rig_submit(1);
	rig_await(SIM_STALLED, 1);
	ck_assert_uint_eq(rig_get(SIM_JOBS_STARTED), 1);
	ck_assert_uint_eq(rig.data[0], 0);
	ck_assert_uint_gt(rig_read(QNPU_REG_CURRENT), idle_current);

	rig_set(SIM_HOLD, 0);
	rig_await(SIM_INTERRUPTS, 2);
	ck_assert_uint_eq(rig.data[0], 0x3f80);
}
END_TEST

START_TEST(hang_strikes_after_skipped_jobs)
{
	rig_set(SIM_SKIP, 2);
	rig_set(SIM_HANG, 1);
	rig_check_works();
	rig_check_works();
	rig_submit(1);
	rig_await(SIM_STALLED, 1);
	ck_assert_uint_eq(rig_get(SIM_HANG), 0);
	ck_assert_uint_eq(rig_read(QNPU_REG_STATE), QNPU_STATE_RUNNING);
	ck_assert_uint_eq(rig_read(QNPU_REG_FW_JOB), 3);
	check_revives();
	ck_assert_uint_eq(rig_get(SIM_JOBS), 3);
}
END_TEST

START_TEST(crash_is_announced)
{
	rig_set(_i ? SIM_CRASH : SIM_CRASH_NOW, 1);
	rig_submit(1);
	rig_await(SIM_INTERRUPTS, 1);
	ck_assert_uint_eq(rig.shared->crash_cause, QNPU_CRASH_EXCEPTION);
	ck_assert_uint_eq(rig_read(QNPU_REG_STATE), QNPU_STATE_CRASHED);
	ck_assert_uint_eq(rig.data[0], 0);
	check_revives();
}
END_TEST

START_TEST(one_job_goes_wrong)
{
	rig_set(SIM_BUS_ERROR, 1);
	ck_assert_uint_eq(rig_run(1)->fault, QNPU_FAULT_BUS);
	rig_set(SIM_WRONG_RESULT, 1);
	ck_assert_uint_eq(rig_run(1)->fault, QNPU_FAULT_NONE);
	ck_assert_uint_eq(rig.data[0], 0x7f80);
	rig_set(SIM_WRONG_EVENTS, 1);
	ck_assert_uint_eq(rig_run(1)->events[QNPU_EVENT_INVALID], 1);
	rig_set(SIM_LOSE_COMPLETION, 1);
	ck_assert_uint_eq(rig_run(1)->sequence, 0);
	ck_assert_uint_eq(rig.data[0], 0x3f80);
	rig_check_works();
}
END_TEST

START_TEST(completions_are_repeated_and_invented)
{
	while (rig.submitted < QNPU_RING_ENTRIES - 2)
		rig_check_works();
	rig_set(SIM_REPEAT_COMPLETION, 1);
	rig_run(1);
	ck_assert_mem_eq(rig_completion(QNPU_RING_ENTRIES - 1), rig_completion(0),
			 sizeof(struct qnpu_completion));

	rig_set(SIM_INVENT_COMPLETION, 1);
	rig_run(1);
	ck_assert_uint_eq(rig_completion(1)->sequence, QNPU_RING_ENTRIES + 1);
	ck_assert_uint_ne(rig_completion(1)->tag, 1000 + QNPU_RING_ENTRIES + 1);
}
END_TEST

START_TEST(each_word_of_a_completion_can_lie)
{
	rig_set(SIM_FALSE_COMPLETION, SIM_ALWAYS);
	rig_set(SIM_FALSE_VALUE, 1u << 31);
	for (size_t word = 0; word <= sizeof(struct qnpu_completion) / 4; word++) {
		uint32_t words[sizeof(struct qnpu_completion) / 4];

		rig_set(SIM_FALSE_OFFSET, 4 * word);
		memcpy(words, rig_run(0), sizeof(words));
		for (size_t i = 0; i < ARRAY_SIZE(words); i++)
			ck_assert_int_eq(words[i] == 1u << 31, i == word);
	}
}
END_TEST

START_TEST(registers_and_the_log_can_lie)
{
	rig_set(SIM_FALSE_VALUE, ~0u);
	rig_set(SIM_FALSE_OFFSET, QNPU_REG_MAX_SLOTS);
	rig_set(SIM_FALSE_REGISTER, 1);
	ck_assert_uint_eq(rig_read(QNPU_REG_ID), QNPU_ID);
	ck_assert_uint_eq(rig_read(QNPU_REG_MAX_SLOTS), ~0u);
	ck_assert_uint_eq(rig_read(QNPU_REG_MAX_SLOTS), QNPU_REF_MAX_SLOTS);

	rig_set(SIM_FALSE_OFFSET, offsetof(struct qnpu_shared, log_head));
	rig_set(SIM_POKE, 1);
	ck_assert_uint_eq(rig.shared->log_head, ~0u);
	ck_assert_uint_eq(rig_get(SIM_INTERRUPTS), 1);
}
END_TEST

START_TEST(interrupts_are_lost_and_repeated)
{
	rig_set(SIM_LOSE_IRQ, 1);
	rig_submit(1);
	rig_await(SIM_LOSE_IRQ, 0);
	ck_assert_uint_eq(rig_completion(1)->sequence, 1);
	ck_assert_uint_eq(rig_get(SIM_INTERRUPTS), 0);

	rig_set(SIM_REPEAT_IRQ, 1);
	rig_set(SIM_SEND_IRQ, 1);
	ck_assert_uint_eq(rig_get(SIM_INTERRUPTS), 2);
}
END_TEST

START_TEST(card_dies_at_the_nth_read)
{
	rig_set(SIM_ONES_FROM, 3);
	ck_assert_uint_eq(rig_read(QNPU_REG_ID), QNPU_ID);
	ck_assert_uint_eq(rig_read(QNPU_REG_ID), QNPU_ID);
	ck_assert_uint_eq(rig_read(QNPU_REG_ID), ~0u);
	rig_write(QNPU_REG_SCRATCH, 5);
	ck_assert_uint_eq(rig_read(QNPU_REG_STATE), ~0u);

	rig_set(SIM_ONES_FROM, 0);
	ck_assert_uint_eq(rig_read(QNPU_REG_SCRATCH), 0);
	rig_check_works();

	rig_set(SIM_POWER_OFF, 1);
	ck_assert_uint_eq(rig_read(QNPU_REG_ID), ~0u);
	ck_assert_uint_eq(card_config_read(rig.card, 0, 4), ~0u);
}
END_TEST

START_TEST(reset_and_boot_can_fail)
{
	rig_set(SIM_FAIL_RESET, 1);
	ck_assert_uint_eq(rig_reset(), QNPU_STATE_RESETTING);
	rig_set(SIM_FAIL_BOOT, 1);
	ck_assert_uint_eq(rig_boot(), QNPU_STATE_CRASHED);
	rig_set(SIM_HANG_BOOT, 1);
	ck_assert_uint_eq(rig_boot(), QNPU_STATE_BOOTING);
	check_revives();
}
END_TEST

SUITE(faults)
{
	tcase_add_checked_fixture(tc, rig_start, rig_stop);
	tcase_add_test(tc, hold_lasts_until_released);
	tcase_add_test(tc, hang_strikes_after_skipped_jobs);
	tcase_add_loop_test(tc, crash_is_announced, 0, 2);
	tcase_add_test(tc, one_job_goes_wrong);
	tcase_add_test(tc, completions_are_repeated_and_invented);
	tcase_add_test(tc, each_word_of_a_completion_can_lie);
	tcase_add_test(tc, registers_and_the_log_can_lie);
	tcase_add_test(tc, interrupts_are_lost_and_repeated);
	tcase_add_test(tc, card_dies_at_the_nth_read);
	tcase_add_test(tc, reset_and_boot_can_fail);
}
