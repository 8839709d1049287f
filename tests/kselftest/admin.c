// SPDX-License-Identifier: MIT
/* What an administrator sees and sets: permissions, power, sensors, counters and traces. */
#include <sys/resource.h>

#include "fixture.h"

#define TRACING "/sys/kernel/tracing/"

CARD_FIXTURE(admin);

TEST_F(admin, a_member_of_render_can_compute_and_no_more)
{
	struct buffer pinned;
	int fd;

	/* The node is new if an earlier test has rebound the card. */
	ASSERT_EQ(0, system("qnpu-vm permit"));
	become_user(true);
	fd = card_open(0);
	EXPECT_TRUE(works(fd));
	ASSERT_EQ(0, buffer_pin(fd, before_guard(MIB), MIB, QNPU_PIN_WRITE, &pinned));
	EXPECT_EQ(QNPU_JOB_OK, result_of(fd, submit_fill(fd, &pinned, 1)));
	EXPECT_TRUE(buffer_is(&pinned, 1));
	EXPECT_LT(0, read_number(card_file(0, "idle_time_us")));

	EXPECT_EQ(EACCES, set_priority(fd, QNPU_PRIORITY_HIGH));
	EXPECT_EQ(0, set_priority(fd, QNPU_PRIORITY_LOW));
	EXPECT_EQ(0, set_priority(fd, QNPU_PRIORITY_NORMAL));
	EXPECT_EQ(EACCES, write_text(card_file(0, "reset_card"), "1"));
	EXPECT_EQ(EACCES, write_text(PARAMETERS "job_timeout_ms", "1"));
}

TEST_F(admin, anyone_else_is_denied_but_can_see_that_the_card_is_there)
{
	become_user(false);
	ASSERT_NE(NULL, card_node(0));
	EXPECT_EQ(EACCES, open(card_node(0), O_RDWR) < 0 ? errno : 0);
	EXPECT_EQ(0, strcmp("", read_text(DRIVER "probe_failures")));
}

TEST_F(admin, a_time_limit_of_zero_is_refused)
{
	EXPECT_EQ(EINVAL, write_text(PARAMETERS "reset_timeout_ms", "0"));
	EXPECT_EQ(EINVAL, write_text(PARAMETERS "boot_timeout_ms", "0"));
	EXPECT_EQ(EINVAL, write_text(PARAMETERS "job_timeout_ms", "0"));
	EXPECT_TRUE(works(self->fd));
}

static bool power_is(const char *status)
{
	return !strcmp(read_text(card_file(0, "power/runtime_status")), status);
}

TEST_F(admin, an_idle_card_sleeps_under_open_files_and_a_busy_one_does_not)
{
	struct buffer buffer = buffer_create(self->fd, PAGE);
	uint32_t resets = query_device(self->fd).reset_count;
	uint64_t sleeps;

	EXPECT_EQ(0, strcmp("auto", read_text(card_file(0, "power/control"))));
	hold_fill(0, self->fd, &buffer, 0x4000);
	sleeps = card_get(0, SIM_SLEEPS);
	ASSERT_EQ(0, write_text(card_file(0, "power/autosuspend_delay_ms"), "0"));
	usleep(100000);
	EXPECT_TRUE(power_is("active"));
	release(0);

	for (uint64_t seqno = 1; seqno <= 3; seqno++) {
		EXPECT_EQ(QNPU_JOB_OK, result_of(self->fd, seqno));
		await(power_is("suspended"));
		EXPECT_EQ(0, strcmp("stopped", read_text(card_file(0, "state"))));
		EXPECT_EQ(sleeps + seqno, card_get(0, SIM_SLEEPS));
		submit_square(self->fd, &buffer, &buffer);
	}
	EXPECT_EQ(QNPU_JOB_OK, result_of(self->fd, 4));
	EXPECT_TRUE(buffer_is(&buffer, 0x4380));
	EXPECT_EQ(resets, query_device(self->fd).reset_count);

	/* Whatever needs the card wakes it. */
	await(power_is("suspended"));
	EXPECT_LT(0, read_number(card_file(0, "idle_time_us")));
	await(power_is("suspended"));
	EXPECT_EQ(0, write_text(card_file(0, "reset"), "1"));
	await(power_is("suspended"));
	card_unbind(0);
}

