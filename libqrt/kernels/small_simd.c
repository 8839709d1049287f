// SPDX-License-Identifier: MIT
#include "kernels/small.h"

#include "kernels/simd.h"

/* Enough independent sums to keep the multipliers busy. */
#define TILE 8

static ALWAYS_INLINE vu32 add_product(size_t size, vu32 sum, const char *a, vu32 b)
{
	if (size == sizeof(float))
		return (vu32)vfma(vsplat(*(const float *)a), (vf32)b, (vf32)sum);
	return (vu32)((vf64)sum + *(const double *)a * (vf64)b);
}

/* @rows rows of a vector, of which @bytes exist. */
static ALWAYS_INLINE void run_tile(const struct qrt_small *p, size_t rows, char *out, const char *a,
				   const char *b, size_t bytes)
{
	ptrdiff_t size = (ptrdiff_t)p->size;
	vu32 sums[TILE] = { 0 };

	for (size_t k = 0; k < p->depth; k++) {
		vu32 row = vload_some(b + (ptrdiff_t)k * p->b.stride[0] * size, bytes);
		const char *column = a + (ptrdiff_t)k * p->a.stride[1] * size;

		UNROLL
		for (size_t i = 0; i < rows; i++)
			sums[i] = add_product(size, sums[i],
					      column + (ptrdiff_t)i * p->a.stride[0] * size, row);
	}
	UNROLL
	for (size_t i = 0; i < rows; i++)
		vstore_some(out + (ptrdiff_t)i * p->out.stride[0] * size, sums[i], bytes);
}

static ALWAYS_INLINE void run_columns(const struct qrt_small *p, size_t at, size_t bytes)
{
	for (size_t n = 0; n < p->count; n++) {
		ptrdiff_t step = (ptrdiff_t)(n * p->size);
		char *out = (char *)p->out.data + step * p->out_step + at;
		const char *a = (char *)p->a.data + step * p->a_step;
		const char *b = (char *)p->b.data + step * p->b_step + at;
		size_t left = p->rows;

		UNROLL
		for (size_t rows = TILE; rows; rows /= 2) {
			for (; left >= rows; left -= rows) {
				run_tile(p, rows, out, a, b, bytes);
				out += (ptrdiff_t)(rows * p->size) * p->out.stride[0];
				a += (ptrdiff_t)(rows * p->size) * p->a.stride[0];
			}
		}
	}
}

static ALWAYS_INLINE void run(struct qrt_small p, size_t size)
{
	size_t at = 0;

	p.size = size;
	for (; at + VBYTES <= p.cols * size; at += VBYTES)
		run_columns(&p, at, VBYTES);
	if (p.cols * size - at == VBYTES / 2)
		run_columns(&p, at, VBYTES / 2);
	else if (at < p.cols * size)
		run_columns(&p, at, p.cols * size % VBYTES);
}

static void multiply(const struct qrt_small *products)
{
	if (products->size == sizeof(float))
		run(*products, sizeof(float));
	else
		run(*products, sizeof(double));
}

const struct qrt_small_kernels ISA_NAME(qrt_small_kernels) = { multiply };
