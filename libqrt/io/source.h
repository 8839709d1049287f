/* SPDX-License-Identifier: MIT */
/* Where a loader's rows come from. Messages leave the source's name to the loader. */
#ifndef QRT_IO_SOURCE_H
#define QRT_IO_SOURCE_H

#include <qrt/loader.h>

#include "core/tensor.h"
#include "io/file.h"
#include "ops/encode/encode.h"

#define QRT_ROWS_UNKNOWN UINT64_MAX

struct qrt_source;

struct qrt_source_kind {
	/*
	 * Takes the next @count rows, and advances the position past them. They come as a matrix,
	 * which may borrow the source's memory until the next call, or are skipped if @rows is
	 * NULL. If the number of rows is known, that many are left. Otherwise fewer than @count
	 * means the end, and none leaves *@rows NULL.
	 */
	enum qrt_status (*next)(struct qrt_source *source, size_t count, struct qrt_tensor **rows);
	/* Releases what the source holds, even if opening it failed. */
	void (*close)(struct qrt_source *source);
};

/* Each kind of source begins with this. */
struct qrt_source {
	const struct qrt_source_kind *ops;
	struct qrt_encoder encoder; /* which the rows must suit */
	uint64_t position, rows;
	size_t width;
};

/* Sets *@source to @size zeroed bytes. */
enum qrt_status qrt_source_new(size_t size, const struct qrt_source_kind *ops,
			       const struct qrt_encoder *encoder, struct qrt_source **source);
void qrt_source_close(struct qrt_source *source);

/* Sets the rows and the width, for an array of this type and shape. */
enum qrt_status qrt_source_set_shape(struct qrt_source *source, enum qrt_dtype dtype, size_t rank,
				     const int64_t *shape);

/* A matrix of @count samples, from @offset elements into @base. @shape[0] is not used. */
enum qrt_status qrt_source_view_rows(const struct qrt_tensor *base, int64_t offset, size_t count,
				     size_t rank, const int64_t *shape, const int64_t *strides,
				     struct qrt_tensor **rows);

/* These may set *@source even if they fail. Those that are given a file take it over. */
enum qrt_status qrt_source_open_npy(const struct qrt_encoder *encoder, struct qrt_input *file,
				    struct qrt_source **source);
enum qrt_status qrt_source_open_pb(const struct qrt_encoder *encoder, struct qrt_input *file,
				   struct qrt_source **source);
enum qrt_status qrt_source_open_tensor(const struct qrt_encoder *encoder,
				       const struct qrt_tensor *features,
				       struct qrt_source **source);
enum qrt_status qrt_source_open_arrow(const struct qrt_encoder *encoder,
				      struct ArrowArrayStream *stream,
				      const struct qrt_loader_options *options,
				      struct qrt_source **source);
enum qrt_status qrt_source_open_synthetic(const struct qrt_encoder *encoder,
					  const struct qrt_loader_options *options,
					  struct qrt_source **source);

#endif /* QRT_IO_SOURCE_H */
