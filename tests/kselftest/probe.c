// SPDX-License-Identifier: MIT
/* Taking a card: its firmware file, and a card that misbehaves from the start. */
#include "fixture.h"

CARD_FIXTURE(probe);

static bool blames(const char *cause, const char *detail)
{
	const char *failures = read_text(DRIVER "probe_failures");

	if (strstr(failures, text("%s %s: ", card_address(0), cause)) && strstr(failures, detail))
		return !card_node(0);
	fprintf(stderr, "# wanted %s and '%s', got '%s'\n", cause, detail, failures);
	return false;
}

static bool binds_and_works(void)
{
	return !card_bind(0) && !*read_text(DRIVER "probe_failures") && card_works(0);
}

TEST_F(probe, missing_firmware_is_named)
{
	card_unbind(0);
	ASSERT_EQ(0, rename(FIRMWARE, FIRMWARE ".away"));
	EXPECT_EQ(ENOENT, card_bind(0));
	ASSERT_EQ(0, rename(FIRMWARE ".away", FIRMWARE));
	EXPECT_TRUE(blames("firmware-missing", QNPU_FW_NAME));
	EXPECT_TRUE(binds_and_works());
}

union image {
	struct qnpu_fw_header header;
	uint8_t bytes[sizeof(struct qnpu_fw_header) + QNPU_FW_MAX_PAYLOAD + 1];
};

TEST_F(probe, each_kind_of_bad_firmware_is_named)
{
	static union image good, bad;
	const size_t size = read_bytes(FIRMWARE, &good, sizeof(good));
	const struct {
		enum qnpu_fw_error error;
		size_t size;
		size_t flip; /* the byte to change; one past the file changes none */
		bool resum;
	} cases[] = {
		{ QNPU_FW_NO_HEADER, 10, size, false },
		{ QNPU_FW_TRUNCATED, size - 1, size, false },
		{ QNPU_FW_TRAILING, size + 1, size, false },
		{ QNPU_FW_BAD_MAGIC, size, 0, false },
		{ QNPU_FW_BAD_FORMAT, size, offsetof(struct qnpu_fw_header, format), false },
		{ QNPU_FW_BAD_CHECKSUM, size, size / 2, false },
		{ QNPU_FW_BAD_HARDWARE, size, offsetof(struct qnpu_fw_header, hw_major), true },
		{ QNPU_FW_BAD_INTERFACE, size, offsetof(struct qnpu_fw_header, interface) + 2,
		  true },
	};

	card_unbind(0);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		bad = good;
		bad.bytes[cases[i].flip] ^= 0x40;
		if (cases[i].resum)
			bad.header.checksum = qnpu_fw_checksum(&bad, size);
		EXPECT_EQ(ENOEXEC, card_bind_with(0, &bad, cases[i].size));
		EXPECT_TRUE(blames("firmware-invalid", qnpu_fw_error_text(cases[i].error)));
	}
	EXPECT_NE(0, card_bind_with(0, &good, 0));
	EXPECT_TRUE(blames("firmware-invalid", QNPU_FW_NAME));
	EXPECT_TRUE(binds_and_works());
}

TEST_F(probe, a_newer_minor_version_is_accepted_and_a_program_that_crashes_is_not)
{
	static union image image;
	const size_t size = read_bytes(FIRMWARE, &image, sizeof(image));

	card_unbind(0);
	image.header.interface++;
	image.header.checksum = qnpu_fw_checksum(&image, size);
	ASSERT_EQ(0, card_bind_with(0, &image, size));
	EXPECT_TRUE(card_works(0));

	card_unbind(0);
	memset(&image.bytes[sizeof(image.header)], 0, size - sizeof(image.header));
	image.header.checksum = qnpu_fw_checksum(&image, size);
	EXPECT_EQ(EIO, card_bind_with(0, &image, size));
	EXPECT_TRUE(blames("boot", "crashed"));
}

TEST_F(probe, a_boot_that_never_ends_is_named)
{
	int64_t start;

	card_unbind(0);
	card_set(0, SIM_HANG_BOOT, 1);
	ASSERT_EQ(0, write_text(PARAMETERS "boot_timeout_ms", "700"));
	start = now_ns();
	EXPECT_EQ(ETIMEDOUT, card_bind(0));
	EXPECT_LE(start + 700000000, now_ns());
	EXPECT_TRUE(blames("boot", "did not start"));
	EXPECT_TRUE(binds_and_works());
}

TEST_F(probe, all_ones_from_any_read_of_probe_is_a_clean_error)
{
	uint64_t reads;

	card_unbind(0);
	card_set(0, SIM_READS, 0);
	ASSERT_EQ(0, card_bind(0));
	reads = card_get(0, SIM_READS);
	card_unbind(0);

	ASSERT_GT(reads, 10);
	for (uint64_t n = 1; n <= reads; n++) {
		card_set(0, SIM_ONES_FROM, n);
		ASSERT_EQ(EIO, card_bind(0))
		TH_LOG("from read %llu", (unsigned long long)n);
		ASSERT_TRUE(blames("no-response", "all ones"));
		card_set(0, SIM_ONES_FROM, 0);
	}
	EXPECT_TRUE(binds_and_works());
}

