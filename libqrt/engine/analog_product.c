// SPDX-License-Identifier: MIT
/*
 * A matrix product under the analog model. A task makes one block of the output: for each tile it
 * converts both factors a slab at a time, makes the partial sums, and adds them to the totals. All
 * noise depends on positions in the whole product, so the size of a block changes no bit.
 */
#include "core/threads.h"
#include "engine/analog.h"

#define STRIDE QRT_ANALOG_STRIDE
#define BLOCK_ROWS 192
#define FEW_ROWS 8
#define SLAB_LINES 128
#define SLABS_PER_POLL 8
/* Fewer terms would leave most lanes idle in add_row(). */
#define LEAST_ROW_TERMS 64
/* A longer sum is made in parts of this many terms, as a digital layer's is. */
#define PART_TERMS 16384

/* Products in a block. The most keeps a block that is made product by product interruptible. */
#define LEAST_PRODUCTS ((size_t)1 << 20)
#define MOST_SLOW_PRODUCTS ((size_t)1 << 24)

/* The block's rows of one factor. */
struct factor {
	_Alignas(64) float slab[SLAB_LINES * STRIDE];
	float scales[STRIDE];
	struct qrt_plane plane;
	size_t lanes;
	bool first; /* many blocks convert these rows, and only the first counts what it sees */
};

struct block {
	float totals[BLOCK_ROWS * STRIDE], sums[BLOCK_ROWS * STRIDE], parts[BLOCK_ROWS * STRIDE];
	uint16_t gathered[SLAB_LINES * STRIDE];
	uint32_t digests[STRIDE];
	struct factor factor[2];
	struct qrt_spare spare;
	struct qrt_part part;
	uint64_t clipped;
	size_t slabs; /* so far */
};

_Static_assert(sizeof(struct block) <= QRT_SCRATCH_SIZE, "a block must fit in scratch");

struct product {
	const struct qrt_analog_run *run;
	const struct qrt_analog_kernels *kernels;
	struct qrt_multiplier multiplier;
	struct qrt_weight_errors errors;
	struct qrt_sum_converter converter;
	struct qrt_observations *seen;
	bool one_by_one; /* each product has noise or is rounded */
	bool in_parts;
	bool disturbed; /* the weights have errors */
	size_t depth, tile, block_rows, block_cols, across;
	_Atomic enum qrt_status status;
};

static const uint16_t *row_from(const struct factor *f, size_t lane, size_t k)
{
	return qrt_plane_at(f->plane, lane, k, 2).data;
}

static void find_scales(const struct product *p, struct factor *f, int which, size_t k,
			size_t terms)
{
	for (size_t i = 0; i < f->lanes; i++)
		f->scales[i] = p->run->by_rows[which] ?
				       bf16_to_f32(p->kernels->peak(row_from(f, i, k),
								    f->plane.stride[1], terms)) :
				       p->run->multiplier.scale[which];
}

static void convert(const struct product *p, struct block *b, struct factor *f, size_t k,
		    size_t lines)
{
	struct qrt_plane rows = qrt_plane_at(f->plane, 0, k, 2);
	uint32_t clipped;

	if (rows.stride[1] != 1) {
		qrt_plane_copy(qrt_plane_dense(b->gathered, SLAB_LINES), rows, f->lanes, lines, 2);
		rows = qrt_plane_dense(b->gathered, SLAB_LINES);
	}
	clipped = p->kernels->convert_slab(f->slab, rows, f->lanes, lines, f->scales,
					   p->run->dac_levels);
	b->clipped += f->first ? clipped : 0;
}

/*
 * A command does not say when its weights were uploaded. So their errors follow from their values,
 * which stay the same for as long as an upload does, however the product is cut into commands.
 */
static void disturb(const struct product *p, struct block *b, size_t k, size_t lines)
{
	uint64_t seed = p->run->model->params.seed;

	for (size_t line = 0; line < lines; line++) {
		uint64_t keys[] = { qrt_derive(qrt_derive(seed, QRT_KEY_WEIGHT_NOISE), k + line),
				    qrt_derive(qrt_derive(seed, QRT_KEY_DRIFT), k + line) };

		p->kernels->disturb(b->factor[1].slab + line * STRIDE, b->digests, b->part.cols,
				    &p->errors, keys);
	}
}

/* Adds term @k, which is at @line of the slabs. The block's columns lie in one run. */
static void add_term(const struct product *p, struct block *b, float *sums, size_t k, size_t line)
{
	const struct qrt_part *part = &b->part;
	uint64_t key = qrt_derive(qrt_derive(p->run->key, k), part->col / QRT_ANALOG_RUN);
	float u[QRT_ANALOG_RUN];

	for (size_t i = 0; i < part->rows; i++) {
		/* The kernel adds its index to the key's low half, which must not carry. */
		uint64_t row_key = qrt_derive(key, part->row + i) & ~(uint64_t)(QRT_ANALOG_RUN - 1);
		float x = b->factor[0].slab[line * STRIDE + i];

		for (size_t j = 0; j < part->cols; j++)
			u[j] = x;
		b->clipped += p->kernels->accumulate(sums + i * STRIDE, u,
						     b->factor[1].slab + line * STRIDE, part->cols,
						     &p->multiplier,
						     row_key + part->col % QRT_ANALOG_RUN);
	}
}

