// SPDX-License-Identifier: MIT
/* Unbinding and unplugging a card that is in use, and unloading the module. */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/syscall.h>

#include "fixture.h"

CARD_FIXTURE(removal);

FIXTURE_VARIANT(removal)
{
	const char *verb; /* for the slot; NULL to unbind the driver */
};

FIXTURE_VARIANT_ADD(removal, unbind){ NULL };
FIXTURE_VARIANT_ADD(removal, unplug){ "unplug" };
FIXTURE_VARIANT_ADD(removal, yank){ "yank" };

static void take_away(const char *verb)
{
	if (verb)
		card_slot(0, verb);
	else
		card_unbind(0);
}

TEST_F(removal, fences_end_calls_fail_and_memory_stays)
{
	struct scene scene;
	struct buffer untouched;
	int fences[2];
	pid_t waiter;

	scene_init(&scene, self->fd);
	untouched = buffer_create(self->fd, 4 * PAGE);
	wait_job(self->fd, submit_fill(self->fd, &untouched, 5));
	buffer_set(&scene.imported, 6);

	scene.job.args.signals.count = 0;
	card_set(0, SIM_HOLD, 1);
	for (int i = 0; i < 2; i++)
		fences[i] = submit_fenced(self->fd, &scene.job);
	await(card_get(0, SIM_STALLED));
	waiter = spawn();
	if (!waiter)
		_exit(result_of(self->fd, scene.job.args.seqno) != QNPU_JOB_NO_DEVICE);
	await(is_asleep(waiter));

	take_away(variant->verb);
	EXPECT_EQ(NULL, card_node(0));
	EXPECT_GT(0, await_fence(fences[0]));
	EXPECT_EQ(-ENODEV, await_fence(fences[1]));
	EXPECT_TRUE(succeeded(waiter));
	for (unsigned int number = 0; number < IOCTL_COUNT; number++)
		EXPECT_EQ(ENODEV, scene_call(&scene, self->fd, number));
	EXPECT_TRUE(buffer_is(&untouched, 5) && buffer_is(&scene.imported, 6));

	/* The old file stays dead beside the new card, and its fences outlive it. */
	restore_machine();
	EXPECT_TRUE(card_works(0));
	EXPECT_EQ(ENODEV, scene_call(&scene, self->fd, DRM_QNPU_SUBMIT));
	close(self->fd);
	EXPECT_EQ(-ENODEV, fence_status(fences[1]));
	buffer_set(&untouched, 7);
	EXPECT_TRUE(buffer_is(&untouched, 7));
}

TEST_F(removal, memory_is_the_clients_again_once_a_call_has_said_enodev)
{
	struct buffer pinned;
	pid_t remover;

	ASSERT_EQ(0, buffer_pin(self->fd, before_guard(PAGE), PAGE, QNPU_PIN_WRITE, &pinned));
	hold_fill(0, self->fd, &pinned, 1);
	remover = spawn();
	if (!remover) {
		take_away(variant->verb);
		_exit(0);
	}
	while (poll_job(self->fd, 1) != ENODEV)
		continue;
	buffer_set(&pinned, 0xca7);
	if (!variant->verb)
		release(0);
	EXPECT_TRUE(succeeded(remover));
	EXPECT_TRUE(buffer_is(&pinned, 0xca7));
}

TEST_F(removal, does_not_wait_for_another_card_and_leaves_it_the_shared_buffers)
{
	int second = card_open(1), fence;
	struct buffer ours = buffer_create(self->fd, PAGE), theirs = buffer_create(second, PAGE);
	struct buffer ours_there =
		buffer_import(second, buffer_export(self->fd, &ours), PAGE, NULL);
	struct buffer theirs_here =
		buffer_import(self->fd, buffer_export(second, &theirs), PAGE, NULL);
	struct job job;

	hold_fill(1, second, &theirs, 3);
	job_init(&job);
	job_copy(&job, &ours, &theirs_here);
	fence = submit_fenced(self->fd, &job);

	take_away(variant->verb);
	release(1);
	EXPECT_EQ(-ENODEV, await_fence(fence));
	close(self->fd);
	EXPECT_EQ(QNPU_JOB_OK, result_of(second, submit_copy(second, &ours_there, &theirs)));
	EXPECT_TRUE(buffer_is(&ours, 3));
}

