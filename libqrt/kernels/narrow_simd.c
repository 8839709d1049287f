// SPDX-License-Identifier: MIT
/*
 * Codes are widened in registers, two vectors at a time. Integers come out as the even and the odd
 * ones. Floats come out in order, by way of float16, whose exponent has another bias.
 */
#include "kernels/narrow.h"

#include "kernels/nibbles.h"
#include "kernels/simd_bf16.h"

#define STEP ((size_t)VLEN_BF16)
#define ROWS 4

static ALWAYS_INLINE bool is_integer(enum qnpu_dtype dtype)
{
	return dtype == QNPU_DTYPE_INT8 || dtype == QNPU_DTYPE_INT4_X2;
}

/* What decode()'s results must be multiplied by. */
static ALWAYS_INLINE float unit(enum qnpu_dtype dtype)
{
	if (dtype == QNPU_DTYPE_E4M3FN)
		return 0x1p8f;
	return dtype == QNPU_DTYPE_E2M1_X2 ? 0x1p14f : 1;
}

/* The signed field of @bits bits that starts at bit @low of each lane. */
static ALWAYS_INLINE vf32 field(vu32 v, int low, int bits)
{
	return __builtin_convertvector((vi32)(v << (32 - bits - low)) >> (32 - bits), vf32);
}

static ALWAYS_INLINE vu16 as_float16(enum qnpu_dtype dtype, const uint8_t *codes)
{
	vu16 shifted;

	if (dtype == QNPU_DTYPE_E5M2)
		return vload_bytes_u16(codes) << 8;
	if (dtype == QNPU_DTYPE_E2M1_X2) {
		vu32 pairs = vload_small(codes, 1);

		return (vu16)((vi16)(pairs << 12 | pairs << 24) >> 3) & 0x8e00;
	}
	/* The sum moves the sign up a bit, or else completes the exponent of a NaN. */
	shifted = vload_bytes_u16(codes) << 7;
	return shifted + ((shifted + 0x80) & 0x4000);
}

/* The @count weights from number @k of a row on, followed by finite values. */
static ALWAYS_INLINE void decode(enum qnpu_dtype dtype, vf32 v[2], const uint8_t *row, size_t k,
				 size_t count)
{
	const uint8_t *codes = row + k / qnpu_dtype_lanes(dtype);
	uint8_t last[VBYTES];

	if (count < STEP) {
		vstore(last, vload_part(codes, howmany(count, qnpu_dtype_lanes(dtype))));
		codes = last;
	}
	UNROLL
	for (int h = 0; h < 2; h++) {
		if (dtype == QNPU_DTYPE_INT8)
			v[h] = field((vu32)vload_bytes_u16(codes), 16 * h, 8);
		else if (dtype == QNPU_DTYPE_INT4_X2)
			v[h] = field(vload_small(codes, 1), 4 * h, 4);
		else
			v[h] = vwiden_f16(as_float16(dtype, codes), h);
	}
}

static ALWAYS_INLINE void widen_step(enum qnpu_dtype dtype, uint16_t *out, const uint8_t *row,
				     size_t k, size_t count, struct qrt_scale s)
{
	vf32 v[2];

	decode(dtype, v, row, k, count);
	UNROLL
	for (int h = 0; h < 2; h++)
		v[h] = (v[h] * unit(dtype) - s.zero) * s.factor;
	if (is_integer(dtype))
		vzip_f32(v, v[0], v[1]);
	vstore_some(out + k, vbf16_narrow(v), 2 * count);
}

static ALWAYS_INLINE void widen_rows(enum qnpu_dtype dtype, struct qrt_plane out,
				     const struct qrt_narrow w, size_t rows, size_t depth)
{
	size_t first_block = w.first / w.block;

	for (size_t j = 0; j < rows; j++) {
		const uint8_t *row = qrt_plane_at(w.codes, j, 0, 1).data;
		uint16_t *wide = qrt_plane_at(out, j, 0, 2).data;

		for (size_t block = first_block, k = 0, end; k < depth; block++, k = end) {
			struct qrt_scale s = qrt_narrow_scale(&w, w.scale_dtype, j, block);

			end = MIN(depth, (block + 1) * w.block - w.first);
			for (; k + STEP <= end; k += STEP)
				widen_step(dtype, wide, row, k, STEP, s);
			if (k < end)
				widen_step(dtype, wide, row, k, end - k, s);
		}
	}
}

/* A few rows of weights, and their sums over the current block. */
struct band {
	size_t index[ROWS];
	const uint8_t *row[ROWS];
	struct qrt_scale scale[ROWS];
	vf32 sum[ROWS];
};

