// SPDX-License-Identifier: MIT
#include "kernels/sf16.h"

#include "kernels/matvec.h"
#include "kernels/simd.h"

/* Codes in a vector. */
#define LANES ((size_t)2 * VLEN)

/* A tile of a product is this many rows by one panel: two vectors of 32-bit sums. */
#define TILE_ROWS 6
#define PANEL_COLS ((size_t)2 * VLEN)
#define A_STRIDE (QRT_SF16_DEPTH + 32)

/* A factor that is split into bytes lets this many pairs of products be summed in 32 bits. */
#define SPLIT_PAIRS 128
/* Splitting doubles the work, which is cheaper than widening sums of fewer pairs than this. */
#define MIN_PAIRS 8

_Static_assert((int64_t)2 * SPLIT_PAIRS * SF16_ONE * UINT8_MAX <= INT32_MAX, "the sums must fit");
_Static_assert(QRT_SF16_DEPTH <= 2 * SPLIT_PAIRS, "a slab's sums are widened once");

/* Counts in each lane. A comparison gives -1, so subtracting it counts. */
struct tally {
	vi16 saturated, div0, invalid;
};

static ALWAYS_INLINE uint64_t total(vi16 counts)
{
	uint32_t sum = 0;

	for (size_t i = 0; i < LANES; i++)
		sum += (uint16_t)counts[i];
	return sum;
}

static ALWAYS_INLINE vi16 splat(int16_t code)
{
	return (vi16){ 0 } + code;
}

/* The even or the odd codes, in a 32-bit lane each; and the reverse, keeping the low halves. */
static ALWAYS_INLINE vi32 part(vi16 codes, bool odd)
{
	return (vi32)((vu32)codes << (odd ? 0 : 16)) >> 16;
}

static ALWAYS_INLINE vi16 join(const vi32 parts[2])
{
	return (vi16)(((vu32)parts[0] & 0xffff) | (vu32)parts[1] << 16);
}

static ALWAYS_INLINE vi16 add(vi16 a, vi16 b, struct tally *tally)
{
	vi16 sum = vadd_clamped(a, b);

	tally->saturated -= sum != (vi16)((vu16)a + (vu16)b);
	return sum;
}

static ALWAYS_INLINE vi16 subtract(vi16 a, vi16 b, struct tally *tally)
{
	vi16 difference = vsub_clamped(a, b);

	tally->saturated -= difference != (vi16)((vu16)a - (vu16)b);
	return difference;
}

/* The product of -1 and -1 is no code, but the negative of every product is one. */
static ALWAYS_INLINE vi16 multiply_add(vi16 a, vi16 b, vi16 c, struct tally *tally)
{
	return subtract(c, (vi16) - (vu16)vmul_rounded(a, b), tally);
}

/*
 * Rounds a float whose magnitude is below 2^16. If that is the correctly rounded value of a real
 * number, the result is the number's nearest integer with ties upwards, or one more.
 */
static ALWAYS_INLINE vi32 estimate(vf32 value)
{
	return __builtin_convertvector(value + 65536.5f, vi32) - 65536;
}

/* @b is positive. A result that will saturate is only known to do so. */
static ALWAYS_INLINE vi32 quotient(vi32 a, vi32 b)
{
	vi32 scaled = a * (int32_t)SF16_ONE, q;
	vf32 ratio = __builtin_convertvector(scaled, vf32) / __builtin_convertvector(b, vf32);

	q = estimate(vmin(vmax(ratio, vsplat(INT16_MIN - 2)), vsplat(INT16_MAX + 2)));
	return q + (2 * (scaled - q * b) < -b);
}

/* Dividing by the code 1 instead of 0 gives the right value, but must not count as saturation. */
static ALWAYS_INLINE vi16 divide(vi16 a, vi16 b, struct tally *tally)
{
	vi16 by_zero = b == 0, undefined = by_zero & (a == 0);
	vi32 codes[2], clamped[2];

	UNROLL
	for (int odd = 0; odd < 2; odd++) {
		vi32 divisor = part(b - by_zero, odd), sign = divisor >> 31;
		vi32 q = quotient((part(a, odd) ^ sign) - sign, (divisor ^ sign) - sign);

		codes[odd] =
			vmin_i32(vmax_i32(q, (vi32){ 0 } + INT16_MIN), (vi32){ 0 } + INT16_MAX);
		clamped[odd] = codes[odd] != q;
	}
	tally->saturated -= join(clamped) & ~by_zero;
	tally->div0 -= by_zero & ~undefined;
	tally->invalid -= undefined;
	return join(codes);
}

