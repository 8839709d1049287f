// SPDX-License-Identifier: MIT
/* Cuts a source into batches, keeps this shard's, and encodes them. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "core/error.h"
#include "core/trace.h"
#include "device/context.h"
#include "gpu/gpu.h"
#include "io/arrow.h"
#include "io/prefetch.h"
#include "io/source.h"

#define DEFAULT_BATCH_SIZE 64
#define SYNTHETIC_BATCHES 100
#define KNOWN_FLAGS (QRT_LOADER_REJECT_NULLS | QRT_LOADER_NO_THREAD | QRT_LOADER_FEATURES)

struct qrt_loader {
	struct qrt_encoder encoder;
	struct qrt_loader_options opt; /* with defaults filled in; its pointers last only to open */
	char *name;
	struct qrt_prefetch *prefetch;
	/* For a GPU two more threads work ahead of that one: the first reads, and the second copies. */
	struct qrt_prefetch *reader, *copier;

	/* Only the thread that reads changes these. */
	struct qrt_source *source;
	uint64_t batch; /* the source's next */

	/* Only the thread that makes the batches changes these. */
	uint64_t made;
	enum qrt_status failure;
	char message[QRT_MESSAGE_SIZE];
};

static enum qrt_status blame(const struct qrt_loader *l, enum qrt_status status)
{
	return status ? qrt_fail(status, "%s: %s", l->name, qrt_error_message()) : QRT_OK;
}

/* Leaves *@rows NULL at the end. */
static enum qrt_status read_batch(struct qrt_loader *l, struct qrt_tensor **rows)
{
	struct qrt_source *source = l->source;

	while (l->batch < l->opt.total_batches && source->position < source->rows) {
		bool ours = l->batch++ % l->opt.shard_count == l->opt.shard_index;
		uint64_t start = source->position;
		enum qrt_status status = source->ops->next(
			source, MIN(l->opt.batch_size, source->rows - start), ours ? rows : NULL);

		if (status || ours || source->position == start)
			return status;
	}
	return QRT_OK;
}

/* Rows may lie in the source's own memory, so the reader goes on only once they are pinned. */
static enum qrt_status read_pinned(void *arg, struct qrt_tensor **pinned)
{
	struct qrt_loader *l = arg;
	struct qrt_tensor *rows = NULL;
	enum qrt_status status = read_batch(l, &rows);

	if (!status && rows && rows->gpu)
		*pinned = qrt_tensor_retain(rows);
	else if (!status && rows)
		status = qrt_gpu_pin(l->encoder.context->gpu, rows, pinned);
	qrt_tensor_release(rows);
	return status;
}

static enum qrt_status copy_to_gpu(void *arg, struct qrt_tensor **rows)
{
	struct qrt_loader *l = arg;
	struct qrt_tensor *pinned = NULL;
	enum qrt_status status = qrt_prefetch_next(l->reader, &pinned);

	if (!status && pinned)
		status = qrt_encoder_bring(&l->encoder, pinned, rows);
	qrt_tensor_release(pinned);
	return status;
}

static enum qrt_status make_batch(void *arg, struct qrt_tensor **batch)
{
	struct qrt_loader *l = arg;
	uint64_t number = l->opt.shard_index + l->made++ * l->opt.shard_count;
	struct qrt_tensor *rows = NULL;
	enum qrt_status status;

	if (l->failure)
		return qrt_fail(l->failure, "%s", l->message);
	status = l->copier ? qrt_prefetch_next(l->copier, &rows) : read_batch(l, &rows);
	if (!status && rows && (l->opt.flags & QRT_LOADER_FEATURES))
		status = qrt_tensor_copy(rows, batch);
	else if (!status && rows)
		status = qrt_encoder_run(&l->encoder, rows, number * l->opt.batch_size, batch);
	qrt_tensor_release(rows);

	l->failure = blame(l, status);
	if (status)
		snprintf(l->message, sizeof(l->message), "%s", qrt_error_message());
	return status;
}

static void destroy(void *arg)
{
	struct qrt_loader *l = arg;

	qrt_source_close(l->source);
	qrt_context_drop(l->encoder.context);
	free(l->name);
	free(l);
}

/* Each thread stops the one before it, and the first frees the loader. */
static void stop_reader(void *arg)
{
	qrt_prefetch_stop(((struct qrt_loader *)arg)->reader);
}

