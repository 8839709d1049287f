// SPDX-License-Identifier: MIT
/* Strings the cast kernels together, a piece at a time, through buffers that stay in cache. */
#include "kernels/cast.h"

#include <string.h>

#define PIECE 1024
/* The piece for a conversion of one step, which needs no buffer. */
#define LONG_PIECE ((size_t)1 << 30)

struct buffers {
	union {
		double doubles[PIECE];
		int64_t integers[PIECE];
	};
	float floats[PIECE];
	uint8_t codes[PIECE];
} __attribute__((aligned(64)));

static bool is_small(enum qrt_dtype dtype)
{
	return qrt_type(dtype)->size <= 2;
}

/* Whether float32 holds every value. */
static bool fits_float(enum qrt_dtype dtype)
{
	return is_small(dtype) || (qrt_dtype_is_float(dtype) && dtype != QRT_FLOAT64);
}

/* Whether widen() is the whole conversion. */
static bool only_widens(const struct qrt_cast *c)
{
	return is_small(c->from) && c->to == QRT_FLOAT32 && !c->saturate;
}

static bool only_narrows(const struct qrt_cast *c)
{
	return !is_small(c->from) && fits_float(c->from) && fits_float(c->to);
}

static void through_double(struct qrt_cast *c, enum qrt_dtype from, void *dst, const void *src,
			   size_t count, struct buffers *b)
{
	const struct qrt_cast_kernels *k = qrt_cast_kernels();

	if (from != QRT_FLOAT64) {
		k->to_double(&(struct qrt_cast){ .from = from, .to = c->to }, b->doubles, src,
			     count);
		src = b->doubles;
	}
	if (!fits_float(c->to) || c->to == QRT_FLOAT32) {
		k->from_double(c, dst, src, count);
		return;
	}
	k->round_to_odd(b->floats, src, count);
	k->narrow(c, dst, b->floats, count);
}

static void cast_unpacked(struct qrt_cast *c, void *dst, const void *src, size_t count,
			  struct buffers *b)
{
	const struct qrt_cast_kernels *k = qrt_cast_kernels();
	enum qrt_dtype from = c->from;

	if (qrt_dtype_is_int(from) && qrt_dtype_is_int(c->to)) {
		k->integers(c, dst, src, count, b->integers);
		return;
	}
	if (only_widens(c)) {
		k->widen(c, dst, src, count);
		return;
	}
	if (is_small(from)) {
		/* The last step counts, and only it may stream. */
		k->widen(&(struct qrt_cast){ .from = from }, b->floats, src, count);
		src = b->floats;
		from = QRT_FLOAT32;
	}
	if (fits_float(from) && fits_float(c->to))
		k->narrow(c, dst, src, count);
	else
		through_double(c, from, dst, src, count, b);
}

void qrt_cast_run(struct qrt_cast *cast, void *dst, const void *src, size_t count)
{
	/* Four float8 codes are the same bytes packed or not. */
	bool unpack = cast->from == QRT_FLOAT4_E2M1FN_X4, pack = cast->to == QRT_FLOAT4_E2M1FN_X4;
	const struct qrt_cast_kernels *k = qrt_cast_kernels();
	struct qrt_cast c = *cast;
	size_t piece = PIECE;
	struct buffers b;

	c.from = qrt_dtype_get_unpacked(c.from);
	c.to = qrt_dtype_get_unpacked(c.to);
	c.stream &= !pack;
	if (!pack && !unpack && (only_widens(&c) || only_narrows(&c)))
		piece = LONG_PIECE;

	for (size_t at = 0; at < count; at += piece) {
		const void *in = (const char *)src + qrt_values_size(cast->from, at);
		void *out = (char *)dst + qrt_values_size(cast->to, at);
		size_t n = MIN(piece, count - at);

		if (unpack)
			k->unpack_nibbles(b.codes, in, n);
		cast_unpacked(&c, pack ? b.codes : out, unpack ? b.codes : in, n, &b);
		if (pack)
			k->pack_nibbles(out, b.codes, n);
	}
	if (c.stream && k->end_stream)
		k->end_stream();
	cast->overflow = c.overflow;
	cast->nan = c.nan;
}
