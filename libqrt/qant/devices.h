/* SPDX-License-Identifier: MIT */
/*
 * Our devices as Q.ANT's interfaces show them. Each library in this folder has its own copy.
 *
 * Device n appears twice: as id n, which multiplies and has memory, and as id QANT_DFT_IDS + n,
 * which transforms. A function that returns int gives 0, or -1 and sets qant_message().
 */
#ifndef QANT_DEVICES_H
#define QANT_DEVICES_H

#include <qrt/qrt.h>

#include "private.h"

#define QANT_DFT_IDS 10
#define QANT_EXPORT __attribute__((visibility("default")))

const char *qant_message(void);
void qant_say(const char *format, ...) PRINTF_LIKE(1, 2);
#define qant_fail(...) (qant_say(__VA_ARGS__), -1)
#define qant_check(status) ((status) ? qant_fail("%s", qrt_error_message()) : 0)
#define qant_need(pointer) ((pointer) ? 0 : qant_fail("%s is NULL", #pointer))

/* The use of a device by one call, during which the thread computes as Q.ANT's emulator does. */
struct qant_call {
	struct qrt_context *context;
	uint32_t id;
	struct qrt_config before;
};

int qant_begin(struct qant_call *call, uint32_t id);
/* Follows a qant_begin() that succeeded. Takes the outcome of the work between them. */
int qant_end(struct qant_call *call, enum qrt_status status);

/* There are at most QANT_DFT_IDS. */
int qant_count(size_t *count);
/* Fails unless @id is among the ids that start at @first. */
int qant_expect_id(uint32_t id, uint32_t first);
int qant_open(uint32_t id);
void qant_release(uint32_t id);

/* Gives the time since the last reset, and its idle part. With NULL, it resets them. */
int qant_read_counters(uint32_t id, struct qant_counters *counters);

/* In info.c. */
int qant_get_serial(uint32_t id, char serial[QANT_TEXT_SIZE]);
int qant_get_version(uint32_t id, char *out, size_t size);
int qant_get_info(uint32_t id, struct qant_info *info);
int qant_setup_logging(const char *folder, int level);

/* In arrays.c. Matrices are dense bfloat16, and pointers to empty ones are never used. */
enum qrt_status qant_wrap(const uint16_t *data, size_t rows, size_t cols,
			  struct qrt_tensor **tensor);

/* A matrix that is kept on a device. It stays valid when the device is released. */
struct qant_block {
	struct qrt_tensor *tensor;
	uint32_t id;
	enum qant_role role;
};

int qant_block_create(struct qant_block *block, uint32_t id, size_t rows, size_t cols, int role);
int qant_block_multiply(const struct qant_block *m, const struct qant_block *x,
			const struct qant_block *out);

/* In dft.c. Transforms each row of @pairs, which is (rows, length, 2), into the dense @out. */
int qant_dft(uint32_t id, const struct qrt_tensor *pairs, uint16_t *out);

#endif /* QANT_DEVICES_H */
