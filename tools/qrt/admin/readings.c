// SPDX-License-Identifier: MIT
#include "readings.h"

#include <dirent.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

void add_attribute_text(struct json_object *row, const struct card *card, const char *path)
{
	char text[FAILURE_SIZE] = "";

	if (card_is_bound(card))
		sysfs_read(text, sizeof(text), "%s/%s", card->path, path);
	report_text(row, basename(path), text);
}

void add_attribute_number(struct json_object *row, const struct card *card, const char *path)
{
	int64_t value;

	if (card_is_bound(card) && !sysfs_number(&value, "%s/%s", card->path, path))
		report_number(row, basename(path), value);
	else
		report_text(row, basename(path), NULL);
}

void add_attribute_group(struct json_object *row, const struct card *card, const char *group)
{
	struct json_object *totals = report_object(row, group);
	struct dirent **entries;
	char path[PATH_MAX];
	int count;

	snprintf(path, sizeof(path), "%s/%s", card->path, group);
	count = card_is_bound(card) ? scandir(path, &entries, NULL, alphasort) : -1;
	for (int i = 0; i < count; i++) {
		int64_t value;

		if (!sysfs_number(&value, "%s/%s", path, entries[i]->d_name))
			report_number(totals, entries[i]->d_name, value);
		free(entries[i]);
	}
	if (count >= 0)
		free(entries);
}

void add_usage(struct json_object *row, const struct card *card)
{
	add_attribute_number(row, card, "usage/memory_bytes");
	add_attribute_number(row, card, "usage/card_memory_bytes");
	add_attribute_number(row, card, "usage/queued_jobs");
	add_attribute_number(row, card, "usage/contexts");
	add_attribute_number(row, card, "usage/users");
}

bool card_is_awake(const struct card *card)
{
	return !strcmp(card_state(card), "running");
}

void add_sensors(struct json_object *row, const struct card *card)
{
	bool awake = card_is_awake(card);
	double volts = awake ? card_sensor(card, "in0_input") : NAN;
	double amperes = awake ? card_sensor(card, "curr1_input") : NAN;

	report_real(row, "celsius", awake ? card_sensor(card, "temp1_input") : NAN);
	report_real(row, "volts", volts);
	report_real(row, "amperes", amperes);
	report_real(row, "watts", round(10 * volts * amperes) / 10);
}

void add_time(struct json_object *report)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	report_time(report, "time", now.tv_sec);
	report_number(report, "time_ms", now.tv_sec * INT64_C(1000) + now.tv_nsec / NSEC_PER_MSEC);
}
