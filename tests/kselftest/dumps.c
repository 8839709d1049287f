// SPDX-License-Identifier: MIT
/* What a card that has misbehaved leaves behind: a dump, a line in the log, and a uevent. */
#include <linux/netlink.h>
#include <sys/klog.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "fixture.h"
#include "qnpu_dump.h"

#define DUMPS "/sys/class/devcoredump/devcd*/data"
#define SYSLOG_ACTION_READ_ALL 3

CARD_FIXTURE(dumps);

static union {
	struct {
		struct qnpu_dump_header header;
		struct qnpu_dump_job job;
	};
	char bytes[MIB / 8];
} dump;

#define PART(name) ((const void *)(dump.bytes + dump.header.name.offset))

static void discard_dumps(void)
{
	const char *path;

	while ((path = first_match(DUMPS))) {
		write_text(path, "1");
		nap();
	}
}

static ssize_t take_dump(void)
{
	await(first_match(DUMPS));
	return read_bytes(first_match(DUMPS), &dump, sizeof(dump));
}

static bool log_ends_with(const char *line)
{
	char log[4096] = {};

	require(klogctl(SYSLOG_ACTION_READ_ALL, log, sizeof(log) - 1) > 0);
	return strstr(log, line);
}

TEST_F(dumps, a_hang_leaves_the_job_its_process_and_its_user)
{
	int fd = card_open_as(0, 1234);
	struct buffer buffer = buffer_create(fd, PAGE);
	const struct qnpu_dump_header *header = &dump.header;
	const struct qnpu_shared *shared;
	const struct qnpu_cmd *cmd;
	ssize_t size;

	discard_dumps();
	prctl(PR_SET_NAME, "two\nlines");
	EXPECT_EQ(QNPU_JOB_HANG, result_of(fd, hang_fill(0, fd, &buffer)));
	size = take_dump();

	ASSERT_EQ(0, memcmp(header->magic, QNPU_DUMP_MAGIC, 8));
	EXPECT_EQ(QNPU_DUMP_VERSION, header->version);
	EXPECT_EQ(QNPU_RESET_HANG, header->reason);
	EXPECT_EQ(1, header->seqno);
	EXPECT_EQ(number_after(read_text(text("/proc/self/fdinfo/%d", fd)), "client-id:"),
		  header->client);
	ASSERT_EQ(size, header->commands.offset + header->commands.size);
	ASSERT_EQ(sizeof(*cmd), header->commands.size);
	ASSERT_EQ(sizeof(*shared), header->shared.size);

	cmd = PART(commands);
	shared = PART(shared);
	EXPECT_EQ(0xdead, cmd->param.fill.bits);
	EXPECT_NE(0, shared->log_head);
	EXPECT_EQ(QNPU_ID, *(const uint32_t *)PART(registers));

	ASSERT_LE(sizeof(dump.header) + sizeof(dump.job), header->registers.offset);
	EXPECT_EQ(getpid(), dump.job.pid);
	EXPECT_EQ(1234, dump.job.uid);
	EXPECT_STREQ("two\nlines", (const char *)dump.job.comm);
	EXPECT_EQ(shared->jobs[dump.job.sequence % QNPU_RING_ENTRIES].tag, dump.job.tag);
	EXPECT_TRUE(log_ends_with(text("process %d \"two\\nlines\", user 1234", getpid())));
	EXPECT_TRUE(card_says(0, "last_reset", "hang"));
}

/* Zeroing may take a second, so once for each of 64 slots would outlast the time limit. */
TEST_F(dumps, a_new_buffer_on_the_card_is_zeroed_once_however_many_slots_it_fills)
{
	struct buffer buffer = buffer_on_card(self->fd, PAGE);
	const struct qnpu_slot *slots;
	int zeroings = 0;
	struct job job;

	job_init(&job);
	job_fill(&job, &buffer, 1);
	while (job.args.slots.count < JOB_SLOTS)
		job.slots[job.args.slots.count++].handle = buffer.handle;
	discard_dumps();
	card_set(0, SIM_CRASH, 1);
	ASSERT_EQ(QNPU_JOB_RESET, result_of(self->fd, submit(self->fd, &job)));
	take_dump();

	ASSERT_EQ(JOB_SLOTS * sizeof(*slots), dump.header.slots.size);
	slots = PART(slots);
	for (int i = 0; i < JOB_SLOTS; i++)
		zeroings += !!(slots[i].flags & QNPU_SLOT_ZERO);
	EXPECT_EQ(1, zeroings);
}

/* A busy machine may not let the card finish within the limit. That is a hang, so try again. */
static void lose_job(int fd, enum sim_control fault)
{
	struct buffer buffer = buffer_create(fd, PAGE);

	for (int ms = 200; ms < 20000; ms *= 2) {
		discard_dumps();
		set_job_timeout(ms);
		card_lie(0, fault, offsetof(struct qnpu_completion, tag), 0x12345678);
		require(result_of(fd, submit_fill(fd, &buffer, 1)) == QNPU_JOB_HANG);
		take_dump();
		if (dump.header.reason != QNPU_RESET_HANG)
			return;
	}
}

