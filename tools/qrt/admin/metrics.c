// SPDX-License-Identifier: MIT
/* A sample is taken as JSON, and a table turns that into Prometheus' text format. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "commands.h"
#include "common/file.h"
#include "readings.h"

static const struct metric {
	const char *key; /* in a card's JSON */
	const char *name; /* one that ends in _total is a counter */
	const char *help;
	double divisor; /* gives Prometheus' base unit */
	const char *label; /* for the members, if the key holds an object */
} metrics[] = {
	{ "up", "up", "1 if the driver has the card and it takes jobs", 1, NULL },
	{ "reset_count", "resets_total", "Resets since the driver took the card", 1, NULL },
	{ "boot_failures", "boot_failures_total", "Failed attempts at a reset or boot", 1, NULL },
	{ "jobs", "jobs_total", "Finished jobs, by result", 1, "result" },
	{ "events", "events_total", "Numeric events in results", 1, "event" },
	{ "memory_bytes", "memory_bytes", "Host memory in all clients' buffers", 1, NULL },
	{ "card_memory_bytes", "card_memory_bytes", "Card memory in all buffers", 1, NULL },
	{ "card_memory_size", "card_memory_size_bytes", "Size of the card's memory", 1, NULL },
	{ "queued_jobs", "queued_jobs", "Jobs that are queued or running", 1, NULL },
	{ "contexts", "contexts", "Open contexts", 1, NULL },
	{ "users", "users", "Users who have a context open", 1, NULL },
	{ "busy_time_us", "busy_seconds_total", "Time spent in commands", 1e6, NULL },
	{ "idle_time_us", "idle_seconds_total", "All other time since power-on", 1e6, NULL },
	{ "celsius", "temperature_celsius", "Temperature of the die", 1, NULL },
	{ "volts", "supply_volts", "Voltage of the core's supply", 1, NULL },
	{ "amperes", "supply_amperes", "Current of the core's supply", 1, NULL },
};

static void add_card(struct json_object *row, const struct card *card)
{
	const char *state = card_state(card);
	bool too_hot = card_is_awake(card) && card_sensor(card, "temp1_crit_alarm") > 0;

	card_identify(row, card);
	add_attribute_text(row, card, "serial");
	add_attribute_text(row, card, "firmware_version");
	report_text(row, "state", state);
	report_flag(row, "up",
		    !too_hot && (!strcmp(state, "running") || !strcmp(state, "suspended")));
	add_attribute_number(row, card, "reset_count");
	add_attribute_number(row, card, "boot_failures");
	add_attribute_group(row, card, "jobs");
	add_attribute_group(row, card, "events");
	add_attribute_number(row, card, "card_memory_size");
	add_usage(row, card);
	for (size_t i = 0; i < 2; i++) {
		const char *name = i ? "idle_time_us" : "busy_time_us";

		if (card_is_awake(card))
			add_attribute_number(row, card, name);
		else
			report_text(row, name, NULL);
	}
	add_sensors(row, card);
}

/* Scans the bus each time, so that a card that comes or goes shows. */
static int take_sample(const struct cli_args *args, struct json_object *sample)
{
	struct json_object *cards;
	struct bus bus;
	int status = bus_choose_any(&bus, args);

	add_time(sample);
	cards = report_array(sample, "cards");
	for (size_t i = 0; i < bus.count && !status; i++)
		add_card(report_row(cards), &bus.cards[i]);
	bus_close(&bus);
	return status;
}

static void print_heading(FILE *file, const char *name, const char *help)
{
	const char *last = strrchr(name, '_');

	fprintf(file, "# HELP qnpu_%s %s.\n# TYPE qnpu_%s %s\n", name, help, name,
		last && !strcmp(last, "_total") ? "counter" : "gauge");
}

/* No label needs escaping: each is the driver's own word or number. */
static const char *text_of(struct json_object *card, const char *key)
{
	struct json_object *value = json_object_object_get(card, key);

	return value ? json_object_get_string(value) : "";
}

static void print_series(FILE *file, const struct metric *metric, struct json_object *card,
			 const char *member, struct json_object *value)
{
	fprintf(file, "qnpu_%s{pci_address=\"%s\"", metric->name, text_of(card, "pci_address"));
	if (member)
		fprintf(file, ",%s=\"%s\"", metric->label, member);
	fprintf(file, "} %.15g\n", json_object_get_double(value) / metric->divisor);
}