/* A card that loses its link as it boots also crashes, since it cannot read its firmware. */
TEST_F(probe, all_ones_after_a_crash_at_boot_is_not_taken_for_its_cause)
{
	int n = 0;

	card_unbind(0);
	card_set(0, SIM_FAIL_BOOT, SIM_ALWAYS);
	do {
		card_set(0, SIM_ONES_FROM, ++n);
		ASSERT_EQ(EIO, card_bind(0));
	} while (strstr(read_text(DRIVER "probe_failures"), "no-response: "));
	EXPECT_TRUE(blames("boot", "crashed (cause 3, detail 0x0) at pc 0x"));
	EXPECT_EQ(NULL, strstr(read_text(DRIVER "probe_failures"), "0xffffffff"));
}

/* The submit that reads registers is the one that wakes the card. No job's time limit passes. */
TEST_F(probe, all_ones_from_any_read_of_a_submit_is_a_clean_error)
{
	struct buffer buffer = buffer_create(self->fd, PAGE);
	int error = EIO, n = 0;
	struct job job;

	job_init(&job);
	job_fill(&job, &buffer, 1);
	ASSERT_EQ(0, write_text(card_file(0, "power/autosuspend_delay_ms"), "0"));
	while (error == EIO) {
		restore_machine();
		await(!strcmp(read_text(card_file(0, "power/runtime_status")), "suspended"));
		card_set(0, SIM_ONES_FROM, ++n);
		error = call(self->fd, DRM_IOCTL_QNPU_SUBMIT, &job.args);
	}
	ASSERT_EQ(0, error);
	EXPECT_GT(n, 10);
	/* The card died just after its last read, so the doorbell was lost. */
	EXPECT_EQ(QNPU_JOB_RESET, result_of(self->fd, 1));
	EXPECT_EQ(EIO, call(self->fd, DRM_IOCTL_QNPU_SUBMIT, &job.args));
	card_unbind(0);
}

TEST_F(probe, no_register_is_believed)
{
	static const enum qnpu_register registers[] = {
		QNPU_REG_ID,	      QNPU_REG_HW_VERSION,  QNPU_REG_FW_INTERFACE,
		QNPU_REG_CAPS,	      QNPU_REG_MAX_SLOTS,   QNPU_REG_MAX_COMMANDS,
		QNPU_REG_MAX_WORK_LO, QNPU_REG_MAX_WORK_HI,
	};
	static const uint32_t lies[] = { 0, 1u << 31, UINT32_MAX };

	for (size_t i = 0; i < ARRAY_SIZE(registers) * ARRAY_SIZE(lies); i++) {
		enum qnpu_register reg = registers[i / ARRAY_SIZE(lies)];
		uint32_t lie = lies[i % ARRAY_SIZE(lies)];
		bool versions = i < 3 * ARRAY_SIZE(lies);
		struct qnpu_limits limits;
		int fd;

		if (card_node(0))
			card_unbind(0);
		card_lie(0, SIM_FALSE_REGISTER, reg, lie);
		if (versions || (!lie && reg != QNPU_REG_CAPS && reg != QNPU_REG_MAX_WORK_HI)) {
			ASSERT_NE(0, card_bind(0));
			ASSERT_TRUE(blames("unsupported", ""));
			continue;
		}

		ASSERT_EQ(0, card_bind(0));
		fd = card_open(0);
		limits = query_limits(fd);
		ASSERT_LE(limits.max_commands, 256);
		ASSERT_LE(limits.max_slots, 64);
		ASSERT_LE(limits.max_work, INT64_MAX);
		ASSERT_LT(query_device(fd).caps, 1u << 16);
		ASSERT_TRUE(reg == QNPU_REG_CAPS || works(fd));
		close(fd);
	}
	card_unbind(0);
}

TEST_F(probe, a_card_gets_only_the_commands_that_it_has_units_for)
{
	struct buffer buffer;
	struct job job;
	int fd;

	card_unbind(0);
	card_lie(0, SIM_FALSE_REGISTER, QNPU_REG_CAPS, QNPU_CAP_DMA);
	ASSERT_EQ(0, card_bind(0));
	ASSERT_EQ(0, write_text(card_file(0, "power/control"), "on"));
	fd = card_open(0);
	buffer = buffer_create(fd, PAGE);
	job_init(&job);
	job_square(&job, &buffer, &buffer);
	EXPECT_EQ(EINVAL, call(fd, DRM_IOCTL_QNPU_SUBMIT, &job.args));
	EXPECT_EQ(QNPU_CMD_NO_UNIT, job.args.error);
	EXPECT_EQ(QNPU_JOB_OK, result_of(fd, submit_fill(fd, &buffer, 1)));
	card_unbind(0);
}

TEST_HARNESS_MAIN
