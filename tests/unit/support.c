// SPDX-License-Identifier: MIT
#include "support.h"

#include <math.h>
#include <stdlib.h>

#include "core/isa.h"

static uint64_t seed;

bool testing_card(void)
{
	return getenv("QRT_TEST_DEVICE");
}

int backend_count(void)
{
	return testing_card() ? 1 : QRT_ISA_COUNT;
}

static struct qrt_config current_config(void)
{
	struct qrt_config config = { .size = sizeof(config) };

	expect_ok(qrt_config_get(&config));
	return config;
}

struct qrt_context *device_open(const char *name)
{
	struct qrt_context *context = NULL;

	expect_ok(qrt_context_open(name, NULL, &context));
	return context;
}

struct qrt_context *backend_open(int backend)
{
	struct qrt_config config = current_config();

	if (testing_card())
		return device_open(getenv("QRT_TEST_DEVICE"));
	config.isa = qrt_config_get_isa(backend);
	if (!config.isa)
		runner_skip("this CPU lacks %s", qrt_isa_name(backend));
	expect_ok(qrt_config_set(&config));
	return device_open("emu");
}

struct qrt_counters counters_of(struct qrt_context *context)
{
	struct qrt_counters counters = { .size = sizeof(counters) };

	expect_ok(qrt_context_get_counters(context, &counters));
	return counters;
}

void set_threads(uint32_t threads)
{
	struct qrt_config config = current_config();

	config.threads = threads;
	expect_ok(qrt_config_set(&config));
}

void set_rounding(enum qrt_rounding rounding)
{
	struct qrt_config config = current_config();

	config.rounding = rounding;
	expect_ok(qrt_config_set(&config));
}

/* SplitMix64. */
uint64_t random_bits(void)
{
	uint64_t z = seed += 0x9e3779b97f4a7c15;

	z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
	z = (z ^ z >> 27) * 0x94d049bb133111eb;
	return z ^ z >> 31;
}

int64_t random_between(int64_t low, int64_t high)
{
	return low + (int64_t)(random_bits() % (high - low + 1));
}

double random_uniform(double low, double high)
{
	return low + (high - low) * 0x1p-53 * (double)(random_bits() >> 11);
}

double nearest_bf16(double value)
{
	int exponent;

	if (!isfinite(value))
		return value;
	frexp(value, &exponent);
	exponent = MAX(exponent, -125) - 8;
	value = ldexp(rint(ldexp(value, -exponent)), exponent);
	return fabs(value) < 0x1p128 ? value : copysign(INFINITY, value);
}

double element_get(const void *element, enum qrt_dtype dtype)
{
	uint32_t bits;
	float value;

	if (dtype == QRT_FLOAT64)
		return *(const double *)element;
	if (dtype == QRT_FLOAT32)
		return *(const float *)element;
	expect(dtype == QRT_BFLOAT16, "no oracle for %s", qrt_dtype_get_name(dtype));
	bits = (uint32_t) * (const uint16_t *)element << 16;
	memcpy(&value, &bits, sizeof(value));
	return value;
}

void element_set(void *element, enum qrt_dtype dtype, double value)
{
	float narrow = (float)(dtype == QRT_BFLOAT16 ? nearest_bf16(value) : value);
	uint32_t bits;

	memcpy(&bits, &narrow, sizeof(bits));
	if (dtype == QRT_FLOAT64)
		*(double *)element = value;
	else if (dtype == QRT_FLOAT32)
		*(float *)element = narrow;
	else if (dtype == QRT_BFLOAT16)
		*(uint16_t *)element = bits >> 16;
	else
		ck_abort_msg("no oracle for %s", qrt_dtype_get_name(dtype));
}

struct qrt_tensor *tensor_new(enum qrt_dtype dtype, size_t rank, const int64_t *shape,
			      enum layout layout)
{
	int64_t strides[QRT_MAX_RANK], total = layout == LAYOUT_SPARSE ? 2 : 1;
	int64_t offset = layout == LAYOUT_OFFSET;
	struct qrt_tensor *base = NULL, *view = NULL;

	for (size_t i = 0; i < rank; i++) {
		size_t axis = layout == LAYOUT_TRANSPOSED ? i : rank - 1 - i;

		strides[axis] = layout == LAYOUT_REVERSED ? -total : total;
		total *= MAX(shape[axis], 1) + (layout == LAYOUT_SPARSE);
	}
	if (layout == LAYOUT_REVERSED)
		offset = total - 1;
	total += layout == LAYOUT_OFFSET;

	expect_ok(qrt_tensor_create(dtype, 1, &total, &base));
	memset(qrt_tensor_get_data(base), 0xff, total * qrt_dtype_get_size(dtype));
	expect_ok(qrt_tensor_view(base, offset, rank, shape, strides, &view));
	qrt_tensor_release(base);
	return view;
}

struct qrt_tensor *tensor_random(enum qrt_dtype dtype, size_t rank, const int64_t *shape,
				 enum layout layout)
{
	struct qrt_tensor *tensor = tensor_new(dtype, rank, shape, layout);

	for (size_t i = 0, count = qrt_tensor_get_count(tensor); i < count; i++)
		element_set(tensor_at(tensor, i), dtype, random_uniform(-1, 1));
	return tensor;
}

struct qrt_tensor *tensor_of(enum qrt_dtype dtype, size_t rank, const int64_t *shape,
			     const double *values)
{
	struct qrt_tensor *tensor = tensor_new(dtype, rank, shape, LAYOUT_DENSE);

	for (size_t i = 0, count = qrt_tensor_get_count(tensor); i < count; i++)
		element_set(tensor_at(tensor, i), dtype, values[i]);
	return tensor;
}

void *tensor_at(const struct qrt_tensor *tensor, size_t index)
{
	const int64_t *shape = qrt_tensor_get_shape(tensor);
	int64_t size = qrt_dtype_get_size(qrt_tensor_get_dtype(tensor)), offset = 0;

	for (size_t axis = qrt_tensor_get_rank(tensor); axis--; index /= shape[axis])
		offset += (int64_t)(index % shape[axis]) * qrt_tensor_get_strides(tensor)[axis];
	return (char *)qrt_tensor_get_data(tensor) + offset * size;
}

double tensor_get(const struct qrt_tensor *tensor, size_t index)
{
	return element_get(tensor_at(tensor, index), qrt_tensor_get_dtype(tensor));
}

void expect_shape(const struct qrt_tensor *tensor, size_t rank, const int64_t *shape)
{
	ck_assert_uint_eq(qrt_tensor_get_rank(tensor), rank);
	for (size_t axis = 0; axis < rank; axis++)
		ck_assert_int_eq(qrt_tensor_get_shape(tensor)[axis], shape[axis]);
}

void expect_same_bits(const struct qrt_tensor *a, const struct qrt_tensor *b)
{
	size_t size = qrt_dtype_get_size(qrt_tensor_get_dtype(a));

	ck_assert_int_eq(qrt_tensor_get_dtype(a), qrt_tensor_get_dtype(b));
	expect_shape(a, qrt_tensor_get_rank(b), qrt_tensor_get_shape(b));
	for (size_t i = 0, count = qrt_tensor_get_count(a); i < count; i++)
		expect(!memcmp(tensor_at(a, i), tensor_at(b, i), size), "element %zu differs", i);
}

void release_tensors(struct qrt_tensor *const tensors[], size_t count)
{
	for (size_t i = 0; i < count; i++)
		qrt_tensor_release(tensors[i]);
}
