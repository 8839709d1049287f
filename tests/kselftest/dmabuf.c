// SPDX-License-Identifier: MIT
/* Buffers that are shared with other devices. Most of what can go wrong needs bounce buffers. */
#include <linux/dma-buf.h>
#include <linux/dma-heap.h>
#include <sys/stat.h>

#include "fixture.h"

CARD_FIXTURE(dmabuf);

TEST_F(dmabuf, a_udmabuf_is_read_and_written_in_place)
{
	const size_t size = 520 * PAGE;
	struct buffer own = buffer_create(self->fd, size), imported;
	uint16_t *data;
	int dmabuf = make_udmabuf(size, &data);
	struct stat first, second;

	imported = buffer_import(self->fd, dmabuf, size, data);
	EXPECT_TRUE(copies_right(self->fd, &own, &imported));
	EXPECT_TRUE(copies_right(self->fd, &imported, &own));

	ASSERT_EQ(0, fstat(dmabuf, &first) | fstat(buffer_export(self->fd, &imported), &second));
	EXPECT_EQ(first.st_ino, second.st_ino);

	buffer_set(&imported, 2);
	close(self->fd);
	await(card_buffers(0) == 0);
	EXPECT_TRUE(buffer_is(&imported, 2));
}

TEST_F(dmabuf, an_export_maps_at_an_offset_and_outlives_its_file)
{
	struct buffer buffer = buffer_create(self->fd, 3 * PAGE), again, out;
	int dmabuf = buffer_export(self->fd, &buffer), other = card_open(0);
	void *last = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, dmabuf, 2 * PAGE);

	ASSERT_NE(MAP_FAILED, last);
	EXPECT_EQ(FD_CLOEXEC, fcntl(dmabuf, F_GETFD));
	EXPECT_EQ(buffer.handle, buffer_import(self->fd, dmabuf, buffer.size, NULL).handle);
	close(self->fd);

	again = buffer_import(other, dmabuf, buffer.size, NULL);
	out = buffer_create(other, buffer.size);
	EXPECT_EQ(2, card_buffers(0));
	EXPECT_TRUE(copies_right(other, &out, &again));
	EXPECT_EQ(0, memcmp(last, out.data + PAGE, PAGE));
}

TEST_F(dmabuf, two_cards_share_one_and_order_their_jobs_by_it)
{
	struct buffer shared = buffer_create(self->fd, 70 * PAGE);
	int second = card_open(1);
	struct buffer theirs =
		buffer_import(second, buffer_export(self->fd, &shared), shared.size, NULL);
	struct buffer out = buffer_create(second, shared.size);
	uint64_t started = card_get(1, SIM_JOBS_STARTED), seqno;

	hold_fill(0, self->fd, &shared, 0x4000);
	seqno = submit_square(second, &theirs, &theirs);
	EXPECT_TRUE(card_works(1));
	EXPECT_EQ(started + 1, card_get(1, SIM_JOBS_STARTED));
	EXPECT_EQ(ETIMEDOUT, poll_job(second, seqno));

	submit_square(self->fd, &shared, &shared);
	seqno = submit_copy(second, &out, &theirs);
	release(0);
	EXPECT_EQ(QNPU_JOB_OK, result_of(second, seqno));
	EXPECT_TRUE(buffer_is(&out, 0x4180));
}

static void sync_dmabuf(int dmabuf, uint64_t when)
{
	struct dma_buf_sync args = { when | DMA_BUF_SYNC_RW };

	require(!call(dmabuf, DMA_BUF_IOCTL_SYNC, &args));
}

/* The CPU and the card write by turns, and each must see what the other wrote. */
static bool take_turns(int fd, const struct buffer *buffer, int dmabuf)
{
	bool right = true;

	for (int round = 0; round < 3; round++) {
		require(!buffer_access(fd, buffer, QNPU_ACCESS_BEGIN_WRITE, QNPU_NO_DEADLINE));
		sync_dmabuf(dmabuf, DMA_BUF_SYNC_START);
		right = right && (!round || buffer_is(buffer, 0x4080));
		buffer_set(buffer, 0x4000);
		sync_dmabuf(dmabuf, DMA_BUF_SYNC_END);
		submit_square(fd, buffer, buffer);
	}
	return right;
}

TEST_F(dmabuf, a_udmabuf_keeps_the_cards_writes_through_a_sync)
{
	uint16_t *data;
	int dmabuf = make_udmabuf(3 * PAGE, &data);
	struct buffer buffer = buffer_import(self->fd, dmabuf, 3 * PAGE, data);

	EXPECT_TRUE(take_turns(self->fd, &buffer, dmabuf));
}

TEST_F(dmabuf, a_heaps_buffer_keeps_the_cards_writes_beside_an_idle_importer)
{
	struct dma_heap_allocation_data args = { .len = 3 * PAGE, .fd_flags = O_RDWR };
	int heap = open("/dev/dma_heap/system", O_RDONLY);
	struct buffer buffer;

	if (heap < 0)
		SKIP(return, "this kernel has no dma-buf heap");
	ASSERT_EQ(0, call(heap, DMA_HEAP_IOCTL_ALLOC, &args));
	buffer_import(card_open(1), args.fd, args.len, NULL);
	buffer = buffer_import(self->fd, args.fd, args.len, NULL);
	buffer_import(card_open(1), args.fd, args.len, NULL);
	EXPECT_TRUE(take_turns(self->fd, &buffer, args.fd));
}

TEST_F(dmabuf, an_export_keeps_the_cards_writes_beside_another_drivers_mapping)
{
	struct buffer buffer = buffer_create(self->fd, 3 * PAGE);
	int dmabuf = buffer_export(self->fd, &buffer), second = card_open(1), vgem;
	struct buffer there = buffer_import(second, dmabuf, buffer.size, NULL);

	if (!load_helper("QNPU_VGEM"))
		SKIP(return, "this kernel has no other driver to import a buffer");
	vgem = open(first_match("/dev/dri/renderD*"), O_RDWR);
	buffer_import(vgem, dmabuf, buffer.size, buffer.data);
	EXPECT_TRUE(take_turns(self->fd, &buffer, dmabuf));
	EXPECT_TRUE(take_turns(second, &there, dmabuf));
}

TEST_HARNESS_MAIN
