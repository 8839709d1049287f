// SPDX-License-Identifier: MIT
/* The loader from C. tests/python/test_qdp_*.py give it the files that other libraries write. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "io/arrow.h"
#include "support.h"

#define OPTIONS(...) \
	(&(struct qrt_loader_options){ sizeof(struct qrt_loader_options), __VA_ARGS__ })
#define BASIS .encoding = QRT_ENCODING_BASIS
#define QUBITS 5
#define ROWS 23

static struct qrt_context *host;
static char folder[32], path[64];

static void set_up(void)
{
	host = device_open("host");
	ck_assert_ptr_nonnull(mkdtemp(strcpy(folder, "/tmp/qrt-loader-XXXXXX")));
	snprintf(path, sizeof(path), "%s/rows.NPY", folder);
}

/* The folder must be empty but for @path: no temporary file is left. */
static void tear_down(void)
{
	unlink(path);
	ck_assert_int_eq(rmdir(folder), 0);
	qrt_context_close(host);
}

/* Row r is the basis index r, so each state tells which row it came from. */
static struct qrt_tensor *indices(void)
{
	double values[ROWS];

	for (int i = 0; i < ROWS; i++)
		values[i] = i;
	return tensor_of(QRT_FLOAT64, SHAPE(ROWS), values);
}

static void expect_rows(const struct qrt_tensor *batch, int64_t first, int64_t count)
{
	ck_assert_ptr_nonnull(batch);
	expect_shape(batch, SHAPE(count, 1 << QUBITS));
	for (int64_t i = 0; i < count << QUBITS; i++)
		expect(*(float *)tensor_at(batch, i) ==
			       (i % (1 << QUBITS) == first + (i >> QUBITS)),
		       "row %d is wrong", (int)(first + (i >> QUBITS)));
}

static void expect_next(struct qrt_loader *loader, int64_t first, int64_t count)
{
	struct qrt_tensor *batch;

	expect_ok(qrt_loader_next(loader, &batch));
	if (count)
		expect_rows(batch, first, count);
	else
		ck_assert_ptr_null(batch);
	qrt_tensor_release(batch);
}

/* An Arrow stream of the same indices, in sliced arrays of 0, 1, 2, ... rows. */
struct ramp {
	int64_t row, length, fail_at;
	int held; /* streams, schemas and arrays that are not yet released */
	int32_t values[ROWS];
	const void *buffers[2];
};

static void release_schema(struct ArrowSchema *schema)
{
	((struct ramp *)schema->private_data)->held--;
	schema->release = NULL;
}

static void release_array(struct ArrowArray *array)
{
	((struct ramp *)array->private_data)->held--;
	array->release = NULL;
}

static void release_stream(struct ArrowArrayStream *stream)
{
	((struct ramp *)stream->private_data)->held--;
	stream->release = NULL;
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out)
{
	struct ramp *r = stream->private_data;

	*out = (struct ArrowSchema){ "i", "index", .release = release_schema, .private_data = r };
	r->held++;
	return 0;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out)
{
	struct ramp *r = stream->private_data;

	if (r->row >= r->fail_at)
		return EIO;
	*out = (struct ArrowArray){ MIN(r->length, ROWS - r->row), .offset = r->row, .n_buffers = 2,
				    .buffers = r->buffers, .private_data = r };
	if (r->row < ROWS) {
		out->release = release_array;
		r->held++;
	}
	r->row += out->length;
	r->length++;
	return 0;
}

static const char *get_last_error(struct ArrowArrayStream *stream __attribute__((unused)))
{
	return "the disk is gone";
}

static enum qrt_status open_ramp(struct ramp *r, int64_t fail_at,
				 const struct qrt_loader_options *options,
				 struct qrt_loader **loader)
{
	struct ArrowArrayStream stream = { get_schema, get_next, get_last_error, release_stream,
					   r };

	*r = (struct ramp){ .fail_at = fail_at, .held = 1, .buffers = { NULL, r->values } };
	for (int i = 0; i < ROWS; i++)
		r->values[i] = i;
	return qrt_loader_open_arrow(host, &stream, QUBITS, options, loader);
}

enum source {
	TENSOR,
	NPY,
	ARROW,
	SYNTHETIC,
	SOURCES
};