static ALWAYS_INLINE vi16 root(vi16 a, struct tally *tally)
{
	vi32 codes[2];

	UNROLL
	for (int odd = 0; odd < 2; odd++) {
		vi32 scaled = part(vmax_i16(a, splat(0)), odd) << SF16_BITS;
		vi32 q = estimate(vsqrt(__builtin_convertvector(scaled, vf32)));

		codes[odd] = q + ((q * (q - 1) >= scaled) & (q > 0));
	}
	tally->invalid -= a < 0;
	return join(codes);
}

/* Lanes past the end of a run hold 0. */
static ALWAYS_INLINE vi16 load(const int16_t *codes, size_t at, size_t count)
{
	return (vi16)vload_some(codes + at, 2 * count);
}

static ALWAYS_INLINE vi16 compute(enum qnpu_opcode opcode, const int16_t *const in[], size_t at,
				  size_t count, struct tally *tally)
{
	vi16 a = load(in[0], at, count), b = opcode == QNPU_OP_SF_SQRT ? a : load(in[1], at, count);

	switch (opcode) {
	case QNPU_OP_SF_ADD:
		return add(a, b, tally);
	case QNPU_OP_SF_SUB:
		return subtract(a, b, tally);
	case QNPU_OP_SF_MUL:
		return multiply_add(a, b, in[2] ? load(in[2], at, count) : splat(0), tally);
	case QNPU_OP_SF_DIV:
		return divide(a, b, tally);
	default:
		return root(a, tally);
	}
}

static ALWAYS_INLINE void run(enum qnpu_opcode opcode, void *const data[], size_t count,
			      uint64_t events[])
{
	const int16_t *in[] = { data[QNPU_IN0], data[QNPU_IN1], data[QNPU_IN2] };
	int16_t *out = data[QNPU_OUT];
	struct tally tally = { 0 };
	size_t at = 0;

	for (; at + LANES <= count; at += LANES)
		vstore(out + at, (vu32)compute(opcode, in, at, LANES, &tally));
	if (at < count)
		vstore_part(out + at, (vu32)compute(opcode, in, at, count - at, &tally),
			    2 * (count - at));

	events[QNPU_EVENT_SATURATED] += total(tally.saturated);
	events[QNPU_EVENT_DIV0] += total(tally.div0);
	events[QNPU_EVENT_INVALID] += total(tally.invalid);
	/* The lanes past the end divided 0 by 0. */
	if (opcode == QNPU_OP_SF_DIV)
		events[QNPU_EVENT_INVALID] -= roundup(count, LANES) - count;
}

static void apply(enum qnpu_opcode opcode, void *const data[], size_t count, uint64_t events[])
{
	switch (opcode) {
	case QNPU_OP_SF_ADD:
		run(QNPU_OP_SF_ADD, data, count, events);
		break;
	case QNPU_OP_SF_SUB:
		run(QNPU_OP_SF_SUB, data, count, events);
		break;
	case QNPU_OP_SF_MUL:
		run(QNPU_OP_SF_MUL, data, count, events);
		break;
	case QNPU_OP_SF_DIV:
		run(QNPU_OP_SF_DIV, data, count, events);
		break;
	default:
		run(QNPU_OP_SF_SQRT, data, count, events);
	}
}

static void survey(struct qrt_sf16_census *census, const int16_t *codes, size_t count)
{
	vi16 min = splat(census->min), max = splat(census->max);
	vi16 zeros = { 0 }, negatives = { 0 }, at_limits = { 0 };
	size_t at = 0;

	for (; at + LANES <= count; at += LANES) {
		vi16 v = load(codes, at, LANES), sign = v >> 15;

		min = vmin_i16(min, v);
		max = vmax_i16(max, v);
		zeros -= v == 0;
		negatives -= sign;
		at_limits -= (v ^ sign) == INT16_MAX;
	}
	for (size_t i = 0; i < LANES; i++) {
		census->min = MIN(census->min, min[i]);
		census->max = MAX(census->max, max[i]);
	}
	census->zeros += total(zeros);
	census->negatives += total(negatives);
	census->at_limits += total(at_limits);
	qrt_sf16_kernels_ref.survey(census, codes + at, count - at);
}

static ALWAYS_INLINE vu64 widen_sum(vi32 sums)
{
	return vwiden_i32(sums, 0) + vwiden_i32(sums, 1);
}

