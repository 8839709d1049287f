// SPDX-License-Identifier: MIT
/* Arguments that are short, long, cut off or changing. */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/ioctl.h>

#include "fixture.h"

#define EXTRA 24

CARD_FIXTURE(arguments);

static unsigned long resized(unsigned long request, size_t size)
{
	return _IOC(_IOC_DIR(request), _IOC_TYPE(request), _IOC_NR(request), size);
}

static bool all_bytes(const void *data, size_t size, uint8_t value)
{
	for (size_t i = 0; i < size; i++)
		if (((const uint8_t *)data)[i] != value)
			return false;
	return true;
}

/* Pinning the same pages many times at once would upset the kernel's DMA debugging. */
static void drop_new_handle(int fd)
{
	struct drm_gem_close args = { .handle = SCENE_NO_BUFFER };

	call(fd, DRM_IOCTL_GEM_CLOSE, &args);
}

TEST_F(arguments, a_short_struct_is_as_if_zero_filled_and_a_long_one_keeps_its_tail)
{
	char *guard = (char *)before_guard(PAGE) + PAGE;
	struct scene scene;

	scene_init(&scene, self->fd);
	scene.job.args.signals.count = 0;
	for (unsigned int number = 0; number < IOCTL_COUNT; number++) {
		unsigned long request = scene_request(number);
		size_t full = _IOC_SIZE(request);

		for (size_t size = 0; size <= full + EXTRA; size++) {
			size_t common = size < full ? size : full;
			uint64_t whole[32] = {};
			int expected;

			memcpy(whole, scene_argument(&scene, number), common);
			memset(guard - size, 0xa5, size);
			memcpy(guard - size, whole, common);
			expected = call(self->fd, request, whole);
			drop_new_handle(self->fd);

			ASSERT_EQ(expected, call(self->fd, resized(request, size), guard - size))
			TH_LOG("ioctl %u, size %zu", number, size);
			ASSERT_TRUE(all_bytes(guard - size + common, size - common, 0xa5));
			drop_new_handle(self->fd);
		}
	}
}

TEST_F(arguments, a_struct_that_runs_into_an_unmapped_page_faults)
{
	char *guard = (char *)before_guard(PAGE) + PAGE;

	for (unsigned int number = 0; number < IOCTL_COUNT; number++)
		for (size_t size = 0; size < _IOC_SIZE(scene_request(number)); size++)
			ASSERT_EQ(EFAULT, call(self->fd, scene_request(number), guard - size));
}

TEST_F(arguments, an_unknown_ioctl_is_refused)
{
	uint64_t zero = 0;

	EXPECT_EQ(EINVAL,
		  call(self->fd, DRM_IOWR(DRM_COMMAND_BASE + IOCTL_COUNT, uint64_t), &zero));
}

TEST_F(arguments, a_query_fills_exactly_the_size_asked_for)
{
	const struct qnpu_device_info info = query_device(self->fd);
	const struct qnpu_limits limits = query_limits(self->fd);
	const void *const answers[] = { &info, &limits };
	const uint32_t sizes[] = { sizeof(info), sizeof(limits) };
	char *guard = (char *)before_guard(PAGE) + PAGE;

	for (uint32_t type = 0; type < 2; type++) {
		for (uint32_t size = 0; size <= sizes[type] + EXTRA; size++) {
			struct qnpu_query args = { type, size, (uintptr_t)(guard - size) };
			uint32_t common = size < sizes[type] ? size : sizes[type];

			memset(guard - PAGE, 0xa5, PAGE);
			ASSERT_EQ(0, call(self->fd, DRM_IOCTL_QNPU_QUERY, &args));
			ASSERT_EQ(sizes[type], args.size);
			ASSERT_EQ(0, memcmp(guard - size, answers[type], common));
			ASSERT_TRUE(all_bytes(guard - size + common, size - common, 0));
			ASSERT_TRUE(all_bytes(guard - PAGE, PAGE - size, 0xa5));
		}
	}
}

