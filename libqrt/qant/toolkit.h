/* SPDX-License-Identifier: MIT */
/* What the files of libqant_native_computing_toolkit.so share. */
#ifndef QANT_TOOLKIT_H
#define QANT_TOOLKIT_H

#include "devices.h"
#include "include/qant_native_computing_toolkit.h"

struct QantMemoryHandle {
	struct qant_block block;
};

/* If @failed, prints qant_message() and gives -1. */
int toolkit_report(const char *function, bool failed);
#define REPORT(failed) toolkit_report(__func__, failed)

/* The device that @id means, among those from @first on; or with a @first of -1, among all. */
int toolkit_choose(int32_t id, int first, uint32_t *chosen);

/* A tensor over an argument's memory, which must be bfloat16 of @rank. */
int toolkit_borrow(qant_input given, const char *name, int rank, struct qrt_tensor **tensor);

/* The outcome of a call whose result is @tensor, which this releases. */
qant_result toolkit_deliver(const char *function, bool failed, struct qrt_tensor *tensor);

#endif /* QANT_TOOLKIT_H */
