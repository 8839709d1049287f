// SPDX-License-Identifier: MIT
/* Clients of the card's own memory: one through the ioctls, and one through libqrt's weights. */
#include <qrt/qrt.h>
#include <stdlib.h>
#include <string.h>

#include "soak.h"

#define ELEMENTS (PAGE / sizeof(uint16_t))
#define SIDE 32
#define BF16_ONE 0x3f80

struct tenant {
	const struct watch *watch;
	int fd;
	struct buffer on_card, out;
	uint32_t resets; /* of the card, before the buffer was made */
	uint16_t want[ELEMENTS];
};

static bool ok(const struct tenant *t, int error)
{
	if (error && !disturbed(t->watch, t->watch->card))
		offend(STRAY_FAILURE, "card %d: %s", t->watch->card, strerror(error));
	return !error;
}

static bool count_resets(const struct tenant *t, uint32_t *resets)
{
	struct qnpu_device_info info = { 0 };
	struct qnpu_query query = { QNPU_QUERY_DEVICE, sizeof(info), (uintptr_t)&info };
	int error = call(t->fd, DRM_IOCTL_QNPU_QUERY, &query);

	*resets = info.reset_count;
	return ok(t, error);
}

/* It takes the place of some other client's buffer, and must hold zeros. */
static bool renew(struct tenant *t)
{
	struct drm_gem_close old = { .handle = t->on_card.handle };

	memset(t->want, 0, PAGE);
	return (!old.handle || ok(t, call(t->fd, DRM_IOCTL_GEM_CLOSE, &old))) &&
	       count_resets(t, &t->resets) && ok(t, buffer_try_on_card(t->fd, PAGE, &t->on_card));
}

/* Fills a range of the buffer, and reads all of it back. */
static bool run_job(struct tenant *t)
{
	size_t count = 1 + random_below(64), first = random_below(ELEMENTS - count + 1);
	struct qnpu_wait wait = { .deadline_ns = now_ns() + WAIT_MS * 1000000ll };
	uint16_t value = 1 + random_below(UINT16_MAX);
	struct qnpu_cmd *fill;
	struct job job;
	uint32_t resets;

	job_init(&job);
	fill = job_fill(&job, &t->on_card, value);
	fill->cols = count;
	fill->operand[QNPU_OUT].offset = first * sizeof(value);
	job_copy(&job, &t->out, &t->on_card);
	while (count--)
		t->want[first + count] = value;
	if (!ok(t, call(t->fd, DRM_IOCTL_QNPU_SUBMIT, &job.args)))
		return false;
	wait.seqno = job.args.seqno;
	if (!ok(t, call(t->fd, DRM_IOCTL_QNPU_WAIT, &wait)))
		return false;

	switch (wait.result) {
	case QNPU_JOB_OK:
		if (memcmp(t->out.data, t->want, PAGE) != 0)
			offend(WRONG_RESULT, "card %d: its memory holds wrong values",
			       t->watch->card);
		ledger->checked++;
		ledger->on_card++;
		return random_below(32) || renew(t);
	case QNPU_JOB_HANG:
		ledger->hung++;
		return renew(t);
	case QNPU_JOB_MEMORY_LOST:
		ledger->lost++;
		if (count_resets(t, &resets) && resets == t->resets)
			offend(STRAY_FAILURE, "card %d lost memory with no reset", t->watch->card);
		return renew(t);
	default:
		ledger->cut_off++;
		return ok(t, EIO);
	}
}

void memory_visit(const struct watch *watch, const char *node)
{
	struct tenant t = { .watch = watch, .fd = open(node, O_RDWR | O_CLOEXEC) };
	void *page = map_anonymous(PAGE, MAP_PRIVATE);

	if (ok(&t, t.fd < 0 ? errno : buffer_pin(t.fd, page, PAGE, QNPU_PIN_WRITE, &t.out)) &&
	    renew(&t))
		for (unsigned long n = random_below(VISIT_JOBS / 2); n-- && !ledger->stop;)
			if (!run_job(&t))
				break;
	close(t.fd);
	munmap(page, PAGE);
}

static struct qrt_tensor *make_matrix(struct qrt_context *context, int64_t rows, uint16_t **data)
{
	struct qrt_tensor *tensor = NULL;

	if (!qrt_context_create_tensor(context, QRT_BFLOAT16, 2, (int64_t[]){ rows, SIDE },
				       &tensor))
		*data = memset(qrt_tensor_get_data(tensor), 0, rows * SIDE * sizeof(**data));
	return tensor;
}

/* A vector with a single 1 picks a column of the weights. A reset must not show at all. */
static enum qrt_status pick_column(struct qrt_context *context, const struct qrt_tensor *weights,
				   const uint16_t *values)
{
	size_t column = random_below(SIDE);
	uint16_t *picker = NULL;
	struct qrt_tensor *x = make_matrix(context, 1, &picker), *y = NULL;
	enum qrt_status status = QRT_ERR_DEVICE;

	if (picker) {
		picker[column] = BF16_ONE;
		status = qrt_nn_linear(context, x, weights, NULL, &y);
	}
	for (size_t row = 0; row < SIDE && !status; row++)
		if (((uint16_t *)qrt_tensor_get_data(y))[row] != values[row * SIDE + column])
			offend(WRONG_RESULT, "uploaded weights gave a wrong product");
	ledger->checked += !status;
	ledger->on_card += !status;
	qrt_tensor_release(x);
	qrt_tensor_release(y);
	return status;
}

void weights_visit(const struct watch *watch, struct qrt_context *context)
{
	struct qrt_sticky_status sticky = { .size = sizeof(sticky) };
	uint16_t *values = NULL;
	struct qrt_tensor *source = make_matrix(context, SIDE, &values), *weights = NULL;
	enum qrt_status status = QRT_ERR_DEVICE;

	for (int i = 0; values && i < SIDE * SIDE; i++)
		values[i] = BF16_ONE + random_below(1024);
	if (values)
		status = qrt_nn_upload(context, source, QRT_LAYOUT_DENSE, &weights);
	for (unsigned long n = random_below(VISIT_JOBS / 4); n-- && !status && !ledger->stop;)
		status = pick_column(context, weights, values);

	if (status && !qrt_context_read_status(context, 0, 0, &sticky) &&
	    sticky.faults == 1u << QRT_FAULT_HANG)
		ledger->hung++;
	else if (status && !disturbed(watch, watch->card))
		offend(STRAY_FAILURE, "card %d: %s", watch->card, qrt_error_message());
	qrt_tensor_release(weights);
	qrt_tensor_release(source);
}
