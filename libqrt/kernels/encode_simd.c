// SPDX-License-Identifier: MIT
/* A vu32 holds floats, or if `wide` doubles. Each loop is inlined once for either kind. */
#include "kernels/encode.h"

#include <math.h>

#include "kernels/simd.h"

#define DOUBLES (VLEN / 2)
#define SUMS 4
#define SIGN_BIT 0x80000000u

static ALWAYS_INLINE vu32 add(vu32 a, vu32 b, bool wide)
{
	return wide ? (vu32)((vf64)a + (vf64)b) : (vu32)((vf32)a + (vf32)b);
}

static ALWAYS_INLINE vu32 subtract(vu32 a, vu32 b, bool wide)
{
	return wide ? (vu32)((vf64)a - (vf64)b) : (vu32)((vf32)a - (vf32)b);
}

static ALWAYS_INLINE vu32 multiply(vu32 a, vu32 b, bool wide)
{
	return wide ? (vu32)((vf64)a * (vf64)b) : (vu32)((vf32)a * (vf32)b);
}

static ALWAYS_INLINE vu32 splat(double value, bool wide)
{
	return wide ? (vu32)(value - (vf64){ 0 }) : (vu32)vsplat((float)value);
}

/* All ones in every second group of @bytes bytes. */
static ALWAYS_INLINE vu32 odd_groups(size_t bytes)
{
	static const uint32_t offsets[] = { 0,	4,  8,	12, 16, 20, 24, 28,
					    32, 36, 40, 44, 48, 52, 56, 60 };

	return (vu32)((vload(offsets) & (uint32_t)bytes) != 0);
}

static ALWAYS_INLINE vu32 negate_where(vu32 mask, vu32 v, bool wide)
{
	return v ^ (mask & SIGN_BIT & (wide ? odd_groups(sizeof(float)) : mask));
}

static ALWAYS_INLINE vu32 times_i(vu32 v, bool wide)
{
	size_t part = qrt_amplitude_size(wide) / 2;

	return negate_where(~odd_groups(part), vswap(v, part), wide);
}

/* v * (re + i im) */
static ALWAYS_INLINE vu32 times_parts(vu32 v, vu32 re, vu32 im, bool wide)
{
	return add(multiply(v, re, wide), multiply(times_i(v, wide), im, wide), wide);
}

static ALWAYS_INLINE vu32 times_complex(vu32 a, vu32 b, bool wide)
{
	size_t part = qrt_amplitude_size(wide) / 2;
	vi32 imaginary = (vi32)odd_groups(part);
	vf32 swapped = (vf32)vswap(b, part);

	return times_parts(a, (vu32)vselect(imaginary, swapped, (vf32)b),
			   (vu32)vselect(imaginary, (vf32)b, swapped), wide);
}

static ALWAYS_INLINE bool streams(struct qrt_amplitudes run)
{
	return run.stream && !((uintptr_t)run.data % VBYTES);
}

static ALWAYS_INLINE vf64 load_reals(const char *data, size_t at, bool wide)
{
	return wide ? (vf64)vload((const double *)data + at) :
		      vload_widened((const float *)data + at);
}

static ALWAYS_INLINE double sum_lanes(vf64 v)
{
	UNROLL
	for (size_t bytes = sizeof(double); bytes < VBYTES; bytes *= 2)
		v += (vf64)vswap((vu32)v, bytes);
	return v[0];
}

static ALWAYS_INLINE double sum_squares_of(const struct qrt_reals *src, bool wide)
{
	vf64 sums[SUMS] = { { 0 } };
	double tail = 0;
	size_t at;

	for (at = 0; at + SUMS * DOUBLES <= src->count; at += SUMS * DOUBLES) {
		UNROLL
		for (size_t i = 0; i < SUMS; i++) {
			vf64 v = load_reals(src->data, at + i * DOUBLES, wide) * src->prescale;

			sums[i] += v * v;
		}
	}
	for (; at + DOUBLES <= src->count; at += DOUBLES) {
		vf64 v = load_reals(src->data, at, wide) * src->prescale;

		sums[0] += v * v;
	}
	for (; at < src->count; at++)
		tail += qrt_real_at(src, at) * qrt_real_at(src, at);
	return sum_lanes((sums[0] + sums[1]) + (sums[2] + sums[3])) + tail;
}

