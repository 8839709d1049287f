// SPDX-License-Identifier: MIT
#include <glob.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "commands.h"
#include "common/bus.h"
#include "common/report.h"

#define CLEAR_SCREEN "\033[H\033[J"

/* One open file of a card, as fdinfo shows it. */
struct client {
	const struct card *card;
	uint64_t id, engine_ns, memory;
	int pid;
};

struct counters {
	bool awake;
	int64_t busy_us, idle_us, jobs;
};

struct sample {
	int64_t time_ns;
	struct counters cards[MAX_CARDS];
	struct client *clients;
	size_t client_count;
};

static uint64_t field_number(const char *text, const char *key)
{
	const char *field = sysfs_field(text, key);
	uint64_t value;
	char *unit;

	if (!field)
		return 0;
	value = strtoull(field, &unit, 10);
	return value << (!strncmp(unit, " KiB", 4) ? 10 : !strncmp(unit, " MiB", 4) ? 20 : 0);
}

static const struct client *find_client(const struct sample *sample, uint64_t id)
{
	for (size_t i = 0; i < sample->client_count; i++)
		if (sample->clients[i].id == id)
			return &sample->clients[i];
	return NULL;
}

/* @link is /proc/PID/fd/FD. A file that several descriptors share counts once. */
static void add_client(struct sample *sample, const struct bus *bus, const char *link)
{
	struct client client = { .pid = (int)strtol(link + strlen("/proc/"), NULL, 10) }, *more;
	char name[NAME_MAX + 1], text[4096];
	const char *address;

	if (sysfs_link(name, "%s", link) || strncmp(name, "accel", 5) ||
	    sysfs_read(text, sizeof(text), "/proc/%d/fdinfo/%s", client.pid, basename(link)))
		return;
	address = sysfs_field(text, "drm-pdev:");
	for (size_t i = 0; address && i < bus->count; i++)
		if (!strncmp(address, bus->cards[i].address, strlen(bus->cards[i].address)))
			client.card = &bus->cards[i];
	client.id = field_number(text, "drm-client-id:");
	client.engine_ns = field_number(text, "drm-engine-npu:");
	client.memory = field_number(text, "drm-total-memory:");
	if (!client.card || find_client(sample, client.id))
		return;

	more = reallocarray(sample->clients, sample->client_count + 1, sizeof(*more));
	if (more) {
		sample->clients = more;
		more[sample->client_count++] = client;
	}
}

static void take_sample(struct sample *sample, struct bus *bus)
{
	glob_t links;

	*sample = (struct sample){ 0 };
	if (!glob("/proc/[0-9]*/fd/*", 0, NULL, &links)) {
		for (size_t i = 0; i < links.gl_pathc; i++)
			add_client(sample, bus, links.gl_pathv[i]);
		globfree(&links);
	}
	sample->time_ns = qrt_now_ns();

	for (size_t i = 0; i < bus->count; i++) {
		struct counters *counters = &sample->cards[i];
		struct card *card = &bus->cards[i];

		card_refresh(card);
		sysfs_number(&counters->jobs, "%s/jobs/ok", card->path);
		/* Reading a register would wake a suspended card. */
		counters->awake =
			!strcmp(card_state(card), "running") &&
			!sysfs_number(&counters->busy_us, "%s/busy_time_us", card->path) &&
			!sysfs_number(&counters->idle_us, "%s/idle_time_us", card->path);
	}
}

static double percent(double part, double whole)
{
	return whole > 0 && part > 0 ? round(fmin(1000 * part / whole, 1000)) / 10 : 0;
}

static double read_sensor(const struct card *card, bool awake, const char *name)
{
	char path[PATH_MAX];
	int64_t value;

	if (!awake || sysfs_find(path, "%s/hwmon/hwmon*/%s", card->path, name) ||
	    sysfs_number(&value, "%s", path))
		return NAN;
	return (double)value / 1000;
}

static void add_card(struct json_object *row, const struct card *card, const struct counters *old,
		     const struct counters *now, double seconds)
{
	double busy = (double)(now->busy_us - old->busy_us);
	double volts = read_sensor(card, now->awake, "in0_input");
	double amperes = read_sensor(card, now->awake, "curr1_input");

	card_identify(row, card);
	report_text(row, "state", card_state(card));
	report_real(row, "load_percent",
		    old->awake && now->awake ?
			    percent(busy, busy + (double)(now->idle_us - old->idle_us)) :
			    NAN);
	report_real(row, "jobs_per_s", round((double)MAX(now->jobs - old->jobs, 0) / seconds));
	report_real(row, "celsius", read_sensor(card, now->awake, "temp1_input"));
	report_real(row, "volts", volts);
	report_real(row, "amperes", amperes);
	report_real(row, "watts", round(10 * volts * amperes) / 10);
}

static void add_process(struct json_object *row, const struct client *client,
			const struct sample *old, double seconds)
{
	const struct client *before = find_client(old, client->id);
	uint64_t spent_ns = client->engine_ns - (before ? before->engine_ns : 0);
	char command[64];

	sysfs_read(command, sizeof(command), "/proc/%d/comm", client->pid);
	report_number(row, "pid", client->pid);
	report_text(row, "command", command);
	report_text(row, "device", client->card->name);
	report_number(row, "client", client->id);
	report_real(row, "load_percent", percent((double)spent_ns / 1e9, seconds));
	report_number(row, "engine_ms", client->engine_ns / NSEC_PER_MSEC);
	report_number(row, "memory_kib", client->memory >> 10);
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
	for (size_t i = 0; i < now->client_count; i++)
		add_process(report_row(processes), &now->clients[i], old, seconds);
	report_print(args, report);
}

static int run(const struct cli_args *args)
{
	bool screen = isatty(STDOUT_FILENO) && !cli_get(args, "json");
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
		fputs(screen ? CLEAR_SCREEN : i ? "\n" : "", stdout);
		print_change(args, &bus, &old, &now);
		free(old.clients);
		old = now;
	}
	free(old.clients);
	bus_close(&bus);
	return status;
}

const struct cli_command top_command = {
	.name = "top",
	.summary = "Watch the cards' load and sensors, and the processes that use them",
	.options = { OPTION_CARDS,
		     { "interval", 'i', "MS", "time between samples (default: 1000)" },
		     { "count", 'n', "N", "samples (default: endless on a terminal, else 1)" },
		     OPTION_JSON },
	.details =
		"Only root sees other users' processes. A suspended card is left asleep, and shows\n"
		"no figures. With --json each sample is one object.\n"
		"\n"
		"Examples:\n"
		"  qrt top\n"
		"  qrt top --json --interval 250 --count 8\n",
	.run = run,
};
