// SPDX-License-Identifier: MIT
/* A client. Its jobs are chains of sf16 sums, so every value and every count has one right answer. */
#include <qrt/qrt.h>
#include <stdlib.h>
#include <string.h>

#include "soak.h"

#define DEPTH 4 /* jobs in flight */
#define MAX_CHAIN 4
#define SHORT_COLS 40
#define MAX_COLS 1200
#define ELEMENTS (3 * PAGE / sizeof(int16_t))
#define BYTES (ELEMENTS * sizeof(int16_t))

/* A buffer, and the job that is writing to it. */
struct lane {
	struct qrt_buffer *buffer;
	void *pinned;
	struct qrt_job *job;
	uint64_t saturated;
	int16_t want[ELEMENTS];
};

struct visit {
	struct watch watch;
	bool over;
	struct qrt_context *context;
	struct lane input, lanes[DEPTH];
	uint64_t saturated;
	uint32_t faults;
};

/* A call may fail only because @card was unplugged. That ends the visit. */
static bool ok_on(struct visit *s, int card, enum qrt_status status)
{
	if (status && !disturbed(&s->watch, card))
		offend(STRAY_FAILURE, "card %d: %s", card, qrt_error_message());
	s->over |= !!status;
	return !status;
}

static bool ok(struct visit *s, enum qrt_status status)
{
	return ok_on(s, s->watch.card, status);
}

/* While one card is out the other is npu0, so any unplug can spoil an attempt. */
static struct qrt_context *open_card(struct visit *s, int card)
{
	struct qrt_device_info info = { .size = sizeof(info) };
	struct qrt_context *context = NULL;

	for (int index = card; index >= 0; index--) {
		if (!qrt_context_open(text("npu%d", index), NULL, &context) &&
		    !qrt_context_get_info(context, &info) &&
		    !strcmp(info.pci_address, card_address(card)))
			return context;
		qrt_context_close(context);
		context = NULL;
	}
	if (!disturbed(&s->watch, 0) && !disturbed(&s->watch, 1))
		offend(STRAY_FAILURE, "cannot open card %d: %s", card, qrt_error_message());
	s->over = true;
	return NULL;
}

/* The other card's buffer, which must stay usable whatever becomes of that card. */
static void borrow(struct visit *s, struct lane *lane)
{
	int other = !s->watch.card, fd = -1;
	struct qrt_context *context = open_card(s, other);
	struct qrt_buffer *lent = NULL;

	if (context && ok_on(s, other, qrt_buffer_create(context, BYTES, &lent)) &&
	    ok_on(s, other, qrt_buffer_export(lent, &fd))) {
		enum qrt_status status = qrt_buffer_import(s->context, fd, 0, &lane->buffer);

		ok_on(s, disturbed(&s->watch, other) ? other : s->watch.card, status);
		close(fd);
	}
	qrt_buffer_release(lent);
	qrt_context_close(context);
}

static void lane_close(struct lane *lane)
{
	qrt_buffer_release(lane->buffer);
	if (lane->pinned)
		munmap(lane->pinned, BYTES);
	memset(lane, 0, sizeof(*lane));
}

static bool lane_open(struct visit *s, struct lane *lane)
{
	unsigned long kind = random_below(8);

	if (kind == 0) {
		borrow(s, lane);
	} else if (kind < 4) {
		lane->pinned = map_anonymous(BYTES, MAP_PRIVATE);
		ok(s, qrt_buffer_register(s->context, lane->pinned, BYTES, 0, &lane->buffer));
	} else {
		ok(s, qrt_buffer_create(s->context, BYTES, &lane->buffer));
	}
	return !s->over;
}

static struct qnpu_operand operand(uint16_t slot, size_t first)
{
	return (struct qnpu_operand){ slot, QNPU_DTYPE_SF16, .offset = first * sizeof(int16_t),
				      .stride = { 0, 1 } };
}

static void predict(struct lane *lane, size_t first, const int16_t *in, size_t cols, int sign)
{
	for (size_t i = 0; i < cols; i++) {
		int exact = lane->want[first + i] + sign * in[i];
		int clamped = exact > INT16_MAX ? INT16_MAX : exact < INT16_MIN ? INT16_MIN : exact;

		lane->saturated += clamped != exact;
		lane->want[first + i] = clamped;
	}
}

/* It works in place, so a job that ran twice, or never, leaves wrong values. */
static void start_job(struct visit *s, struct lane *lane)
{
	struct qrt_cmdlist *list = NULL;
	uint16_t in = 0, out = 0;

	require(!qrt_cmdlist_create(s->context, &list));
	require(!qrt_cmdlist_bind(list, s->input.buffer, &in));
	require(!qrt_cmdlist_bind(list, lane->buffer, &out));
	lane->saturated = 0;
	for (unsigned long n = 1 + random_below(MAX_CHAIN); n--;) {
		/* The guest predicts each element slowly, so most rows are short. */
		size_t cols = 1 + random_below(random_below(16) ? SHORT_COLS : MAX_COLS);
		size_t to = random_below(ELEMENTS - cols + 1);
		size_t from = random_below(ELEMENTS - cols + 1);
		bool add = random_below(2);
		struct qnpu_cmd cmd = {
			.opcode = add ? QNPU_OP_SF_ADD : QNPU_OP_SF_SUB,
			.rows = 1,
			.cols = cols,
			.operand = { operand(out, to), operand(out, to), operand(in, from) },
		};

		require(!qrt_cmdlist_append(list, &cmd));
		predict(lane, to, s->input.want + from, cols, add ? 1 : -1);
	}
	ok(s, qrt_cmdlist_submit(list, &lane->job));
	qrt_cmdlist_release(list);
}

