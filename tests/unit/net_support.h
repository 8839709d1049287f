/* SPDX-License-Identifier: MIT */
/* What the suites of ops/net share: kinds of device, tensors that they reach, and the oracle. */
#ifndef TESTS_UNIT_NET_SUPPORT_H
#define TESTS_UNIT_NET_SUPPORT_H

#include <math.h>

#include "ops/net/net.h"
#include "support.h"

enum variant {
	VARIANT_WHOLE, /* the device as it is */
	VARIANT_1_0, /* without the capabilities of interface 1.1 */
	VARIANT_SMALL, /* with jobs so small that work is cut */
	VARIANT_COUNT
};

void variant_apply(struct qrt_context *context, enum variant variant);
struct qrt_context *variant_open(int backend, enum variant variant);

/* Besides enum layout, for four axes. */
#define LAYOUT_CHANNELS_LAST LAYOUT_COUNT

/* In the context's memory, with values between -@range and @range. The gaps are all ones. */
struct qrt_tensor *net_tensor(struct qrt_context *context, enum qrt_dtype dtype, size_t rank,
			      const int64_t *shape, int layout, double range);

enum qrt_dtype random_real_dtype(void);

/* Mostly dense, as the fast paths want it. */
int random_layout(void);

#define random_of(...)                                     \
	((const int64_t[]){ __VA_ARGS__ })[random_between( \
		0, ARRAY_SIZE(((const int64_t[]){ __VA_ARGS__ })) - 1)]

/* The element of @tensor that broadcasts to number @index of @out; 0 if there is no tensor. */
double broadcast_get(const struct qrt_tensor *tensor, const struct qrt_tensor *out, size_t index);

struct qrt_function random_activation(void);
double apply_function(struct qrt_function f, double x, double y);

/* Element @index of @out is @want, within @slack and one rounding to its type. */
void expect_close(const struct qrt_tensor *out, size_t index, double want, double slack, int trial);

#endif /* TESTS_UNIT_NET_SUPPORT_H */
