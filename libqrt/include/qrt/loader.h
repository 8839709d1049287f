/* SPDX-License-Identifier: MIT */
/*
 * A loader reads rows of features and delivers batches of state vectors. The memory that it needs
 * depends on the size of a batch, and not on the size of the source.
 *
 * A loader passes once over its source, in order. A thread of its own reads and encodes the next
 * batch while the caller uses this one, with the settings that the opening thread had. One thread
 * at a time may use a loader; in the child of a fork it gives QRT_ERR_FORKED.
 */
#ifndef QRT_LOADER_H
#define QRT_LOADER_H

#include <qrt/encode.h>

struct qrt_loader;
struct ArrowArrayStream;

#define QRT_LOADER_REJECT_NULLS (1u << 0) /* a null is an error, and not a zero */
#define QRT_LOADER_NO_THREAD (1u << 1) /* all the work is done in qrt_loader_next() */
#define QRT_LOADER_FEATURES (1u << 2) /* deliver the (batch, width) rows, and encode nothing */

#define QRT_LOADER_MAX_PREFETCH 64

struct qrt_loader_options {
	size_t size;
	uint32_t encoding; /* these two are those of struct qrt_encode_options */
	uint32_t dtype;
	uint64_t flags; /* QRT_LOADER_* */
	uint64_t batch_size; /* rows; default 64. The last batch may have fewer. */
	uint64_t total_batches; /* default: all that there are, or 100 synthetic ones */
	/* Of those batches, deliver each one whose number is @shard_index modulo @shard_count. */
	uint32_t shard_index;
	uint32_t shard_count;
	uint32_t prefetch; /* batches to prepare ahead; default 1 */
	uint32_t synthetic_dtype; /* QRT_FLOAT64, the default, or QRT_FLOAT32 */
	uint64_t seed; /* of synthetic rows */
	/* The Arrow columns that hold the features, in order, and then NULL. Default: all. */
	const char *const *columns;
	const char *name; /* of the source, for messages; default: a file's path */
};

/*
 * Opens a loader on a file. That is a .npy file, or a .pb file that holds one TensorFlow
 * TensorProto of floats or doubles.
 */
QRT_API enum qrt_status qrt_loader_open_file(struct qrt_context *context, const char *path,
					     uint32_t qubits,
					     const struct qrt_loader_options *options,
					     struct qrt_loader **loader);

/*
 * Opens a loader on a tensor. @features are as for qrt_encode(), and the loader keeps a reference
 * to them.
 */
QRT_API enum qrt_status qrt_loader_open_tensor(struct qrt_context *context,
					       const struct qrt_tensor *features, uint32_t qubits,
					       const struct qrt_loader_options *options,
					       struct qrt_loader **loader);

/*
 * Opens a loader on a stream of Arrow's C interface. The stream has one list column, or one numeric
 * column for each feature; a pandas index column is left out. The loader takes over *@stream even
 * if the call fails, and may run its callbacks on any thread.
 */
QRT_API enum qrt_status qrt_loader_open_arrow(struct qrt_context *context,
					      struct ArrowArrayStream *stream, uint32_t qubits,
					      const struct qrt_loader_options *options,
					      struct qrt_loader **loader);

/*
 * Opens a loader on made-up rows, for benchmarks. With s = seed + r and N = 2^@qubits, value i of
 * row r is ((i + s) mod N) / N for the amplitude encoding, s mod N for the basis encoding, and ((i
 * + s) mod width) * 2 pi / width for the others.
 */
QRT_API enum qrt_status qrt_loader_open_synthetic(struct qrt_context *context, uint32_t qubits,
						  const struct qrt_loader_options *options,
						  struct qrt_loader **loader);

/*
 * Gives the next batch, or NULL after the last. It is a new tensor, which the caller releases, and
 * which may outlive the loader.
 *
 * If a row is bad, the batches before it are still delivered. The call then fails with a message
 * that names the source and the row, and so does every later call. A source with no rows fails too.
 */
QRT_API enum qrt_status qrt_loader_next(struct qrt_loader *loader, struct qrt_tensor **batch);

/*
 * Returns how many rows the loader delivers in all. It returns -1 if the source does not tell
 * beforehand.
 */
QRT_API int64_t qrt_loader_get_rows(const struct qrt_loader *loader);

/* Closes a loader, after waiting for any read that is under way. */
QRT_API void qrt_loader_close(struct qrt_loader *loader);

#endif /* QRT_LOADER_H */
