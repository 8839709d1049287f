// SPDX-License-Identifier: MIT
#include "kernels/vector.h"

#include "kernels/simd_bf16.h"
#include "kernels/simd_math.h"

#define STEP ((size_t)VLEN_BF16)
/* A long row is summed in pieces of this many values, which keeps the rounding errors small. */
#define PIECE ((size_t)64 * VLEN)

/* How an input is read. As a constant, it removes the others' code from a loop. */
enum source {
	ABSENT,
	NARROW = 2,
	WIDE = 4,
	SAME, /* one value for the whole row */
};

/* One row of a map. */
struct row {
	char *out;
	const char *in[QRT_MAP_INPUTS];
	size_t out_size;
	enum source source[QRT_MAP_INPUTS];
	float same[QRT_MAP_INPUTS];
	float scale, alpha, beta;
	bool may_flush;
};

static ALWAYS_INLINE vf32 activate(uint32_t kind, const struct row *r, vf32 x)
{
	const float slope = (float)(M_SQRT2 * M_2_SQRTPI);

	switch (kind) {
	case QNPU_FN_CLAMP:
		return vclamp(x, r->alpha, r->beta);
	case QNPU_FN_LEAKY_RELU:
		return vselect(x < 0, x * r->alpha, x);
	case QNPU_FN_SIGMOID:
		return vsigmoid(x);
	case QNPU_FN_HARD_SIGMOID:
		return vclamp(x * r->alpha + r->beta, 0, 1);
	case QNPU_FN_HARD_SWISH:
		return x * vclamp(x * (1.0f / 6) + 0.5f, 0, 1);
	case QNPU_FN_SILU:
		return vtimes_sigmoid(x, x);
	case QNPU_FN_TANH:
		return vtanh(x);
	case QNPU_FN_GELU:
		return x * vnormal_cdf(x);
	case QNPU_FN_GELU_TANH:
		return vtimes_sigmoid(x, x * vfma(x * x, vsplat(slope * 0.044715f), vsplat(slope)));
	default:
		return x;
	}
}

static ALWAYS_INLINE vf32 combine(uint32_t kind, vf32 x, vf32 y)
{
	if (kind == QNPU_FN_MUL || kind == QNPU_FN_DIV)
		return kind == QNPU_FN_MUL ? x * y : x / y;
	return kind == QNPU_FN_SUB ? x - y : x + y;
}

static ALWAYS_INLINE void fetch(vf32 v[2], const struct row *r, int input, size_t at, size_t count)
{
	if (r->source[input] == WIDE) {
		vload_reals(v, r->in[input] + 4 * at, 4, count);
	} else if (r->source[input] == NARROW) {
		vload_reals(v, r->in[input] + 2 * at, 2, count);
	} else {
		v[0] = vsplat(r->same[input]);
		v[1] = v[0];
	}
}

/* Returns bfloat16 values that are finite only if the results are. */
static ALWAYS_INLINE vu32 map_step(uint32_t kind, const struct row *r, size_t at, size_t count)
{
	vf32 v[2], y[2];
	vu32 pairs;

	fetch(v, r, 0, at, count);
	v[0] *= r->scale;
	v[1] *= r->scale;
	UNROLL
	for (int i = 1; i < QRT_MAP_INPUTS; i++) {
		if (r->source[i] == ABSENT)
			continue;
		fetch(y, r, i, at, count);
		v[0] = combine(i == 1 ? kind : QNPU_FN_ADD, v[0], y[0]);
		v[1] = combine(i == 1 ? kind : QNPU_FN_ADD, v[1], y[1]);
	}
	v[0] = activate(kind, r, v[0]);
	v[1] = activate(kind, r, v[1]);

	if (r->out_size == 4) {
		vstore_some(r->out + 4 * at, (vu32)v[0], 4 * count);
		if (count > VLEN)
			vstore_some(r->out + 4 * (at + VLEN), (vu32)v[1], 4 * (count - VLEN));
		return (vu32)v[0] >> 16 | (vu32)vbf16_odd((vu32)v[1]);
	}
	pairs = vbf16_narrow_or_flush(v, r->may_flush);
	vstore_some(r->out + 2 * at, pairs, 2 * count);
	return pairs;
}

/* Less than a step. One copy of this long code serves every function. */
static __attribute__((noinline)) vu32 map_part(uint32_t kind, struct row r, size_t at, size_t count)
{
	return map_step(kind, &r, at, count);
}

/* If @usual, @r's sources are constants, and the code for a row's tail is short enough to inline. */
static ALWAYS_INLINE bool map_rows(uint32_t kind, bool usual, struct row r, const struct qrt_map *m,
				   size_t rows, size_t cols)
{
	size_t whole = cols / STEP * STEP;
	bool masks = usual && HAS_MASKS, again = cols > whole && whole && !masks;
	const struct qrt_map map = *m; /* which the compiler knows that the stores leave alone */
	vu16 top = { 0 };

	/* Writing some results again is cheaper than a part of a step, unless they are inputs. */
	for (int n = 0; n < QRT_MAP_INPUTS; n++)
		again &= r.source[n] == ABSENT || map.in[n].plane.data != map.out.plane.data;
	for (size_t i = 0; i < rows; i++) {
		r.out = qrt_plane_at(map.out.plane, i, 0, r.out_size).data;
		UNROLL
		for (int n = 0; n < QRT_MAP_INPUTS; n++) {
			if (n && r.source[n] == ABSENT)
				continue;
			r.in[n] = qrt_plane_at(map.in[n].plane, i, 0, map.in[n].size).data;
			if (r.source[n] == SAME)
				r.same[n] = qrt_real_get(r.in[n], map.in[n].size);
		}
		for (size_t j = 0; j < (again ? cols : whole); j += STEP)
			top = vbf16_track(top, map_step(kind, &r, masks ? j : MIN(j, cols - STEP),
							STEP));
		if (!again && cols > whole)
			top = vbf16_track(top, masks ? map_step(kind, &r, whole, cols % STEP) :
						       map_part(kind, r, whole, cols - whole));
	}
	return vbf16_any_nonfinite(top);
}

