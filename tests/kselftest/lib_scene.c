// SPDX-License-Identifier: MIT
#include <string.h>

#include "lib.h"

#define IOCTL(name, member) \
	[DRM_QNPU_##name] = { DRM_IOCTL_QNPU_##name, offsetof(struct scene, member) }

static const struct {
	unsigned long request;
	size_t offset;
} ioctls[IOCTL_COUNT] = {
	IOCTL(QUERY, query),
	IOCTL(BO_CREATE, create),
	IOCTL(BO_PIN, pin),
	IOCTL(BO_MMAP_OFFSET, offset),
	IOCTL(BO_ACCESS, access),
	IOCTL(SUBMIT, job.args),
	IOCTL(WAIT, wait),
	IOCTL(STATUS, status),
	IOCTL(SET_PRIORITY, priority),
};

static void make_objects(struct scene *scene, int fd)
{
	uint16_t *data;
	int dmabuf = make_udmabuf(PAGE, &data);

	scene->out = buffer_create(fd, PAGE);
	scene->in = buffer_create(fd, PAGE);
	require(!buffer_pin(fd, map_anonymous(PAGE, MAP_PRIVATE), PAGE, 0, &scene->pinned));
	scene->imported = buffer_import(fd, dmabuf, PAGE, data);
	require(scene->imported.handle == SCENE_IMPORTED);
	close(dmabuf);

	syncobj_create(fd, DRM_SYNCOBJ_CREATE_SIGNALED);
	syncobj_create(fd, 0);
	require(syncobj_create(fd, 0) == SCENE_TIMELINE);
}

void scene_init(struct scene *scene, int fd)
{
	memset(scene, 0, sizeof(*scene));
	make_objects(scene, fd);

	scene->query.size = sizeof(scene->info);
	scene->query.data = (uintptr_t)&scene->info;
	scene->create.size = 3 * PAGE;
	scene->pin.address = (uintptr_t)before_guard(2 * PAGE);
	scene->pin.size = 2 * PAGE;
	scene->pin.flags = QNPU_PIN_WRITE;
	scene->offset.handle = SCENE_OUT;
	scene->access = (struct qnpu_bo_access){ SCENE_IN, QNPU_ACCESS_BEGIN_READ, 1 };
	scene->wait.seqno = submit_fill(fd, &scene->in, 0x4000);
	require(result_of(fd, scene->wait.seqno) == QNPU_JOB_OK);

	/* Slot 0 is out, 1 pinned and 2 in; the job leaves fours in out. */
	job_init(&scene->job);
	job_copy(&scene->job, &scene->out, &scene->pinned);
	job_square(&scene->job, &scene->out, &scene->in);
	job_wait_for(&scene->job, SCENE_SIGNALLED, 0);
	job_signal(&scene->job, SCENE_TIMELINE, 1);
	job_signal(&scene->job, SCENE_BINARY, 0);
}

unsigned long scene_request(unsigned int number)
{
	return ioctls[number].request;
}

void *scene_argument(struct scene *scene, unsigned int number)
{
	return (char *)scene + ioctls[number].offset;
}

int scene_call(struct scene *scene, int fd, unsigned int number)
{
	return call(fd, scene_request(number), scene_argument(scene, number));
}

struct bystanders queue_bystanders(int fd)
{
	struct bystanders queue = { .fds = { fd, card_open(0) } };

	for (int i = 0; i < 2; i++) {
		queue.buffers[i] = buffer_create(queue.fds[i], PAGE);
		buffer_set(&queue.buffers[i], 0x4000);
		for (int j = 0; j < 3; j++)
			queue.last[i] =
				submit_square(queue.fds[i], &queue.buffers[i], &queue.buffers[i]);
	}
	return queue;
}

/* Two, squared three times, is 256. */
bool unharmed(const struct bystanders *queue)
{
	for (int i = 0; i < 2; i++)
		if (result_of(queue->fds[i], queue->last[i]) ||
		    !buffer_is(&queue->buffers[i], 0x4380))
			return false;
	return !read_status(queue->fds[1], 0, 0).faults;
}
