// SPDX-License-Identifier: MIT
/* Failing each allocation and each copy in turn. Needs the debug kernel. */
#include <sys/ioctl.h>

#include "fixture.h"

CARD_FIXTURE(injection);

/* Calls @attempt with its first allocation or copy failing, then its second, until none fails. */
struct injector {
	int control;
	int nth;
};

static struct injector injector_open(void)
{
	static const char *const settings[] = {
		"failslab/ignore-gfp-wait",
		"failslab/verbose",
		"fail_page_alloc/ignore-gfp-wait",
		"fail_page_alloc/verbose",
		"fail_page_alloc/ignore-gfp-highmem",
		"fail_page_alloc/min-order",
		"fail_usercopy/verbose",
	};
	struct injector injector = { .control = open("/proc/thread-self/fail-nth", O_RDWR) };

	require(injector.control >= 0);
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
		require(!write_text(text(DEBUGFS "%s", settings[i]), "0"));
	return injector;
}

static void arm(struct injector *injector)
{
	const char *nth = text("%d", ++injector->nth);

	require(pwrite(injector->control, nth, strlen(nth), 0) > 0);
}

/* Returns whether the failure was used up, which may have been by this very check. */
static bool disarm(struct injector *injector)
{
	char left[16] = {};
	bool used = pread(injector->control, left, sizeof(left) - 1, 0) < 0 || left[0] == '0';

	await(pwrite(injector->control, "0", 1, 0) == 1);
	return used;
}

static void close_handle(int fd, uint32_t handle)
{
	struct drm_gem_close args = { .handle = handle };

	call(fd, DRM_IOCTL_GEM_CLOSE, &args);
}

/*
 * DRM copies the argument back after the driver has returned. Only if that is what failed may a
 * failed call have taken effect, and then its outputs are missing.
 */
TEST_F(injection, a_failed_ioctl_leaves_nothing_behind)
{
	struct scene scene;
	uint64_t next_job = 2;

	scene_init(&scene, self->fd);
	for (unsigned int number = 0; number < IOCTL_COUNT; number++) {
		struct injector injector = injector_open();
		size_t size = _IOC_SIZE(scene_request(number));
		void *argument = scene_argument(&scene, number);
		uint64_t before[32];
		int failures = 0;

		memcpy(before, argument, size);
		for (bool struck = true; struck;) {
			bool took_effect;
			int error;

			memcpy(argument, before, size);
			arm(&injector);
			error = scene_call(&scene, self->fd, number);
			struck = disarm(&injector);
			ASSERT_TRUE(!error || (struck && (error == ENOMEM || error == EFAULT)))
			TH_LOG("ioctl %u, failure %d: errno %d", number, injector.nth, error);

			took_effect = card_buffers(0) != SCENE_IMPORTED ||
				      poll_job(self->fd, next_job) != ENOENT;
			if (error && took_effect)
				ASSERT_TRUE(error == EFAULT && !memcmp(argument, before, size));
			failures += error != 0;
			close_handle(self->fd, SCENE_NO_BUFFER);
			if (number == DRM_QNPU_SUBMIT && took_effect) {
				ASSERT_EQ(QNPU_JOB_OK, result_of(self->fd, next_job++));
				scene.job.signals[0].point++;
			}
		}
		EXPECT_LE(2, failures);
	}
	EXPECT_EQ(scene.pinned.size / 1024, number_after(read_text("/proc/self/status"), "VmPin:"));
}

TEST_F(injection, a_failed_import_leaves_nothing_behind)
{
	int second = card_open(1);
	struct buffer theirs = buffer_create(second, 2 * PAGE);
	int dmabuf = buffer_export(second, &theirs);
	struct injector injector = injector_open();

	for (bool struck = true; struck;) {
		struct drm_prime_handle import = { .fd = dmabuf };
		int error;

		arm(&injector);
		error = call(self->fd, DRM_IOCTL_PRIME_FD_TO_HANDLE, &import);
		struck = disarm(&injector);
		ASSERT_TRUE(!error || struck);
		if (error && card_buffers(0))
			ASSERT_TRUE(error == EFAULT && !import.handle);
		close_handle(self->fd, 1);
		ASSERT_EQ(0, card_buffers(0));
	}
	EXPECT_LT(5, injector.nth);
}

TEST_F(injection, a_failed_buffer_on_the_card_leaves_nothing_behind)
{
	struct injector injector = injector_open();

	for (bool struck = true; struck;) {
		struct buffer buffer;
		int error;

		arm(&injector);
		error = buffer_try_on_card(self->fd, PAGE, &buffer);
		struck = disarm(&injector);
		ASSERT_TRUE(!error || struck);
		close_handle(self->fd, 1);
		ASSERT_EQ(0, read_number(card_file(0, "usage/card_memory_bytes")));
	}
	EXPECT_LT(2, injector.nth);
	buffer_on_card(self->fd, query_limits(self->fd).max_card_memory);
}

TEST_F(injection, a_failed_open_leaves_nothing_behind)
{
	struct injector injector = injector_open();
	long long users = read_number("/sys/module/qnpu/refcnt");
	char path[64];

	snprintf(path, sizeof(path), "%s", card_node(0));
	for (bool struck = true; struck;) {
		int fd;

		arm(&injector);
		fd = open(path, O_RDWR);
		struck = disarm(&injector);
		ASSERT_TRUE(fd >= 0 || struck);
		if (fd >= 0)
			close(fd);
	}
	EXPECT_LT(3, injector.nth);
	EXPECT_GE(users, read_number("/sys/module/qnpu/refcnt"));
}

TEST_HARNESS_MAIN
