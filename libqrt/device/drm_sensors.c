// SPDX-License-Identifier: MIT
/* A card's sensors and times, from the driver's files in sysfs. */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/error.h"
#include "device/cards.h"
#include "device/drm_backend.h"

/* @name may hold wildcards. Gives 0 or an error number. */
static int read_attribute(const char *address, const char *name, int64_t *value)
{
	char pattern[PATH_MAX], text[32] = "", *end;
	int fd, error = 0;
	glob_t found;

	snprintf(pattern, sizeof(pattern), PCI_DEVICES "/%s/%s", address, name);
	if (glob(pattern, 0, NULL, &found))
		return ENOENT;
	fd = open(found.gl_pathv[0], O_RDONLY | O_CLOEXEC);
	if (fd < 0 || read(fd, text, sizeof(text) - 1) < 0)
		error = errno;
	if (fd >= 0)
		close(fd);
	globfree(&found);

	*value = strtoll(text, &end, 10);
	return error || (end != text && *end == '\n') ? error : EINVAL;
}

enum qrt_status qrt_drm_read_sensors(struct qrt_context *context, struct qrt_sensors *s)
{
	const struct {
		const char *name;
		int64_t *value;
		uint64_t sensor; /* 0 if every card has it */
	} attributes[] = {
		{ "busy_time_us", &s->busy_us, 0 },
		{ "idle_time_us", &s->idle_us, 0 },
		{ "hwmon/hwmon*/temp1_input", &s->temperature_mc, QRT_SENSOR_TEMPERATURE },
		{ "hwmon/hwmon*/in0_input", &s->voltage_mv, QRT_SENSOR_VOLTAGE },
		{ "hwmon/hwmon*/curr1_input", &s->current_ma, QRT_SENSOR_CURRENT },
	};

	for (size_t i = 0; i < ARRAY_SIZE(attributes); i++) {
		int error = read_attribute(context->info.pci_address, attributes[i].name,
					   attributes[i].value);

		if (!error)
			s->present |= attributes[i].sensor;
		else if (error != ENOENT || !attributes[i].sensor)
			return qrt_fail(error == ENOENT || error == ENODEV ? QRT_ERR_NO_DEVICE :
									     QRT_ERR_DEVICE,
					"cannot read %s of %s: %s", attributes[i].name,
					context->name, strerror(error));
	}
	return QRT_OK;
}
