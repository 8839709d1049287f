// SPDX-License-Identifier: MIT
/* A model's file that changes while it is read, and the names of files that are written. */
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support.h"

/* An ONNX file whose output is its one initializer, up to the 2^19 bytes of values that end it. */
static const char head[] =
	"\x42\x02\x10\x11" /* opset 17 */
	"\x3a\x9e\x80\x20" /* the graph */
	"\x62\x09\x0a\x01w\x12\x04\x0a\x02\x08\x01" /* its output w, a float32 tensor */
	"\x2a\x8f\x80\x20\x08\x80\x80\x08\x10\x01\x42\x01w\x62\x00\x4a\x80\x80\x20";

#define MODEL_SIZE ((off_t)sizeof(head) - 1 + (1 << 19))

struct cut {
	int fd;
	off_t size;
	enum qrt_status status;
	char message[256];
};

static int cut_file(void *arg)
{
	const struct cut *cut = arg;

	return ftruncate(cut->fd, cut->size);
}

/* A new thread looks for an interrupt at once, which is after the file's first bytes were read. */
static void *load_and_cut(void *arg)
{
	struct qrt_config config = { .size = sizeof(config),
				     .interrupted = cut_file,
				     .interrupted_arg = arg };
	struct qrt_context *context = NULL;
	struct qrt_model *model = NULL;
	struct cut *cut = arg;
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", cut->fd);
	cut->status = qrt_context_open("emu", NULL, &context) ?: qrt_config_set(&config);
	cut->status = cut->status ?: qrt_model_load(context, path, NULL, &model);
	snprintf(cut->message, sizeof(cut->message), "%s", qrt_error_message());
	qrt_model_release(model);
	qrt_context_close(context);
	return NULL;
}

START_TEST(a_model_that_shrinks_while_it_loads_is_an_error)
{
	static const off_t sizes[] = { MODEL_SIZE, MODEL_SIZE - 1, 0 };
	struct cut cut = { .fd = memfd_create("model", MFD_CLOEXEC), .size = sizes[_i] };
	pthread_t thread;

	ck_assert(write(cut.fd, head, sizeof(head) - 1) > 0 && !ftruncate(cut.fd, MODEL_SIZE));
	ck_assert(!pthread_create(&thread, NULL, load_and_cut, &cut));
	ck_assert(!pthread_join(thread, NULL));
	expect(_i ? cut.status == QRT_ERR_IO && strstr(cut.message, "it shrank") : !cut.status,
	       "loading gave %d: %s", cut.status, cut.message);
	close(cut.fd);
}
END_TEST

START_TEST(a_name_may_not_promise_another_format)
{
	struct qrt_tensor *x = tensor_random(QRT_FLOAT32, SHAPE(2, 2), LAYOUT_DENSE);
	struct qrt_npy_writer *writer;

	expect_error(qrt_npy_save("absent/x.Parquet", x), QRT_ERR_ARGUMENT, ".npy, not .Parquet");
	expect_error(qrt_npy_writer_open("absent/x.csv", QRT_FLOAT32, 2, &writer), QRT_ERR_ARGUMENT,
		     ".npy, not .csv");
	expect_error(qrt_npy_save("absent.csv/x", x), QRT_ERR_IO, "No such file");
	qrt_tensor_release(x);
}
END_TEST

SUITE(files)
{
	tcase_add_loop_test(tc, a_model_that_shrinks_while_it_loads_is_an_error, 0, 3);
	tcase_add_test(tc, a_name_may_not_promise_another_format);
}
