// SPDX-License-Identifier: MIT
#include <glob.h>
#include <grp.h>
#include <linux/module.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>

#include "lib.h"

/* As tools/vm/run sets them up. */
#define USER_ID 1000
#define RENDER_GROUP 105

void give_up(const char *file, int line, const char *what)
{
	fprintf(stderr, "# %s:%d: required %s (last error: %s)\n", file, line, what,
		strerror(errno));
	abort();
}

void nap(void)
{
	usleep(2000);
}

int64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ll + now.tv_nsec;
}

const char *text(const char *format, ...)
{
	static _Thread_local char texts[8][256];
	static _Thread_local unsigned int next;
	char *result = texts[next++ % 8];
	va_list args;

	va_start(args, format);
	vsnprintf(result, sizeof(*texts), format, args);
	va_end(args);
	return result;
}

bool exists(const char *path)
{
	return !access(path, F_OK);
}

const char *first_match(const char *pattern)
{
	const char *match = NULL;
	glob_t found;

	if (!glob(pattern, 0, NULL, &found))
		match = text("%s", found.gl_pathv[0]);
	globfree(&found);
	return match;
}

ssize_t read_bytes(const char *path, void *data, size_t size)
{
	int fd = open(path, O_RDONLY);
	ssize_t length = 0, got;

	if (fd < 0)
		return -errno;
	while ((got = TEMP_FAILURE_RETRY(read(fd, (char *)data + length, size - length))) > 0)
		length += got;
	if (got < 0)
		length = -errno;
	close(fd);
	return length;
}

const char *read_text(const char *path)
{
	static _Thread_local char contents[16384];
	ssize_t length = read_bytes(path, contents, sizeof(contents) - 1);

	if (length < 0)
		give_up(path, 0, "to be readable");
	contents[length && contents[length - 1] == '\n' ? length - 1 : length] = 0;
	return contents;
}

long long read_number(const char *path)
{
	return number_after(read_text(path), "");
}

int write_text(const char *path, const char *value)
{
	int fd = open(path, O_WRONLY | O_TRUNC), error;

	if (fd < 0)
		return errno;
	error = write(fd, value, strlen(value)) < 0 ? errno : 0;
	close(fd);
	return error;
}

void write_bytes(const char *path, const void *data, size_t size)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);

	require(fd >= 0 && write(fd, data, size) == (ssize_t)size && !close(fd));
}

long long number_after(const char *haystack, const char *key)
{
	const char *start = strstr(haystack, key);
	long long number;
	char *end;

	if (!start)
		give_up(haystack, 0, key);
	start += strlen(key);
	number = strtoll(start, &end, 10);
	require(end > start);
	return number;
}

void *map_anonymous(size_t size, int sharing)
{
	void *data = mmap(NULL, size, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);

	require(data != MAP_FAILED);
	return data;
}

void *before_guard(size_t size)
{
	size_t usable = (size + PAGE - 1) / PAGE * PAGE;
	char *data = map_anonymous(usable + PAGE, MAP_PRIVATE);

	require(!mprotect(data + usable, PAGE, PROT_NONE));
	memset(data, 0xa5, usable);
	return data + usable - size;
}

pid_t spawn(void)
{
	pid_t child = fork();

	require(child >= 0);
	if (!child)
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	return child;
}

bool succeeded(pid_t child)
{
	int status = -1;

	return TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0;
}

bool is_asleep(pid_t child)
{
	return strstr(read_text(text("/proc/%d/stat", child)), ") S ");
}

void end_child(pid_t child)
{
	require(!kill(child, SIGKILL) && !succeeded(child));
}

void become_user(bool in_render)
{
	const gid_t render = RENDER_GROUP;

	require(!setgroups(in_render, &render) && !setgid(USER_ID) && !setuid(USER_ID));
}

bool load_helper(const char *variable)
{
	const char *path = getenv(variable);
	int fd;

	if (!path)
		return false;
	fd = open(path, O_RDONLY);
	require(!syscall(SYS_finit_module, fd, "", MODULE_INIT_COMPRESSED_FILE) || errno == EEXIST);
	close(fd);
	return true;
}

static atomic_ulong signals;

static void count_signal(int number)
{
	const struct itimerval soon = { .it_value.tv_usec = 1 + signals++ * 137 % 700 };

	(void)number;
	setitimer(ITIMER_REAL, &soon, NULL);
}

/* The handler sets off the next signal, so that however slow the machine, the test gets to run. */
void start_signal_storm(void)
{
	const struct sigaction no_restart = { .sa_handler = count_signal };

	require(!sigaction(SIGALRM, &no_restart, NULL));
	count_signal(0);
}