/* The first @forms of the usual operand types get loops of their own. Each has float32 sums as in[0]. */
static ALWAYS_INLINE bool map_layer(uint32_t kind, size_t forms, struct row r,
				    const struct qrt_map *m, size_t rows, size_t cols)
{
	static const enum source usual[][3] = {
		/* the output, and the addends */
		{ NARROW, WIDE, ABSENT },   { WIDE, WIDE, ABSENT },	{ NARROW, WIDE, NARROW },
		{ NARROW, ABSENT, ABSENT }, { NARROW, NARROW, ABSENT }, { NARROW, SAME, ABSENT },
		{ WIDE, WIDE, WIDE },	    { WIDE, ABSENT, ABSENT },
	};
	int nonfinite = -1; /* until a loop has run */

	UNROLL
	for (size_t n = 0; n < MIN(forms, ARRAY_SIZE(usual)); n++) {
		if (r.out_size != usual[n][0] || r.source[0] != WIDE ||
		    r.source[1] != usual[n][1] || r.source[2] != usual[n][2])
			continue;
		r.out_size = usual[n][0];
		r.source[0] = WIDE;
		r.source[1] = usual[n][1];
		r.source[2] = usual[n][2];
		nonfinite = map_rows(kind, true, r, m, rows, cols);
	}
	return nonfinite < 0 ? map_rows(kind, false, r, m, rows, cols) : nonfinite;
}

#define KIND(kind, forms) \
	case kind:        \
		return map_layer(kind, forms, r, m, rows, cols)

static bool map(const struct qrt_map *m, size_t rows, size_t cols)
{
	struct row r = {
		.out_size = m->out.size,
		.scale = m->scale,
		.may_flush = m->may_flush,
		.alpha = f32_from_bits(m->f.alpha),
		.beta = f32_from_bits(m->f.beta),
	};

	UNROLL
	for (int n = 0; n < QRT_MAP_INPUTS; n++)
		if (!n || m->in[n].plane.data)
			r.source[n] = m->in[n].plane.stride[1] ? (enum source)m->in[n].size : SAME;
	switch (m->f.kind) {
		KIND(QNPU_FN_CLAMP, 6);
		KIND(QNPU_FN_LEAKY_RELU, 0);
		KIND(QNPU_FN_SIGMOID, 0);
		KIND(QNPU_FN_HARD_SIGMOID, 0);
		KIND(QNPU_FN_HARD_SWISH, 0);
		KIND(QNPU_FN_SILU, 2);
		KIND(QNPU_FN_TANH, 0);
		KIND(QNPU_FN_GELU, 1);
		KIND(QNPU_FN_GELU_TANH, 0);
		KIND(QNPU_FN_SUB, 0);
		KIND(QNPU_FN_MUL, 0);
		KIND(QNPU_FN_DIV, 0);
	default:
		return map_layer(QNPU_FN_IDENTITY, SIZE_MAX, r, m, rows, cols);
	}
}

/* @v, with @rest in the lanes from number @count on. */
static ALWAYS_INLINE vf32 first_lanes(vf32 v, size_t count, float rest)
{
	static const int32_t lanes[] = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 };

	return count >= VLEN ? v : vselect((vi32)vload(lanes) < (int32_t)count, v, vsplat(rest));
}

enum term {
	VALUES,
	SQUARES,
	EXPONENTIALS
};

/* Sums a term of each value less @centre. The row keeps those differences, or their exponentials. */
static ALWAYS_INLINE float sum_terms(enum term term, float *row, size_t count, float centre)
{
	vf32 total = { 0 };

	for (size_t piece = 0; piece < count; piece += PIECE) {
		vf32 sum = { 0 };

		for (size_t i = piece; i < MIN(count, piece + PIECE); i += VLEN) {
			vf32 v = (vf32)vload(row + i) - centre;

			v = first_lanes(term == EXPONENTIALS ? vexp_flushed(v) : v, count - i, 0);
			if (term != VALUES)
				vstore(row + i, (vu32)v);
			sum += term == SQUARES ? v * v : v;
		}
		total += sum;
	}
	return vsum(total);
}

static void multiply(float *row, size_t count, float factor)
{
	for (size_t i = 0; i < count; i += VLEN)
		vstore(row + i, (vu32)((vf32)vload(row + i) * factor));
}

static void softmax(float *row, size_t count)
{
	vf32 top = vsplat(-INFINITY);

	for (size_t i = 0; i < count; i += VLEN)
		top = vmax(first_lanes((vf32)vload(row + i), count - i, -INFINITY), top);
	UNROLL
	for (size_t bytes = 4; bytes < VBYTES; bytes *= 2)
		top = vmax(top, (vf32)vswap((vu32)top, bytes));
	multiply(row, count, 1 / sum_terms(EXPONENTIALS, row, count, top[0]));
}

static void normalize(float *row, size_t count, bool centre, float epsilon)
{
	float mean = centre ? sum_terms(VALUES, row, count, 0) / (float)count : 0;

	multiply(row, count,
		 1 / sqrtf(sum_terms(SQUARES, row, count, mean) / (float)count + epsilon));
}

const struct qrt_vector_kernels ISA_NAME(qrt_vector_kernels) = { map, softmax, normalize };
