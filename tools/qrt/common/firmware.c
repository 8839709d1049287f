// SPDX-License-Identifier: MIT
#include "firmware.h"

#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "sysfs.h"

static const char *const suffixes[] = { "", ".zst", ".xz" };

bool firmware_find(char path[PATH_MAX])
{
	struct utsname system;
	char custom[256];
	const char *const places[][2] = {
		{ custom, "" },
		{ "/lib/firmware/updates/", system.release },
		{ "/lib/firmware/updates", "" },
		{ "/lib/firmware/", system.release },
		{ "/lib/firmware", "" },
	};

	uname(&system);
	sysfs_read(custom, sizeof(custom), "/sys/module/firmware_class/parameters/path");
	for (size_t s = 0; s < ARRAY_SIZE(suffixes); s++) {
		for (size_t i = !*custom; i < ARRAY_SIZE(places); i++) {
			snprintf(path, PATH_MAX, "%s%s/" QNPU_FW_NAME "%s", places[i][0],
				 places[i][1], suffixes[s]);
			if (!access(path, F_OK))
				return true;
		}
	}
	return false;
}

bool firmware_is_compressed(const char *path)
{
	const char *dot = strrchr(path, '.');

	for (size_t s = 1; dot && s < ARRAY_SIZE(suffixes); s++)
		if (!strcmp(dot, suffixes[s]))
			return true;
	return false;
}

void firmware_report_log(struct json_object *report, const struct qnpu_shared *shared)
{
	uint32_t length = MIN(shared->log_head, QNPU_LOG_SIZE);
	char text[QNPU_LOG_SIZE];

	for (uint32_t i = 0; i < length; i++)
		text[i] = (char)shared->log[(shared->log_head - length + i) % QNPU_LOG_SIZE];
	report_lines(report, "log", text, length);
}