static int64_t dot(const int16_t *a, const int16_t *b, size_t count)
{
	vu64 wide = { 0 };
	uint64_t sum = 0;
	size_t at = 0;

	while (at + LANES <= count) {
		vi32 high = { 0 }, low = { 0 };

		for (size_t n = MIN(SPLIT_PAIRS, (count - at) / LANES); n; n--, at += LANES) {
			vi16 x = load(a, at, LANES), y = load(b, at, LANES);

			high += vdot_i16(x, y >> 8);
			low += vdot_i16(x, y & 0xff);
		}
		wide += (widen_sum(high) << 8) + widen_sum(low);
	}
	for (size_t i = 0; i < VLEN / 2; i++)
		sum += wide[i];
	return (int64_t)sum + qrt_sf16_kernels_ref.dot(a + at, b + at, count - at);
}

/* The arranged factors, as kernels/matvec.h lays them out. */
struct arranged {
	int16_t a[QRT_SF16_ROWS * A_STRIDE];
	uint32_t b[QRT_SF16_DEPTH / 2 * PANEL_COLS];
	uint32_t high[QRT_SF16_DEPTH / 2 * PANEL_COLS];
	int16_t gathered[QRT_SF16_DEPTH * PANEL_COLS];
};

_Static_assert(sizeof(struct arranged) <= QRT_SF16_SCRATCH, "the factors must fit in scratch");

/* The largest magnitude in @rows rows of @count codes, A_STRIDE apart; at least 1. */
static int64_t magnitude(const int16_t *codes, size_t rows, size_t count)
{
	vi16 min = splat(-1), max = { 0 };
	int32_t top = 0;

	for (size_t i = 0; i < rows; i++) {
		for (size_t at = 0; at < count; at += LANES) {
			vi16 v = load(codes, i * A_STRIDE + at, count - at);

			min = vmin_i16(min, v);
			max = vmax_i16(max, v);
		}
	}
	for (size_t i = 0; i < LANES; i++)
		top = MAX(top, MAX(max[i], -min[i]));
	return top;
}

/* @rows is a constant, so the tile lives in registers. */
static ALWAYS_INLINE void run_tile(size_t rows, uint64_t *sums, const int16_t *a, const uint32_t *b,
				   size_t pairs, unsigned int shift)
{
	vi32 tile[TILE_ROWS][2] = { 0 };

	for (size_t p = 0; p < pairs; p++, a += 2, b += PANEL_COLS) {
		vi16 y[2] = { (vi16)vload(b), (vi16)vload(b + VLEN) };

		UNROLL
		for (size_t i = 0; i < rows; i++) {
			uint32_t pair;

			memcpy(&pair, a + i * A_STRIDE, sizeof(pair));
			tile[i][0] += vdot_i16((vi16)((vu32){ 0 } + pair), y[0]);
			tile[i][1] += vdot_i16((vi16)((vu32){ 0 } + pair), y[1]);
		}
	}
	UNROLL
	for (size_t n = 0; n < 4 * rows; n++) {
		uint64_t *sum = sums + n / 4 * QRT_SF16_SUM_STRIDE + n % 4 * VLEN / 2;
		vu64 wide = vwiden_i32(tile[n / 4][n / 2 % 2], n % 2) << shift;

		vstore(sum, (vu32)((vu64)vload(sum) + wide));
	}
}

/* Adds products that are known to fit in 32 bits. */
static void run_tiles(uint64_t *sums, const int16_t *a, const uint32_t *b, size_t rows,
		      size_t pairs, unsigned int shift)
{
	size_t i = 0;

	for (; i + TILE_ROWS <= rows; i += TILE_ROWS)
		run_tile(TILE_ROWS, sums + i * QRT_SF16_SUM_STRIDE, a + i * A_STRIDE, b, pairs,
			 shift);
	for (; i < rows; i++)
		run_tile(1, sums + i * QRT_SF16_SUM_STRIDE, a + i * A_STRIDE, b, pairs, shift);
}

/* Leaves the low bytes of the panel where they are, and moves the high ones. */
static void split_panel(struct arranged *p, size_t pairs)
{
	for (size_t at = 0; at < pairs * PANEL_COLS; at += VLEN) {
		vi16 v = (vi16)vload(p->b + at);

		vstore(p->high + at, (vu32)(v >> 8));
		vstore(p->b + at, (vu32)(v & 0xff));
	}
}

static void arrange_panel(struct arranged *p, struct qrt_plane b, size_t cols, size_t depth)
{
	struct qrt_plane dense = qrt_plane_dense(p->gathered, depth);

	if (b.stride[0] != 1 && b.stride[1] != 1) {
		qrt_plane_copy(dense, b, cols, depth, 2);
		b = dense;
	}
	qrt_matvec_kernels()->arrange_b((struct qrt_panels){ p->b, PANEL_COLS, 0 }, b, cols, depth);
}

