/* SPDX-License-Identifier: MIT */
/* What the soak's processes share. */
#ifndef SOAK_H
#define SOAK_H

#include <stdatomic.h>

#include "lib.h"

/* The driver's default. A wait of several times this has lost its completion. */
#define JOB_TIMEOUT_MS (2 * QNPU_JOB_MS)
#define WAIT_MS (6 * JOB_TIMEOUT_MS)

/* The most that a client runs in one context. */
#define VISIT_JOBS 1000

struct plan {
	unsigned long jobs, hangs, unplugs, seed;
};

/* Any count here fails the soak. */
enum offence {
	WRONG_RESULT,
	LOST_COMPLETION,
	STRAY_FAILURE,
	LEAK,
	OFFENCES,
};

/* In shared memory, with no lock, since a client may die at any instruction. */
struct ledger {
	atomic_ulong checked; /* jobs that gave the right values and counts */
	atomic_ulong on_card; /* those of them that used the card's own memory */
	atomic_ulong lost; /* jobs that found it lost after a reset */
	atomic_ulong hung; /* jobs that their clients saw hang */
	atomic_ulong cut_off; /* jobs that failed with an unplugged card */
	atomic_ulong hangs, unplugs; /* injected so far */
	long long hangs_on[CARDS]; /* since each was last plugged in */
	atomic_ulong offences[OFFENCES];
	/* Rises before an unplug and after the next plug, so it is odd while a card may fail. */
	atomic_uint epoch[CARDS];
	atomic_bool stop;
};

extern struct ledger *ledger;

/* A client's card, and each card's epoch when the client opened it. */
struct watch {
	int card;
	unsigned int epoch[CARDS];
};

static inline bool disturbed(const struct watch *watch, int card)
{
	return watch->epoch[card] % 2 || watch->epoch[card] != ledger->epoch[card];
}

__attribute__((format(printf, 2, 3))) void offend(enum offence offence, const char *format, ...);

/* From the process's own seeded sequence. */
unsigned long random_below(unsigned long bound);

/* client.c: uses a card through libqrt until told to stop. */
void client_run(int card);

/* memory.c: each uses the card's own memory for a while. */
struct qrt_context;
void memory_visit(const struct watch *watch, const char *node);
void weights_visit(const struct watch *watch, struct qrt_context *context);

/* chaos.c: injects the plan's hangs and unplugs, spread over its jobs. */
void chaos_run(const struct plan *plan);
/* Holds the driver's counts of hangs and resets to those that were injected. */
void chaos_audit(int card);

/* leaks.c: both need a machine on which no card is open. */
void leaks_take_baseline(void);
void leaks_check(void);

#endif /* SOAK_H */
