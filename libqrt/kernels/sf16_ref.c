// SPDX-License-Identifier: MIT
#include "kernels/sf16.h"

#include <math.h>

static int64_t divide(int64_t a, int64_t b, uint64_t events[])
{
	if (b)
		return sf16_quotient(a, b);
	events[a ? QNPU_EVENT_DIV0 : QNPU_EVENT_INVALID]++;
	return sf16_clamp(a * SF16_ONE);
}

/* The root of an integer is never within a double's error of a tie. */
static int64_t root(int64_t a, uint64_t events[])
{
	if (a >= 0)
		return lround(sqrt((double)(a * SF16_ONE)));
	events[QNPU_EVENT_INVALID]++;
	return 0;
}

static int64_t compute(enum qnpu_opcode opcode, int64_t a, int64_t b, int64_t c, uint64_t events[])
{
	switch (opcode) {
	case QNPU_OP_SF_ADD:
		return a + b;
	case QNPU_OP_SF_SUB:
		return a - b;
	case QNPU_OP_SF_MUL:
		return sf16_round(a * b) + c;
	case QNPU_OP_SF_DIV:
		return divide(a, b, events);
	default:
		return root(a, events);
	}
}

static void apply(enum qnpu_opcode opcode, void *const data[], size_t count, uint64_t events[])
{
	const int16_t *a = data[QNPU_IN0], *b = data[QNPU_IN1], *c = data[QNPU_IN2];
	int16_t *out = data[QNPU_OUT];

	for (size_t i = 0; i < count; i++) {
		int64_t code = compute(opcode, a[i], b ? b[i] : 0, c ? c[i] : 0, events);

		out[i] = sf16_clamp(code);
		events[QNPU_EVENT_SATURATED] += out[i] != code;
	}
}

static void survey(struct qrt_sf16_census *census, const int16_t *codes, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		census->min = MIN(census->min, codes[i]);
		census->max = MAX(census->max, codes[i]);
		census->zeros += !codes[i];
		census->negatives += codes[i] < 0;
		census->at_limits += codes[i] == INT16_MIN || codes[i] == INT16_MAX;
	}
}

static int64_t strided_dot(const int16_t *a, ptrdiff_t a_step, const int16_t *b, ptrdiff_t b_step,
			   ptrdiff_t count)
{
	int64_t sum = 0;

	for (ptrdiff_t k = 0; k < count; k++)
		sum += a[k * a_step] * b[k * b_step];
	return sum;
}

static int64_t dot(const int16_t *a, const int16_t *b, size_t count)
{
	return strided_dot(a, 1, b, 1, count);
}

static void product(const struct qrt_sf16_slab *slab, void *scratch)
{
	(void)scratch;
	for (size_t i = 0; i < slab->rows; i++) {
		for (size_t j = 0; j < slab->cols; j++) {
			uint64_t sum = strided_dot(qrt_plane_at(slab->a, i, 0, 2).data,
						   slab->a.stride[1],
						   qrt_plane_at(slab->b, j, 0, 2).data,
						   slab->b.stride[1], slab->depth);

			slab->sums[i * QRT_SF16_SUM_STRIDE + j] += sum << slab->shift;
		}
	}
}

static size_t narrow(int16_t *out, const uint64_t *wide, size_t count)
{
	size_t saturated = 0;

	for (size_t i = 0; i < count; i++) {
		int64_t code = sf16_round((int64_t)wide[i]);

		out[i] = sf16_clamp(code);
		saturated += out[i] != code;
	}
	return saturated;
}

const struct qrt_sf16_kernels qrt_sf16_kernels_ref = {
	.apply = apply,
	.survey = survey,
	.dot = dot,
	.product = product,
	.narrow = narrow,
};