TEST_F(arguments, poisoned_outputs_are_overwritten)
{
	struct buffer buffer = buffer_create(self->fd, PAGE);
	struct qnpu_status status;
	struct qnpu_wait wait;

	memset(&wait, 0xa5, sizeof(wait));
	wait.seqno = submit_fill(self->fd, &buffer, 1);
	wait.deadline_ns = QNPU_NO_DEADLINE;
	wait.flags = 0;
	ASSERT_EQ(0, call(self->fd, DRM_IOCTL_QNPU_WAIT, &wait));
	EXPECT_EQ(QNPU_JOB_OK, wait.result);
	EXPECT_LT(wait.engine_ns, (uint64_t)now_ns());
	EXPECT_TRUE(all_bytes(wait.events, sizeof(wait.events), 0));

	memset(&status, 0xa5, sizeof(status));
	ASSERT_EQ(0, call(self->fd, DRM_IOCTL_QNPU_STATUS, &status));
	EXPECT_EQ(0, status.events | status.faults);
	EXPECT_TRUE(all_bytes(status.counts, sizeof(status.counts), 0));
}

/* Lays the array out again with another stride, so that it ends at @guard. */
static void restride(struct qnpu_array *array, uint32_t stride, char *guard)
{
	const char *old = (const char *)(uintptr_t)array->data;
	char *data = guard - array->count * stride;

	memset(data, 0, array->count * stride);
	for (uint32_t i = 0; i < array->count; i++)
		memcpy(data + i * stride, old + i * array->stride,
		       stride < array->stride ? stride : array->stride);
	*array = (struct qnpu_array){ (uintptr_t)data, array->count, stride };
}

TEST_F(arguments, an_element_may_grow_by_zeros_only)
{
	char *guard = (char *)before_guard(PAGE) + PAGE;
	struct scene scene;
	struct qnpu_submit *args = &scene.job.args;
	struct qnpu_array *arrays[] = { &args->commands, &args->slots, &args->waits,
					&args->signals };

	scene_init(&scene, self->fd);
	scene.job.signals[0].point = 0;
	for (size_t i = 0; i < ARRAY_SIZE(arrays); i++) {
		const struct qnpu_array good = *arrays[i];

		for (uint32_t stride = 0; stride <= good.stride + EXTRA; stride++) {
			restride(arrays[i], stride, guard);
			ASSERT_EQ(stride < good.stride ? EINVAL : 0,
				  call(self->fd, DRM_IOCTL_QNPU_SUBMIT, args));
			guard[-1] = 1;
			if (stride > good.stride)
				ASSERT_EQ(EINVAL, call(self->fd, DRM_IOCTL_QNPU_SUBMIT, args));
			*arrays[i] = good;
		}
	}
	EXPECT_EQ(QNPU_JOB_OK, result_of(self->fd, args->seqno));
	EXPECT_EQ(0, read_status(self->fd, 0, 0).faults);
	EXPECT_TRUE(buffer_is(&scene.out, 0x4080));
}

TEST_F(arguments, a_list_cut_at_any_byte_is_refused_whole)
{
	char *guard = (char *)before_guard(PAGE) + PAGE;
	struct scene scene;

	scene_init(&scene, self->fd);
	for (size_t size = 0; size <= 2 * sizeof(struct qnpu_cmd); size++) {
		memcpy(guard - size, scene.job.commands, size);
		scene.job.args.commands.data = (uintptr_t)(guard - size);
		ASSERT_EQ(size < 2 * sizeof(struct qnpu_cmd) ? EFAULT : 0,
			  scene_call(&scene, self->fd, DRM_QNPU_SUBMIT));
	}
	EXPECT_EQ(2, scene.job.args.seqno);
}

/* Every value up to 300, and then those around each power of two. */
static uint32_t next_index(uint32_t value)
{
	return value < 300 || (value & (value - 1)) == 0 || (value & (value + 1)) == 0 ?
		       value + 1 :
		       (2u << (31 - __builtin_clz(value))) - 1;
}

