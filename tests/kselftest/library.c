// SPDX-License-Identifier: MIT
/* What libqrt does for dma-bufs and for weights, as only the driver and the card can show it. */
#include <linux/dma-buf.h>
#include <qrt/qrt.h>

#include "fixture.h"

CARD_FIXTURE(library);

CARD_FIXTURE(import);

FIXTURE_VARIANT(import)
{
	const char *device;
};

FIXTURE_VARIANT_ADD(import, card){ "npu0" };
FIXTURE_VARIANT_ADD(import, emulator){ "emu" };

/* Another user of the dma-buf, who keeps its rules, must see what the library's user wrote. */
TEST_F(import, access_to_an_imported_buffer_is_announced_to_its_exporter)
{
	struct dma_buf_sync start = { DMA_BUF_SYNC_START | DMA_BUF_SYNC_READ };
	struct dma_buf_sync end = { DMA_BUF_SYNC_END | DMA_BUF_SYNC_READ };
	struct buffer theirs = { .size = PAGE }, ours = { .size = PAGE };
	int dmabuf = make_udmabuf(PAGE, &theirs.data);
	struct qrt_context *context;
	struct qrt_buffer *buffer;

	ASSERT_EQ(QRT_OK, qrt_context_open(variant->device, NULL, &context));
	ASSERT_EQ(QRT_OK, qrt_buffer_import(context, dmabuf, 0, &buffer));
	ours.data = qrt_buffer_get_data(buffer);
	for (int value = 1; value <= 3; value++) {
		ASSERT_EQ(QRT_OK, qrt_buffer_begin_access(buffer, true));
		buffer_set(&ours, value);
		ASSERT_EQ(QRT_OK, qrt_buffer_end_access(buffer));

		ASSERT_EQ(0, call(dmabuf, DMA_BUF_IOCTL_SYNC, &start));
		EXPECT_TRUE(buffer_is(&theirs, value));
		ASSERT_EQ(0, call(dmabuf, DMA_BUF_IOCTL_SYNC, &end));
	}
	qrt_buffer_release(buffer);
	qrt_context_close(context);
}

TEST_F(import, what_a_job_wrote_outlasts_the_next_access)
{
	struct buffer theirs = { .size = PAGE };
	int dmabuf = make_udmabuf(PAGE, &theirs.data);
	struct qrt_context *context;
	struct qrt_cmdlist *list;
	struct qrt_buffer *buffer;
	struct qrt_job *running;
	struct job job;
	uint16_t slot;

	ASSERT_EQ(QRT_OK, qrt_context_open(variant->device, NULL, &context));
	ASSERT_EQ(QRT_OK, qrt_buffer_import(context, dmabuf, 0, &buffer));
	/* udmabuf keeps the direction of its first access, and DMA debugging objects to another. */
	ASSERT_EQ(QRT_OK, qrt_buffer_begin_access(buffer, true));
	ASSERT_EQ(QRT_OK, qrt_buffer_end_access(buffer));
	for (int value = 1; value <= 2; value++) {
		job_init(&job);
		ASSERT_EQ(QRT_OK, qrt_cmdlist_create(context, &list));
		ASSERT_EQ(QRT_OK, qrt_cmdlist_bind(list, buffer, &slot));
		ASSERT_EQ(QRT_OK, qrt_cmdlist_append(list, job_fill(&job, &theirs, value)));
		ASSERT_EQ(QRT_OK, qrt_cmdlist_submit(list, &running));
		ASSERT_EQ(QRT_OK, qrt_buffer_begin_access(buffer, false));
		EXPECT_TRUE(buffer_is(&theirs, value));
		ASSERT_EQ(QRT_OK, qrt_buffer_end_access(buffer));
	}
}

#define SIDE 256
#define BF16_ONE 0x3f80
#define BF16_TWO 0x4000

static struct qrt_tensor *matrix(int64_t rows, uint16_t value)
{
	struct qrt_tensor *tensor;