static double sum_squares(const struct qrt_reals *src)
{
	return src->wide ? sum_squares_of(src, true) : sum_squares_of(src, false);
}

static ALWAYS_INLINE void scale_from(struct qrt_amplitudes dst, const struct qrt_reals *src,
				     double factor, bool wide_src)
{
	size_t size = wide_src ? sizeof(double) : sizeof(float), count = src->count, at;
	const char *data = src->data, *next = data + src->ahead;
	double prescale = src->prescale;
	bool stream = streams(dst);

	for (at = 0; at + DOUBLES <= count; at += DOUBLES) {
		vf64 v = load_reals(data, at, wide_src) * prescale * factor;
		char *to = qrt_amplitudes_at(dst, at).data;

		/* Reading would otherwise wait for the writing to end, and the other way round. */
		__builtin_prefetch(next + at * size, 0, 2);
		vput(to, dst.wide ? vto_complex128(v, 0) : vto_complex64(v), stream);
		if (dst.wide)
			vput(to + VBYTES, vto_complex128(v, 1), stream);
	}
	for (; at < count; at++)
		qrt_amplitude_set(dst, at,
				  (struct qrt_complex){ qrt_real_at(src, at) * factor, 0 });
}

static void scale(struct qrt_amplitudes dst, const struct qrt_reals *src, double factor)
{
	if (src->wide)
		scale_from(dst, src, factor, true);
	else
		scale_from(dst, src, factor, false);
}

/* The rows' square roots do not wait for each other, if they have a loop of their own. */
static ALWAYS_INLINE void normalize_from(struct qrt_amplitudes dst, size_t length,
					 const struct qrt_reals *first, size_t rows, double *sums,
					 bool wide)
{
	size_t size = wide ? sizeof(double) : sizeof(float), width = first->count;
	struct qrt_reals row = { NULL, wide, width, 1, 0 };
	double factors[QRT_SHORT_ROWS];
	bool stream = streams(dst);

	for (size_t i = 0; i < rows; i++) {
		row.data = first->data + (ptrdiff_t)i * first->ahead;
		vprefetch(row.data, 1);
		sums[i] = sum_squares_of(&row, wide);
	}
#pragma omp simd
	for (size_t i = 0; i < rows; i++)
		factors[i] = 1 / sqrt(sums[i]);
	for (size_t i = 0; i < rows; i++) {
		row.data = first->data + (ptrdiff_t)i * first->ahead;
		for (size_t at = 0; at < length; at += DOUBLES) {
			char *to = qrt_amplitudes_at(dst, i * length + at).data;
			float last[VLEN];
			vf64 v = { 0 };

			if (at + DOUBLES <= width) {
				v = load_reals(row.data, at, wide);
			} else if (at < width) {
				vstore(last, vload_part(row.data + at * size, (width - at) * size));
				v = load_reals((const char *)last, 0, wide);
			}
			v *= factors[i];
			vput(to, dst.wide ? vto_complex128(v, 0) : vto_complex64(v), stream);
			if (dst.wide)
				vput(to + VBYTES, vto_complex128(v, 1), stream);
		}
	}
}

static void normalize(struct qrt_amplitudes dst, size_t length, const struct qrt_reals *first,
		      size_t rows, double *sums)
{
	if (first->wide)
		normalize_from(dst, length, first, rows, sums, true);
	else
		normalize_from(dst, length, first, rows, sums, false);
}

static void zero(struct qrt_amplitudes dst, size_t count)
{
	size_t size = count * qrt_amplitude_size(dst.wide);
	size_t at = dst.stream ? MIN(-(uintptr_t)dst.data % VBYTES, size) : size;

	memset(dst.data, 0, at);
	for (; at + VBYTES <= size; at += VBYTES)
		vstream(dst.data + at, (vu32){ 0 });
	memset(dst.data + at, 0, size - at);
}