static void print_metric(FILE *file, const struct metric *metric, struct json_object *card)
{
	struct json_object *value = json_object_object_get(card, metric->key);
	struct json_object_iter member;

	if (value && !metric->label)
		print_series(file, metric, card, NULL, value);
	if (!value || !metric->label)
		return;
	json_object_object_foreachC(value, member)
		print_series(file, metric, card, member.key, member.val);
}

/* The time is a gauge, since the node exporter refuses a file whose series have timestamps. */
static void print_prometheus(FILE *file, struct json_object *sample)
{
	struct json_object *cards = json_object_object_get(sample, "cards");
	size_t count = json_object_array_length(cards);

	print_heading(file, "sample_timestamp_seconds", "When this sample was taken");
	fprintf(file, "qnpu_sample_timestamp_seconds %.3f\n",
		json_object_get_double(json_object_object_get(sample, "time_ms")) / 1000);
	print_heading(file, "cards", "Cards on the PCI bus, usable or not");
	fprintf(file, "qnpu_cards %zu\n", count);

	print_heading(file, "card_info", "What the card at an address is");
	for (size_t i = 0; i < count; i++) {
		struct json_object *card = json_object_array_get_idx(cards, i);

		fprintf(file,
			"qnpu_card_info{pci_address=\"%s\",name=\"%s\",serial=\"%s\",firmware_version=\"%s\"} 1\n",
			text_of(card, "pci_address"), text_of(card, "name"),
			text_of(card, "serial"), text_of(card, "firmware_version"));
	}
	for (size_t m = 0; m < ARRAY_SIZE(metrics); m++) {
		print_heading(file, metrics[m].name, metrics[m].help);
		for (size_t i = 0; i < count; i++)
			print_metric(file, &metrics[m], json_object_array_get_idx(cards, i));
	}
}

static int put_sample(const struct cli_args *args, struct json_object *sample)
{
	const char *path = cli_get(args, "output");
	int status = EXIT_SUCCESS;
	char *text = NULL;
	size_t size;
	FILE *file = path ? open_memstream(&text, &size) : stdout;

	if (!file)
		return cli_fail(EXIT_FAILURE, "out of memory");
	if (cli_get(args, "json"))
		report_print_line(file, sample);
	else
		print_prometheus(file, sample);
	if (path)
		status = fclose(file) ? cli_fail(EXIT_FAILURE, "out of memory") :
					file_save(path, text, size);
	free(text);
	return status;
}

static int run(const struct cli_args *args)
{
	int64_t interval_ms = 1000, count = cli_get(args, "interval") ? INT64_MAX : 1;
	int status = EXIT_SUCCESS;

	if (cli_get_number(args, "interval", 10, 3600000, &interval_ms) ||
	    cli_get_number(args, "count", 1, INT32_MAX, &count))
		return EXIT_USAGE;
	if (count > 1 && !cli_get(args, "json") && !cli_get(args, "output"))
		return cli_fail(EXIT_USAGE, "more than one sample needs --json or --output");

	for (int64_t i = 0; i < count && !status && !fflush(stdout); i++) {
		struct json_object *sample = json_object_new_object();

		if (i)
			usleep(interval_ms * 1000);
		status = take_sample(args, sample);
		if (!status)
			status = put_sample(args, sample);
		json_object_put(sample);
	}
	return status;
}

const struct cli_command metrics_command = {
	.name = "metrics",
	.summary = "Print the cards' counters and sensors for a monitoring system",
	.options = { OPTION_CARDS,
		     { "output", 'o', "FILE", "replace this file with each sample, in one step" },
		     { "interval", 'i', "MS", "take samples this far apart" },
		     { "count", 'n', "N", "samples (default: endless with --interval, else 1)" },
		     { "json", 0, NULL, "print each sample as one line of JSON" } },
	.details = "The default is Prometheus' text format. It needs no root, does not wake a\n"
		   "suspended card, and succeeds on a machine that has lost all its cards.\n"
		   "\n"
		   "Examples:\n"
		   "  qrt metrics -i 15000 -o /var/lib/prometheus/node-exporter/qnpu.prom\n"
		   "  qrt metrics --json --interval 1000 >>qnpu.jsonl\n",
	.run = run,
};