	require(!qrt_tensor_create(QRT_BFLOAT16, 2, (int64_t[]){ rows, SIDE }, &tensor));
	buffer_set(&(struct buffer){ 0, 2 * rows * SIDE, qrt_tensor_get_data(tensor) }, value);
	return tensor;
}

static struct qrt_tensor *upload_ones(struct qrt_context *context)
{
	struct qrt_tensor *weights;

	require(!qrt_nn_upload(context, matrix(SIDE, BF16_ONE), QRT_LAYOUT_DENSE, &weights));
	return weights;
}

/* Multiplies ones by weights that must all be @value. Returns whether those crossed the bus. */
static bool product_fetches(struct qrt_context *context, struct qrt_tensor *weights, uint16_t value)
{
	uint64_t before = card_get(0, SIM_BUS_BYTES);
	struct qrt_tensor *out = NULL;

	require(!qrt_nn_linear(context, matrix(1, BF16_ONE), weights, NULL, &out));
	/* The sum of 256 has an exponent that is larger by 8. */
	require(buffer_is(&(struct buffer){ 0, 2 * SIDE, qrt_tensor_get_data(out) },
			  value + (8 << 7)));
	return card_get(0, SIM_BUS_BYTES) - before > SIDE * SIDE / 4;
}

TEST_F(library, weights_go_to_the_card_once_and_again_after_a_reset)
{
	struct qrt_sticky_status status = { .size = sizeof(status) };
	struct qrt_context *context;
	struct qrt_tensor *weights;

	ASSERT_EQ(QRT_OK, qrt_context_open("npu0", NULL, &context));
	weights = upload_ones(context);
	EXPECT_TRUE(product_fetches(context, weights, BF16_ONE));
	EXPECT_FALSE(product_fetches(context, weights, BF16_ONE));

	ASSERT_EQ(0, write_text(card_file(0, "reset_card"), "1"));
	EXPECT_TRUE(product_fetches(context, weights, BF16_ONE));
	EXPECT_TRUE(product_fetches(context, weights, BF16_ONE));
	EXPECT_FALSE(product_fetches(context, weights, BF16_ONE));
	ASSERT_EQ(QRT_OK, qrt_context_read_status(context, 0, 0, &status));
	EXPECT_EQ(0, status.faults);

	qrt_tensor_release(weights);
	await(!read_number(card_file(0, "usage/card_memory_bytes")));
}

TEST_F(library, weights_that_change_are_read_from_the_host)
{
	struct qrt_tensor *by_pointer, *as_output, *view;
	struct qrt_context *context;

	ASSERT_EQ(QRT_OK, qrt_context_open("npu0", NULL, &context));
	by_pointer = upload_ones(context);
	as_output = upload_ones(context);
	product_fetches(context, by_pointer, BF16_ONE);
	product_fetches(context, as_output, BF16_ONE);

	ASSERT_EQ(QRT_OK,
		  qrt_tensor_view(by_pointer, 0, 1, (int64_t[]){ SIDE * SIDE }, NULL, &view));
	buffer_set(&(struct buffer){ 0, 2 * SIDE * SIDE, qrt_tensor_get_data(view) }, BF16_TWO);
	EXPECT_TRUE(product_fetches(context, by_pointer, BF16_TWO));
	ASSERT_EQ(QRT_OK, qrt_tensor_copy(by_pointer, &as_output));
	EXPECT_TRUE(product_fetches(context, as_output, BF16_TWO));
}

TEST_F(library, weights_that_do_not_fit_stay_in_host_memory)
{
	struct qrt_context *context;
	struct qrt_tensor *weights;

	buffer_on_card(self->fd, query_limits(self->fd).max_card_memory - PAGE);
	ASSERT_EQ(QRT_OK, qrt_context_open("npu0", NULL, &context));
	weights = upload_ones(context);
	for (int i = 0; i < 2; i++)
		EXPECT_TRUE(product_fetches(context, weights, BF16_ONE));
}

TEST_HARNESS_MAIN
