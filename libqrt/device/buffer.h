/* SPDX-License-Identifier: MIT */
#ifndef QRT_DEVICE_BUFFER_H
#define QRT_DEVICE_BUFFER_H

#include "device/context.h"

enum qrt_buffer_kind {
	QRT_BUFFER_CREATED,
	QRT_BUFFER_IMPORTED,
	QRT_BUFFER_REGISTERED,
	QRT_BUFFER_UNREACHABLE, /* registered, but it could not be pinned */
};

struct qrt_buffer {
	struct qrt_context *context;
	struct qrt_memory memory;
	enum qrt_buffer_kind kind;
	atomic_uint refs;
};

struct qrt_buffer *qrt_buffer_hold(struct qrt_buffer *buffer);

#endif /* QRT_DEVICE_BUFFER_H */
