// SPDX-License-Identifier: MIT
/* The simulated card's way to its operands, against the engine on plain memory. */
#include <engine/engine.h>
#include <qrt/qrt.h>
#include <stdio.h>
#include <string.h>

#include "../fuzz/draw.h"
#include "rig.h"

#define SLOTS 3
#define PAGES 64
#define SIZE (PAGES * QNPU_PAGE_SIZE - 6)

static uint8_t *pages[SLOTS][PAGES];
static uint8_t flat[SLOTS][PAGES][QNPU_PAGE_SIZE] __attribute__((aligned(16)));

/* The buffers' pages are interleaved, and run backwards. */
static void scatter(struct source *source)
{
	for (int page = PAGES; page--;)
		for (int slot = 0; slot < SLOTS; slot++) {
			pages[slot][page] = rig_pages(1);
			for (size_t i = 0; i < QNPU_PAGE_SIZE; i++)
				flat[slot][page][i] = draw_byte(source) & (i % 2 ? 0xbf : 0xff);
			memcpy(pages[slot][page], flat[slot][page], QNPU_PAGE_SIZE);
		}

	for (int slot = 0; slot < SLOTS; slot++) {
		rig.slots[slot] = (struct qnpu_slot){ 0, SIZE, 1 + slot, QNPU_SLOT_WRITE, 0 };
		for (int page = 0; page < PAGES; page++)
			rig_map(&rig.slots[slot], page * QNPU_PAGE_SIZE, pages[slot][page]);
	}
}

static bool same_memory(void)
{
	for (int slot = 0; slot < SLOTS; slot++)
		for (int page = 0; page < PAGES; page++)
			if (memcmp(pages[slot][page], flat[slot][page], QNPU_PAGE_SIZE) != 0)
				return false;
	return true;
}

/* Returns how many values were clipped. */
static uint64_t run_random_jobs(uint64_t seed)
{
	const struct qnpu_slot_info info = { SIZE, QNPU_SLOT_WRITE };
	const struct qnpu_slot_info infos[SLOTS] = { info, info, info };
	const struct qnpu_validator v = { infos, SLOTS, QRT_ENGINE_CAPS, 1 << 21, 0 };
	void *buffers[SLOTS] = { flat[0], flat[1], flat[2] };
	struct source source = { .seed = seed };
	uint64_t clipped = 0;

	scatter(&source);
	for (int job = 0; job < 100; job++) {
		uint64_t events[QNPU_MAX_EVENTS] = { 0 };
		const struct qnpu_completion *done;

		for (int i = 0; i < 4; i++) {
			while (!draw_command(&source, &v, qnpu_cmd_validate, &rig.commands[i]))
				;
			ck_assert(!qrt_engine_run(&rig.commands[i], buffers, events));
		}
		done = rig_run(4);
		ck_assert_uint_eq(done->fault, QNPU_FAULT_NONE);
		ck_assert_mem_eq(done->events, events, sizeof(events));
		ck_assert_msg(same_memory(), "job %d left other bytes than the engine", job);
		clipped += events[QNPU_EVENT_CLIPPED];
	}
	return clipped;
}

START_TEST(random_jobs_match_the_engine)
{
	ck_assert_uint_eq(run_random_jobs(1 + _i), 0);
}
END_TEST

START_TEST(analog_card_matches_the_engine_under_the_same_model)
{
	static const float table[] = { 1, 0.25f, -0.75f };
	const struct qrt_analog_params params = { sizeof(params), 6, 7, 0.02, 0.5, 9, table,
						  .tcos_count = 3 };
	struct qrt_config config = { .size = sizeof(config) };
	struct qrt_analog *on_card;

	ck_assert(!qrt_analog_create(&params, &on_card));
	ck_assert(!qrt_analog_create(&params, &config.analog));
	ck_assert(!qrt_config_set(&config));
	card_use_analog(on_card);
	card_bus_reset(rig.card);
	rig_enable();
	ck_assert_uint_eq(rig_boot(), QNPU_STATE_RUNNING);
	ck_assert_uint_eq(rig_read(QNPU_REG_CAPS),
			  (QRT_ENGINE_CAPS | QNPU_CAP_MEMORY) & ~QNPU_CAP_EXACT_COS);
	ck_assert_uint_gt(run_random_jobs(7), 0);
	qrt_analog_release(config.analog);
}
END_TEST

#define GIB (1ull << 30)

/*
 * Slot 1 is 1 TiB, of which only four pages exist. Each holds its own index. They lie on both sides
 * of 512 GiB, where the top table's second entry begins, but close to it: the card reserves address
 * space for a whole view, and under ThreadSanitizer a program may have well under 1 TiB of it.
 */
#define SPARSE_STEP (16 * GIB)
#define SPARSE_PAGE(i) (480 * GIB + SPARSE_STEP * (i))

static void map_sparse(void)
{
	rig.slots[1] = (struct qnpu_slot){ 0, 1024 * GIB, 4, QNPU_SLOT_WRITE, 0 };
	for (int i = 0; i < 4; i++) {
		pages[1][i] = rig_pages(1);
		pages[1][i][0] = 10 + i;
		rig_map(&rig.slots[1], SPARSE_PAGE(i), pages[1][i]);
	}
	rig.commands[0] = fill_command(4, 0);
	rig.commands[0].opcode = QNPU_OP_COPY;
	rig.commands[0].operand[QNPU_IN0] = (struct qnpu_operand){
		.slot = 1,
		.dtype = QNPU_DTYPE_BF16,
		.offset = SPARSE_PAGE(3),
		.stride = { 0, -(int64_t)(SPARSE_STEP / sizeof(uint16_t)) },
	};
}

