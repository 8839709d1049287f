// SPDX-License-Identifier: MIT
/* How memory reaches a device: pooled, registered, pinned, shared or copied. */
#include <fcntl.h>
#include <linux/udmabuf.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rig.h"

#define COUNT 8192
#define BYTES ((size_t)2 * COUNT)
#define NOBODY 65534

static void *map_pages(void)
{
	void *data = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	ck_assert_ptr_ne(data, MAP_FAILED);
	return data;
}

static struct qrt_tensor *wrap(void *data, int64_t count)
{
	struct qrt_tensor *tensor = NULL;

	expect_ok(qrt_tensor_wrap(data, QRT_BFLOAT16, 1, &count, NULL, &tensor));
	return tensor;
}

static void randomise(const struct qrt_tensor *x)
{
	for (size_t i = 0; i < qrt_tensor_get_count(x); i++)
		element_set(tensor_at(x, i), QRT_BFLOAT16, random_uniform(-1, 1));
}

/* Squares @x into @y, and gives what that added to the counters. */
static struct qrt_counters square(struct qrt_context *context, const struct qrt_tensor *x,
				  struct qrt_tensor *y)
{
	struct qrt_counters before = counters_of(context), after;

	randomise(x);
	expect_ok(qrt_nn_mul(context, x, x, &y));
	for (size_t i = 0; i < qrt_tensor_get_count(x); i++)
		expect(tensor_get(y, i) == nearest_bf16(tensor_get(x, i) * tensor_get(x, i)),
		       "element %zu is wrong", i);
	after = counters_of(context);
	return (struct qrt_counters){ .pins = after.pins - before.pins,
				      .copies = after.copies - before.copies };
}

static void expect_cost(struct qrt_counters cost, unsigned int pins, unsigned int copies)
{
	ck_assert_uint_eq(cost.pins, testing_card() ? pins : 0);
	ck_assert_uint_eq(cost.copies, testing_card() ? copies : 0);
}

/* Fills a buffer with 1.5 through a command list, and reads it back. */
static void fill_by_job(struct qrt_context *context, struct qrt_buffer *buffer)
{
	struct rig rig = {
		.context = context,
		.cmd = { .opcode = QNPU_OP_FILL,
			 .rows = 1,
			 .cols = COUNT,
			 .param.fill = { 0x3fc0 } },
		.buffers = { buffer },
	};

	rig.cmd.operand[QNPU_OUT] =
		(struct qnpu_operand){ .dtype = QNPU_DTYPE_BF16, .stride[1] = 1 };
	rig_run(&rig);
	for (int i = 0; i < COUNT; i++)
		expect(rig_get(&rig, QNPU_OUT, 0, i) == 1.5, "element %d was not filled", i);
}

START_TEST(only_unaligned_memory_is_copied)
{
	struct qrt_context *context = backend_open(_i);
	uint16_t *in = map_pages(), *out = map_pages();
	struct qrt_tensor *x = NULL, *y = NULL, *aligned[] = { wrap(in, COUNT), wrap(out, COUNT) };
	struct qrt_tensor *unaligned[] = { wrap(in + 1, COUNT - 1), wrap(out + 1, COUNT - 1) };
	struct qrt_buffer *buffers[2];

	expect_ok(qrt_context_create_tensor(context, QRT_BFLOAT16, SHAPE(COUNT), &x));
	expect_ok(qrt_context_create_tensor(context, QRT_BFLOAT16, SHAPE(COUNT), &y));
	expect_cost(square(context, x, y), 0, 0);
	expect_cost(square(context, aligned[0], aligned[1]), 2, 0);
	expect_cost(square(context, unaligned[0], unaligned[1]), 0, 2);

	expect_ok(qrt_buffer_register(context, in, BYTES, QRT_BUFFER_READ_ONLY, &buffers[0]));
	expect_ok(qrt_buffer_register(context, out, BYTES, 0, &buffers[1]));
	expect_cost(square(context, unaligned[0], unaligned[1]), 0, 0);
	fill_by_job(context, buffers[1]);
	qrt_buffer_release(buffers[0]);
	qrt_buffer_release(buffers[1]);

	/* A pin that was remembered by address would now reach the old pages. */
	ck_assert_ptr_eq(mmap(in, BYTES, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
			 in);
	expect_cost(square(context, aligned[0], y), 1, 0);
	release_all(x, y, aligned[0], aligned[1], unaligned[0], unaligned[1]);
	qrt_context_close(context);
}
END_TEST

START_TEST(past_the_locked_memory_limit_memory_is_copied)
{
	struct qrt_context *context = backend_open(_i);
	struct qrt_tensor *x = wrap(map_pages(), COUNT), *y = wrap(map_pages(), COUNT);
	struct qrt_buffer *buffer = NULL;

	ck_assert_int_eq(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 4096, 4096 }), 0);
	ck_assert_int_eq(seteuid(NOBODY), 0);
	expect_cost(square(context, x, y), 0, 2);
	expect_ok(qrt_buffer_register(context, qrt_tensor_get_data(y), BYTES, 0, &buffer));
	fill_by_job(context, buffer);
	ck_assert_uint_eq(counters_of(context).copies, 3);
	ck_assert_int_eq(seteuid(0), 0);

	qrt_buffer_release(buffer);
	release_all(x, y);
	qrt_context_close(context);
}
END_TEST

