// SPDX-License-Identifier: MIT
#include <linux/sync_file.h>
#include <linux/udmabuf.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>

#include "lib.h"

#define HANG_TIMEOUT_MS 1000

int call(int fd, unsigned long request, void *argument)
{
	return TEMP_FAILURE_RETRY(ioctl(fd, request, argument)) < 0 ? errno : 0;
}

static void query(int fd, uint32_t type, void *answer, uint32_t size)
{
	struct qnpu_query args = { .type = type, .size = size, .data = (uintptr_t)answer };

	require(!call(fd, DRM_IOCTL_QNPU_QUERY, &args));
}

struct qnpu_device_info query_device(int fd)
{
	struct qnpu_device_info info = {};

	query(fd, QNPU_QUERY_DEVICE, &info, sizeof(info));
	return info;
}

struct qnpu_limits query_limits(int fd)
{
	struct qnpu_limits limits = {};

	query(fd, QNPU_QUERY_LIMITS, &limits, sizeof(limits));
	return limits;
}

struct qnpu_status read_status(int fd, uint32_t clear_events, uint32_t clear_faults)
{
	struct qnpu_status args = { .clear_events = clear_events, .clear_faults = clear_faults };

	/* Not through call(): it must never be interrupted. */
	require(!ioctl(fd, DRM_IOCTL_QNPU_STATUS, &args));
	return args;
}

int set_priority(int fd, uint32_t priority)
{
	struct qnpu_set_priority args = { .priority = priority };

	return call(fd, DRM_IOCTL_QNPU_SET_PRIORITY, &args);
}

uint64_t mmap_offset(int fd, uint32_t handle)
{
	struct qnpu_bo_mmap_offset args = { .handle = handle };

	require(!call(fd, DRM_IOCTL_QNPU_BO_MMAP_OFFSET, &args));
	return args.offset;
}

static void *map_shared(int fd, size_t size, uint64_t offset)
{
	void *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, offset);

	require(data != MAP_FAILED);
	return data;
}

struct buffer buffer_create(int fd, size_t size)
{
	struct qnpu_bo_create args = { .size = size };

	require(!call(fd, DRM_IOCTL_QNPU_BO_CREATE, &args));
	return (struct buffer){ args.handle, args.size,
				map_shared(fd, args.size, mmap_offset(fd, args.handle)) };
}

int buffer_try_on_card(int fd, size_t size, struct buffer *buffer)
{
	struct qnpu_bo_create args = { .size = size, .flags = QNPU_BO_ON_CARD };
	int error = call(fd, DRM_IOCTL_QNPU_BO_CREATE, &args);

	*buffer = (struct buffer){ args.handle, args.size, NULL };
	return error;
}

struct buffer buffer_on_card(int fd, size_t size)
{
	struct buffer buffer;

	require(!buffer_try_on_card(fd, size, &buffer));
	return buffer;
}

int buffer_pin(int fd, void *data, size_t size, uint32_t flags, struct buffer *buffer)
{
	struct qnpu_bo_pin args = { .address = (uintptr_t)data, .size = size, .flags = flags };
	int error = call(fd, DRM_IOCTL_QNPU_BO_PIN, &args);

	*buffer = (struct buffer){ args.handle, size, data };
	return error;
}

void buffer_close(int fd, const struct buffer *buffer)
{
	struct drm_gem_close args = { .handle = buffer->handle };

	require(!call(fd, DRM_IOCTL_GEM_CLOSE, &args));
}

int buffer_export(int fd, const struct buffer *buffer)
{
	struct drm_prime_handle args = { .handle = buffer->handle,
					 .flags = DRM_CLOEXEC | DRM_RDWR };

	require(!call(fd, DRM_IOCTL_PRIME_HANDLE_TO_FD, &args));
	return args.fd;
}

/* @data is an existing mapping of it, or NULL to map the dma-buf. */
struct buffer buffer_import(int fd, int dmabuf, size_t size, void *data)
{
	struct drm_prime_handle args = { .fd = dmabuf };

	require(!call(fd, DRM_IOCTL_PRIME_FD_TO_HANDLE, &args));
	return (struct buffer){ args.handle, size, data ?: map_shared(dmabuf, size, 0) };
}

int buffer_access(int fd, const struct buffer *buffer, uint32_t op, int64_t deadline_ns)
{
	struct qnpu_bo_access args = { buffer->handle, op, deadline_ns };

	return call(fd, DRM_IOCTL_QNPU_BO_ACCESS, &args);
}

int make_udmabuf(size_t size, uint16_t **data)
{
	int memory = memfd_create("udmabuf", MFD_ALLOW_SEALING), dmabuf;
	int device = open("/dev/udmabuf", O_RDWR);
	struct udmabuf_create args = { .memfd = memory, .size = size };

	require(!ftruncate(memory, size) && !fcntl(memory, F_ADD_SEALS, F_SEAL_SHRINK));
	dmabuf = TEMP_FAILURE_RETRY(ioctl(device, UDMABUF_CREATE, &args));
	require(dmabuf >= 0);
	*data = map_shared(memory, size, 0);
	close(device);
	close(memory);
	return dmabuf;
}