static void stop_helpers(void *arg)
{
	struct qrt_loader *l = arg;

	if (l->copier)
		qrt_prefetch_stop(l->copier);
	else if (l->reader)
		stop_reader(l);
	else
		destroy(l);
}

/* If it fails, it frees the loader. */
static enum qrt_status start_threads(struct qrt_loader *l)
{
	const struct qrt_producer reader = { read_pinned, destroy, l };
	const struct qrt_producer copier = { copy_to_gpu, stop_reader, l };
	const struct qrt_producer encoder = { make_batch, stop_helpers, l };
	enum qrt_status status = QRT_OK;

	if (l->encoder.context->gpu && !(l->opt.flags & QRT_LOADER_FEATURES))
		status = qrt_prefetch_start(&reader, 1, &l->reader) ?:
				 qrt_prefetch_start(&copier, 1, &l->copier);
	if (!status)
		status = qrt_prefetch_start(&encoder, l->opt.prefetch, &l->prefetch);
	if (status)
		stop_helpers(l);
	return status;
}

static enum qrt_status read_options(struct qrt_loader_options *opt,
				    const struct qrt_loader_options *options)
{
	enum qrt_status status = qrt_struct_read(opt, sizeof(*opt), options, "options");

	if (status)
		return status;
	opt->batch_size = MIN(opt->batch_size ?: DEFAULT_BATCH_SIZE, PTRDIFF_MAX);
	opt->shard_count = opt->shard_count ?: 1;
	opt->prefetch = opt->prefetch ?: 1;

	if (opt->flags & ~(uint64_t)KNOWN_FLAGS)
		return qrt_fail(QRT_ERR_ARGUMENT, "options->flags has unknown bits: %#" PRIx64,
				opt->flags);
	if (opt->shard_index >= opt->shard_count)
		return qrt_fail(QRT_ERR_ARGUMENT, "shard_index is %u, but shard_count is %u",
				opt->shard_index, opt->shard_count);
	if (opt->prefetch > QRT_LOADER_MAX_PREFETCH)
		return qrt_fail(QRT_ERR_LIMIT, "prefetch is %u; it must be at most %d",
				opt->prefetch, QRT_LOADER_MAX_PREFETCH);
	return QRT_OK;
}

/* What differs between the ways to open a loader. */
struct origin {
	enum qrt_status (*open)(struct qrt_loader *l, const void *arg);
	const void *arg;
	const char *name;
	uint64_t default_batches;
	bool has_columns;
};

static enum qrt_status start(struct qrt_loader *l, const struct origin *origin)
{
	l->name = strdup(l->opt.name ? l->opt.name : origin->name);
	if (!l->name)
		return qrt_fail(QRT_ERR_MEMORY, "out of memory");
	if (l->opt.columns && !origin->has_columns)
		return qrt_fail(QRT_ERR_ARGUMENT, "%s has no named columns to choose", l->name);
	l->opt.total_batches = l->opt.total_batches ?: origin->default_batches ?: UINT64_MAX;
	return origin->open(l, origin->arg);
}

static enum qrt_status open_loader(struct qrt_context *context, const struct origin *origin,
				   uint32_t qubits, const struct qrt_loader_options *options,
				   struct qrt_loader **loader)
{
	struct qrt_loader_options opt;
	enum qrt_status status = loader ? read_options(&opt, options) : qrt_fail_null("loader");
	struct qrt_encoder encoder;
	struct qrt_loader *l;

	if (!status)
		status = qrt_encoder_init(&encoder, context, qubits, opt.encoding, opt.dtype);
	if (status)
		return status;
	l = calloc(1, sizeof(*l));
	if (!l)
		return qrt_fail_memory(sizeof(*l));
	l->encoder = encoder;
	l->opt = opt;
	qrt_context_hold(context);

	status = start(l, origin);
	if (status)
		destroy(l);
	else if (!(opt.flags & QRT_LOADER_NO_THREAD))
		status = start_threads(l);
	if (!status)
		*loader = l;
	return status;
}

static enum qrt_status open_file(struct qrt_loader *l, const void *path)
{
	const char *extension = strrchr(path, '.') ?: "";
	bool is_npy = !strcasecmp(extension, ".npy");
	struct qrt_input file;
	enum qrt_status status;