static int make_dma_buf(int memfd)
{
	struct udmabuf_create create = { .memfd = memfd, .size = BYTES };
	int device = open("/dev/udmabuf", O_RDWR | O_CLOEXEC), fd;

	ck_assert_int_eq(fcntl(memfd, F_ADD_SEALS, F_SEAL_SHRINK), 0);
	fd = ioctl(device, UDMABUF_CREATE, &create);
	ck_assert_int_ge(fd, 0);
	close(device);
	return fd;
}

START_TEST(a_dma_buf_can_be_imported_twice)
{
	struct qrt_context *context = backend_open(_i);
	int memfd = memfd_create("test", MFD_ALLOW_SEALING), fd;
	struct qrt_buffer *first = NULL, *second = NULL;
	uint16_t last;

	ck_assert_int_eq(ftruncate(memfd, BYTES), 0);
	if (testing_card())
		expect_error(qrt_buffer_import(context, memfd, 0, &first), QRT_ERR_ARGUMENT,
			     "no dma-buf");
	expect_error(qrt_buffer_import(context, -1, 0, &first), QRT_ERR_ARGUMENT, "no dma-buf");

	/* The emulator takes whatever can be mapped. */
	fd = testing_card() ? make_dma_buf(memfd) : dup(memfd);
	expect_ok(qrt_buffer_import(context, fd, 0, &first));
	expect_ok(qrt_buffer_import(context, fd, 0, &second));
	close(fd);
	qrt_buffer_release(first);
	fill_by_job(context, second);
	ck_assert_int_eq(pread(memfd, &last, 2, BYTES - 2), 2);
	ck_assert_uint_eq(last, 0x3fc0);

	expect_error(qrt_buffer_export(second, &fd), QRT_ERR_UNSUPPORTED, "created on a card");
	qrt_buffer_release(second);
	qrt_context_close(context);
}
END_TEST

START_TEST(two_cards_share_a_buffer)
{
	struct qrt_context *owner = device_open("npu0"), *guest = device_open("npu1");
	struct qrt_buffer *original = NULL, *imported = NULL;
	struct qrt_tensor *x, *y = NULL;
	int fd;

	expect_ok(qrt_buffer_create(owner, BYTES, &original));
	expect_ok(qrt_buffer_export(original, &fd));
	ck_assert_int_eq(fcntl(fd, F_GETFD), FD_CLOEXEC);
	expect_ok(qrt_buffer_import(guest, fd, 0, &imported));
	close(fd);

	fill_by_job(owner, original);
	expect_ok(qrt_buffer_begin_access(imported, false));
	x = wrap(qrt_buffer_get_data(imported), COUNT);
	ck_assert_double_eq(tensor_get(x, 0), 1.5);
	expect_ok(qrt_buffer_end_access(imported));
	expect_ok(qrt_nn_mul(guest, x, x, &y));
	ck_assert_double_eq(tensor_get(y, COUNT - 1), 2.25);
	expect_cost(counters_of(guest), 0, 0);

	release_all(x, y);
	qrt_buffer_release(original);
	qrt_buffer_release(imported);
	qrt_context_close(owner);
	qrt_context_close(guest);
}
END_TEST

