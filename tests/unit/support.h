/* SPDX-License-Identifier: MIT */
/* What libqrt's suites share: backends, seeded values and tensors with awkward layouts. */
#ifndef TESTS_SUPPORT_H
#define TESTS_SUPPORT_H

#include <qrt/qrt.h>
#include <string.h>

#include "core/util.h"
#include "runner.h"

/* Check records every assertion that passes, which is too slow for a loop over elements. */
#define expect(condition, ...)                     \
	do {                                       \
		if (!(condition))                  \
			ck_abort_msg(__VA_ARGS__); \
	} while (0)

#define expect_ok(call) expect(!(call), "%s failed: %s", #call, qrt_error_message())

/* The call must give @status, with a message that holds @text. */
#define expect_error(call, status, text)                                                         \
	expect((call) == (status) && strstr(qrt_error_message(), text),                          \
	       "%s should give %s and say '%s'; the last message is '%s'", #call, #status, text, \
	       qrt_error_message())

/* SHAPE(2, 3) stands for the two arguments rank and shape. */
#define SHAPE(...) ARRAY_SIZE(((int64_t[]){ __VA_ARGS__ })), ((int64_t[]){ __VA_ARGS__ })

/*
 * The backends are the emulator on each instruction set; or, if $QRT_TEST_DEVICE names a card,
 * that card alone. A backend test gets the backend's number in _i. Opening one whose instruction
 * set this CPU lacks ends the test as skipped.
 */
int backend_count(void);
bool testing_card(void);
struct qrt_context *backend_open(int backend);

#define add_backend_test(test) tcase_add_loop_test(runner_device_case(), test, 0, backend_count())

/* For what only a card can show. The guest has two. */
#define add_card_test(test) tcase_add_loop_test(runner_device_case(), test, 0, testing_card())

struct qrt_context *device_open(const char *name);
struct qrt_counters counters_of(struct qrt_context *context);
void set_threads(uint32_t threads);
void set_rounding(enum qrt_rounding rounding);

/* Each test starts from the same seed. */
uint64_t random_bits(void);
int64_t random_between(int64_t low, int64_t high); /* both included */
double random_uniform(double low, double high);

/* The oracle's bfloat16, made with frexp() and rint() instead of the library's bit tricks. */
double nearest_bf16(double value);

/* One element of bfloat16, float32 or float64; storing rounds to nearest. */
double element_get(const void *element, enum qrt_dtype dtype);
void element_set(void *element, enum qrt_dtype dtype, double value);

enum layout {
	LAYOUT_DENSE, /* and page-aligned */
	LAYOUT_OFFSET, /* dense, from the second element of a page */
	LAYOUT_TRANSPOSED,
	LAYOUT_SPARSE, /* with gaps along every axis */
	LAYOUT_REVERSED,
	LAYOUT_COUNT
};

/* A tensor of any type whose memory, gaps included, is all ones: NaN in a float. */
struct qrt_tensor *tensor_new(enum qrt_dtype dtype, size_t rank, const int64_t *shape,
			      enum layout layout);
/* The same, of a type that element_set() takes, with values between -1 and 1. */
struct qrt_tensor *tensor_random(enum qrt_dtype dtype, size_t rank, const int64_t *shape,
				 enum layout layout);
struct qrt_tensor *tensor_of(enum qrt_dtype dtype, size_t rank, const int64_t *shape,
			     const double *values);

/* By index in row-major order, whatever the strides. */
void *tensor_at(const struct qrt_tensor *tensor, size_t index);
double tensor_get(const struct qrt_tensor *tensor, size_t index);

void expect_shape(const struct qrt_tensor *tensor, size_t rank, const int64_t *shape);
void expect_same_bits(const struct qrt_tensor *a, const struct qrt_tensor *b);

void release_tensors(struct qrt_tensor *const tensors[], size_t count);
#define release_all(...)                                        \
	release_tensors((struct qrt_tensor *[]){ __VA_ARGS__ }, \
			ARRAY_SIZE(((struct qrt_tensor *[]){ __VA_ARGS__ })))

#endif /* TESTS_SUPPORT_H */