TEST_F(dumps, a_lost_completion_and_a_wrong_tag_are_not_called_hangs)
{
	lose_job(self->fd, SIM_LOSE_COMPLETION);
	EXPECT_EQ(QNPU_RESET_LOST_COMPLETION, dump.header.reason);
	EXPECT_NE(dump.job.sequence, dump.job.completion.sequence);
	EXPECT_TRUE(card_says(0, "last_reset", "lost_completion"));

	lose_job(self->fd, SIM_FALSE_COMPLETION);
	EXPECT_EQ(QNPU_RESET_WRONG_TAG, dump.header.reason);
	EXPECT_EQ(dump.job.sequence, dump.job.completion.sequence);
	EXPECT_EQ((dump.job.tag & ~0xffffffffull) | 0x12345678, dump.job.completion.tag);
	EXPECT_TRUE(card_says(0, "last_reset", "wrong_tag"));
	restore_machine();
	EXPECT_TRUE(works(self->fd));
}

/* A program that logs one letter, and then meets an illegal instruction at address 0x44. */
static const uint32_t doomed_program[] = {
	0x400002b7, /* lui t0, 0x40000: the board's registers */
	0x0402a303, /* lw t1, SHARED_LO(t0) */
	0x0442a383, /* lw t2, SHARED_HI(t0) */
	0x1072aa23, /* sw t2, DMA_HOST_HI(t0) */
	0x000013b7, /* lui t2, 1: the log's offset */
	0x00730333, /* add t1, t1, t2 */
	0x1062a823, /* sw t1, DMA_HOST_LO(t0) */
	0x04800393, /* li t2, 0x48 */
	0x1072ac23, /* sw t2, DMA_LOCAL(t0) */
	0x00100393, /* li t2, 1 */
	0x1072ae23, /* sw t2, DMA_SIZE(t0) */
	0x00200393, /* li t2, 2: to the host */
	0x1272a023, /* sw t2, DMA_START(t0) */
	0x00000013, /* nop */
	0x00000013, /* nop */
	0x0080006f, /* j 0x44 */
	0x00000013, /* nop */
	0x00000000, /* illegal */
	'q',
};

TEST_F(dumps, firmware_that_crashes_at_probe_leaves_its_log_and_its_program_counter)
{
	struct {
		struct qnpu_fw_header header;
		uint32_t payload[ARRAY_SIZE(doomed_program)];
	} image;

	read_bytes(FIRMWARE, &image.header, sizeof(image.header));
	memcpy(image.payload, doomed_program, sizeof(image.payload));
	image.header.payload_size = sizeof(image.payload);
	image.header.checksum = qnpu_fw_checksum(&image, sizeof(image));
	card_unbind(0);
	discard_dumps();
	ASSERT_EQ(EIO, card_bind_with(0, &image, sizeof(image)));

	ASSERT_NE(NULL, strstr(read_text(DRIVER "probe_failures"), "at pc 0x44"));
	take_dump();
	EXPECT_EQ(QNPU_RESET_BOOT, dump.header.reason);
	EXPECT_EQ(0x44, ((const uint32_t *)PART(registers))[QNPU_REG_CRASH_PC / 4]);
	EXPECT_EQ('q', ((const struct qnpu_shared *)PART(shared))->log[0]);
	EXPECT_EQ(0, dump.job.pid);
}

TEST_F(dumps, a_card_that_is_given_up_sends_a_uevent)
{
	const struct sockaddr_nl kernel = { .nl_family = AF_NETLINK, .nl_groups = 1 };
	int events = socket(AF_NETLINK, SOCK_DGRAM, NETLINK_KOBJECT_UEVENT);
	char event[2048];
	ssize_t size;

	if (!exists("/proc/net"))
		SKIP(return, "this kernel has no netlink for uevents");
	ASSERT_EQ(0, bind(events, (const struct sockaddr *)&kernel, sizeof(kernel)));
	card_set(0, SIM_FAIL_BOOT, SIM_ALWAYS);
	EXPECT_EQ(EIO, write_text(card_file(0, "reset_card"), "1"));
	do {
		size = recv(events, event, sizeof(event), 0);
		ASSERT_LT(0, size);
	} while (!memmem(event, size, "WEDGED=", strlen("WEDGED=")));

	EXPECT_NE(NULL, strstr(event, text("%s/accel/accel", card_address(0))));
	EXPECT_NE(NULL, memmem(event, size, "QNPU_FAILURE=boot: ", strlen("QNPU_FAILURE=boot: ")));
}

TEST_HARNESS_MAIN