void buffer_set(const struct buffer *buffer, uint16_t value)
{
	for (size_t i = 0; i < buffer->size / 2; i++)
		buffer->data[i] = value;
}

bool buffer_is(const struct buffer *buffer, uint16_t value)
{
	for (size_t i = 0; i < buffer->size / 2; i++)
		if (buffer->data[i] != value)
			return false;
	return true;
}

void buffer_scramble(const struct buffer *buffer, uint32_t seed)
{
	for (size_t i = 0; i < buffer->size / 2; i++) {
		seed = seed * 1664525 + 1013904223;
		buffer->data[i] = seed >> 16;
	}
}

#define ARRAY_OF(array) \
	((struct qnpu_array){ .data = (uintptr_t)(array), .stride = sizeof(*(array)) })

void job_init(struct job *job)
{
	memset(job, 0, sizeof(*job));
	job->args.commands = ARRAY_OF(job->commands);
	job->args.slots = ARRAY_OF(job->slots);
	job->args.waits = ARRAY_OF(job->waits);
	job->args.signals = ARRAY_OF(job->signals);
}

static struct qnpu_operand operand(struct job *job, const struct buffer *buffer, uint32_t flags)
{
	uint16_t slot = 0;

	while (slot < job->args.slots.count && job->slots[slot].handle != buffer->handle)
		slot++;
	require(slot < JOB_SLOTS);
	job->args.slots.count += slot == job->args.slots.count;
	job->slots[slot].handle = buffer->handle;
	job->slots[slot].flags |= flags;
	return (struct qnpu_operand){ .slot = slot, .dtype = QNPU_DTYPE_BF16, .stride = { 0, 1 } };
}

static struct qnpu_cmd *add_command(struct job *job, uint16_t opcode, const struct buffer *out)
{
	struct qnpu_cmd *cmd;

	require(job->args.commands.count < JOB_COMMANDS);
	cmd = &job->commands[job->args.commands.count++];
	*cmd = (struct qnpu_cmd){ .opcode = opcode, .rows = 1, .cols = out->size / 2 };
	cmd->operand[QNPU_OUT] = operand(job, out, QNPU_SLOT_WRITE);
	return cmd;
}

struct qnpu_cmd *job_fill(struct job *job, const struct buffer *out, uint16_t value)
{
	struct qnpu_cmd *cmd = add_command(job, QNPU_OP_FILL, out);

	cmd->param.fill.bits = value;
	return cmd;
}

struct qnpu_cmd *job_copy(struct job *job, const struct buffer *out, const struct buffer *in)
{
	struct qnpu_cmd *cmd = add_command(job, QNPU_OP_COPY, out);

	cmd->operand[QNPU_IN0] = operand(job, in, 0);
	return cmd;
}

struct qnpu_cmd *job_square(struct job *job, const struct buffer *out, const struct buffer *in)
{
	struct qnpu_cmd *cmd = add_command(job, QNPU_OP_MUL, out);

	cmd->operand[QNPU_IN0] = operand(job, in, 0);
	cmd->operand[QNPU_IN1] = cmd->operand[QNPU_IN0];
	return cmd;
}

void job_wait_for(struct job *job, uint32_t syncobj, uint64_t point)
{
	job->waits[job->args.waits.count++] = (struct qnpu_submit_sync){ syncobj, 0, point };
}

void job_signal(struct job *job, uint32_t syncobj, uint64_t point)
{
	job->signals[job->args.signals.count++] = (struct qnpu_submit_sync){ syncobj, 0, point };
}

uint64_t submit(int fd, struct job *job)
{
	require(!call(fd, DRM_IOCTL_QNPU_SUBMIT, &job->args));
	return job->args.seqno;
}

uint64_t submit_fill(int fd, const struct buffer *out, uint16_t value)
{
	struct job job;

	job_init(&job);
	job_fill(&job, out, value);
	return submit(fd, &job);
}

uint64_t submit_copy(int fd, const struct buffer *out, const struct buffer *in)
{
	struct job job;

	job_init(&job);
	job_copy(&job, out, in);
	return submit(fd, &job);
}

uint64_t submit_square(int fd, const struct buffer *out, const struct buffer *in)
{
	struct job job;

	job_init(&job);
	job_square(&job, out, in);
	return submit(fd, &job);
}

struct qnpu_wait wait_job(int fd, uint64_t seqno)
{
	struct qnpu_wait args = { .seqno = seqno, .deadline_ns = QNPU_NO_DEADLINE };

	require(!call(fd, DRM_IOCTL_QNPU_WAIT, &args));
	return args;
}

uint32_t result_of(int fd, uint64_t seqno)
{
	return wait_job(fd, seqno).result;
}

