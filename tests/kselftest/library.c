// SPDX-License-Identifier: MIT
/* What libqrt does for a dma-buf that only a host with bounce buffers can show. */
#include <linux/dma-buf.h>
#include <qrt/qrt.h>

#include "fixture.h"

CARD_FIXTURE(library);

/* Another user of the dma-buf, who keeps its rules, must see what the library's user wrote. */
TEST_F(library, access_to_an_imported_buffer_is_announced_to_its_exporter)
{
	struct dma_buf_sync start = { DMA_BUF_SYNC_START | DMA_BUF_SYNC_READ };
	struct dma_buf_sync end = { DMA_BUF_SYNC_END | DMA_BUF_SYNC_READ };
	struct buffer theirs = { .size = PAGE }, ours = { .size = PAGE };
	int dmabuf = make_udmabuf(PAGE, &theirs.data);
	struct qrt_context *context;
	struct qrt_buffer *buffer;

	ASSERT_EQ(QRT_OK, qrt_context_open("npu0", NULL, &context));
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

TEST_HARNESS_MAIN