START_TEST(sparse_view_touches_only_its_pages)
{
	map_sparse();
	rig.commands[1] = fill_command(4, 0x0707);
	rig.commands[1].operand[QNPU_OUT] = rig.commands[0].operand[QNPU_IN0];
	ck_assert_uint_eq(rig_run(2)->fault, QNPU_FAULT_NONE);
	ck_assert_mem_eq(rig.data, ((uint16_t[]){ 13, 12, 11, 10, 0 }), 10);
	for (int i = 0; i < 4; i++)
		ck_assert_mem_eq(pages[1][i], "\7\7\0", 3);
}
END_TEST

START_TEST(window_touches_only_its_pixels)
{
	struct qnpu_cmd *cmd = rig.commands;

	map_sparse();
	cmd->flags = QNPU_CMD_WINDOW;
	cmd->operand[QNPU_IN0].offset = SPARSE_PAGE(0);
	cmd->operand[QNPU_IN0].stride[0] = 1 << 20;
	cmd->operand[QNPU_IN0].stride[1] = 1;
	cmd->param.window = (struct qnpu_window){
		.channels = 1,
		.size = { 1 << 15, 1 << 20 },
		.kernel = { 1, 1 },
		.step = { 1 << 13, 1 },
		.origin = { -(1 << 13), 0 },
		.spacing = { 1, 1 },
		.positions_per_row = 1,
	};
	ck_assert_uint_eq(rig_run(1)->fault, QNPU_FAULT_NONE);
	ck_assert_mem_eq(rig.data, ((uint16_t[]){ 0, 10, 11, 12 }), 8);
}
END_TEST

START_TEST(missing_page_faults)
{
	const struct qnpu_completion *done;

	map_sparse();
	rig.commands[1] = _i ? fill_command(4, 0) : rig.commands[0];
	rig.commands[1].operand[_i ? QNPU_OUT : QNPU_IN0] = rig.commands[0].operand[QNPU_IN0];
	rig.commands[1].operand[_i ? QNPU_OUT : QNPU_IN0].offset += QNPU_PAGE_SIZE;
	done = rig_run(2);
	ck_assert_uint_eq(done->fault, QNPU_FAULT_PAGE);
	ck_assert_uint_eq(done->command, 1);
	rig_check_works();
}
END_TEST

START_TEST(address_outside_memory_is_a_stray)
{
	ck_assert(freopen("/dev/null", "w", stderr));
	rig.slots[0].root = 0x1000;
	rig.slots[0].levels = _i;
	ck_assert_uint_eq(rig_run(1)->fault, QNPU_FAULT_BUS);
	ck_assert_uint_eq(rig_get(SIM_STRAYS), 1);
	rig_set(SIM_STRAYS, 0);
	rig_check_works();
}
END_TEST

START_TEST(events_belong_to_their_job)
{
	bool counters = _i;

	rig_set(SIM_NO_EVENTS, !counters);
	ck_assert_uint_eq(rig_boot(), QNPU_STATE_RUNNING);
	ck_assert_int_eq(!!(rig_read(QNPU_REG_CAPS) & QNPU_CAP_EVENTS), counters);

	rig.commands[0] = fill_command(5, 0x7f00);
	rig.commands[1] = square_command(5);
	ck_assert_uint_eq(rig_run(2)->events[QNPU_EVENT_OVERFLOW], counters ? 5 : 0);
	ck_assert_uint_eq(rig.data[4], 0x7f80);
	rig_check_works();
}
END_TEST

START_TEST(largest_job_feeds_the_watchdog)
{
	for (int i = 0; i < QNPU_REF_MAX_COMMANDS; i++)
		rig.commands[i] = square_command(1);
	for (int i = 0; i < QNPU_RING_ENTRIES; i++)
		rig_submit(QNPU_REF_MAX_COMMANDS);
	while (rig_get(SIM_INTERRUPTS) < QNPU_RING_ENTRIES) {
		ck_assert_uint_eq(rig_read(QNPU_REG_STATE), QNPU_STATE_RUNNING);
		usleep(1000);
	}
	ck_assert_uint_eq(rig_get(SIM_COMMANDS), QNPU_RING_ENTRIES * QNPU_REF_MAX_COMMANDS);
}
END_TEST

SUITE(datapath)
{
	tcase_add_checked_fixture(tc, rig_start, rig_stop);
	tcase_add_loop_test(tc, random_jobs_match_the_engine, 0, 8);
	tcase_add_test(tc, analog_card_matches_the_engine_under_the_same_model);
	tcase_add_test(tc, sparse_view_touches_only_its_pages);
	tcase_add_test(tc, window_touches_only_its_pixels);
	tcase_add_loop_test(tc, missing_page_faults, 0, 2);
	tcase_add_loop_test(tc, address_outside_memory_is_a_stray, 0, 2);
	tcase_add_loop_test(tc, events_belong_to_their_job, 0, 2);
	tcase_add_test(tc, largest_job_feeds_the_watchdog);
}
