// SPDX-License-Identifier: MIT
/* Hangs and unplugs. */
#include "soak.h"

/* A job that is made to hang gets this limit. */
#define HANG_MS 1000

static long long driver_count(int card, const char *name)
{
	return read_number(card_file(card, name));
}

void chaos_audit(int card)
{
	long long hung = driver_count(card, "jobs/hang"),
		  resets = driver_count(card, "reset_count");

	if (hung != ledger->hangs_on[card] || resets != ledger->hangs_on[card])
		offend(LOST_COMPLETION,
		       "card %d was hung %lld times, but counts %lld and %lld resets", card,
		       ledger->hangs_on[card], hung, resets);
}

static void stall(int card)
{
	card_set(card, SIM_HANG, 1);
	await(ledger->stop || card_get(card, SIM_HANG) == 0);
}

/* A job takes its limit when it starts, so the one that may already have done so is let through. */
static void inject_hang(int card)
{
	set_job_timeout(HANG_MS);
	card_set(card, SIM_SKIP, 1);
	stall(card);
	set_job_timeout(JOB_TIMEOUT_MS);
	if (ledger->stop)
		return;
	ledger->hangs_on[card]++;
	ledger->hangs++;
	await(driver_count(card, "jobs/hang") >= ledger->hangs_on[card]);
}

/* In good order and without warning by turns; every other pair, under a job that will not end. */
static void unplug(int card)
{
	chaos_audit(card);
	ledger->epoch[card]++;
	if (ledger->unplugs & 2)
		stall(card);
	card_slot(card, ledger->unplugs & 1 ? "yank" : "unplug");
	usleep(random_below(200000));
	card_slot(card, "plug");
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
