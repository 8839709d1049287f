// SPDX-License-Identifier: MIT
/* Our two driver libraries, called as Q.ANT's toolkit calls them. */
#include <complex.h>
#include <glob.h>
#include <math.h>
#include <pthread.h>
#include <sys/wait.h>

#include "built.h"
#include "device/qant_abi.h"

#define THREADS 100

#define FIRST(type, name) \
	((qant_##type##_fn *)built_symbol(OUR_LIBRARY("driver"), "qant_driver_" #name))
#define SECOND(type, name)                                                \
	((qant_##type##_fn *)built_symbol(OUR_LIBRARY("driver_gen2plus"), \
					  "qant_gen2p_driver_" #name))

/* An empty @text is for a call that must succeed. */
static void expect_outcome(struct qant_error error, const char *text)
{
	expect(error.code == (*text ? -1 : 0) && strstr(error.message, text),
	       "code %d and '%s', for '%s'", error.code, error.message, text);
}

static void use_emulator(void)
{
	setenv("QRT_QANT_BACKEND", "emu", 1);
	setenv("QRT_DEVICE", "qant0", 1);
}

static double value(uint16_t bits)
{
	return element_get(&bits, QRT_BFLOAT16);
}

START_TEST(the_layouts_are_the_vendors)
{
	const size_t pairs[][2] = {
		{ sizeof(struct qant_error), 1028 },
		{ offsetof(struct qant_error, message), 4 },
		{ sizeof(struct qant_info), 4240 },
		{ offsetof(struct qant_info, fw_version), 136 },
		{ offsetof(struct qant_info, zephyr_version), 1160 },
		{ offsetof(struct qant_info, board_serial_no), 2184 },
		{ offsetof(struct qant_info, error), 3208 },
		{ sizeof(struct qant_counters), 16 },
		{ offsetof(struct qant_counters, stalling_counter), 8 },
		{ sizeof(struct qant_handle), 16 },
		{ offsetof(struct qant_handle, key), 8 },
		{ sizeof(enum qant_role), 4 },
		{ QANT_WEIGHTS, 0 },
		{ QANT_FEATURES, 1 },
		{ sizeof(struct qant_caps), 1032 },
		{ offsetof(struct qant_caps, non_lin), 1 },
		{ offsetof(struct qant_caps, dft), 2 },
		{ offsetof(struct qant_caps, mem_handling), 3 },
		{ offsetof(struct qant_caps, error), 4 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++)
		expect(pairs[i][0] == pairs[i][1], "row %zu is %zu", i, pairs[i][0]);
}
END_TEST

/* The nine calls that both have. */
#define EITHER(type, name) (_i ? SECOND(type, name) : FIRST(type, name))

START_TEST(each_library_describes_its_devices)
{
	static char serials[QANT_MAX_DEVICES][QANT_TEXT_SIZE];
	char folder[] = "/tmp/qant-XXXXXX", text[512];
	uint32_t ids[QANT_MAX_DEVICES], id = _i ? 11 : 1;
	struct qant_counters before, after;
	struct qant_info info;
	struct qant_caps caps;
	size_t count;
	glob_t logs;

	use_emulator();
	expect_outcome(EITHER(device, release_npu)(id), "");
	expect_outcome(EITHER(device, init_npu)(id), "");
	expect_outcome(EITHER(device, init_npu)(12 - id), "is no device");
	expect_outcome(EITHER(list, get_available_npus)(ids, serials, 2, &count), "");
	ck_assert(count == 2 && ids[1] == id);
	ck_assert_str_eq(serials[1], _i ? "cpu_backend_gen2p_11" : "cpu_backend_1");
	expect_outcome(EITHER(version, get_version)(id, text, 512), "");
	ck_assert_str_eq(text, "cpu-backend;commit:none;");
	expect_outcome(EITHER(version, get_version)(id, text, 4), "");
	ck_assert_str_eq(text, "cpu");

	info = EITHER(info, get_device_info)(id);
	ck_assert(!info.error.code && info.sensor[4] == 35 && info.sensor[13] == 12);
	ck_assert_str_eq(info.board_serial_no, serials[1]);
	caps = EITHER(caps, get_device_capabilities)(id);
	ck_assert(!caps.error.code && caps.dft == _i && caps.mul == !_i && caps.non_lin == !_i &&
		  caps.mem_handling == !_i);

	expect_outcome(EITHER(counters, get_perf_counter)(id, &before), "");
	usleep(2000);
	expect_outcome(EITHER(counters, get_perf_counter)(id, &after), "");
	ck_assert_double_ge(after.stalling_counter - before.stalling_counter, 0.0019);
	ck_assert_double_ge(after.timebased_counter, after.stalling_counter);
	expect_outcome(EITHER(device, reset_perf_counter)(id), "");

	ck_assert_ptr_nonnull(mkdtemp(folder));
	expect_outcome(EITHER(logging, setup_logging)(folder, 5), "from 0 to 4");
	expect_outcome(EITHER(logging, setup_logging)(folder, 4), "");
	expect_outcome(EITHER(logging, setup_logging)(folder, 4), "already");
	expect_outcome((_i ? FIRST(logging, setup_logging) : SECOND(logging, setup_logging))(folder,
											     4),
		       "");
	snprintf(text, sizeof(text), "%s/qant_driver_log*.txt", folder);
	ck_assert(!glob(text, 0, NULL, &logs) && !unlink(logs.gl_pathv[0]) && !rmdir(folder));
	globfree(&logs);
}
END_TEST

START_TEST(they_cannot_open_themselves)
{
	setenv("QRT_QANT_BACKEND", "qant0", 1);
	expect_outcome(EITHER(device, init_npu)(10 * _i), "QRT_QANT_BACKEND is 'qant0'");
	setenv("QRT_QANT_BACKEND", "host", 1);
	expect_outcome(EITHER(device, init_npu)(10 * _i), "host has no bfloat16 unit");
}
END_TEST

START_TEST(blocks_have_roles_and_an_end)
{
	struct qant_handle w, x, y;
	uint16_t got[6] = { 1 };

	use_emulator();
	expect_outcome(FIRST(each, mul_npu)(0, (void *)1, (void *)1, (void *)1, 0), "");
	expect_outcome(FIRST(each, mul_npu)(0, NULL, got, got, 1), "NULL");
	expect_outcome(FIRST(allocate, allocate)(0, SIZE_MAX, 2, QANT_WEIGHTS, &w), "shape");
	expect_outcome(FIRST(allocate, allocate)(0, 2, 3, 2, &w), "neither Weights nor Features");
	expect_outcome(FIRST(allocate, allocate)(0, 2, 3, QANT_WEIGHTS, &w), "");
	expect_outcome(FIRST(allocate, allocate)(0, 2, 3, QANT_FEATURES, &x), "");
	expect_outcome(FIRST(allocate, allocate)(1, 2, 2, QANT_FEATURES, &y), "");
	expect_outcome(FIRST(block_product, mul_matrix_vec_batched_mem)(x, w, y), "role");
	expect_outcome(FIRST(block_product, mul_matrix_vec_batched_mem)(w, x, y), "must be on one");
	expect_outcome(FIRST(block_product, mul_matrix_vec_batched_mem)(w, x, x), "shape");
	expect_outcome(FIRST(device, release_npu)(0), "");
	expect_outcome(FIRST(download, download)(x, got), "");
	ck_assert_mem_eq(got, (uint16_t[6]){ 0 }, sizeof(got));
	expect_outcome(FIRST(free, free)(x), "");
	expect_outcome(FIRST(free, free)(x), "has no block");
	expect_outcome(FIRST(upload, upload)(x, got), "has no block");
}
END_TEST

static struct {
	pthread_barrier_t barrier;
	struct qrt_context *card;
	qant_device_fn *release;
	qant_each_fn *mul, *periodic;
	qant_product_fn *product;
	qant_allocate_fn *allocate;
	qant_free_fn *free;
	qant_upload_fn *upload;
	qant_download_fn *download;
	qant_block_product_fn *block_product;
	qant_dft_fn *dft;
} shared;

/* Two vectors of 5, by a matrix of 3 rows, in both ways. */
static void check_products(uint32_t id, const uint16_t *m, const uint16_t *x)
{
	struct qant_handle block[3];
	uint16_t plain[6], kept[6];

	expect_outcome(shared.product(id, m, x, plain, 3, 5, 2), "");
	expect_outcome(shared.allocate(id, 3, 5, QANT_WEIGHTS, &block[0]), "");
	expect_outcome(shared.allocate(id, 2, 5, QANT_FEATURES, &block[1]), "");
	expect_outcome(shared.allocate(id, 2, 3, QANT_FEATURES, &block[2]), "");
	expect_outcome(shared.upload(block[0], m), "");
	expect_outcome(shared.upload(block[1], x), "");
	expect_outcome(shared.block_product(block[0], block[1], block[2]), "");
	expect_outcome(shared.download(block[2], kept), "");
	for (int i = 0; i < 6; i++) {
		float sum = 0;

		for (int k = 0; k < 5; k++)
			sum += (float)nearest_bf16(value(m[i % 3 * 5 + k]) *
						   value(x[i / 3 * 5 + k]));
		expect(value(plain[i]) == nearest_bf16(sum) && kept[i] == plain[i], "sum %d", i);
	}
	for (int i = 0; i < 3; i++)
		expect_outcome(shared.free(block[i]), "");
}

/* Two transforms of 4 pairs, or one of 7. */
static void check_dft(uint32_t id, const uint16_t *in, size_t size)
{
	double error = 0, norm = 0;
	uint16_t out[16];

	expect_outcome(shared.dft(id, in, out, size, 8 / size), "");
	for (size_t i = 0; i < 8 / size * size; i++) {
		const uint16_t *row = in + 2 * (i - i % size);
		double complex want = 0;

		for (size_t k = 0; k < size; k++)
			want += (value(row[2 * k]) + I * value(row[2 * k + 1])) *
				cexp(-2 * M_PI * I * (double)(i * k) / (double)size);
		error += pow(cabs(value(out[2 * i]) + I * value(out[2 * i + 1]) - want), 2);
		norm += pow(cabs(want), 2);
	}
	expect(sqrt(error / norm) < 0x1p-8, "the error is %g", sqrt(error / norm));
}

static void *call_everything(void *arg)
{
	struct qrt_tensor *t = arg, *y = NULL;
	const uint16_t *u = qrt_tensor_get_data(t), *v = u + 16;
	uint32_t id = *u % 3;
	uint16_t out[2][16];

	pthread_barrier_wait(&shared.barrier);
	expect_outcome(shared.mul(id, u, v, out[0], 16), "");
	expect_outcome(shared.release(id), "");
	expect_outcome(shared.periodic(id, u, v, out[1], 16), "");
	expect_ok(qrt_nn_mul(shared.card, t, t, &y));
	for (int i = 0; i < 16; i++) {
		double a = value(u[i]), b = value(v[i]);

		expect(value(out[0][i]) == nearest_bf16(a * b) &&
			       value(out[1][i]) == nearest_bf16(nearest_bf16(cos(a)) * b) &&
			       tensor_get(y, i) == nearest_bf16(a * a),
		       "element %d", i);
	}
	check_products(id, u, v);
	check_dft(10 + id, u, id ? 4 : 7);
	release_all(t, y);
	return NULL;
}

static void find_calls(void)
{
	use_emulator();
	shared.release = FIRST(device, release_npu);
	shared.mul = FIRST(each, mul_npu);
	shared.periodic = FIRST(each, scaled_periodic_nl_npu);
	shared.product = FIRST(product, mul_matrix_vec_batched);
	shared.allocate = FIRST(allocate, allocate);
	shared.free = FIRST(free, free);
	shared.upload = FIRST(upload, upload);
	shared.download = FIRST(download, download);
	shared.block_product = FIRST(block_product, mul_matrix_vec_batched_mem);
	shared.dft = SECOND(dft, dft_batched);
}

START_TEST(a_hundred_threads_call_at_once)
{
	pthread_t threads[THREADS];

	find_calls();
	setenv("QRT_QANT_LIBRARY", built(OUR_LIBRARY("driver")), 1);
	shared.card = device_open("qant0");
	pthread_barrier_init(&shared.barrier, NULL, THREADS);
	for (int i = 0; i < THREADS; i++)
		ck_assert(!pthread_create(&threads[i], NULL, call_everything,
					  tensor_random(QRT_BFLOAT16, SHAPE(32), LAYOUT_OFFSET)));
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	qrt_context_close(shared.card);
}
END_TEST

START_TEST(a_child_opens_the_devices_afresh)
{
	struct qrt_tensor *t = tensor_random(QRT_BFLOAT16, SHAPE(32), LAYOUT_DENSE);
	const uint16_t *u = qrt_tensor_get_data(t);
	int status;

	find_calls();
	check_products(0, u, u + 16);
	check_dft(10, u, 4);
	if (!check_fork()) {
		check_products(0, u, u + 16);
		check_dft(10, u, 4);
		_exit(0);
	}
	ck_assert(wait(&status) > 0 && !status);
	qrt_tensor_release(t);
}
END_TEST

SUITE(drivers)
{
	tcase_add_test(tc, the_layouts_are_the_vendors);
	tcase_add_loop_test(tc, each_library_describes_its_devices, 0, 2);
	tcase_add_loop_test(tc, they_cannot_open_themselves, 0, 2);
	tcase_add_test(tc, blocks_have_roles_and_an_end);
	tcase_add_test(tc, a_hundred_threads_call_at_once);
	tcase_add_test(tc, a_child_opens_the_devices_afresh);
}