struct load {
	int fd;
	struct buffer mapped;
	atomic_int rounds[3];
	atomic_bool over;
};

static void *submit_until_gone(void *data)
{
	struct load *load = data;
	struct qnpu_wait wait = { .deadline_ns = QNPU_NO_DEADLINE };
	int error = 0;
	struct job job;

	job_init(&job);
	job_fill(&job, &load->mapped, 9);
	for (; !error; load->rounds[0]++) {
		for (int i = 0; i < 4 && !error; i++)
			error = call(load->fd, DRM_IOCTL_QNPU_SUBMIT, &job.args);
		wait.seqno = job.args.seqno;
		error = error ?: call(load->fd, DRM_IOCTL_QNPU_WAIT, &wait);
	}
	require(error == ENODEV || error == EIO);
	return NULL;
}

static void *churn_buffers(void *data)
{
	struct load *load = data;

	for (; !load->over; load->rounds[1]++) {
		nap();
		struct qnpu_bo_create create = { .size = 3 * PAGE };
		int error = call(load->fd, DRM_IOCTL_QNPU_BO_CREATE, &create);
		struct drm_gem_close destroy = { .handle = create.handle };

		error = error ?: call(load->fd, DRM_IOCTL_GEM_CLOSE, &destroy);
		require(!error || error == ENODEV);
		/* So that each look at the mapping is a page fault. */
		require(!madvise(load->mapped.data, PAGE, MADV_DONTNEED));
		require(buffer_is(&load->mapped, 9));
	}
	return NULL;
}

static void *read_attributes(void *data)
{
	struct load *load = data;
	char contents[QNPU_LOG_SIZE];

	for (; !load->over; load->rounds[2]++) {
		nap();
		const char *sensor = first_match(card_file(0, "hwmon/*/temp1_input"));

		if (sensor)
			read_bytes(sensor, contents, sizeof(contents));
		read_bytes(card_file(0, "busy_time_us"), contents, sizeof(contents));
		read_bytes(card_debug_file(0, "firmware_log"), contents, sizeof(contents));
		read_bytes(text("/proc/self/fdinfo/%d", load->fd), contents, sizeof(contents));
	}
	return NULL;
}

TEST_F(removal, races_with_jobs_buffers_sensors_and_mappings)
{
	void *(*const workers[])(void *) = { submit_until_gone, churn_buffers, read_attributes };

	for (int round = 0; round < (variant->verb ? 2 : 6); round++) {
		struct load load = { .fd = card_open(0) };
		pthread_t threads[ARRAY_SIZE(workers)];

		load.mapped = buffer_create(load.fd, PAGE);
		buffer_set(&load.mapped, 9);
		for (size_t i = 0; i < ARRAY_SIZE(workers); i++)
			require(!pthread_create(&threads[i], NULL, workers[i], &load));
		await(load.rounds[0] > round && load.rounds[1] && load.rounds[2]);

		take_away(variant->verb);
		load.over = true;
		for (size_t i = 0; i < ARRAY_SIZE(workers); i++)
			pthread_join(threads[i], NULL);
		restore_machine();
		ASSERT_TRUE(card_works(0));
		ASSERT_TRUE(buffer_is(&load.mapped, 9));
		close(load.fd);
	}
}

CARD_FIXTURE(module);

TEST_F(module, a_fence_keeps_it_loaded_and_a_mapping_does_not)
{
	struct buffer buffer = buffer_create(self->fd, PAGE);
	struct job job;
	int fence;

	job_init(&job);
	job_fill(&job, &buffer, 4);
	fence = submit_fenced(self->fd, &job);
	ASSERT_EQ(1, await_fence(fence));
	close(self->fd);
	EXPECT_EQ(EWOULDBLOCK, syscall(SYS_delete_module, "qnpu", O_NONBLOCK) ? errno : 0);

	close(fence);
	module_unload();
	EXPECT_TRUE(buffer_is(&buffer, 4));
	module_load();
	EXPECT_TRUE(card_works(0) && card_works(1));
}

TEST_HARNESS_MAIN