static ALWAYS_INLINE void dot_step(enum qnpu_dtype dtype, bool zeros, struct band *b,
				   const uint16_t *x, size_t k, size_t count)
{
	vf32 u[2], v[2];

	if (is_integer(dtype)) {
		vu32 pairs = vload_some(x + k, 2 * count);

		u[0] = vbf16_even(pairs);
		u[1] = vbf16_odd(pairs);
	} else {
		vload_reals(u, x + k, 2, count);
	}
	UNROLL
	for (int j = 0; j < ROWS; j++) {
		decode(dtype, v, b->row[j], k, count);
		vprefetch(b->row[j] + k / qnpu_dtype_lanes(dtype), 1);
		UNROLL
		for (int h = 0; h < 2; h++)
			b->sum[j] = vaccumulate(
				u[h], zeros ? v[h] - b->scale[j].zero / unit(dtype) : v[h],
				b->sum[j]);
	}
}

/* Memory is fastest as a few long streams, so each of a band's rows is from another part. */
static ALWAYS_INLINE void dot_rows(enum qnpu_dtype dtype, enum qnpu_dtype scale_dtype, float *sums,
				   const uint16_t *x, const struct qrt_narrow w, size_t rows,
				   size_t depth)
{
	size_t part = howmany(rows, ROWS), first_block = w.first / w.block;
	bool zeros = scale_dtype == QNPU_DTYPE_F32_X2;

	for (size_t i = 0; i < part; i++) {
		vf32 total[ROWS] = { 0 };
		struct band b;

		UNROLL
		for (size_t j = 0; j < ROWS; j++) {
			b.index[j] = MIN(j * part + i, rows - 1);
			b.row[j] = qrt_plane_at(w.codes, b.index[j], 0, 1).data;
		}
		for (size_t block = first_block, k = 0, end; k < depth; block++, k = end) {
			end = MIN(depth, (block + 1) * w.block - w.first);
			UNROLL
			for (size_t j = 0; j < ROWS; j++) {
				b.scale[j] = qrt_narrow_scale(&w, scale_dtype, b.index[j], block);
				b.sum[j] = vsplat(0);
			}
			for (; k + STEP <= end; k += STEP)
				dot_step(dtype, zeros, &b, x, k, STEP);
			if (__builtin_expect(k < end, false))
				dot_step(dtype, zeros, &b, x, k, end - k);
			UNROLL
			for (size_t j = 0; j < ROWS; j++)
				total[j] = vfma(b.sum[j], vsplat(b.scale[j].factor), total[j]);
		}
		UNROLL
		for (size_t j = 0; j < ROWS; j++)
			if (j * part + i < rows)
				sums[j * part + i] += vsum(total[j]) * unit(dtype);
	}
}

/* Integers usually have float32 scales, so each kind of those gets a loop of its own. */
static ALWAYS_INLINE void dot_any_scale(enum qnpu_dtype dtype, float *sums, const uint16_t *x,
					const struct qrt_narrow *w, size_t rows, size_t depth)
{
	if (w->scale_dtype == QNPU_DTYPE_F32_X2)
		dot_rows(dtype, QNPU_DTYPE_F32_X2, sums, x, *w, rows, depth);
	else if (is_integer(dtype) && w->scale_dtype == QNPU_DTYPE_F32)
		dot_rows(dtype, QNPU_DTYPE_F32, sums, x, *w, rows, depth);
	else
		dot_rows(dtype, w->scale_dtype, sums, x, *w, rows, depth);
}

#define FOR_DTYPE(dtype, fn, ...)                    \
	switch (dtype) {                             \
	case QNPU_DTYPE_E4M3FN:                      \
		fn(QNPU_DTYPE_E4M3FN, __VA_ARGS__);  \
		break;                               \
	case QNPU_DTYPE_E5M2:                        \
		fn(QNPU_DTYPE_E5M2, __VA_ARGS__);    \
		break;                               \
	case QNPU_DTYPE_E2M1_X2:                     \
		fn(QNPU_DTYPE_E2M1_X2, __VA_ARGS__); \
		break;                               \
	case QNPU_DTYPE_INT8:                        \
		fn(QNPU_DTYPE_INT8, __VA_ARGS__);    \
		break;                               \
	default:                                     \
		fn(QNPU_DTYPE_INT4_X2, __VA_ARGS__); \
	}

static void widen(struct qrt_plane out, const struct qrt_narrow *w, size_t rows, size_t depth)
{
	FOR_DTYPE(w->dtype, widen_rows, out, *w, rows, depth);
}

static void dots(float *sums, const uint16_t *x, const struct qrt_narrow *w, size_t rows,
		 size_t depth)
{
	if (w->dtype == QNPU_DTYPE_INT4_X2 && w->scale_dtype == QNPU_DTYPE_F32 &&
	    w->block == QRT_NIBBLE_BLOCK && w->scales.stride[1] == 1) {
		ISA_NAME(qrt_dot_nibbles)(sums, x, w, rows, depth);
		return;
	}
	FOR_DTYPE(w->dtype, dot_any_scale, sums, x, w, rows, depth);
}

const struct qrt_narrow_kernels ISA_NAME(qrt_narrow_kernels) = { widen, dots };
