// SPDX-License-Identifier: MIT
/* Hangs, unplugs and unbinds. */
#include "soak.h"

/* A job that is made to hang gets this limit. */
#define HANG_MS 1000
#define IN_FLIGHT 4

static long long driver_count(int card, const char *name)
{
	return read_number(card_file(card, name));
}

void chaos_audit(int card)
{
	long long hung = driver_count(card, "jobs/hang"),
		  resets = driver_count(card, "reset_count");

	/* A hang that strikes a job which the driver has taken back fails no job. */
	if (hung > ledger->hangs_on[card] || resets != ledger->hangs_on[card])
		offend(LOST_COMPLETION,
		       "card %d was hung %lld times, but counts %lld and %lld resets", card,
		       ledger->hangs_on[card], hung, resets);
}

static void stall(int card)
{
	card_set(card, SIM_HANG, 1);
	await(ledger->stop || card_get(card, SIM_HANG) == 0);
}

/* A job takes its limit as it enters the ring, so those that may be there are let through. */
static void inject_hang(int card)
{
	set_job_timeout(HANG_MS);
	card_set(card, SIM_SKIP, IN_FLIGHT);
	stall(card);
	set_job_timeout(JOB_TIMEOUT_MS);
	if (ledger->stop)
		return;
	ledger->hangs_on[card]++;
	ledger->hangs++;
	await(driver_count(card, "reset_count") >= ledger->hangs_on[card]);
}

/* In good order, without warning and by unbinding, in turn; every other time, under a job that will not end. */
static void unplug(int card)
{
	static const char *const verbs[] = { "unplug", "yank", NULL };
	const char *verb = verbs[ledger->unplugs % 3];

	chaos_audit(card);
	ledger->epoch[card]++;
	if (ledger->unplugs % 2)
		stall(card);
	if (verb)
		card_slot(card, verb);
	else
		card_unbind(card);
	usleep(random_below(200000));
	if (verb)
		card_slot(card, "plug");
	else
		require(!card_bind(card));
	require(card_node(card));
	ledger->hangs_on[card] = 0;
	ledger->epoch[card]++;
	ledger->unplugs++;
}

void chaos_run(const struct plan *plan)
{
	unsigned long faults = plan->hangs + plan->unplugs;

	for (unsigned long i = 0; i < faults; i++) {
		int card = random_below(CARDS);

		while (!ledger->stop && ledger->checked * faults < i * plan->jobs + plan->jobs / 2)
			usleep(20000);
		if (ledger->stop)
			return;
		if (random_below(faults - i) < plan->hangs - ledger->hangs)
			inject_hang(card);
		else
			unplug(card);
	}
}