static ALWAYS_INLINE void outer_of(struct qrt_amplitudes dst, const struct qrt_halves *halves,
				   const char *src, bool wide)
{
	size_t row_size = qrt_amplitude_size(wide) << halves->low_bits, at = 0;
	float narrow[2 << QRT_HALF_BITS] __attribute__((aligned(VBYTES)));
	const char *low = wide ? (const char *)halves->low : (const char *)narrow;
	bool stream = streams(dst);

	for (size_t l = 0; !wide && l < 1u << halves->low_bits; l++)
		qrt_amplitude_set((struct qrt_amplitudes){ .data = (char *)narrow }, l,
				  halves->low[l]);

	for (size_t h = 0; h < 1u << halves->high_bits; h++) {
		vu32 re = splat(halves->high[h].re, wide), im = splat(halves->high[h].im, wide);

		for (size_t l = 0; l < row_size; l += VBYTES, at += VBYTES) {
			vu32 v = times_parts(vload(low + l), re, im, wide);

			vput(dst.data + at, src ? times_complex(vload(src + at), v, wide) : v,
			     stream);
		}
	}
}

static void outer(struct qrt_amplitudes dst, const struct qrt_halves *halves, const char *src)
{
	if (qrt_amplitude_size(dst.wide) << halves->low_bits < VBYTES)
		qrt_encode_kernels_ref.outer(dst, halves, src);
	else if (dst.wide)
		outer_of(dst, halves, src, true);
	else
		outer_of(dst, halves, src, false);
}

static ALWAYS_INLINE vu32 transform_lanes(vu32 v, bool wide)
{
	UNROLL
	for (size_t bytes = qrt_amplitude_size(wide); bytes < VBYTES; bytes *= 2)
		v = add(vswap(v, bytes), negate_where(odd_groups(bytes), v, wide), wide);
	return v;
}

/* Transforms 2^@bits vectors that are @stride bytes apart; with @lanes, within each one too. */
static ALWAYS_INLINE void transform(char *data, size_t stride, unsigned int bits, bool lanes,
				    bool wide)
{
	const size_t count = (size_t)1 << bits;
	vu32 v[1 << QRT_BUTTERFLY_BITS];

	UNROLL
	for (size_t i = 0; i < count; i++) {
		v[i] = vload(data + i * stride);
		if (lanes)
			v[i] = transform_lanes(v[i], wide);
	}
	UNROLL
	for (unsigned int bit = 0; bit < bits; bit++) {
		UNROLL
		for (size_t i = 0; i < count; i++) {
			size_t partner = i | 1u << bit;
			vu32 a = v[i], b = v[partner];

			if (partner == i)
				continue;
			v[i] = add(a, b, wide);
			v[partner] = subtract(a, b, wide);
		}
	}
	UNROLL
	for (size_t i = 0; i < count; i++)
		vstore(data + i * stride, v[i]);
}

static ALWAYS_INLINE void butterflies_of(char *data, unsigned int bits, size_t stride, size_t count,
					 bool wide)
{
	size_t size = qrt_amplitude_size(wide);

	for (size_t at = 0; at < count * size; at += VBYTES) {
		if (bits == 1)
			transform(data + at, stride * size, 1, false, wide);
		else if (bits == 2)
			transform(data + at, stride * size, 2, false, wide);
		else
			transform(data + at, stride * size, QRT_BUTTERFLY_BITS, false, wide);
	}
}

static void butterflies(struct qrt_amplitudes run, unsigned int bits, size_t stride, size_t count)
{
	if (run.wide)
		butterflies_of(run.data, bits, stride, count, true);
	else
		butterflies_of(run.data, bits, stride, count, false);
}

/* Depth first, so that each part is finished while it is in the cache. */
static void hadamard(struct qrt_amplitudes run, unsigned int bits)
{
	unsigned int leaf = QRT_BUTTERFLY_BITS + __builtin_ctz(DOUBLES) - run.wide, step;
	size_t part;

	if (bits < leaf) {
		qrt_encode_kernels_ref.hadamard(run, bits);
		return;
	}
	if (bits == leaf) {
		if (run.wide)
			transform(run.data, VBYTES, QRT_BUTTERFLY_BITS, true, true);
		else
			transform(run.data, VBYTES, QRT_BUTTERFLY_BITS, true, false);
		return;
	}

	step = (bits - leaf - 1) % QRT_BUTTERFLY_BITS + 1;
	part = (size_t)1 << (bits - step);
	for (size_t i = 0; i < 1u << step; i++)
		hadamard(qrt_amplitudes_at(run, i * part), bits - step);
	butterflies(run, step, part, part);
}

static void finish(void)
{
	vstream_end();
}

const struct qrt_encode_kernels ISA_NAME(qrt_encode_kernels) = {
	sum_squares, scale, normalize, zero, outer, hadamard, butterflies, finish,
};