/* One row uses each weight once, so a slab of them would only cost time. */
static void add_row(const struct product *p, struct block *b, float *sums, size_t k, size_t lines)
{
	struct factor *input = &b->factor[0], *weights = &b->factor[1];
	uint32_t clipped = p->kernels->convert_row(input->slab, row_from(input, 0, k), lines,
						   input->scales[0], p->run->dac_levels);

	b->clipped += input->first ? clipped : 0;
	clipped = p->kernels->multiply_once(sums, input->slab,
					    qrt_plane_at(weights->plane, 0, k, 2), weights->lanes,
					    lines, weights->scales, p->run->dac_levels);
	b->clipped += weights->first ? clipped : 0;
}

static void add_slab(const struct product *p, struct block *b, float *sums, size_t k, size_t lines)
{
	struct factor *weights = &b->factor[1];

	if (b->part.rows == 1 && !p->disturbed && !p->one_by_one && p->tile >= LEAST_ROW_TERMS &&
	    weights->plane.stride[1] == 1 && b->factor[0].plane.stride[1] == 1) {
		add_row(p, b, sums, k, lines);
		return;
	}
	convert(p, b, &b->factor[0], k, lines);
	convert(p, b, weights, k, lines);
	if (p->disturbed)
		disturb(p, b, k, lines);
	if (p->one_by_one)
		for (size_t line = 0; line < lines; line++)
			add_term(p, b, sums, k + line, line);
	else
		p->kernels->multiply(sums, b->factor[0].slab, b->factor[1].slab, b->part.rows,
				     b->part.cols, lines);
}

static void observe(struct qrt_observations *seen, const struct block *b, size_t k, size_t end)
{
	const struct factor *inputs = &b->factor[0];

	for (size_t i = 0; i < b->part.rows; i++) {
		float unit = seen->finds_input_range ? inputs->scales[i] : 1;

		for (size_t at = k; at < end && seen->finds_input_range && inputs->first; at++)
			qrt_histogram_add(&seen->inputs, bf16_to_f32(*row_from(inputs, i, at)));
		for (size_t j = 0; j < b->part.cols; j++)
			qrt_histogram_add(&seen->sums, b->sums[i * STRIDE + j] * unit);
	}
}

static void collect(const struct product *p, struct block *b, size_t k)
{
	/* No term has the index that these keys come from. */
	uint64_t key = qrt_derive(qrt_derive(p->run->key, UINT32_MAX), k);

	for (size_t i = 0; i < b->part.rows; i++)
		b->clipped += p->kernels->collect(b->totals + i * STRIDE, b->sums + i * STRIDE,
						  b->part.cols, b->factor[0].scales[i],
						  b->factor[1].scales, &p->converter,
						  qrt_derive(key, b->part.row + i), b->part.col);
}

/* Even the smallest block can take long, if its sums are. */
static bool is_stopped(struct product *p)
{
	enum qrt_status status = p->status ?: qrt_poll_interrupt();

	if (status)
		p->status = status;
	return status;
}

/* Adds @from to @to, and zeroes it. */
static void move_sums(const struct block *b, float *to, float *from)
{
	for (size_t i = 0; i < b->part.rows; i++) {
		for (size_t at = i * STRIDE; at < i * STRIDE + b->part.cols; at++) {
			to[at] += from[at];
			from[at] = 0;
		}
	}
}

static bool add_tile(struct product *p, struct block *b, size_t first)
{
	float *sums = p->run->model->version > 1 ? b->sums : b->totals;
	size_t end = MIN(first + p->tile, p->depth);

	for (int i = 0; i < 2; i++)
		find_scales(p, &b->factor[i], i, first, end - first);
	for (size_t k = first; k < end; k += SLAB_LINES) {
		if (!(++b->slabs % SLABS_PER_POLL) && is_stopped(p))
			return false;
		add_slab(p, b, p->in_parts ? b->parts : sums, k, MIN(SLAB_LINES, end - k));
		if (p->in_parts &&
		    (k + SLAB_LINES >= end || !((k + SLAB_LINES - first) % PART_TERMS)))
			move_sums(b, sums, b->parts);
	}
	if (p->seen)
		observe(p->seen, b, first, end);
	if (p->run->model->version > 1)
		collect(p, b, first);
	return true;
}

