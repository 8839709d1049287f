// SPDX-License-Identifier: MIT
/* QEMU answers each line of the qtest protocol with one line, in order. */
#include <err.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "qemu.h"

static int qtest_socket;

static pthread_mutex_t send_lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t sent;

/* Held from a read's request to its answer, since there is one place for the value. */
static pthread_mutex_t read_lock = PTHREAD_MUTEX_INITIALIZER;

static pthread_mutex_t answer_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t answer_came = PTHREAD_COND_INITIALIZER;
static uint64_t answered; /* UINT64_MAX once QEMU has gone */
static uint64_t last_value;

static void *take_answers(void *stream)
{
	char line[128];
	bool open = true;

	while (open) {
		open = fgets(line, sizeof(line), stream);
		pthread_mutex_lock(&answer_lock);
		answered = open ? answered + 1 : UINT64_MAX;
		if (open && line[0] == 'O' && line[2] == ' ')
			last_value = strtoull(line + 3, NULL, 16);
		pthread_cond_broadcast(&answer_came);
		pthread_mutex_unlock(&answer_lock);
	}
	return NULL;
}

void qtest_start(int socket)
{
	FILE *stream = fdopen(socket, "r");
	pthread_t thread;

	if (!stream)
		err(EXIT_FAILURE, "cannot use the qtest socket");
	if (pthread_create(&thread, NULL, take_answers, stream))
		errx(EXIT_FAILURE, "cannot start a thread");
	pthread_detach(thread);
	qtest_socket = socket;
}

static uint64_t send_line(const char *line)
{
	uint64_t ticket;

	pthread_mutex_lock(&send_lock);
	dprintf(qtest_socket, "%s\n", line);
	ticket = ++sent;
	pthread_mutex_unlock(&send_lock);
	return ticket;
}

uint64_t qtest_write32(uint64_t address, uint32_t value)
{
	char line[64];

	snprintf(line, sizeof(line), "writel 0x%" PRIx64 " 0x%" PRIx32, address, value);
	return send_line(line);
}

bool qtest_wait(uint64_t ticket)
{
	struct timespec deadline;
	bool came;

	clock_gettime(CLOCK_MONOTONIC, &deadline);
	deadline.tv_sec++;
	pthread_mutex_lock(&answer_lock);
	while (answered < ticket &&
	       !pthread_cond_clockwait(&answer_came, &answer_lock, CLOCK_MONOTONIC, &deadline))
		;
	came = answered >= ticket;
	pthread_mutex_unlock(&answer_lock);
	return came;
}

uint64_t qtest_read64(uint64_t address)
{
	uint64_t ticket, value;
	char line[64];

	snprintf(line, sizeof(line), "readq 0x%" PRIx64, address);
	pthread_mutex_lock(&read_lock);
	ticket = send_line(line);
	while (!qtest_wait(ticket))
		;
	value = last_value;
	pthread_mutex_unlock(&read_lock);
	return value;
}
