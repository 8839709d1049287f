// SPDX-License-Identifier: MIT
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "commands.h"
#include "common/clients.h"
#include "readings.h"

#define CLEAR_SCREEN "\033[H\033[J"

struct counters {
	bool awake;
	int64_t busy_us, idle_us, jobs;
};

struct sample {
	int64_t time_ns;
	struct counters cards[MAX_CARDS];
	struct clients clients;
};

static void take_sample(struct sample *sample, struct bus *bus)
{
	*sample = (struct sample){ .clients = clients_scan(bus) };
	sample->time_ns = qrt_now_ns();

	for (size_t i = 0; i < bus->count; i++) {
		struct counters *counters = &sample->cards[i];
		struct card *card = &bus->cards[i];

		card_refresh(card);
		sysfs_number(&counters->jobs, "%s/jobs/ok", card->path);
		/* Reading a register would wake a suspended card. */
		counters->awake =
			card_is_awake(card) &&
			!sysfs_number(&counters->busy_us, "%s/busy_time_us", card->path) &&
			!sysfs_number(&counters->idle_us, "%s/idle_time_us", card->path);
	}
}

static double percent(double part, double whole)
{
	return whole > 0 && part > 0 ? round(fmin(1000 * part / whole, 1000)) / 10 : 0;
}

static void add_card(struct json_object *row, const struct card *card, const struct counters *old,
		     const struct counters *now, double seconds)
{
	double busy = (double)(now->busy_us - old->busy_us);

	card_identify(row, card);
	report_text(row, "state", card_state(card));
	report_real(row, "load_percent",
		    old->awake && now->awake ?
			    percent(busy, busy + (double)(now->idle_us - old->idle_us)) :
			    NAN);
	report_real(row, "jobs_per_s", round((double)MAX(now->jobs - old->jobs, 0) / seconds));
	add_usage(row, card);
	add_sensors(row, card);
}

static void add_process(struct json_object *row, const struct client *client,
			const struct sample *old, double seconds)
{
	const struct client *before = clients_find(&old->clients, client->id);
	uint64_t spent_ns = client->engine_ns - (before ? before->engine_ns : 0);

	client_identify(row, client);
	report_text(row, "device", client->card->name);
	report_number(row, "client", client->id);
	report_real(row, "load_percent", percent((double)spent_ns / 1e9, seconds));
	report_number(row, "engine_ms", client->engine_ns / NSEC_PER_MSEC);
	report_number(row, "memory_kib", client->memory >> 10);
	report_number(row, "card_memory_kib", client->card_memory >> 10);
}

static void print_change(const struct cli_args *args, const struct bus *bus,
			 const struct sample *old, const struct sample *now)
{
	struct json_object *report = json_object_new_object();
	struct json_object *cards = report_array(report, "cards");
	struct json_object *processes = report_array(report, "processes");
	double seconds = (double)(now->time_ns - old->time_ns) / 1e9;

	for (size_t i = 0; i < bus->count; i++)
		add_card(report_row(cards), &bus->cards[i], &old->cards[i], &now->cards[i],
			 seconds);
	for (size_t i = 0; i < now->clients.count; i++)
		add_process(report_row(processes), &now->clients.list[i], old, seconds);
	add_time(report);
	if (cli_get(args, "json-lines")) {
		report_print_line(stdout, report);
		json_object_put(report);
	} else {
		report_print(args, report);
	}
}

static int run(const struct cli_args *args)
{
	bool lines = cli_get(args, "json-lines");
	bool screen = isatty(STDOUT_FILENO) && !cli_get(args, "json") && !lines;
	int64_t interval_ms = 1000, count = screen ? INT64_MAX : 1;
	struct sample old = { 0 }, now;
	struct bus bus;
	int status;

	if (cli_get_number(args, "interval", 10, 3600000, &interval_ms) ||
	    cli_get_number(args, "count", 1, INT32_MAX, &count))
		return EXIT_USAGE;
	status = bus_choose(&bus, args);
	if (!status)
		take_sample(&old, &bus);

	for (int64_t i = 0; i < count && !status && !fflush(stdout); i++) {
		usleep(interval_ms * 1000);
		take_sample(&now, &bus);
		fputs(screen ? CLEAR_SCREEN : i && !lines ? "\n" : "", stdout);
		print_change(args, &bus, &old, &now);
		free(old.clients.list);
		old = now;
	}
	free(old.clients.list);
	bus_close(&bus);
	return status;
}

const struct cli_command top_command = {
	.name = "top",
	.summary = "Watch the cards' load and sensors, and the processes that use them",
	.options = { OPTION_CARDS,
		     { "interval", 'i', "MS", "time between samples (default: 1000)" },
		     { "count", 'n', "N", "samples (default: endless on a terminal, else 1)" },
		     OPTION_JSON,
		     { "json-lines", 0, NULL, "print each sample as one line of JSON" } },
	.details =
		"Only root sees other users' processes. A suspended card is left asleep, and shows\n"
		"no figures. With --json each sample is one object.\n"
		"\n"
		"Examples:\n"
		"  qrt top\n"
		"  qrt top --json --interval 250 --count 8\n",
	.run = run,
};