static void begin_block(const struct product *p, struct block *b, size_t number)
{
	const struct qrt_command *command = p->run->command;
	struct factor *inputs = &b->factor[0], *weights = &b->factor[1];
	size_t row = number / p->across * p->block_rows, col = number % p->across * p->block_cols;
	size_t padded;

	inputs->plane = qrt_plane_at(command->operand[QNPU_IN0], row, 0, 2);
	inputs->lanes = MIN(p->block_rows, command->cmd->rows - row);
	inputs->first = !col;
	weights->plane = qrt_plane_at(command->operand[QNPU_IN1], col, 0, 2);
	weights->lanes = MIN(p->block_cols, command->cmd->cols - col);
	weights->first = !row;
	b->part = (struct qrt_part){ row, col, inputs->lanes, weights->lanes, 0 };
	b->clipped = 0;
	b->slabs = 0;

	padded = roundup(weights->lanes, QRT_ANALOG_PADDING);
	for (size_t i = 0; i < inputs->lanes; i++) {
		memset(b->totals + i * STRIDE, 0, padded * sizeof(float));
		memset(b->sums + i * STRIDE, 0, padded * sizeof(float));
		if (p->in_parts)
			memset(b->parts + i * STRIDE, 0, padded * sizeof(float));
	}
	for (size_t line = 0; line < MIN(p->tile, SLAB_LINES) && padded > weights->lanes; line++)
		memset(weights->slab + line * STRIDE + weights->lanes, 0,
		       (padded - weights->lanes) * sizeof(float));
	for (size_t j = 0; j < weights->lanes && p->disturbed; j++)
		b->digests[j] = p->kernels->digest(row_from(weights, j, 0),
						   weights->plane.stride[1], p->depth);
}

static void block_task(void *arg, size_t task, void *scratch)
{
	struct product *p = arg;
	struct qrt_command *command = p->run->command;
	struct block *b = scratch;
	struct qrt_map map;

	if (p->status)
		return;
	begin_block(p, b, task);
	for (size_t k = 0; k < p->depth; k += p->tile)
		if (!add_tile(p, b, k))
			return;
	command->events[QNPU_EVENT_CLIPPED] += b->clipped;
	map = qrt_command_epilogue(command, &b->part);
	map.in[0] = (struct qrt_reals){ qrt_plane_dense(b->totals, STRIDE), sizeof(float) };
	qrt_command_store(command, &map, b->part.rows, b->part.cols, &b->spare);
}

/* Columns go in powers of two, so that a block lies in one run. Returns the number of blocks. */
static size_t plan_blocks(struct product *p, size_t rows, size_t cols)
{
	bool slow = p->one_by_one || qrt_settings()->isa == QRT_ISA_REF;

	p->block_rows = MIN(rows, BLOCK_ROWS);
	/* With few rows the time goes to converting weights, whose slab should then stay in L1. */
	p->block_cols = rows < FEW_ROWS && !p->one_by_one ? QRT_ANALOG_PADDING : QRT_ANALOG_RUN;
	for (;;) {
		size_t width = MIN(cols, p->block_cols);
		size_t products = p->block_rows * width * p->depth, blocks;

		p->across = howmany(cols, p->block_cols);
		blocks = howmany(rows, p->block_rows) * p->across;
		if (p->block_rows * width == 1 ||
		    !((slow && products > MOST_SLOW_PRODUCTS) ||
		      (blocks < qrt_settings()->config.threads && products > LEAST_PRODUCTS)))
			return blocks;
		/* A product by itself costs least when its run is long. */
		if (p->block_rows > (p->one_by_one ? width / 16 : width / 2) && p->block_rows > 1)
			p->block_rows = howmany(p->block_rows, 2);
		else
			p->block_cols /= 2;
	}
}

enum qrt_status qrt_analog_multiply(const struct qrt_analog_run *run)
{
	const struct qrt_analog_params *params = &run->model->params;
	const struct qnpu_cmd *cmd = run->command->cmd;
	size_t tile = MIN(params->tile ?: cmd->depth, cmd->depth);
	struct product p = {
		.run = run,
		.kernels = qrt_analog_kernels(),
		.multiplier = run->multiplier,
		.errors = {
			.noise = (float)params->weight_noise,
			.drift = (float)params->drift,
			.spread = (float)params->drift_spread,
			.octaves = (float)log2(fmax(params->drift_time, 1)),
		},
		.converter = {
			.range = (float)(params->sum_range != 0 ? params->sum_range :
								  sqrt((double)tile)),
			.noise = (float)params->sum_noise,
			.levels = qrt_analog_levels(params->sum_adc_bits),
			.widens = params->sum_range == 0,
		},
		.seen = run->model->seen,
		.one_by_one = run->model->version == 1 || params->noise != 0 || params->adc_bits ||
			      run->multiplier.stepwise,
		.in_parts = tile > PART_TERMS && !run->multiplier.stepwise,
		.disturbed = params->weight_noise != 0 || params->drift_time > 1,
		.depth = cmd->depth,
		.tile = tile,
	};
	enum qrt_status status;

	/* The scales are then applied to the partial sums. */
	if (run->model->version > 1)
		p.multiplier.scale[0] = p.multiplier.scale[1] = 1;
	status = qrt_parallel(plan_blocks(&p, cmd->rows, cmd->cols), block_task, &p);
	return status ? status : p.status;
}
