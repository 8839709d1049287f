// SPDX-License-Identifier: MIT
#include "ops/fft/stages.h"

/* A stage's products cost more as the radix grows, but there are fewer stages for the host. */
#define IDEAL_RADIX 32

/*
 * Stockham's ordering. Before a stage, a row holds `done` transforms of `radix * next * rest` values
 * each. The stage's products leave it as [done][next][rest][radix], and the next ones need it as
 * [radix][done][rest][next]. Once nothing is left to transform, that is the order of the spectrum.
 */
struct regrouping {
	const struct qrt_fft_stages *s;
	size_t done, radix, next, rest;
	size_t tiles, per_task; /* a tile is `next` by `radix` values */
};

static void regroup_tile(const struct regrouping *g, size_t tile)
{
	size_t at = tile % g->rest, part = tile / g->rest % g->done;
	size_t row = tile / g->rest / g->done * g->s->length, span = g->next * g->rest;
	const struct qrt_complex64 *src = g->s->in + row + (part * span + at) * g->radix;
	struct qrt_complex64 *dst = g->s->out + row + part * span + at * g->next;

	for (size_t k = 0; k < g->radix; k++, src++, dst += g->done * span) {
		size_t power = k * g->done * at, step = k * g->done * g->rest;

		for (size_t j = 0; j < g->next; j++, power += step) {
			struct qrt_complex64 z = src[j * g->rest * g->radix];

			dst[j] = !power ? z :
					  qrt_complex_narrow(
						  qrt_complex_mul(qrt_complex_widen(z),
								  qrt_root(&g->s->roots, power)));
		}
	}
}

static void regroup_task(void *arg, size_t task, void *scratch)
{
	const struct regrouping *g = arg;

	(void)scratch;
	for (size_t tile = task * g->per_task; tile < MIN((task + 1) * g->per_task, g->tiles);
	     tile++)
		regroup_tile(g, tile);
}

/* Transforms each run of @radix among the first @count values of s->out, into s->in. */
static void multiply(struct qrt_fft_stages *s, size_t count, size_t radix, bool rounded)
{
	struct qrt_bf16x3_product product = {
		.rows = count / radix,
		.cols = radix,
		.depth = radix,
		.a = { qrt_plane_dense(s->out, radix), .is_complex = true, .rounded = rounded },
		.b = { qrt_plane_dense(s->matrix, radix), .is_complex = true, .rounded = rounded },
		.scale = 1,
		.out = qrt_matrix_at(s->sums, 0, 2 * (ptrdiff_t)radix, 2),
		.complex_out = true,
	};

	for (size_t k = 0; k < radix; k++)
		for (size_t j = 0; j < radix; j++)
			s->matrix[k * radix + j] = qrt_complex_narrow(
				qrt_root(&s->roots, k * j % radix * (s->length / radix)));
	qrt_bf16x3_multiply(&s->x3, &product);
}

void qrt_fft_stages_run(struct qrt_fft_stages *s, size_t rows, bool rounded)
{
	struct regrouping g = { s, .done = 1, .radix = 1, .rest = s->length };
	struct qrt_recording *rec = s->x3.rec;

	while (!rec->status) {
		g.next = qrt_choose_radix(g.rest, IDEAL_RADIX);
		g.rest /= g.next;
		g.tiles = rows * g.done * g.rest;
		g.per_task = howmany(QRT_FFT_TASK, g.next * g.radix);
		qrt_record_tasks(rec, howmany(g.tiles, g.per_task), regroup_task, &g, sizeof(g));
		if (g.next == 1 || rec->status)
			return;
		multiply(s, rows * s->length, g.next, rounded);
		g.done *= g.radix;
		g.radix = g.next;
	}
}

void qrt_fft_stages_begin(struct qrt_fft_stages *s, struct qrt_recording *rec, size_t rows,
			  size_t length)
{
	size_t radix = MIN(length, QRT_MAX_RADIX);

	*s = (struct qrt_fft_stages){ .length = length };
	qrt_bf16x3_begin(&s->x3, rec);
	s->sums = qrt_record_scratch(rec, QNPU_DTYPE_F32, rows, 2 * length);
	s->in = s->sums.plane.data;
	s->out = qrt_record_scratch(rec, QNPU_DTYPE_F32, rows, 2 * length).plane.data;
	s->matrix = qrt_record_scratch(rec, QNPU_DTYPE_F32, radix, 2 * radix).plane.data;
	if (!rec->status)
		rec->status = qrt_roots_init(&s->roots, length);
}

void qrt_fft_stages_end(struct qrt_fft_stages *s)
{
	qrt_roots_release(&s->roots);
}
