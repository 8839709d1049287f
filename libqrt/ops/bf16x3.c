// SPDX-License-Identifier: MIT
#include "ops/bf16x3.h"

#include <float.h>
#include <stdlib.h>

#include "core/error.h"
#include "core/threads.h"
#include "kernels/bf16.h"
#include "kernels/split.h"

/* The scratch memory holds two of the largest panels. */
#define SCRATCH_ELEMENTS (QRT_BF16X3_SCRATCH / sizeof(uint16_t))
#define PANEL_ELEMENTS (SCRATCH_ELEMENTS / 2)
#define PANEL_ALIGNMENT 32

/* Bounds on the real terms in a block of the depth. */
#define MIN_BLOCK_DEPTH 256
#define MAX_BLOCK_DEPTH 1024

/* Values that are split at a time, and by one task. */
#define RUN 2048
#define TASK_VALUES 32768
/* A shorter run wastes most of a vector. */
#define SHORT_RUN 16

/* From this exponent up, a value's lowest bit is within bfloat16's range. */
#define LEAST_EXACT_EXPONENT (-110)
/* Two factors whose exponents add up to less than twice this have parts whose products underflow. */
#define SMALL_EXPONENT (-32)
#define SMALL_SHIFT 48

/* The six products of two split factors, the smallest first. */
static const struct qrt_terms a_terms = {
	6,
	{ QRT_PART_LOW, QRT_PART_HIGH, QRT_PART_MIDDLE, QRT_PART_MIDDLE, QRT_PART_HIGH,
	  QRT_PART_HIGH },
};

static const struct qrt_terms b_terms = {
	6,
	{ QRT_PART_HIGH, QRT_PART_LOW, QRT_PART_MIDDLE, QRT_PART_HIGH, QRT_PART_MIDDLE,
	  QRT_PART_HIGH },
};

static const struct qrt_terms *choose_terms(const struct qrt_factor *factor,
					    const struct qrt_factor *partner,
					    const struct qrt_terms *both_split)
{
	static const struct qrt_terms once = { 1, { QRT_PART_NEAREST } };
	static const struct qrt_terms thrice = {
		3, { QRT_PART_NEAREST, QRT_PART_NEAREST, QRT_PART_NEAREST }
	};
	static const struct qrt_terms parts = { 3,
						{ QRT_PART_LOW, QRT_PART_MIDDLE, QRT_PART_HIGH } };

	if (factor->rounded)
		return partner->rounded ? &once : &thrice;
	return partner->rounded ? &parts : both_split;
}

/*
 * A block of a factor on its way to the device. Axis 0 is its rows and axis 1 the depth. Each
 * element becomes a cell of real values, in which [p][q] is sign[p][q] times the element's real
 * part if p == q or the element is real, and times its imaginary part otherwise.
 */
struct panel {
	const float *src;
	ptrdiff_t stride[2]; /* in floats */
	size_t extent[2], cell[2];
	bool is_complex;
	float sign[2][2];
	const struct qrt_terms *terms;

	int shift; /* the values are scaled by this power of two */
	int along; /* the axis on which the device's copy is dense */
	struct qrt_matrix matrix;
	_Atomic uint32_t least, greatest; /* as in struct qrt_magnitudes */
};

static size_t real_extent(const struct panel *p, int axis)
{
	return p->extent[axis] * p->cell[axis];
}

static size_t panel_elements(const struct panel *p)
{
	return roundup(real_extent(p, 0) * real_extent(p, 1) * p->terms->count, PANEL_ALIGNMENT);
}

