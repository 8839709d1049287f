// SPDX-License-Identifier: MIT
#include "ops/fft/roots.h"

#include <math.h>
#include <stdlib.h>

#include "core/error.h"

/* Whole quarter turns are taken apart from the rest, so that they come out exact. */
static struct qrt_complex compute_root(size_t power, size_t n)
{
	double angle = M_PI_2 * (double)(4 * power % n) / (double)n;
	struct qrt_complex root = { cos(angle), -sin(angle) };

	for (size_t turns = 4 * power / n; turns; turns--)
		root = (struct qrt_complex){ root.im, -root.re };
	return root;
}

enum qrt_status qrt_roots_init(struct qrt_roots *roots, size_t n)
{
	size_t fine, coarse;

	for (roots->bits = 0; (n - 1) >> 2 * roots->bits;)
		roots->bits++;
	fine = (size_t)1 << roots->bits;
	coarse = howmany(n, fine);
	roots->fine = malloc((fine + coarse) * sizeof(*roots->fine));
	if (!roots->fine)
		return qrt_fail_memory((fine + coarse) * sizeof(*roots->fine));
	roots->coarse = roots->fine + fine;
	for (size_t i = 0; i < fine; i++)
		roots->fine[i] = compute_root(i, n);
	for (size_t i = 0; i < coarse; i++)
		roots->coarse[i] = compute_root(i * fine, n);
	return QRT_OK;
}

void qrt_roots_release(struct qrt_roots *roots)
{
	free(roots->fine);
}

bool qrt_has_radices(size_t n)
{
	for (size_t factor = 2; factor <= MIN(n, QRT_MAX_RADIX); factor++)
		while (!(n % factor))
			n /= factor;
	return n == 1;
}

size_t qrt_choose_radix(size_t n, size_t ideal)
{
	size_t stages = 1, best = 1;
	double even, least = INFINITY;

	for (size_t reach = ideal; reach < n; reach *= ideal)
		stages++;
	even = pow((double)n, 1 / (double)stages);
	for (size_t radix = 2; radix <= MIN(n, QRT_MAX_RADIX); radix++) {
		double ratio = MAX((double)radix / even, even / (double)radix);

		/* The margin settles a tie alike everywhere, for the smaller radix. */
		if (!(n % radix) && ratio < least * (1 - 1e-9)) {
			best = radix;
			least = ratio;
		}
	}
	return best;
}
