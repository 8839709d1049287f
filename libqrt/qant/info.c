// SPDX-License-Identifier: MIT
/* What a device says of itself, and the log. */
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "devices.h"

/* Our devices have none of these sensors, but programs check that their values are plausible. */
static const double nominal[QANT_SENSORS] = {
	35, 35, 35, 35, 35, 1.8, 3.3, 6, 6, 6.2, 6.5, 8, 8, 12, 12.5, -12.5, 8,
};

/* @sensors may be NULL. */
static int ask(uint32_t id, struct qrt_device_info *info, struct qrt_sensors *sensors)
{
	struct qant_call call;
	enum qrt_status status;

	*info = (struct qrt_device_info){ .size = sizeof(*info) };
	if (qant_begin(&call, id))
		return -1;
	status = qrt_context_get_info(call.context, info);
	if (!status && sensors)
		status = qrt_context_read_sensors(call.context, sensors);
	return qant_end(&call, status);
}

int qant_get_serial(uint32_t id, char serial[QANT_TEXT_SIZE])
{
	struct qrt_device_info info;

	if (ask(id, &info, NULL))
		return -1;
	if (*info.serial)
		snprintf(serial, QANT_TEXT_SIZE, "%s", info.serial);
	else
		snprintf(serial, QANT_TEXT_SIZE, "cpu_backend_%s%u",
			 id < QANT_DFT_IDS ? "" : "gen2p_", id);
	return 0;
}

int qant_get_version(uint32_t id, char *out, size_t size)
{
	struct qrt_device_info info;

	if (!size)
		return qant_fail("there is no room for the version");
	if (qant_need(out) || ask(id, &info, NULL))
		return -1;
	snprintf(out, size, "%s;commit:none;", *info.pci_address ? "qnpu" : "cpu-backend");
	return 0;
}

int qant_get_info(uint32_t id, struct qant_info *info)
{
	struct qrt_sensors sensors = { .size = sizeof(sensors) };
	struct qrt_device_info ours;

	memset(info, 0, sizeof(*info));
	if (ask(id, &ours, &sensors) || qant_get_serial(id, info->board_serial_no))
		return -1;
	memcpy(info->sensor, nominal, sizeof(nominal));
	for (int i = 0; i < QANT_FIRST_VOLTAGE && sensors.present & QRT_SENSOR_TEMPERATURE; i++)
		info->sensor[i] = (double)sensors.temperature_mc / 1e3;
	snprintf(info->fw_version, QANT_TEXT_SIZE, "%s",
		 *ours.firmware_version ? ours.firmware_version : qrt_version_get());
	snprintf(info->zephyr_version, QANT_TEXT_SIZE, "none");
	return 0;
}

static int open_log(const char *folder, int level)
{
	char path[PATH_MAX];

	if (snprintf(path, sizeof(path), "%s/qant_driver_log_%d.txt", *folder ? folder : ".",
		     getpid()) >= PATH_MAX)
		return qant_fail("the name of the log's folder is too long");
	/* A folder that cannot be made shows as a file that cannot be opened. */
	for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		mkdir(path, 0777);
	}
	return qant_check(qrt_log_open(path, (enum qrt_log_level)level));
}

int qant_setup_logging(const char *folder, int level)
{
	static atomic_bool logging;
	int failed;

	if (qant_need(folder))
		return -1;
	if (level < QRT_LOG_TRACE || level > QRT_LOG_ERROR)
		return qant_fail("the log's level is %d, but must be from 0 to 4", level);
	if (atomic_exchange(&logging, true))
		return qant_fail("logging has been set up already");
	failed = open_log(folder, level);
	logging = !failed;
	return failed;
}
