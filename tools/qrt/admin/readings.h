/* SPDX-License-Identifier: MIT */
/* What `status`, `top` and `metrics` read of a card. What cannot be read is reported as null. */
#ifndef QRT_TOOL_READINGS_H
#define QRT_TOOL_READINGS_H

#include "common/bus.h"

/* Each adds one of the driver's files in sysfs, under the last part of its @path. */
void add_attribute_text(struct json_object *row, const struct card *card, const char *path);
void add_attribute_number(struct json_object *row, const struct card *card, const char *path);
/* Adds all the numbers in one of its folders, so that a newer driver's show too. */
void add_attribute_group(struct json_object *row, const struct card *card, const char *group);

/* Memory, queue depth and users. */
void add_usage(struct json_object *row, const struct card *card);

/* Whether its registers can be read without waking it. */
bool card_is_awake(const struct card *card);
/* Temperature, voltage, current and power. */
void add_sensors(struct json_object *row, const struct card *card);

/* Adds the time of day, as text and in milliseconds since 1970. */
void add_time(struct json_object *report);

#endif /* QRT_TOOL_READINGS_H */