/* @count values of real line @line, from value @first on. They are put in @spare if need be. */
static const float *gather(const struct panel *p, size_t line, size_t first, size_t count,
			   float *spare)
{
	size_t across = p->cell[!p->along], width = p->cell[p->along], within = line % across;
	ptrdiff_t step = p->stride[p->along];
	const float *src = p->src + (ptrdiff_t)(line / across) * p->stride[!p->along] +
			   (ptrdiff_t)(first / width) * step;
	float scale = p->shift ? ldexpf(1, p->shift) : 1;

	/* The first factor has no signs, so its rows often serve as they are. */
	if (p->cell[0] == 1 && step == (ptrdiff_t)width && across == 1 && !p->shift &&
	    (width == 1 || p->is_complex))
		return src;

	for (size_t w = 0; w < width; w++) {
		float factor = scale * (p->along ? p->sign[within][w] : p->sign[w][within]);
		const float *part = src + (p->is_complex && w != within);

		for (size_t i = w; i < count; i += width, part += step)
			spare[i] = factor * *part;
	}
	return spare;
}

static size_t runs_per_task(const struct panel *p)
{
	return TASK_VALUES / MIN(real_extent(p, p->along), RUN);
}

static size_t run_count(const struct panel *p)
{
	return real_extent(p, !p->along) * howmany(real_extent(p, p->along), RUN);
}

static void widen(struct panel *p, struct qrt_magnitudes seen)
{
	uint32_t least = p->least, greatest = p->greatest;

	while (seen.least < least && !atomic_compare_exchange_weak(&p->least, &least, seen.least))
		;
	while (seen.greatest > greatest &&
	       !atomic_compare_exchange_weak(&p->greatest, &greatest, seen.greatest))
		;
}

static void split_task(void *arg, size_t task, void *scratch)
{
	struct panel *p = arg;
	const struct qrt_split_kernels *kernels = qrt_split_kernels();
	const struct qrt_plane *dst = &p->matrix.plane;
	size_t length = real_extent(p, p->along), per_line = howmany(length, RUN);
	size_t end = MIN((task + 1) * runs_per_task(p), run_count(p));
	struct qrt_magnitudes seen = QRT_NO_MAGNITUDES;

	for (size_t run = task * runs_per_task(p); run < end; run++) {
		size_t line = run / per_line, first = run % per_line * RUN;
		size_t count = MIN(RUN, length - first);

		kernels->split((uint16_t *)dst->data + line * dst->stride[!p->along] + first,
			       real_extent(p, 1) * dst->stride[1], p->terms,
			       gather(p, line, first, count, scratch), count, &seen);
	}
	widen(p, seen);
}

static void split(struct qrt_recording *rec, struct panel *p)
{
	if (!rec->status)
		rec->status = qrt_parallel(howmany(run_count(p), runs_per_task(p)), split_task, p);
}

/* Follows the source's own layout, unless that would make the runs short. */
static void place(struct qrt_bf16x3 *x3, struct panel *p)
{
	size_t rows = real_extent(p, 0), depth = real_extent(p, 1);

	if (MIN(rows, depth) < SHORT_RUN)
		p->along = depth >= rows;
	else
		p->along = labs(p->stride[1]) <= labs(p->stride[0]);
	p->matrix = p->along ? qrt_matrix_at(x3->scratch, x3->used, depth * p->terms->count, 1) :
			       qrt_matrix_at(x3->scratch, x3->used, 1, rows);
	x3->used += panel_elements(p);
}

static int exponent(uint32_t magnitude)
{
	return ilogbf(f32_from_bits(magnitude));
}

/*
 * Chooses the shifts. A factor with tiny values is scaled up until it splits exactly. If the sums
 * might then overflow, or @scale could not undo it, the other is scaled down to make up for that.
 */
