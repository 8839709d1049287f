// SPDX-License-Identifier: MIT
/*
 * Events collect in one buffer, which is written out whenever a thread's outermost span ends. Each
 * write replaces the file's closing text and ends with it again. So the file is whole JSON however
 * the process ends, and several processes can add to it.
 */
#include "core/trace_file.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/error.h"

#define OPENING "{\"traceEvents\":["
#define CLOSING "\n],\"otherData\":{\"format\":\"qrt-trace\",\"version\":1}}\n"
#define LENGTH(literal) ((off_t)sizeof(literal) - 1)

#define EVENT_SIZE (QRT_TRACE_MEMBERS_SIZE + 512)

/* Bytes of the file that serve as locks: shared by all who have it open; held while writing. */
enum lock_byte {
	IN_USE,
	WRITING,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards the next five */
static _Atomic int file = -1;
static char pending[1 << 16]; /* each event has a comma before it */
static size_t pending_size;
static int failure; /* the error number that ended the trace */
static pid_t pid; /* 0 until this process has recorded its name */

static _Thread_local pid_t tid; /* likewise */

static int set_lock(int command, short type, enum lock_byte byte)
{
	struct flock range = { .l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1 };

	return TEMP_FAILURE_RETRY(fcntl(file, command, &range));
}

static bool write_at(const char *text, size_t size, off_t offset)
{
	while (size) {
		ssize_t done = TEMP_FAILURE_RETRY(pwrite(file, text, size, offset));

		if (done <= 0)
			return false;
		text += done;
		offset += done;
		size -= done;
	}
	return true;
}

/* The WRITING lock is a process's own, so unlike IN_USE it keeps parent and child apart. */
static int append_pending(void)
{
	off_t end = lseek(file, 0, SEEK_END) - LENGTH(CLOSING);
	int error;

	/* Somebody has emptied the file. */
	if (end < LENGTH(OPENING))
		return ESTALE;
	if (end == LENGTH(OPENING))
		pending[0] = ' ';
	memcpy(pending + pending_size, CLOSING, LENGTH(CLOSING));
	if (write_at(pending, pending_size + LENGTH(CLOSING), end))
		return 0;

	error = errno;
	if (!ftruncate(file, end + LENGTH(CLOSING)))
		write_at(CLOSING, LENGTH(CLOSING), end);
	return error;
}

static void flush(void)
{
	if (!failure) {
		set_lock(F_SETLKW, F_WRLCK, WRITING);
		failure = append_pending();
		set_lock(F_SETLK, F_UNLCK, WRITING);
	}
	pending_size = 0;
}

static void add(const char *phase, const char *category, const char *name, const char *members)
{
	if (pending_size + EVENT_SIZE + LENGTH(CLOSING) > sizeof(pending))
		flush();
	pending_size += snprintf(
		pending + pending_size, EVENT_SIZE,
		",\n{\"name\":\"%.100s\",\"cat\":\"%.20s\",%s,\"pid\":%d,\"tid\":%d,\"args\":{%s}}",
		name, category, phase, pid, tid, members);
}

static void add_name(const char *what, const char *name)
{
	char members[128], clean[64];

	snprintf(clean, sizeof(clean), "%s", name);
	for (char *c = clean; *c; c++)
		if (!isascii(*c) || iscntrl(*c) || *c == '"' || *c == '\\')
			*c = '?';
	snprintf(members, sizeof(members), "\"name\":\"%s\"", clean);
	add("\"ph\":\"M\"", "__metadata", what, members);
}

int qrt_trace_file_add(const char *phase, const char *category, const char *name,
		       const char *members, bool write_out)
{
	int error;

	pthread_mutex_lock(&lock);
	if (!tid) {
		char thread_name[16] = "";

		tid = gettid();
		if (!pid) {
			pid = getpid();
			add_name("process_name", program_invocation_short_name);
		}
		prctl(PR_GET_NAME, thread_name);
		add_name("thread_name", thread_name);
	}
	add(phase, category, name, members);
	if (write_out)
		flush();
	error = failure;
	pthread_mutex_unlock(&lock);
	return error;
}

bool qrt_trace_file_is_open(void)
{
	return file >= 0;
}

static void before_fork(void)
{
	pthread_mutex_lock(&lock);
}

static void in_parent(void)
{
	pthread_mutex_unlock(&lock);
}

/* What is pending is the parent's to write. */
static void in_child(void)
{
	pending_size = 0;
	pid = 0;
	tid = 0;
	pthread_mutex_unlock(&lock);
}

/* Starts the file afresh, unless another process is still recording in it. */
static bool join_file(void)
{
	bool ok = true;

	set_lock(F_SETLKW, F_WRLCK, WRITING);
	if (!set_lock(F_OFD_SETLK, F_WRLCK, IN_USE) || errno != EAGAIN)
		ok = !ftruncate(file, 0) && write_at(OPENING CLOSING, LENGTH(OPENING CLOSING), 0);
	if (ok) {
		set_lock(F_OFD_SETLK, F_RDLCK, IN_USE);
		set_lock(F_SETLK, F_UNLCK, WRITING);
	}
	return ok;
}

enum qrt_status qrt_trace_file_open(const char *path)
{
	struct stat about;

	if (!stat(path, &about) && !S_ISREG(about.st_mode))
		return qrt_fail(QRT_ERR_IO, "QRT_TRACE is '%s', which is not a regular file", path);
	file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
	if (file >= 0 && join_file()) {
		pthread_atfork(before_fork, in_parent, in_child);
		return QRT_OK;
	}

	qrt_error_set("QRT_TRACE is '%s', which cannot be written: %m", path);
	if (file >= 0)
		close(file);
	file = -1;
	return QRT_ERR_IO;
}
