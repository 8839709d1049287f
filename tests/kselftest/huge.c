// SPDX-License-Identifier: MIT
/* A buffer that needs three levels of tables. It is too much for bounce buffers. */
#include "fixture.h"

#define CHUNK (2 * MIB)
#define CHUNKS 513

CARD_FIXTURE(huge);

/* To spare the guest's memory, all chunks but the last are the same pages. */
TEST_F(huge, the_card_reaches_past_a_gibibyte)
{
	char *start = mmap(NULL, CHUNKS * CHUNK, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int memory = memfd_create("chunks", 0), fd;
	struct buffer in, out, ends;
	struct job job;

	ASSERT_EQ(0, ftruncate(memory, 2 * CHUNK));
	for (size_t i = 0; i < CHUNKS; i++)
		ASSERT_NE(MAP_FAILED,
			  mmap(start + i * CHUNK, CHUNK, PROT_READ | PROT_WRITE,
			       MAP_SHARED | MAP_FIXED, memory, i == CHUNKS - 1 ? CHUNK : 0));
	ends = (struct buffer){ 0, 2 * CHUNK, (uint16_t *)(start + (CHUNKS - 2) * CHUNK) };
	buffer_scramble(&ends, 1);

	ASSERT_EQ(0, write_text(PARAMETERS "client_memory_mb", "2048"));
	fd = card_open(0);
	out = buffer_create(fd, ends.size);
	ASSERT_EQ(0, buffer_pin(fd, start, CHUNKS * CHUNK, 0, &in));
	job_init(&job);
	job_copy(&job, &out, &in)->operand[QNPU_IN0].offset = (CHUNKS - 2) * CHUNK;
	ASSERT_EQ(QNPU_JOB_OK, result_of(fd, submit(fd, &job)));
	EXPECT_EQ(0, memcmp(out.data, ends.data, ends.size));
}

TEST_HARNESS_MAIN