int poll_job(int fd, uint64_t seqno)
{
	struct qnpu_wait args = { .seqno = seqno };

	return call(fd, DRM_IOCTL_QNPU_WAIT, &args);
}

bool works(int fd)
{
	struct buffer buffer = buffer_create(fd, 2 * PAGE);
	bool right;

	/* Three squared is nine. */
	buffer_set(&buffer, 0x4040);
	right = result_of(fd, submit_square(fd, &buffer, &buffer)) == QNPU_JOB_OK &&
		buffer_is(&buffer, 0x4110);
	buffer_close(fd, &buffer);
	munmap(buffer.data, buffer.size);
	return right;
}

bool copies_right(int fd, const struct buffer *out, const struct buffer *in)
{
	static uint32_t seed;

	buffer_scramble(in, ++seed);
	return result_of(fd, submit_copy(fd, out, in)) == QNPU_JOB_OK &&
	       !memcmp(out->data, in->data, out->size) && !buffer_is(out, 0);
}

bool card_holds(int fd, const struct buffer *on_card, const struct buffer *wanted)
{
	struct buffer copy = buffer_create(fd, wanted->size);
	bool right;

	copy.data[0] = ~wanted->data[0];
	right = result_of(fd, submit_copy(fd, &copy, on_card)) == QNPU_JOB_OK &&
		!memcmp(copy.data, wanted->data, copy.size);
	buffer_close(fd, &copy);
	munmap(copy.data, copy.size);
	return right;
}

bool card_works(int card)
{
	int fd = card_open(card);
	bool right = works(fd);

	close(fd);
	return right;
}

uint64_t hold(int card, int fd, struct job *job)
{
	card_set(card, SIM_HOLD, 1);
	submit(fd, job);
	await(card_get(card, SIM_STALLED));
	return job->args.seqno;
}

uint64_t hold_fill(int card, int fd, const struct buffer *out, uint16_t value)
{
	struct job job;

	job_init(&job);
	job_fill(&job, out, value);
	return hold(card, fd, &job);
}

void release(int card)
{
	card_set(card, SIM_HOLD, 0);
}

/*
 * A job's time limit is fixed when it goes to the card, so the short one applies to this job alone.
 * On a busy machine the limit may pass before the card has even looked at the job.
 */
uint64_t hang_fill(int card, int fd, const struct buffer *out)
{
	uint64_t seqno;

	set_job_timeout(HANG_TIMEOUT_MS);
	card_set(card, SIM_HANG, 1);
	seqno = submit_fill(fd, out, 0xdead);
	await(!card_get(card, SIM_HANG) || !poll_job(fd, seqno));
	card_set(card, SIM_HANG, 0);
	set_job_timeout(0);
	return seqno;
}

uint32_t syncobj_create(int fd, uint32_t flags)
{
	struct drm_syncobj_create args = { .flags = flags };

	require(!call(fd, DRM_IOCTL_SYNCOBJ_CREATE, &args));
	return args.handle;
}

int sync_file_of(int fd, uint32_t syncobj)
{
	struct drm_syncobj_handle args = {
		.handle = syncobj,
		.flags = DRM_SYNCOBJ_HANDLE_TO_FD_FLAGS_EXPORT_SYNC_FILE,
	};

	require(!call(fd, DRM_IOCTL_SYNCOBJ_HANDLE_TO_FD, &args));
	return args.fd;
}

uint32_t syncobj_of(int fd, int sync_file)
{
	struct drm_syncobj_handle args = {
		.handle = syncobj_create(fd, 0),
		.flags = DRM_SYNCOBJ_FD_TO_HANDLE_FLAGS_IMPORT_SYNC_FILE,
		.fd = sync_file,
	};

	require(!call(fd, DRM_IOCTL_SYNCOBJ_FD_TO_HANDLE, &args));
	return args.handle;
}

int submit_fenced(int fd, struct job *job)
{
	uint32_t syncobj = syncobj_create(fd, 0);

	job_signal(job, syncobj, 0);
	submit(fd, job);
	job->args.signals.count--;
	return sync_file_of(fd, syncobj);
}

bool is_readable(int fd, int timeout_ms)
{
	struct pollfd watch = { .fd = fd, .events = POLLIN };

	return TEMP_FAILURE_RETRY(poll(&watch, 1, timeout_ms)) == 1 && watch.revents == POLLIN;
}

int fence_status(int sync_file)
{
	struct sync_file_info info = {};

	require(!call(sync_file, SYNC_IOC_FILE_INFO, &info));
	return info.status;
}

int await_fence(int sync_file)
{
	require(is_readable(sync_file, -1));
	return fence_status(sync_file);
}

int64_t fence_time(int sync_file)
{
	struct sync_fence_info fence = {};
	struct sync_file_info info = { .num_fences = 1, .sync_fence_info = (uintptr_t)&fence };

	require(await_fence(sync_file) == 1 && !call(sync_file, SYNC_IOC_FILE_INFO, &info));
	return fence.timestamp_ns;
}
