/* SPDX-License-Identifier: MIT */
/* The file that $QRT_TRACE names. trace.h makes the events that go into it. */
#ifndef QRT_CORE_TRACE_FILE_H
#define QRT_CORE_TRACE_FILE_H

#include <qrt/error.h>
#include <stdbool.h>

/* Room for the members of one event's arguments. */
#define QRT_TRACE_MEMBERS_SIZE 1024

enum qrt_status qrt_trace_file_open(const char *path);
bool qrt_trace_file_is_open(void);

/* @phase is the event's kind and its times. Gives an error number once the file takes no more. */
int qrt_trace_file_add(const char *phase, const char *category, const char *name,
		       const char *members, bool write_out);

#endif /* QRT_CORE_TRACE_FILE_H */
