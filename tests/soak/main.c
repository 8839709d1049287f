// SPDX-License-Identifier: MIT
/*
 * Usage, as root in a guest with two cards: soak JOBS HANGS UNPLUGS [SEED]
 * Keeps eight clients at work, and kills them at random, until the jobs are checked and the faults
 * are injected. The runner judges the kernel's log and the cards' DMA.
 */
#include <err.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "soak.h"

#define CLIENTS 8
#define MEAN_KILL_MS 400
#define MIN_JOBS_PER_KILL 200
#define SECOND 1000000000ll
#define JOBS_PER_LINE 10000
#define STANDSTILL_SECONDS 120

struct ledger *ledger;

struct child {
	pid_t pid; /* or 0 */
	bool killed;
};

static struct child clients[CLIENTS];
static unsigned long kills;
static int64_t start;

void offend(enum offence offence, const char *format, ...)
{
	va_list args;

	ledger->offences[offence]++;
	ledger->stop = true;
	va_start(args, format);
	vwarnx(format, args);
	va_end(args);
}

unsigned long random_below(unsigned long bound)
{
	return lrand48() % bound;
}

static pid_t spawn_seeded(void)
{
	long seed = lrand48();
	pid_t child = spawn();

	if (!child)
		srand48(seed);
	return child;
}

static void start_client(int index)
{
	clients[index] = (struct child){ .pid = spawn_seeded() };
	if (!clients[index].pid) {
		client_run(index % CARDS);
		_exit(0);
	}
}

/* Whether the child has ended, which it may do only in good order or by our signal. */
static bool reap(struct child *child)
{
	int status = 0;

	if (child->pid && waitpid(child->pid, &status, WNOHANG) != child->pid)
		return false;
	if (status && !(child->killed && status == SIGKILL))
		offend(STRAY_FAILURE, "process %d ended with status %#x", child->pid, status);
	kills += status == SIGKILL;
	child->pid = 0;
	return true;
}

static void check_progress(void)
{
	static unsigned long last, shown;
	static int64_t since;
	unsigned long now = ledger->checked + ledger->hangs + ledger->unplugs;

	if (ledger->checked / JOBS_PER_LINE > shown)
		printf("%lu jobs in %lld s\n", ++shown * JOBS_PER_LINE,
		       (now_ns() - start) / SECOND);
	if (now != last || !since) {
		last = now;
		since = now_ns();
	}
	if (now_ns() - since > STANDSTILL_SECONDS * SECOND)
		errx(EXIT_FAILURE, "nothing has moved for %d s", STANDSTILL_SECONDS);
}

static void supervise(const struct plan *plan)
{
	struct child chaos = { .pid = spawn_seeded() };
	unsigned long next_kill = 0;
	int running = CLIENTS;

	if (!chaos.pid) {
		chaos_run(plan);
		_exit(0);
	}
	while (running || chaos.pid) {
		struct child *victim = &clients[random_below(CLIENTS)];

		/* On a slow machine, kills by the clock alone would leave no time for jobs. */
		if (victim->pid && !ledger->stop && ledger->checked >= next_kill) {
			victim->killed = !kill(victim->pid, SIGKILL);
			next_kill = ledger->checked + MIN_JOBS_PER_KILL;
		}
		if (reap(&chaos) && ledger->checked >= plan->jobs)
			ledger->stop = true;
		running = 0;
		for (int i = 0; i < CLIENTS; i++) {
			if (reap(&clients[i]) && !ledger->stop)
				start_client(i);
			running += !!clients[i].pid;
		}
		check_progress();
		usleep(random_below(2000ul * MEAN_KILL_MS));
	}
}

static int report(void)
{
	static const char *const checks[OFFENCES] = {
		[WRONG_RESULT] = "wrong results",
		[LOST_COMPLETION] = "lost completions",
		[STRAY_FAILURE] = "failures with no injected cause",
		[LEAK] = "leaks",
	};
	int failed = 0;

	printf("%lu jobs checked in %lld s; %lu clients killed\n", ledger->checked,
	       (now_ns() - start) / SECOND, kills);
	printf("%lu used card memory; %lu more found it lost\n", ledger->on_card, ledger->lost);
	printf("%lu hangs, of which clients lived to see %lu\n", ledger->hangs, ledger->hung);
	printf("%lu unplugs, which cut off %lu jobs\n", ledger->unplugs, ledger->cut_off);
	for (int i = 0; i < OFFENCES; i++) {
		printf("%lu %s\n", ledger->offences[i], checks[i]);
		failed += !!ledger->offences[i];
	}
	printf("%d passed, %d failed\n", OFFENCES - failed, failed);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

static unsigned long count(const char *word)
{
	char *end;
	long value = strtol(word, &end, 10);

	if (end == word || *end || value < 0 || value > INT32_MAX)
		errx(2, "'%s' is not a number from 0 to %d", word, INT32_MAX);
	return value;
}

int main(int argc, char **argv)
{
	struct plan plan;

	if (argc != 4 && argc != 5)
		errx(2, "usage: soak JOBS HANGS UNPLUGS [SEED]");
	plan = (struct plan){ count(argv[1]), count(argv[2]), count(argv[3]),
			      argc == 5 ? count(argv[4]) : 1 };
	if (!plan.jobs)
		errx(2, "JOBS must be at least 1");
	start = now_ns();
	setlinebuf(stdout);
	srand48(plan.seed);
	ledger = map_anonymous(sizeof(*ledger), MAP_SHARED);

	leaks_take_baseline();
	set_job_timeout(JOB_TIMEOUT_MS);
	supervise(&plan);
	if (ledger->hung > ledger->hangs)
		offend(LOST_COMPLETION, "more jobs hung than were made to");
	leaks_check();
	/* Only now are the jobs of killed clients sure to have ended. */
	for (int card = 0; card < CARDS; card++)
		chaos_audit(card);
	return report();
}
