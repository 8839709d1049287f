/* SPDX-License-Identifier: MIT */
/*
 * The ABI of Q.ANT's user-space driver, as its open toolkit calls it. libqrt calls a library that
 * has it, and libqrt/qant builds such libraries. docs/qant.md says what is known and what is not.
 */
#ifndef QRT_DEVICE_QANT_ABI_H
#define QRT_DEVICE_QANT_ABI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define QANT_TEXT_SIZE 1024
#define QANT_MAX_DEVICES 20

/* A code of 0 is success. Nothing is known about the others. */
struct qant_error {
	int code;
	char message[QANT_TEXT_SIZE];
};

/* Five temperatures, eleven voltages and a current. */
enum qant_sensor {
	QANT_FIRST_TEMPERATURE = 0,
	QANT_FIRST_VOLTAGE = 5,
	QANT_VOLTAGE_12V = 13,
	QANT_CURRENT_12V = 16,
	QANT_SENSORS
};

struct qant_info {
	double sensor[QANT_SENSORS];
	char fw_version[QANT_TEXT_SIZE];
	char zephyr_version[QANT_TEXT_SIZE];
	char board_serial_no[QANT_TEXT_SIZE];
	struct qant_error error;
};

/* Seconds since the last reset, and the idle part of them. */
struct qant_counters {
	double timebased_counter, stalling_counter;
};

/* Names a matrix in a card's memory. */
struct qant_handle {
	uint32_t npu_id;
	uint64_t key;
};

enum qant_role {
	QANT_WEIGHTS = 0,
	QANT_FEATURES = 1,
};

struct qant_caps {
	bool mul, non_lin, dft, mem_handling;
	struct qant_error error;
};

/* Each call's type. Matrices are dense, row-major bfloat16. */
typedef struct qant_error qant_device_fn(uint32_t id);
typedef struct qant_error qant_logging_fn(const char *folder, int32_t level);
typedef struct qant_error qant_version_fn(uint32_t id, char *out, size_t size);
typedef struct qant_info qant_info_fn(uint32_t id);
typedef struct qant_error qant_list_fn(uint32_t *ids, char (*serials)[QANT_TEXT_SIZE],
				       size_t capacity, size_t *count);
typedef struct qant_error qant_counters_fn(uint32_t id, struct qant_counters *out);
typedef struct qant_caps qant_caps_fn(uint32_t id);
typedef struct qant_error qant_each_fn(uint32_t id, const uint16_t *u, const uint16_t *v,
				       uint16_t *out, size_t count);
/* @m is (rows, cols), @x is (vectors, cols) and @out is (vectors, rows). */
typedef struct qant_error qant_product_fn(uint32_t id, const uint16_t *m, const uint16_t *x,
					  uint16_t *out, size_t rows, size_t cols, size_t vectors);
typedef struct qant_error qant_allocate_fn(uint32_t id, size_t rows, size_t cols,
					   enum qant_role role, struct qant_handle *out);
typedef struct qant_error qant_free_fn(struct qant_handle block);
typedef struct qant_error qant_upload_fn(struct qant_handle block, const uint16_t *data);
typedef struct qant_error qant_download_fn(struct qant_handle block, uint16_t *out);
typedef struct qant_error qant_block_product_fn(struct qant_handle m, struct qant_handle x,
						struct qant_handle out);
/* @count transforms of @size pairs (re, im). */
typedef struct qant_error qant_dft_fn(uint32_t id, const uint16_t *in, uint16_t *out, size_t size,
				      size_t count);

#endif /* QRT_DEVICE_QANT_ABI_H */