/* @count columns from @j on. @parts has the high and then the low bytes of each pair of a. */
static ALWAYS_INLINE void run_row(const struct qrt_sf16_slab *slab, const uint32_t *parts, size_t j,
				  size_t count)
{
	const int16_t *b = (const int16_t *)slab->b.data + j;
	ptrdiff_t step = slab->b.stride[1];
	vi32 sums[2][2] = { 0 };

	for (ptrdiff_t k = 0; k < (ptrdiff_t)slab->depth; k += 2) {
		ptrdiff_t next = MIN(k + 1, (ptrdiff_t)slab->depth - 1);
		vu32 y[2];

		vzip_u16(y, (vu32)load(b + k * step, 0, count),
			 (vu32)load(b + next * step, 0, count));
		UNROLL
		for (int n = 0; n < 4; n++)
			sums[n / 2][n % 2] +=
				vdot_i16((vi16)((vu32){ 0 } + parts[k + n % 2]), (vi16)y[n / 2]);
	}
	UNROLL
	for (size_t n = 0; n < 4; n++) {
		uint64_t *sum = slab->sums + j + n * VLEN / 2;
		vu64 wide = (vwiden_i32(sums[n / 2][0], n % 2) << 8) +
			    vwiden_i32(sums[n / 2][1], n % 2);

		vstore(sum, (vu32)((vu64)vload(sum) + (wide << slab->shift)));
	}
}

/* A single row is not worth arranging b for, if its columns lie side by side. */
static void multiply_row(const struct qrt_sf16_slab *given)
{
	struct qrt_sf16_slab slab = *given;
	const int16_t *a = slab.a.data;
	uint32_t parts[QRT_SF16_DEPTH];
	size_t j = 0;

	for (size_t k = 0; k < slab.depth; k += 2) {
		int16_t even = a[(ptrdiff_t)k * slab.a.stride[1]];
		int16_t odd = k + 1 < slab.depth ? a[(ptrdiff_t)(k + 1) * slab.a.stride[1]] : 0;

		parts[k] = (uint16_t)(even >> 8) | (uint32_t)(odd >> 8) << 16;
		parts[k + 1] = (even & 0xff) | (odd & 0xff) << 16;
	}
	for (; j + LANES <= slab.cols; j += LANES)
		run_row(&slab, parts, j, LANES);
	if (j < slab.cols)
		run_row(&slab, parts, j, slab.cols - j);
}

static void product(const struct qrt_sf16_slab *slab, void *scratch)
{
	size_t rows = slab->rows, pairs = howmany(slab->depth, 2);
	struct arranged *p = scratch;
	int64_t a_top;

	if (rows == 1 && slab->b.stride[0] == 1) {
		multiply_row(slab);
		return;
	}
	/* At an odd depth, whatever follows a row meets the zeros that pad b. */
	qrt_plane_copy(qrt_plane_dense(p->a, A_STRIDE), slab->a, rows, slab->depth, 2);
	a_top = magnitude(p->a, rows, slab->depth);

	for (size_t j = 0; j < slab->cols; j += PANEL_COLS) {
		uint64_t *sums = slab->sums + j;
		size_t safe;

		arrange_panel(p, qrt_plane_at(slab->b, j, 0, 2), MIN(PANEL_COLS, slab->cols - j),
			      slab->depth);
		safe = INT32_MAX /
		       (2 * a_top * magnitude((int16_t *)p->b, 1, 2 * pairs * PANEL_COLS));
		if (safe < MIN(MIN_PAIRS, pairs)) {
			split_panel(p, pairs);
			run_tiles(sums, p->a, p->high, rows, pairs, slab->shift + 8);
			safe = pairs;
		}
		for (size_t at = 0; at < pairs; at += safe)
			run_tiles(sums, p->a + 2 * at, p->b + at * PANEL_COLS, rows,
				  MIN(safe, pairs - at), slab->shift);
	}
}

/* Clamping the wide value first leaves the rest to 32-bit lanes. */
static size_t narrow(int16_t *out, const uint64_t *wide, size_t count)
{
	const int64_t reach = 3 * SF16_ONE * SF16_ONE / 2;
	uint32_t saturated = 0;

#pragma omp simd reduction(+ : saturated)
	for (size_t i = 0; i < count; i++) {
		int32_t near = (int32_t)MIN(MAX((int64_t)wide[i], -reach), reach);
		int32_t code = (near + (1 << (SF16_BITS - 1))) >> SF16_BITS;
		int32_t clamped = MIN(MAX(code, INT16_MIN), INT16_MAX);

		out[i] = (int16_t)clamped;
		saturated += clamped != code;
	}
	return saturated;
}

const struct qrt_sf16_kernels ISA_NAME(qrt_sf16_kernels) = {
	.apply = apply,
	.survey = survey,
	.dot = dot,
	.product = product,
	.narrow = narrow,
};