static void expect_shard(enum source source, const struct qrt_loader_options *o)
{
	int64_t size = o->batch_size, end = o->total_batches * size, delivered = 0;
	struct qrt_tensor *features = indices();
	struct qrt_loader *loader = NULL;
	struct ramp ramp = { 0 };

	if (source == TENSOR)
		expect_ok(qrt_loader_open_tensor(host, features, QUBITS, o, &loader));
	else if (source == NPY)
		expect_ok(qrt_loader_open_file(host, path, QUBITS, o, &loader));
	else if (source == ARROW)
		expect_ok(open_ramp(&ramp, INT64_MAX, o, &loader));
	else
		expect_ok(qrt_loader_open_synthetic(host, QUBITS, o, &loader));
	qrt_tensor_release(features);

	if (source != SYNTHETIC)
		end = MIN(end, ROWS);
	for (int64_t row = o->shard_index * size; row < end; row += o->shard_count * size) {
		expect_next(loader, row, MIN(size, end - row));
		delivered += MIN(size, end - row);
	}
	expect_next(loader, 0, 0);
	expect_next(loader, 0, 0);
	ck_assert_int_eq(qrt_loader_get_rows(loader), source == ARROW ? -1 : delivered);
	qrt_loader_close(loader);
	ck_assert_int_eq(ramp.held, 0);
}

START_TEST(shards_deal_out_the_batches)
{
	struct qrt_tensor *features = indices();

	expect_ok(qrt_npy_save(path, features));
	qrt_tensor_release(features);
	for (int trial = 0; trial < 100; trial++) {
		uint32_t size = random_between(1, 32), count = random_between(1, 4);

		expect_shard(_i, OPTIONS(BASIS, .flags = trial % 2 ? QRT_LOADER_NO_THREAD : 0,
					 .batch_size = size,
					 .total_batches = random_between(1, 32 / size),
					 .shard_index = random_between(0, count - 1),
					 .shard_count = count, .prefetch = trial % 5));
	}
}
END_TEST

START_TEST(a_failure_follows_the_good_batches_and_stays)
{
	struct qrt_tensor *first, *batch;
	struct qrt_loader *loader;
	struct ramp ramp;

	expect_ok(open_ramp(&ramp, 10,
			    OPTIONS(BASIS, .flags = _i ? QRT_LOADER_NO_THREAD : 0, .batch_size = 4,
				    .prefetch = 8, .name = "ramp"),
			    &loader));
	expect_ok(qrt_loader_next(loader, &first));
	expect_next(loader, 4, 4);
	for (int i = 0; i < 2; i++)
		expect_error(qrt_loader_next(loader, &batch), QRT_ERR_IO,
			     "ramp: cannot read row 10: the disk is gone");
	qrt_loader_close(loader);
	ck_assert_int_eq(ramp.held, 0);
	expect_rows(first, 0, 4);
	qrt_tensor_release(first);
}
END_TEST

START_TEST(closing_early_releases_everything)
{
	for (int taken = 0; taken < 5; taken++) {
		struct qrt_loader *loader;
		struct ramp ramp;

		expect_ok(open_ramp(&ramp, INT64_MAX,
				    OPTIONS(BASIS, .batch_size = 1, .prefetch = 3), &loader));
		for (int row = 0; row < taken; row++)
			expect_next(loader, row, 1);
		qrt_loader_close(loader);
		ck_assert_int_eq(ramp.held, 0);
	}
}
END_TEST

START_TEST(a_file_that_shrinks_is_an_error)
{
	struct qrt_tensor *features = indices(), *batch;
	struct qrt_loader *loader;

	expect_ok(qrt_npy_save(path, features));
	expect_ok(qrt_loader_open_file(
		host, path, QUBITS, OPTIONS(BASIS, .flags = QRT_LOADER_NO_THREAD, .batch_size = 4),
		&loader));
	expect_next(loader, 0, 4);
	ck_assert_int_eq(truncate(path, 0), 0);
	expect_error(qrt_loader_next(loader, &batch), QRT_ERR_IO, "rows.NPY: it shrank");
	qrt_loader_close(loader);
	qrt_tensor_release(features);
}
END_TEST

