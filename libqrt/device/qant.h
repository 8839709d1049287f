/* SPDX-License-Identifier: MIT */
/* What the files of the qant kind share: a Q.ANT card, reached through its driver's library. */
#ifndef QRT_DEVICE_QANT_H
#define QRT_DEVICE_QANT_H

#include "device/context.h"
#include "device/qant_abi.h"

/* The calls that libqrt makes. Those that the library's version lacks are NULL. */
struct qrt_qant_library {
	qant_device_fn *init_npu, *release_npu;
	qant_info_fn *get_device_info;
	qant_list_fn *get_available_npus;
	qant_counters_fn *get_perf_counter;
	qant_each_fn *mul_npu, *scaled_periodic_nl_npu;
	qant_product_fn *mul_matrix_vec_batched;
	/* From 2.4. */
	qant_allocate_fn *allocate;
	qant_free_fn *free;
	qant_upload_fn *upload;
	qant_download_fn *download;
	qant_block_product_fn *mul_matrix_vec_batched_mem;
	/* From 2.5. */
	qant_caps_fn *get_device_capabilities;
	const char *version;
};

/* The status is QRT_ERR_NO_DEVICE if no library is installed. */
enum qrt_status qrt_qant_load(const struct qrt_qant_library **library);

/* Takes and gives back a card. The driver hears of only the first user and the last. */
enum qrt_status qrt_qant_claim(const struct qrt_qant_library *library, uint32_t id);
void qrt_qant_unclaim(const struct qrt_qant_library *library, uint32_t id);

/* Turns what the driver's @call returned into a status. */
enum qrt_status qrt_qant_check(const char *call, const struct qant_error *error);
#define qrt_qant_call(library, name, ...) \
	qrt_qant_check(#name, (struct qant_error[]){ (library)->name(__VA_ARGS__) })

struct qrt_qant_factor;

struct qrt_qant {
	struct qrt_context context;
	const struct qrt_qant_library *library;
	uint32_t index, id; /* the number in its name, and the driver's for it */
	bool has_periodic;
	pthread_mutex_t lock; /* held while a job runs; guards all below */
	bool has_memory;
	TAILQ_HEAD(qrt_qant_factors, qrt_qant_factor) factors; /* the latest used is first */
	size_t factor_bytes;
};

enum qrt_status qrt_qant_execute(struct qrt_qant *card, const struct qnpu_cmd *cmd,
				 const struct qrt_memory *slots);

/* A dense matrix, and the address of the operand whose values it has. */
struct qrt_qant_matrix {
	uint16_t *data;
	size_t rows, cols;
	const void *origin;
};

/* out = x @ m.T, or else its transpose, if that lets @x stay on the card. */
enum qrt_status qrt_qant_multiply(struct qrt_qant *card, const struct qrt_qant_matrix *x,
				  const struct qrt_qant_matrix *m, uint16_t *out, bool *transposed);
enum qrt_status qrt_qant_forget_factors(struct qrt_qant *card);

#endif /* QRT_DEVICE_QANT_H */