static void balance(struct panel panels[2], float scale)
{
	int top[2], needed[2], total = 0, excess;

	if (!panels[0].greatest || !panels[1].greatest || !isnormal(scale))
		return;
	for (int i = 0; i < 2; i++) {
		top[i] = exponent(panels[i].greatest);
		needed[i] = LEAST_EXACT_EXPONENT - MAX(exponent(panels[i].least), FLT_MIN_EXP - 1);
	}
	for (int i = 0; i < 2; i++) {
		bool small = top[0] + top[1] < 2 * SMALL_EXPONENT && top[i] < SMALL_EXPONENT;

		panels[i].shift = small ? SMALL_SHIFT :
					  MIN(MAX(needed[i], 0), FLT_MAX_EXP - 1 - top[i]);
		total += panels[i].shift;
	}
	if (!total)
		return;

	excess = top[0] + top[1] + total + ilogbf((float)real_extent(panels, 1)) + 4 - FLT_MAX_EXP;
	excess = MIN(MAX(excess, total + FLT_MIN_EXP - 1 - ilogbf(scale)), total);
	/* First as far as costs no precision, and then by giving up the scaling. */
	for (int step = 0; step < 4 && excess > 0; step++) {
		struct panel *p = &panels[step % 2];
		int cut = MIN(excess, MAX(p->shift - (step < 2 ? needed[step] : 0), 0));

		p->shift -= cut;
		excess -= cut;
	}
}

/* Where the real and imaginary parts of a row do not alternate evenly, each gets a command. */
static void emit(struct qrt_recording *rec, struct qrt_work *work, bool complex_out,
		 bool accumulate)
{
	struct qrt_matrix out = work->operand[QNPU_OUT], b = work->operand[QNPU_IN1];
	ptrdiff_t col_stride = out.plane.stride[1];
	int commands = complex_out ? 2 : 1;

	if (complex_out && (col_stride == 2 || work->cols == 1)) {
		work->cols *= 2;
		col_stride = 1;
		commands = 1;
	}
	for (int part = 0; part < commands; part++) {
		work->operand[QNPU_OUT] = qrt_matrix_at(out, part, out.plane.stride[0], col_stride);
		work->operand[QNPU_IN1] = qrt_matrix_at(b, part * b.plane.stride[0],
							commands * b.plane.stride[0],
							b.plane.stride[1]);
		if (accumulate)
			work->operand[QNPU_IN2] = work->operand[QNPU_OUT];
		qrt_record_work(rec, work);
	}
}

static void describe(struct panel *p, const struct qrt_factor *f, size_t rows, size_t depth)
{
	ptrdiff_t floats = f->is_complex ? 2 : 1;

	*p = (struct panel){
		.src = f->plane.data,
		.stride = { f->plane.stride[0] * floats, f->plane.stride[1] * floats },
		.extent = { rows, depth },
		.cell = { 1, 1 },
		.is_complex = f->is_complex,
		.sign = { { 1, 1 }, { 1, 1 } },
		.least = UINT32_MAX,
	};
}

/* An element of a becomes (re, im), and one of b the matrix that multiplies such a pair by it. */
static void describe_both(struct panel panels[2], const struct qrt_bf16x3_product *p)
{
	float a_imaginary = p->a.conjugate ? -1 : 1, b_imaginary = p->b.conjugate ? -1 : 1;
	struct panel *a = &panels[0], *b = &panels[1];

	describe(a, &p->a, p->rows, p->depth);
	describe(b, &p->b, p->cols, p->depth);
	a->terms = choose_terms(&p->a, &p->b, &a_terms);
	b->terms = choose_terms(&p->b, &p->a, &b_terms);
	a->cell[1] = p->a.is_complex ? 2 : 1;
	b->cell[1] = a->cell[1];
	b->cell[0] = p->complex_out ? 2 : 1;
	if (!p->b.is_complex)
		b_imaginary = 0;
	b->sign[0][1] = -a_imaginary * b_imaginary;
	b->sign[1][0] = b_imaginary;
	b->sign[1][1] = a_imaginary;
}