	if (!is_npy && strcasecmp(extension, ".pb"))
		return qrt_fail(
			QRT_ERR_FORMAT,
			"%s: libqrt reads .npy and .pb files; for other formats use python -m qrt.qdp",
			l->name);
	status = qrt_input_open(&file, path);
	if (status)
		return status;
	return blame(l, (is_npy ? qrt_source_open_npy : qrt_source_open_pb)(&l->encoder, &file,
									    &l->source));
}

enum qrt_status qrt_loader_open_file(struct qrt_context *context, const char *path, uint32_t qubits,
				     const struct qrt_loader_options *options,
				     struct qrt_loader **loader)
{
	QRT_TRACE_OP(NULL);
	struct origin origin = { open_file, path, .name = path };

	return path ? open_loader(context, &origin, qubits, options, loader) :
		      qrt_fail_null("path");
}

static enum qrt_status open_tensor(struct qrt_loader *l, const void *features)
{
	return blame(l, qrt_source_open_tensor(&l->encoder, features, &l->source));
}

enum qrt_status qrt_loader_open_tensor(struct qrt_context *context,
				       const struct qrt_tensor *features, uint32_t qubits,
				       const struct qrt_loader_options *options,
				       struct qrt_loader **loader)
{
	QRT_TRACE_OP(features);
	struct origin origin = { open_tensor, features, .name = "the tensor" };

	return open_loader(context, &origin, qubits, options, loader);
}

static enum qrt_status open_arrow(struct qrt_loader *l, const void *stream)
{
	return blame(l, qrt_source_open_arrow(&l->encoder, (struct ArrowArrayStream *)stream,
					      &l->opt, &l->source));
}

enum qrt_status qrt_loader_open_arrow(struct qrt_context *context, struct ArrowArrayStream *stream,
				      uint32_t qubits, const struct qrt_loader_options *options,
				      struct qrt_loader **loader)
{
	QRT_TRACE_OP(NULL);
	struct origin origin = { open_arrow, stream, "the Arrow stream", .has_columns = true };
	enum qrt_status status;

	if (!stream || !stream->release)
		return qrt_fail(QRT_ERR_ARGUMENT, "stream is NULL, or has been released");
	status = open_loader(context, &origin, qubits, options, loader);
	if (stream->release)
		stream->release(stream);
	return status;
}

static enum qrt_status open_synthetic(struct qrt_loader *l, const void *arg __attribute__((unused)))
{
	return qrt_source_open_synthetic(&l->encoder, &l->opt, &l->source);
}

enum qrt_status qrt_loader_open_synthetic(struct qrt_context *context, uint32_t qubits,
					  const struct qrt_loader_options *options,
					  struct qrt_loader **loader)
{
	QRT_TRACE_OP(NULL);
	struct origin origin = { open_synthetic, .name = "the synthetic data",
				 .default_batches = SYNTHETIC_BATCHES };

	return open_loader(context, &origin, qubits, options, loader);
}

enum qrt_status qrt_loader_next(struct qrt_loader *loader, struct qrt_tensor **batch)
{
	QRT_TRACE_OP(NULL);
	enum qrt_status status;

	if (!loader || !batch)
		return qrt_fail_null(loader ? "batch" : "loader");
	*batch = NULL;
	status = qrt_context_check_any(loader->encoder.context);
	if (status)
		return status;
	return loader->prefetch ? qrt_prefetch_next(loader->prefetch, batch) :
				  make_batch(loader, batch);
}

int64_t qrt_loader_get_rows(const struct qrt_loader *loader)
{
	const struct qrt_loader_options *opt = &loader->opt;
	uint64_t rows = loader->source->rows, whole, own;

	if (rows == QRT_ROWS_UNKNOWN)
		return -1;
	whole = MIN(rows / opt->batch_size, opt->total_batches);
	own = whole / opt->shard_count + (opt->shard_index < whole % opt->shard_count);
	if (whole < opt->total_batches && whole % opt->shard_count == opt->shard_index)
		return own * opt->batch_size + rows % opt->batch_size;
	return own * opt->batch_size;
}

/* An inherited loader is left alone: its thread is gone, and may have held any lock. */
void qrt_loader_close(struct qrt_loader *loader)
{
	if (!loader || qrt_context_is_inherited(loader->encoder.context))
		return;
	if (loader->prefetch)
		qrt_prefetch_stop(loader->prefetch);
	else
		destroy(loader);
}
