/* SPDX-License-Identifier: MIT */
/* qrt_encode() in steps, for the loader. */
#ifndef QRT_OPS_ENCODE_ENCODE_H
#define QRT_OPS_ENCODE_ENCODE_H

#include <qrt/encode.h>

struct qrt_encoder {
	struct qrt_context *context;
	enum qrt_encoding encoding;
	unsigned int qubits;
	enum qrt_dtype dtype;
};

/* Checks all that does not depend on the features. */
enum qrt_status qrt_encoder_init(struct qrt_encoder *encoder, struct qrt_context *context,
				 uint32_t qubits, uint32_t encoding, uint32_t dtype);

/* The values in a row. Only the amplitude encoding also takes fewer. */
size_t qrt_encoder_width(const struct qrt_encoder *encoder);

/* Sees the array called @name as rows: a vector is one row, or one column of indices. */
enum qrt_status qrt_encoder_find_rows(const struct qrt_encoder *encoder, const char *name,
				      size_t rank, const int64_t *shape, size_t *rows,
				      size_t *width);

/* Makes each sample of a stack, such as (N, H, W) images, one row. Others are only retained. */
enum qrt_status qrt_flatten_samples(const struct qrt_tensor *samples, struct qrt_tensor **rows);

/* Features on the encoder's GPU, in a type that its kernels read. */
enum qrt_status qrt_encoder_bring(const struct qrt_encoder *encoder,
				  const struct qrt_tensor *features, struct qrt_tensor **brought);

/* Messages number the rows from @first_row. */
enum qrt_status qrt_encoder_check_width(const struct qrt_encoder *encoder, uint64_t first_row,
					size_t width);
enum qrt_status qrt_encoder_run(const struct qrt_encoder *encoder,
				const struct qrt_tensor *features, uint64_t first_row,
				struct qrt_tensor **out);

#endif /* QRT_OPS_ENCODE_ENCODE_H */