START_TEST(a_child_cannot_use_its_parents_loader)
{
	struct qrt_loader *loader;
	struct qrt_tensor *batch;
	int status;

	expect_ok(
		qrt_loader_open_synthetic(host, QUBITS, OPTIONS(BASIS, .batch_size = 2), &loader));
	if (!fork()) {
		status = qrt_loader_next(loader, &batch);
		qrt_loader_close(loader);
		_exit(status != QRT_ERR_FORKED);
	}
	ck_assert(wait(&status) > 0 && !status);
	expect_next(loader, 0, 2);
	qrt_loader_close(loader);
}
END_TEST

START_TEST(wrong_options_are_refused)
{
	static const char *const columns[] = { "x", NULL };
	const struct {
		const struct qrt_loader_options *options;
		enum qrt_status status;
		const char *message;
	} cases[] = {
		{ OPTIONS(.flags = 1 << 20), QRT_ERR_ARGUMENT, "unknown bits" },
		{ OPTIONS(.shard_index = 2, .shard_count = 2), QRT_ERR_ARGUMENT,
		  "shard_index is 2" },
		{ OPTIONS(.prefetch = 65), QRT_ERR_LIMIT, "prefetch is 65" },
		{ OPTIONS(.encoding = 6), QRT_ERR_ARGUMENT, "encoding is 6" },
		{ OPTIONS(.columns = columns), QRT_ERR_ARGUMENT, "columns to choose" },
	};
	struct qrt_loader *loader = NULL;
	struct ramp ramp;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		expect_error(qrt_loader_open_synthetic(host, 1, cases[i].options, &loader),
			     cases[i].status, cases[i].message);
		expect_error(open_ramp(&ramp, 0, cases[i].options, &loader), cases[i].status,
			     cases[i].message);
		ck_assert_int_eq(ramp.held, 0);
	}
	expect_error(qrt_loader_open_file(host, path, 1, NULL, &loader), QRT_ERR_IO, path);
	expect_error(qrt_loader_open_file(host, "x.csv", 1, NULL, &loader), QRT_ERR_FORMAT, ".pb");
	expect_error(qrt_loader_open_tensor(host, NULL, 1, NULL, &loader), QRT_ERR_ARGUMENT,
		     "NULL");
	ck_assert_ptr_null(loader);
}
END_TEST

START_TEST(a_written_file_appears_only_when_finished)
{
	struct qrt_tensor *rows = tensor_random(QRT_FLOAT32, SHAPE(3, 5), LAYOUT_TRANSPOSED), *all;
	struct qrt_tensor *narrow = tensor_random(QRT_FLOAT32, SHAPE(3, 4), LAYOUT_DENSE);
	struct qrt_npy_writer *writer;

	for (int finish = 0; finish < 2; finish++) {
		expect_ok(qrt_npy_writer_open(path, QRT_FLOAT32, 5, &writer));
		for (int i = 0; i < 400; i++)
			expect_ok(qrt_npy_writer_append(writer, rows));
		expect_error(qrt_npy_writer_append(writer, narrow), QRT_ERR_SHAPE, "has 5 columns");
		if (finish) {
			expect_ok(qrt_npy_writer_finish(writer));
			expect_error(qrt_npy_writer_append(writer, rows), QRT_ERR_ARGUMENT,
				     "ended");
		}
		qrt_npy_writer_close(writer);
		ck_assert_int_eq(!access(path, F_OK), finish);
	}
	expect_ok(qrt_npy_load(path, &all));
	expect_shape(all, SHAPE(1200, 5));
	for (size_t i = 0; i < qrt_tensor_get_count(all); i++)
		expect(tensor_get(all, i) == tensor_get(rows, i % 15), "element %zu differs", i);
	release_all(rows, narrow, all);
}
END_TEST

SUITE(loader)
{
	tcase_add_checked_fixture(tc, set_up, tear_down);
	tcase_add_loop_test(tc, shards_deal_out_the_batches, 0, SOURCES);
	tcase_add_loop_test(tc, a_failure_follows_the_good_batches_and_stays, 0, 2);
	tcase_add_test(tc, closing_early_releases_everything);
	tcase_add_test(tc, a_file_that_shrinks_is_an_error);
	tcase_add_test(tc, a_child_cannot_use_its_parents_loader);
	tcase_add_test(tc, wrong_options_are_refused);
	tcase_add_test(tc, a_written_file_appears_only_when_finished);
}