TEST_F(arguments, no_index_reaches_past_its_table)
{
	struct scene scene;
	struct qnpu_cmd *cmd = &scene.job.commands[1];

	scene_init(&scene, self->fd);
	for (int operand = 0; operand < 3; operand++) {
		const struct qnpu_operand good = cmd->operand[operand];

		for (uint32_t value = 3; value <= UINT16_MAX; value = next_index(value)) {
			cmd->operand[operand].slot = value;
			ASSERT_EQ(EINVAL, scene_call(&scene, self->fd, DRM_QNPU_SUBMIT));
			ASSERT_EQ(QNPU_CMD_BAD_SLOT, scene.job.args.error);
			cmd->operand[operand] = good;

			cmd->operand[operand].dtype = value;
			ASSERT_EQ(EINVAL, scene_call(&scene, self->fd, DRM_QNPU_SUBMIT));
			ASSERT_EQ(QNPU_CMD_BAD_DTYPE, scene.job.args.error);
			cmd->operand[operand] = good;
		}
	}
	for (uint32_t value = 0x60; value <= UINT16_MAX; value = next_index(value)) {
		cmd->opcode = value;
		ASSERT_EQ(EINVAL, scene_call(&scene, self->fd, DRM_QNPU_SUBMIT));
		ASSERT_EQ(QNPU_CMD_BAD_OPCODE, scene.job.args.error);
	}
}

TEST_F(arguments, too_much_work_and_a_bad_parameter_are_named)
{
	struct buffer buffer = buffer_create(self->fd, 2 * MIB);
	uint64_t each = buffer.size / 2 * QNPU_WORK_PER_ELEMENT * 3;
	struct job job;

	job_init(&job);
	for (int i = 0; i < JOB_COMMANDS; i++)
		job_square(&job, &buffer, &buffer);
	ASSERT_EQ(EINVAL, call(self->fd, DRM_IOCTL_QNPU_SUBMIT, &job.args));
	EXPECT_EQ(QNPU_CMD_TOO_MUCH_WORK, job.args.error);
	EXPECT_EQ(query_limits(self->fd).max_work / each, job.args.error_command);

	job_init(&job);
	job_fill(&job, &buffer, 0)->param.fill.bits = 0x10000;
	ASSERT_EQ(EINVAL, call(self->fd, DRM_IOCTL_QNPU_SUBMIT, &job.args));
	EXPECT_EQ(QNPU_CMD_BAD_PARAM, job.args.error);
}

struct race {
	struct job job;
	atomic_bool over;
};

static void *rewrite(void *data)
{
	struct race *race = data;
	volatile struct job *job = &race->job;

	for (uint32_t i = 0; !race->over; i++) {
		job->commands[JOB_COMMANDS - 1].cols = i & 1 ? PAGE : 16;
		job->commands[0].operand[QNPU_OUT].slot = i & 2 ? 900 : 0;
		job->args.commands.count = i & 4 ? 1 << 20 : JOB_COMMANDS;
		if (i % 1021 == 0)
			usleep(50);
	}
	return NULL;
}

/* The card checks again, so a bad command that slipped past the driver shows as a rejection. */
TEST_F(arguments, a_list_that_changes_during_the_call_is_checked_as_it_runs)
{
	struct buffer buffer = buffer_create(self->fd, PAGE);
	struct race race = {};
	int accepted = 0, refused = 0;
	pthread_t thread;

	job_init(&race.job);
	for (int i = 0; i < JOB_COMMANDS; i++)
		job_fill(&race.job, &buffer, 7)->cols = 16;
	ASSERT_EQ(0, pthread_create(&thread, NULL, rewrite, &race));
	while (accepted < 30 || refused < 30) {
		int error = call(self->fd, DRM_IOCTL_QNPU_SUBMIT, &race.job.args);

		require(!error || error == EINVAL || error == E2BIG);
		if (error) {
			refused++;
			nap();
		} else {
			require(result_of(self->fd, ++accepted) == QNPU_JOB_OK);
		}
	}
	race.over = true;
	pthread_join(thread, NULL);
	EXPECT_EQ(0, read_status(self->fd, 0, 0).faults);
	EXPECT_EQ(7, buffer.data[15]);
	EXPECT_EQ(0, buffer.data[16]);
}

TEST_HARNESS_MAIN