static void multiply_block(struct qrt_bf16x3 *x3, const struct qrt_bf16x3_product *p,
			   bool accumulate)
{
	struct qrt_work work = { .opcode = QNPU_OP_MATVEC, .rows = p->rows, .cols = p->cols };
	struct panel panels[2];

	describe_both(panels, p);
	if (x3->used + panel_elements(&panels[0]) + panel_elements(&panels[1]) > SCRATCH_ELEMENTS) {
		qrt_recording_flush(x3->rec);
		x3->used = 0;
	}
	for (int i = 0; i < 2 && p->depth; i++) {
		place(x3, &panels[i]);
		split(x3->rec, &panels[i]);
	}
	/* Scaling is seldom needed, so the first split doubles as the search for that need. */
	balance(panels, p->scale);
	for (int i = 0; i < 2; i++) {
		if (panels[i].shift)
			split(x3->rec, &panels[i]);
		work.operand[QNPU_IN0 + i] = panels[i].matrix;
	}

	work.depth = real_extent(panels, 1) * panels[0].terms->count;
	work.operand[QNPU_OUT] = p->out;
	work.param.matvec.scale = f32_to_bits(ldexpf(p->scale, -panels[0].shift - panels[1].shift));
	emit(x3->rec, &work, p->complex_out, accumulate);
}

static struct qrt_plane factor_at(const struct qrt_factor *f, size_t row, size_t k)
{
	return qrt_plane_at(f->plane, row, k, f->is_complex ? 2 * sizeof(float) : sizeof(float));
}

/* The size of the fewest equal blocks that cover @count, and hold at most @limit each. */
static size_t even_block(size_t count, size_t limit)
{
	return count <= limit ? count : howmany(count, howmany(count, limit));
}

/*
 * Like terms all round the same way, so a sum's error grows with the terms in a block plus the
 * number of blocks. That is least when the two are equal.
 */
static size_t accurate_block(size_t terms)
{
	return MIN((size_t)sqrt((double)terms), MAX_BLOCK_DEPTH);
}

void qrt_bf16x3_begin(struct qrt_bf16x3 *x3, struct qrt_recording *rec)
{
	if (rec->keep && !rec->status)
		rec->status = qrt_fail(QRT_ERR_UNSUPPORTED, "a bf16x3 product cannot be run again");
	if (!rec->status && rec->context->info.caps & QRT_CAP_BF16_ROUNDED)
		rec->status = qrt_fail(
			QRT_ERR_UNSUPPORTED,
			"%s rounds each sum to bfloat16, but bf16x3 needs float32 sums; choose another device, or the host",
			rec->context->name);
	*x3 = (struct qrt_bf16x3){
		.rec = rec,
		.scratch = qrt_record_scratch(rec, QNPU_DTYPE_BF16, 1, SCRATCH_ELEMENTS),
	};
}

void qrt_bf16x3_multiply(struct qrt_bf16x3 *x3, const struct qrt_bf16x3_product *product)
{
	const struct qrt_bf16x3_product *p = product;
	size_t a_width = p->a.is_complex ? 2 : 1, out_width = p->complex_out ? 2 : 1;
	size_t room = PANEL_ELEMENTS / choose_terms(&p->a, &p->b, &a_terms)->count / a_width;
	size_t rows, cols, depth;

	if (!p->rows || !p->cols || x3->rec->status)
		return;
	if (!p->depth) {
		multiply_block(x3, p, p->accumulate);
		return;
	}
	depth = MIN(room / MAX(p->rows, p->cols * out_width),
		    accurate_block(p->depth * a_width) / a_width);
	depth = even_block(p->depth, MAX(depth, MIN_BLOCK_DEPTH / a_width));
	rows = even_block(p->rows, room / depth);
	cols = even_block(p->cols, room / depth / out_width);

	for (size_t r = 0; r < p->rows; r += rows) {
		for (size_t c = 0; c < p->cols; c += cols) {
			struct qrt_bf16x3_product block = *p;

			block.rows = MIN(rows, p->rows - r);
			block.cols = MIN(cols, p->cols - c);
			block.out.plane = qrt_plane_at(p->out.plane, r, c, sizeof(float));
			for (size_t k = 0; k < p->depth && !x3->rec->status; k += depth) {
				block.depth = MIN(depth, p->depth - k);
				block.a.plane = factor_at(&p->a, r, k);
				block.b.plane = factor_at(&p->b, c, k);
				multiply_block(x3, &block, k || p->accumulate);
			}
		}
	}
}
