/* SPDX-License-Identifier: MIT */
/* What the driver's tests share. A helper that cannot do its job says why and aborts the test. */
#ifndef KSELFTEST_LIB_H
#define KSELFTEST_LIB_H

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/types.h>

#include "control.h"
#include "qnpu_accel.h"
#include "qnpu_fw.h"
#include "qnpu_hw.h"

#define PAGE ((size_t)4096)
#define MIB ((size_t)1 << 20)
#define CARDS 2
#define DRIVER "/sys/bus/pci/drivers/qnpu/"
#define DEBUGFS "/sys/kernel/debug/"
#define FIRMWARE "/lib/firmware/" QNPU_FW_NAME
#define PARAMETERS "/sys/module/qnpu/parameters/"

#define BF16_INFINITY 0x7f80
#define BF16_NAN 0x7fc0

#define require(condition) ((condition) ? (void)0 : give_up(__FILE__, __LINE__, #condition))
_Noreturn void give_up(const char *file, int line, const char *what);

/* Polls until the condition holds. The harness's time limit catches one that never does. */
#define await(condition)     \
	while (!(condition)) \
	nap()
void nap(void);
int64_t now_ns(void);

/* lib_system.c: files, processes and the guest */

/* The result lasts for the thread's next seven calls. */
__attribute__((format(printf, 1, 2))) const char *text(const char *format, ...);
bool exists(const char *path);
const char *first_match(const char *pattern); /* or NULL */
ssize_t read_bytes(const char *path, void *data, size_t size); /* the length, or minus errno */
const char *read_text(const char *path); /* without its last newline; lasts until the next call */
long long read_number(const char *path);
int write_text(const char *path, const char *value); /* zero or errno */
void write_bytes(const char *path, const void *data, size_t size);
long long number_after(const char *haystack, const char *key);

void *map_anonymous(size_t size, int sharing);
/* @size poisoned bytes, which an inaccessible page follows at once. */
void *before_guard(size_t size);
pid_t spawn(void); /* a fork whose child dies with its parent */
bool succeeded(pid_t child);
bool is_asleep(pid_t child);
void end_child(pid_t child);
void become_user(bool in_render);
void start_signal_storm(void);
/* Loads the kernel's module whose path is in this variable. False if the guest has none. */
bool load_helper(const char *variable);

/* lib_card.c: a card, as an administrator sees it */

const char *card_address(int card);
const char *card_file(int card, const char *name); /* in its sysfs directory */
const char *card_debug_file(int card, const char *name);
const char *card_node(int card); /* or NULL */
int card_open(int card);
int card_open_as(int card, uid_t user);
int card_bind(int card); /* zero or errno */
int card_bind_with(int card, const void *firmware, size_t size); /* puts the good one back */
void card_unbind(int card);
void card_slot(int card, const char *verb); /* plug, unplug or yank */
long long card_buffers(int card);
void card_set(int card, enum sim_control control, uint64_t value);
uint64_t card_get(int card, enum sim_control control);
void card_lie(int card, enum sim_control where, size_t offset, uint32_t value);
const char *card_sensor(int card, const char *name); /* its file in hwmon */
uint32_t card_register(int card, uint32_t offset);
bool card_says(int card, const char *name, const char *start); /* whether the file starts so */
void set_parameter(const char *name, int value);
void set_job_timeout(int ms);
void module_load(void);
void module_unload(void);
/* Makes both cards slow to time out and to fall asleep, so that a busy machine changes nothing. */
void be_patient(void);
/* Undoes whatever a test did to the machine. */
void restore_machine(void);

/* lib_client.c: a card, as a program sees it */

struct buffer {
	uint32_t handle;
	size_t size;
	uint16_t *data;
};

#define JOB_COMMANDS 64
#define JOB_SLOTS 4

/* It points into itself, so it cannot be copied. */
struct job {
	struct qnpu_submit args;
	struct qnpu_cmd commands[JOB_COMMANDS];
	struct qnpu_submit_slot slots[JOB_SLOTS];
	struct qnpu_submit_sync waits[2];
	struct qnpu_submit_sync signals[2];
};

int call(int fd, unsigned long request, void *argument); /* zero or errno; repeats on EINTR */
struct qnpu_device_info query_device(int fd);
struct qnpu_limits query_limits(int fd);
struct qnpu_status read_status(int fd, uint32_t clear_events, uint32_t clear_faults);
int set_priority(int fd, uint32_t priority);