static void multiply_often(struct qrt_context *context, const struct qrt_tensor *pooled,
			   const struct qrt_tensor *registered, int rounds)
{
	for (int i = 0; i < rounds; i++) {
		struct qrt_tensor *y = NULL;

		if (qrt_nn_mul(context, pooled, registered, &y))
			_exit(1);
		qrt_tensor_release(y);
	}
}

/* The system calls of a child that does @rounds operations once it is warm. */
static int count_system_calls(int rounds)
{
	pid_t child = check_fork();
	int stops = 0, status;

	if (!child) {
		struct qrt_context *context = backend_open(0);
		struct qrt_tensor *pooled = NULL, *registered = wrap(map_pages(), COUNT);
		struct qrt_buffer *buffer = NULL;

		expect_ok(qrt_context_create_tensor(context, QRT_BFLOAT16, SHAPE(COUNT), &pooled));
		expect_ok(qrt_buffer_register(context, qrt_tensor_get_data(registered), BYTES, 0,
					      &buffer));
		multiply_often(context, pooled, registered, 2);
		ptrace(PTRACE_TRACEME, 0, NULL, NULL);
		raise(SIGSTOP);
		multiply_often(context, pooled, registered, rounds);
		_exit(0);
	}
	while (waitpid(child, &status, 0) == child && WIFSTOPPED(status)) {
		struct __ptrace_syscall_info call = { 0 };

		ptrace(PTRACE_SETOPTIONS, child, NULL, PTRACE_O_TRACESYSGOOD);
		ptrace(PTRACE_GET_SYSCALL_INFO, child, sizeof(call), &call);
		stops += call.op == PTRACE_SYSCALL_INFO_ENTRY;
		ptrace(PTRACE_SYSCALL, child, NULL, NULL);
	}
	ck_assert_int_eq(status, 0);
	return stops;
}

START_TEST(a_job_costs_two_system_calls)
{
	ck_assert_int_eq(count_system_calls(50) - count_system_calls(0), 2 * 50);
}
END_TEST

START_TEST(results_outlive_their_context)
{
	struct qrt_context *context = backend_open(_i);
	struct qrt_tensor *x = tensor_of(QRT_BFLOAT16, SHAPE(1), (double[]){ 3 });
	struct qrt_tensor *y = NULL, *z = NULL;

	expect_ok(qrt_nn_mul(context, x, x, &y));
	qrt_context_close(context);
	context = backend_open(_i);
	expect_ok(qrt_nn_mul(context, x, y, &z));
	qrt_context_close(context);
	ck_assert_double_eq(tensor_get(y, 0), 9);
	ck_assert_double_eq(tensor_get(z, 0), 27);
	release_all(x, y, z);
}
END_TEST

START_TEST(bad_buffers_are_refused)
{
	struct qrt_context *context = backend_open(_i);
	struct qrt_buffer *buffer = NULL;
	char *page = map_pages();

	expect_error(qrt_buffer_create(context, 0, &buffer), QRT_ERR_ARGUMENT, "0 bytes");
	ck_assert_int_ne(qrt_buffer_create(context, PTRDIFF_MAX, &buffer), QRT_OK);
	expect_error(qrt_buffer_register(context, page + 1, 8, 0, &buffer), QRT_ERR_ARGUMENT,
		     "alignment");
	expect_error(qrt_buffer_register(context, page, 8, 2, &buffer), QRT_ERR_ARGUMENT, "flags");
	ck_assert_ptr_null(buffer);
	qrt_context_close(context);
}
END_TEST

SUITE(buffer)
{
	add_backend_test(only_unaligned_memory_is_copied);
	add_backend_test(a_dma_buf_can_be_imported_twice);
	add_backend_test(results_outlive_their_context);
	add_backend_test(bad_buffers_are_refused);
	add_card_test(past_the_locked_memory_limit_memory_is_copied);
	add_card_test(two_cards_share_a_buffer);
	add_card_test(a_job_costs_two_system_calls);
}