TEST_F(admin, sensors_are_read_from_the_card)
{
	static const struct {
		const char *name;
		enum qnpu_register reg;
		int value;
	} sensors[] = {
		{ "temp1_input", QNPU_REG_TEMPERATURE, -12345 },
		{ "in0_input", QNPU_REG_VOLTAGE, 777 },
		{ "curr1_input", QNPU_REG_CURRENT, 31000 },
	};
	char contents[32];

	EXPECT_EQ(0, strcmp("qnpu", read_text(card_sensor(0, "name"))));
	for (size_t i = 0; i < ARRAY_SIZE(sensors); i++) {
		EXPECT_LT(0, read_number(card_sensor(0, sensors[i].name)));
		card_lie(0, SIM_FALSE_REGISTER, sensors[i].reg, sensors[i].value);
		EXPECT_EQ(sensors[i].value, read_number(card_sensor(0, sensors[i].name)));
	}

	card_set(0, SIM_ONES_FROM, 1);
	EXPECT_EQ(-EIO, read_bytes(card_sensor(0, "temp1_input"), contents, sizeof(contents)));
	EXPECT_EQ(-EIO, read_bytes(card_file(0, "busy_time_us"), contents, sizeof(contents)));
}

TEST_F(admin, a_card_that_is_too_hot_takes_no_new_job_until_it_cools)
{
	struct buffer buffer = buffer_create(self->fd, PAGE);
	struct job job;

	EXPECT_EQ(85000, read_number(card_sensor(0, "temp1_max")));
	EXPECT_EQ(0, read_number(card_sensor(0, "temp1_crit_alarm")));
	job_init(&job);
	job_fill(&job, &buffer, 1);
	hold(0, self->fd, &job);

	card_lie(0, SIM_FALSE_REGISTER, QNPU_REG_TEMPERATURE, 150000);
	card_set(0, SIM_FALSE_REGISTER, SIM_ALWAYS);
	EXPECT_EQ(1, read_number(card_sensor(0, "temp1_crit_alarm")));
	EXPECT_EQ(EIO, call(self->fd, DRM_IOCTL_QNPU_SUBMIT, &job.args));
	EXPECT_EQ(QNPU_DEVICE_TOO_HOT, query_device(self->fd).flags);
	release(0);
	EXPECT_EQ(QNPU_JOB_OK, result_of(self->fd, 1));

	ASSERT_EQ(0, write_text(card_sensor(0, "temp1_crit"), "150001"));
	EXPECT_TRUE(works(self->fd));
	ASSERT_EQ(0, write_text(card_sensor(0, "temp1_crit"), "100000"));
	EXPECT_EQ(EIO, call(self->fd, DRM_IOCTL_QNPU_SUBMIT, &job.args));
	card_set(0, SIM_FALSE_REGISTER, 0);
	/* A submit takes no reading while the driver is busy with the card. */
	await(!call(self->fd, DRM_IOCTL_QNPU_SUBMIT, &job.args));
	EXPECT_EQ(0, query_device(self->fd).flags);
}

TEST_F(admin, the_msix_table_can_be_read_but_not_written)
{
	int registers = open(card_debug_file(0, "registers"), O_RDWR);
	uint32_t word = 0;

	/* On x86 an interrupt is a write to this range. */
	EXPECT_EQ(0xfee, card_register(0, QNPU_MSIX_TABLE) >> 20);
	EXPECT_EQ(EPERM, pwrite(registers, &word, 4, QNPU_MSIX_TABLE) < 0 ? errno : 0);
	EXPECT_EQ(EINVAL, pread(registers, &word, 4, QNPU_BAR_SIZE) < 0 ? errno : 0);
}