uint64_t mmap_offset(int fd, uint32_t handle);
struct buffer buffer_create(int fd, size_t size);
int buffer_try_on_card(int fd, size_t size, struct buffer *buffer); /* zero or errno */
struct buffer buffer_on_card(int fd, size_t size); /* it has no data */
int buffer_pin(int fd, void *data, size_t size, uint32_t flags, struct buffer *buffer);
void buffer_close(int fd, const struct buffer *buffer); /* the mapping stays */
int buffer_export(int fd, const struct buffer *buffer);
struct buffer buffer_import(int fd, int dmabuf, size_t size, void *data);
int buffer_access(int fd, const struct buffer *buffer, uint32_t op, int64_t deadline_ns);
int make_udmabuf(size_t size, uint16_t **data);
void buffer_set(const struct buffer *buffer, uint16_t value);
bool buffer_is(const struct buffer *buffer, uint16_t value);
void buffer_scramble(const struct buffer *buffer, uint32_t seed);

/* Each adds a command over the whole of @out, and slots as needed. */
void job_init(struct job *job);
struct qnpu_cmd *job_fill(struct job *job, const struct buffer *out, uint16_t value);
struct qnpu_cmd *job_copy(struct job *job, const struct buffer *out, const struct buffer *in);
struct qnpu_cmd *job_square(struct job *job, const struct buffer *out, const struct buffer *in);
void job_wait_for(struct job *job, uint32_t syncobj, uint64_t point);
void job_signal(struct job *job, uint32_t syncobj, uint64_t point);

uint64_t submit(int fd, struct job *job);
uint64_t submit_fill(int fd, const struct buffer *out, uint16_t value);
uint64_t submit_copy(int fd, const struct buffer *out, const struct buffer *in);
uint64_t submit_square(int fd, const struct buffer *out, const struct buffer *in);
struct qnpu_wait wait_job(int fd, uint64_t seqno);
uint32_t result_of(int fd, uint64_t seqno);
int poll_job(int fd, uint64_t seqno); /* the ioctl's errno */
/* Whether a fresh job on a fresh buffer gives the right values. */
bool works(int fd);
bool card_works(int card);
bool copies_right(int fd, const struct buffer *out, const struct buffer *in);
/* Whether a copy of @on_card succeeds, and equals @wanted. */
bool card_holds(int fd, const struct buffer *on_card, const struct buffer *wanted);

/* Starts a job that runs until release(), or that hangs and soon times out. */
uint64_t hold(int card, int fd, struct job *job);
uint64_t hold_fill(int card, int fd, const struct buffer *out, uint16_t value);
void release(int card);
uint64_t hang_fill(int card, int fd, const struct buffer *out);

uint32_t syncobj_create(int fd, uint32_t flags);
int sync_file_of(int fd, uint32_t syncobj);
uint32_t syncobj_of(int fd, int sync_file);
/* Submits the job, and returns a sync file of its fence. */
int submit_fenced(int fd, struct job *job);
int64_t fence_time(int sync_file); /* waits for it; it must carry no error */
bool is_readable(int fd, int timeout_ms);
int fence_status(int sync_file); /* 0 while pending, 1, or minus errno */
int await_fence(int sync_file);

/* lib_scene.c: work that tests set up in order to disturb it */

/* Jobs behind the running one, in its context and in another. Run twice, each would go wrong. */
struct bystanders {
	int fds[2];
	struct buffer buffers[2];
	uint64_t last[2];
};

struct bystanders queue_bystanders(int fd);
bool unharmed(const struct bystanders *queue);

/* A good argument for every ioctl. */
#define IOCTL_COUNT (DRM_QNPU_SET_PRIORITY + 1)

struct scene {
	struct qnpu_query query;
	struct qnpu_bo_create create;
	struct qnpu_bo_pin pin;
	struct qnpu_bo_mmap_offset offset;
	struct qnpu_bo_access access;
	struct job job;
	struct qnpu_wait wait;
	struct qnpu_status status;
	struct qnpu_set_priority priority;

	struct qnpu_device_info info;
	struct buffer out, in, pinned, imported;
};

/* Handles are given out in order, so a table can name them. */
enum {
	SCENE_OUT = 1,
	SCENE_IN,
	SCENE_PINNED,
	SCENE_IMPORTED,
	SCENE_NO_BUFFER,
};

enum {
	SCENE_SIGNALLED = 1,
	SCENE_BINARY,
	SCENE_TIMELINE,
	SCENE_NO_SYNCOBJ,
};

/* @fd must be fresh. Runs one job, so the next is number 2. */
void scene_init(struct scene *scene, int fd);
unsigned long scene_request(unsigned int number);
void *scene_argument(struct scene *scene, unsigned int number);
int scene_call(struct scene *scene, int fd, unsigned int number);

#endif /* KSELFTEST_LIB_H */