/* Some jobs are first awaited through their fences, which must signal too. */
static struct qrt_job_result await_job(struct visit *s, struct qrt_job *job)
{
	struct qrt_job_result result = { .size = sizeof(result) };
	bool lost = false;
	int fd = -1;

	if (!random_below(8) && ok(s, qrt_job_get_fd(job, &fd))) {
		lost = !is_readable(fd, WAIT_MS);
		close(fd);
	}
	if (lost || qrt_job_wait(job, WAIT_MS * 1000000ll, &result) == QRT_ERR_TIMEOUT) {
		offend(LOST_COMPLETION, "card %d: a job has not ended in %d ms", s->watch.card,
		       WAIT_MS);
		_exit(0);
	}
	return result;
}

static void finish_job(struct visit *s, struct lane *lane)
{
	struct qrt_job_result result = await_job(s, lane->job);
	const void *data = qrt_buffer_get_data(lane->buffer);

	qrt_job_release(lane->job);
	lane->job = NULL;
	if (result.fault == QRT_FAULT_HANG) {
		ledger->hung++;
		s->faults |= 1u << QRT_FAULT_HANG;
		memcpy(lane->want, data, BYTES);
	} else if (result.fault) {
		ledger->cut_off += disturbed(&s->watch, s->watch.card);
		ok(s, QRT_ERR_DEVICE);
	} else if (memcmp(data, lane->want, BYTES) != 0 ||
		   result.events[QRT_EVENT_SATURATED] != lane->saturated) {
		offend(WRONG_RESULT, "card %d: a job gave wrong values or counts", s->watch.card);
	} else {
		s->saturated += lane->saturated;
		ledger->checked++;
	}
}

static void run_jobs(struct visit *s)
{
	for (unsigned long n = random_below(VISIT_JOBS); n-- && !s->over && !ledger->stop;) {
		struct lane *lane = &s->lanes[n % DEPTH];

		if (lane->job)
			finish_job(s, lane);
		if (!random_below(32))
			lane_close(lane);
		if (!s->over && (lane->buffer || lane_open(s, lane)))
			start_job(s, lane);
	}
	for (int i = 0; i < DEPTH; i++)
		if (s->lanes[i].job)
			finish_job(s, &s->lanes[i]);
}

/* The context's status must hold all that its own jobs met, and nothing of another's. */
static void check_status(struct visit *s)
{
	struct qrt_sticky_status status = { .size = sizeof(status) };

	if (s->over || ledger->offences[WRONG_RESULT] ||
	    !ok(s, qrt_context_read_status(s->context, 0, 0, &status)))
		return;
	if (status.faults != s->faults || status.counts[QRT_EVENT_SATURATED] != s->saturated)
		offend(WRONG_RESULT, "card %d: the sticky status is not that of the jobs",
		       s->watch.card);
}

/* Every job has been reported over, so a card that has gone must leave this memory alone. */
static void check_canary(struct visit *s)
{
	for (struct lane *lane = s->lanes; lane < s->lanes + DEPTH; lane++) {
		memset(lane->want, 0xca, BYTES);
		if (lane->buffer)
			memcpy(qrt_buffer_get_data(lane->buffer), lane->want, BYTES);
	}
	usleep(100000);
	for (struct lane *lane = s->lanes; lane < s->lanes + DEPTH; lane++)
		if (lane->buffer &&
		    memcmp(qrt_buffer_get_data(lane->buffer), lane->want, BYTES) != 0)
			offend(WRONG_RESULT, "card %d wrote to memory after its job ended",
			       s->watch.card);
}

static void run_visit(int card)
{
	struct visit s = { .watch = { card, { ledger->epoch[0], ledger->epoch[1] } } };
	struct qrt_device_info info = { .size = sizeof(info) };
	unsigned long kind = random_below(4);

	s.context = open_card(&s, card);
	if (s.context && kind == 0) {
		if (ok(&s, qrt_context_get_info(s.context, &info)))
			memory_visit(&s.watch, info.node);
	} else if (s.context && kind == 1) {
		weights_visit(&s.watch, s.context);
	} else if (s.context && lane_open(&s, &s.input)) {
		struct buffer values = { .size = BYTES, .data = (uint16_t *)s.input.want };

		buffer_scramble(&values, lrand48());
		memcpy(qrt_buffer_get_data(s.input.buffer), s.input.want, BYTES);
		run_jobs(&s);
		check_status(&s);
	}
	if (s.over)
		check_canary(&s);
	for (int i = 0; i < DEPTH; i++)
		lane_close(&s.lanes[i]);
	lane_close(&s.input);
	qrt_context_close(s.context);
}

void client_run(int card)
{
	while (!ledger->stop)
		run_visit(card);
}
