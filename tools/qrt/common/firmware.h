/* SPDX-License-Identifier: MIT */
/* The firmware's file and its log. */
#ifndef QRT_TOOL_FIRMWARE_H
#define QRT_TOOL_FIRMWARE_H

#include <limits.h>
#include <qnpu_fw.h>
#include <qnpu_hw.h>

#include "file.h"
#include "report.h"

#define FW_VERSION_FORMAT "%u.%u.%u"
#define FW_VERSION_PARTS(version) (version) >> 16, (uint8_t)((version) >> 8), (uint8_t)(version)

/* Looks where the kernel does, in its order. */
bool firmware_find(char path[PATH_MAX]);
bool firmware_is_compressed(const char *path);

/* Adds the key "log", with the oldest line first. */
void firmware_report_log(struct json_object *report, const struct qnpu_shared *shared);

#endif /* QRT_TOOL_FIRMWARE_H */
