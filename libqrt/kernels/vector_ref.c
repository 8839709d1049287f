// SPDX-License-Identifier: MIT
#include "kernels/vector.h"

static float clamp(float x, float low, float high)
{
	x = x < low ? low : x;
	return x > high ? high : x;
}

static double sigmoid(double x)
{
	return 1 / (1 + exp(-x));
}

static float activate(const struct qnpu_function *f, float x)
{
	float alpha = f32_from_bits(f->alpha), beta = f32_from_bits(f->beta);

	switch (f->kind) {
	case QNPU_FN_CLAMP:
		return clamp(x, alpha, beta);
	case QNPU_FN_LEAKY_RELU:
		return x < 0 ? alpha * x : x;
	case QNPU_FN_SIGMOID:
		return (float)sigmoid(x);
	case QNPU_FN_HARD_SIGMOID:
		return clamp(alpha * x + beta, 0, 1);
	case QNPU_FN_HARD_SWISH:
		return x * clamp(x * (1.0f / 6) + 0.5f, 0, 1);
	case QNPU_FN_SILU:
		return (float)(x * sigmoid(x));
	case QNPU_FN_TANH:
		return tanhf(x);
	case QNPU_FN_GELU:
		return (float)(x * erfc(-x * M_SQRT1_2) / 2);
	case QNPU_FN_GELU_TANH:
		return (float)(x * sigmoid(M_SQRT2 * M_2_SQRTPI * (x + 0.044715 * x * x * x)));
	default:
		return x;
	}
}

static float combine(uint32_t kind, float x, float y)
{
	if (kind == QNPU_FN_MUL || kind == QNPU_FN_DIV)
		return kind == QNPU_FN_MUL ? x * y : x / y;
	return kind == QNPU_FN_SUB ? x - y : x + y;
}

static float element(struct qrt_reals r, size_t row, size_t col)
{
	return qrt_real_get(qrt_plane_at(r.plane, row, col, r.size).data, r.size);
}

static float map_one(const struct qrt_map *m, size_t row, size_t col)
{
	void *out = qrt_plane_at(m->out.plane, row, col, m->out.size).data;
	float value = m->scale * element(m->in[0], row, col);

	if (m->in[1].plane.data)
		value = combine(m->f.kind, value, element(m->in[1], row, col));
	if (m->in[2].plane.data)
		value += element(m->in[2], row, col);
	value = activate(&m->f, value);

	if (m->out.size == 4)
		*(float *)out = value;
	else
		*(uint16_t *)out = bf16_from_f32(value);
	return qrt_real_get(out, m->out.size);
}

static bool map(const struct qrt_map *m, size_t rows, size_t cols)
{
	bool nonfinite = false;

	for (size_t i = 0; i < rows; i++)
		for (size_t j = 0; j < cols; j++)
			nonfinite |= !isfinite(map_one(m, i, j));
	return nonfinite;
}

static void softmax(float *row, size_t count)
{
	float top = -INFINITY;
	double sum = 0;

	for (size_t i = 0; i < count; i++)
		top = fmaxf(top, row[i]);
	for (size_t i = 0; i < count; i++) {
		row[i] = expf(row[i] - top);
		sum += row[i];
	}
	for (size_t i = 0; i < count; i++)
		row[i] = (float)(row[i] / sum);
}

static void normalize(float *row, size_t count, bool centre, float epsilon)
{
	double mean = 0, squares = 0, root;

	for (size_t i = 0; centre && i < count; i++)
		mean += row[i];
	mean /= (double)count;
	for (size_t i = 0; i < count; i++)
		squares += (row[i] - mean) * (row[i] - mean);
	root = sqrt(squares / (double)count + epsilon);
	for (size_t i = 0; i < count; i++)
		row[i] = (float)((row[i] - mean) / root);
}

const struct qrt_vector_kernels qrt_vector_kernels_ref = { map, softmax, normalize };
