// SPDX-License-Identifier: MIT
#include "setting.h"

#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ROW(NAME, name, description) { name, description },
static const struct {
	const char *name;
	const char *description;
} controls[] = { SIM_CONTROLS(ROW) };

uint64_t parse_number(const char *text, uint64_t max)
{
	uint64_t value;
	char *end;

	errno = 0;
	value = strtoull(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);
	if (!isdigit((unsigned char)*text) || *end || errno || value > max)
		errx(EXIT_USAGE, "'%s' is not a number from 0 to %" PRIu64, text, max);
	return value;
}

enum sim_control parse_control(const char *name)
{
	for (int control = 0; control < SIM_CONTROL_COUNT; control++)
		if (!strcmp(name, controls[control].name))
			return control;
	errx(EXIT_USAGE, "unknown control '%s'; qnpu-sim --help lists them", name);
}

enum sim_control parse_setting(char *text, uint64_t *value)
{
	char *number = strchr(text, '=');

	if (!number)
		errx(EXIT_USAGE, "'%s' is not NAME=VALUE", text);
	*number++ = '\0';
	*value = strcmp(number, "always") ? parse_number(number, UINT64_MAX) : SIM_ALWAYS;
	return parse_control(text);
}

void list_controls(void)
{
	printf("\nControls (a count may be \"always\"):\n");
	for (int control = 0; control < SIM_CONTROL_COUNT; control++)
		printf("  %-18s %s\n", controls[control].name, controls[control].description);
}