TEST_F(admin, sysfs_names_the_card_and_its_firmware)
{
	struct qnpu_device_info info = query_device(self->fd);
	struct qnpu_fw_header header = {};

	read_bytes(FIRMWARE, &header, sizeof(header));
	EXPECT_EQ(header.version, QNPU_FW_VERSION(info.fw_major, info.fw_minor, info.fw_patch));
	EXPECT_EQ(0, strcmp(text("%u.%u.%u", info.fw_major, info.fw_minor, info.fw_patch),
			    read_text(card_file(0, "firmware_version"))));
	EXPECT_EQ(0, strcmp(info.serial, read_text(card_file(0, "serial"))));
	EXPECT_NE(0, strcmp(info.serial, read_text(card_file(1, "serial"))));
	EXPECT_TRUE(works(self->fd));
	EXPECT_NE(NULL, strstr(read_text(card_debug_file(0, "firmware_log")), "firmware"));
}

TEST_F(admin, sysfs_counts_jobs_events_time_and_resets)
{
	static const char *const names[] = { "jobs/ok",	     "jobs/reset",  "events/invalid",
					     "busy_time_us", "reset_count", "idle_time_us" };
	struct buffer buffer = buffer_create(self->fd, MIB);
	long long change[ARRAY_SIZE(names)], engine_us;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		change[i] = read_number(card_file(0, names[i]));
	buffer.data[5] = buffer.data[6] = BF16_NAN;
	engine_us = wait_job(self->fd, submit_square(self->fd, &buffer, &buffer)).engine_ns / 1000;
	card_set(0, SIM_CRASH, 1);
	wait_job(self->fd, submit_fill(self->fd, &buffer, 0));
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		change[i] = read_number(card_file(0, names[i])) - change[i];

	EXPECT_EQ(1, change[0]);
	EXPECT_EQ(1, change[1]);
	EXPECT_EQ(2, change[2]);
	EXPECT_LT(0, engine_us);
	EXPECT_LE(engine_us - 1, change[3]);
	EXPECT_EQ(1, change[4]);
	EXPECT_LT(0, change[5]);
}

static const char *usage_of(int fd)
{
	return read_text(text("/proc/self/fdinfo/%d", fd));
}

TEST_F(admin, fdinfo_shows_each_client_its_own_time_and_memory)
{
	struct buffer buffer = buffer_create(self->fd, 25 * PAGE), pinned;
	int other = card_open(0);
	long long engine_ns = 0;

	ASSERT_EQ(0, buffer_pin(self->fd, before_guard(PAGE), PAGE, 0, &pinned));
	for (int i = 0; i < 3; i++)
		engine_ns += wait_job(self->fd, submit_fill(self->fd, &buffer, 1)).engine_ns;

	EXPECT_NE(NULL, strstr(usage_of(self->fd), "drm-driver:\tqnpu\n"));
	EXPECT_LT(0, engine_ns);
	EXPECT_EQ(engine_ns, number_after(usage_of(self->fd), "drm-engine-npu:"));
	EXPECT_NE(NULL, strstr(usage_of(self->fd), "drm-total-memory:\t104 KiB"));
	EXPECT_NE(NULL, strstr(usage_of(self->fd), "drm-resident-memory:\t104 KiB"));
	EXPECT_EQ(0, number_after(usage_of(other), "drm-engine-npu:"));
	EXPECT_EQ(0, number_after(usage_of(other), "drm-total-memory:"));
}

TEST_F(admin, tracepoints_follow_a_job)
{
	static const char *const events[] = { "qnpu_job_submit: ", "qnpu_job_start: ",
					      "qnpu_reset: ", "qnpu_job_finish: " };
	struct buffer buffer = buffer_create(self->fd, PAGE);
	long long client = number_after(usage_of(self->fd), "drm-client-id:");
	const char *trace;

	ASSERT_EQ(0, write_text(TRACING "trace", "\n"));
	ASSERT_EQ(0, write_text(TRACING "events/qnpu/enable", "1"));
	card_set(0, SIM_CRASH, 1);
	wait_job(self->fd, submit_fill(self->fd, &buffer, 1));
	ASSERT_EQ(0, write_text(TRACING "events/qnpu/enable", "0"));

	trace = read_text(TRACING "trace");
	for (size_t i = 0; i < ARRAY_SIZE(events); i++) {
		trace = strstr(trace, events[i]);
		require(trace);
	}
	EXPECT_NE(NULL,
		  strstr(trace, text("client=%lld seqno=1 result=%d", client, QNPU_JOB_RESET)));
}

TEST_HARNESS_MAIN
