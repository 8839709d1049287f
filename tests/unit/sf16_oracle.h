/* SPDX-License-Identifier: MIT */
/* sf16's arithmetic as docs/fixed-point.md words it, in integers too wide to overflow. */
#ifndef TESTS_SF16_ORACLE_H
#define TESTS_SF16_ORACLE_H

#include <stdint.h>

#define ONE 32768

struct tally {
	uint64_t saturated, div0, invalid;
};

/* floor(above / below + 1/2), by way of the remainder. */
static inline __int128 oracle_round(__int128 above, int64_t below)
{
	__int128 rest;

	if (below < 0)
		return oracle_round(-above, -below);
	rest = (above % below + below) % below;
	return (above - rest) / below + (2 * rest >= below);
}

static inline int16_t oracle_clamp(__int128 code, struct tally *tally)
{
	if (code >= -ONE && code < ONE)
		return (int16_t)code;
	tally->saturated++;
	return code < 0 ? -ONE : ONE - 1;
}

static inline int16_t oracle_div(int a, int b, struct tally *tally)
{
	if (b)
		return oracle_clamp(oracle_round((__int128)a * ONE, b), tally);
	if (!a) {
		tally->invalid++;
		return 0;
	}
	tally->div0++;
	return a < 0 ? -ONE : ONE - 1;
}

/* The largest code whose lower rounding boundary is not above the root. */
static inline int16_t oracle_sqrt(int a, struct tally *tally)
{
	int64_t code = 0;

	tally->invalid += a < 0;
	for (int64_t bit = ONE; bit; bit /= 2)
		if ((2 * (code + bit) - 1) * (2 * (code + bit) - 1) <= (int64_t)4 * a * ONE)
			code += bit;
	return oracle_clamp(code, tally);
}

#endif /* TESTS_SF16_ORACLE_H */
