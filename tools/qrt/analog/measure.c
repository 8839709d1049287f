// SPDX-License-Identifier: MIT
/* Products come from a MATVEC of depth 1, since only it gives them unrounded, as float32. */
#include "measure.h"

#include <stdlib.h>

#include "common/cli.h"
#include "common/job.h"

#define HUGE_FACTOR 0x1p30
/* A finer converter hides in the rounding of float32, or of the bfloat16 inputs. */
#define MAX_ADC_BITS 18
#define MAX_DAC_BITS 16

/* The multiples of 1/64 from -pi to pi, which bfloat16 holds exactly. */
#define ANGLE_STEP (1.0 / 64)
#define LAST_ANGLE 201
#define ANGLES (2 * LAST_ANGLE + 1)
#define REPEATS 512

#define SUM_ROWS 32
#define SUM_TERMS 128

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares its arguments */
#define for_each_pair(row, col)                     \
	for (int row = 0; (row) < FACTORS; (row)++) \
		for (int col = 0; (col) < FACTORS; (col)++)
/* NOLINTEND(bugprone-macro-parentheses) */

static double scale_of(const struct measurement *m)
{
	return m->params.full_scale != 0 ? m->params.full_scale : 1;
}

static double levels(uint32_t bits)
{
	return ldexp(1, (int)bits - 1) - 1;
}

static double step(uint32_t bits)
{
	return bits ? 1 / levels(bits) : 0;
}

static double quantize(double x, uint32_t bits)
{
	x = fmax(fmin(x, 1), -1);
	return bits ? rint(x * levels(bits)) / levels(bits) : x;
}

/* Evenly spread over [0, 1) for an irrational @stride, yet in step with no converter. */
static double spread(int index, double stride)
{
	return fmod(index * stride, 1);
}

/* Stores a fraction of full scale, and gives the fraction that bfloat16 made of it. */
static double store(uint16_t *element, double fraction, double scale)
{
	*element = bf16_from_f32((float)(fraction * scale));
	return bf16_to_f32(*element) / scale;
}

static int not_finite(void)
{
	return cli_fail(EXIT_FAILURE, "the device gave a NaN or an infinity; see 'qrt selftest'");
}

/* Gives a MATVEC its square output. On a device that rounds, the emulator must be told to as well. */
static void *add_sums(struct job *job, const struct measurement *m, size_t side)
{
	job->cmd.flags = m->rounded ? QNPU_CMD_STEPWISE : 0;
	return job_add(job, QNPU_OUT, m->rounded ? QNPU_DTYPE_BF16 : QNPU_DTYPE_F32, side, side);
}

static float sum_at(const void *sums, const struct measurement *m, int index)
{
	return m->rounded ? bf16_to_f32(((const uint16_t *)sums)[index]) :
			    ((const float *)sums)[index];
}

/* Multiplies m->u by m->v at @scale, twice, and rounds them to what was really sent. */
static int multiply(struct qrt_context *context, struct measurement *m, double scale)
{
	bool finite = true;
	uint16_t *u, *v;
	struct job job;
	void *out;

	job_begin(&job, context, QNPU_OP_MATVEC, FACTORS, FACTORS);
	job.cmd.depth = 1;
	out = add_sums(&job, m, FACTORS);
	u = job_add(&job, QNPU_IN0, QNPU_DTYPE_BF16, FACTORS, 1);
	v = job_add(&job, QNPU_IN1, QNPU_DTYPE_BF16, FACTORS, 1);
	for (int i = 0; i < FACTORS && !job.status; i++) {
		m->u[i] = store(&u[i], m->u[i], scale);
		m->v[i] = store(&v[i], m->v[i], scale);
	}
	for (int pass = 0; pass < 2 && !job_run(&job); pass++) {
		for_each_pair(row, col) {
			m->products[pass][row][col] =
				sum_at(out, m, row * FACTORS + col) / (scale * scale);
			finite &= isfinite(m->products[pass][row][col]) != 0;
		}
	}
	job_end(&job);
	return job.status || finite ? cli_check(job.status) : not_finite();
}

/* A device with a fixed range clips huge factors, and gives at most the range's square. */
static int find_range(struct qrt_context *context, struct measurement *m)
{
	double top = 0;

	for (int i = 0; i < FACTORS; i++)
		m->u[i] = m->v[i] = 1;
	if (multiply(context, m, HUGE_FACTOR))
		return EXIT_FAILURE;
	for_each_pair(row, col)
		top = fmax(top, m->products[0][row][col]);
	if (top == 0)
		return cli_fail(EXIT_FAILURE, "the device's products are 0; see 'qrt selftest'");
	m->params.full_scale = top < 0.5 ? (float)(sqrt(top) * HUGE_FACTOR) : 0;
	return EXIT_SUCCESS;
}

/* Each factor starts at full scale, which holds still a range that follows the operands. */
static int sweep(struct qrt_context *context, struct measurement *m)
{
	double squares = 0;

	for (int i = 0; i < FACTORS; i++) {
		m->u[i] = 1 - 2 * spread(i, (sqrt(5) - 1) / 2);
		m->v[i] = 1 - 2 * spread(i, M_SQRT2);
	}
	if (multiply(context, m, scale_of(m)))
		return EXIT_FAILURE;
	for_each_pair(row, col) {
		double error = m->products[0][row][col] - m->u[row] * m->v[col];

		squares += error * error;
		m->max_error = fmax(m->max_error, fabs(error));
	}
	m->rms_error = sqrt(squares) / FACTORS;
	return EXIT_SUCCESS;
}

bool is_noise_sample(const struct measurement *m, int row, int col)
{
	return fabs(fabs(m->u[row]) - 0.45) < 0.25 && fabs(fabs(m->v[col]) - 0.45) < 0.25;
}

/*
 * Over products that fall evenly between a converter's steps, rounding leaves the mean distance
 * between two draws as it was, while it would add to their variance.
 */
static double fit_noise(const struct measurement *m)
{
	double distance = 0;
	int count = 0;

	for_each_pair(row, col) {
		if (is_noise_sample(m, row, col)) {
			distance += fabs(m->products[0][row][col] - m->products[1][row][col]);
			count++;
		}
	}
	return distance / count * sqrt(M_PI) / 2;
}

static bool lies_on_steps(const struct measurement *m, uint32_t bits)
{
	for_each_pair(row, col) {
		double code = m->products[0][row][col] * levels(bits);

		/* In bfloat16, only small codes are exact enough to tell. */
		if (fabs(code - rint(code)) > 0.0625 && (!m->rounded || fabs(code) < 8))
			return false;
	}
	return true;
}

static uint32_t fit_adc(const struct measurement *m)
{
	for (uint32_t bits = 2; bits <= MAX_ADC_BITS; bits++)
		if (lies_on_steps(m, bits))
			return bits;
	return 0;
}

/* The mean square of what a DAC of @bits leaves unexplained, away from the clipping. */
static double misfit(const struct measurement *m, uint32_t bits, int *count)
{
	double u[FACTORS], v[FACTORS], squares = 0;

	for (int i = 0; i < FACTORS; i++) {
		u[i] = quantize(m->u[i], bits);
		v[i] = quantize(m->v[i], bits);
	}
	*count = 0;
	for_each_pair(row, col) {
		double miss = (m->products[0][row][col] + m->products[1][row][col]) / 2;

		if (fabs(m->u[row] * m->v[col]) > 0.5)
			continue;
		miss -= m->params.noise != 0 ? u[row] * v[col] :
					       quantize(u[row] * v[col], m->params.adc_bits);
		squares += miss * miss;
		++*count;
	}
	return squares / *count;
}

/* A DAC must explain more than chance would at five standard deviations. */
static uint32_t fit_dac(const struct measurement *m)
{
	uint32_t best = 0;
	int count;
	double least = misfit(m, 0, &count);

	least *= 1 - 25.0 / count;
	for (uint32_t bits = 2; bits <= MAX_DAC_BITS; bits++) {
		double left = misfit(m, bits, &count);

		if (left < least) {
			least = left;
			best = bits;
		}
	}
	return best;
}

/*
 * A row for each angle, and a column for each weight. The weights stay clear of clipping, and vary
 * so that roundings average out; the first only holds the range.
 */
static int trace_curve(struct qrt_context *context, const struct measurement *m,
		       double curve[ANGLES])
{
	double weight[REPEATS] = { 0 }, squares = 0, scale = scale_of(m), total = 0;
	uint16_t *out, *angles, *weights;
	struct job job;

	job_begin(&job, context, QNPU_OP_PERIODIC, ANGLES, REPEATS);
	out = job_add(&job, QNPU_OUT, QNPU_DTYPE_BF16, ANGLES, REPEATS);
	angles = job_add(&job, QNPU_IN0, QNPU_DTYPE_BF16, ANGLES, 1);
	weights = job_add(&job, QNPU_IN1, QNPU_DTYPE_BF16, 1, REPEATS);
	job.cmd.operand[QNPU_IN0].stride[1] = 0;
	job.cmd.operand[QNPU_IN1].stride[0] = 0;
	for (int row = 0; row < ANGLES && !job.status; row++)
		store(&angles[row], row - LAST_ANGLE, ANGLE_STEP);
	for (int col = 0; col < REPEATS && !job.status; col++) {
		double sent =
			store(&weights[col], col ? 0.4 + 0.3 * spread(col, M_SQRT2) : 1, scale);

		weight[col] = col ? quantize(sent, m->params.dac_bits) : 0;
		squares += weight[col] * weight[col];
	}

	job_run(&job);
	for (int row = 0; row < ANGLES && !job.status; row++) {
		for (int col = 0; col < REPEATS; col++)
			curve[row] += weight[col] * bf16_to_f32(out[row * REPEATS + col]);
		curve[row] /= squares * scale;
		total += curve[row];
	}
	job_end(&job);
	return job.status || isfinite(total) ? cli_check(job.status) : not_finite();
}

static int fit_tcos(struct qrt_context *context, uint32_t caps, struct measurement *m)
{
	struct qrt_analog_params *p = &m->params;
	double curve[ANGLES] = { 0 }, doubt;

	if (trace_curve(context, m, curve))
		return EXIT_FAILURE;
	for (int i = 0; i < TCOS_POINTS; i++) {
		double angle = remainder(2 * M_PI * i / TCOS_POINTS, 2 * M_PI);
		double at = angle / ANGLE_STEP + LAST_ANGLE;
		int low = (int)fmin(fmax(at, 0), ANGLES - 2);

		m->tcos[i] = (float)(curve[low] + (at - low) * (curve[low + 1] - curve[low]));
		m->tcos_deviation = fmax(m->tcos_deviation, fabs(m->tcos[i] - cos(angle)));
	}

	/* A claim to the cosine stands, and needs no table, unless the measurement refutes it. */
	doubt = 0x1p-8 + step(p->dac_bits) + step(p->adc_bits) + 10 * p->noise / sqrt(REPEATS);
	if (!(caps & QRT_CAP_EXACT_COS) || m->tcos_deviation > doubt) {
		p->tcos = m->tcos;
		p->tcos_count = TCOS_POINTS;
	}
	return EXIT_SUCCESS;
}

int measure_device(struct qrt_context *context, uint32_t caps, struct measurement *m)
{
	m->params.size = sizeof(m->params);
	m->rounded = caps & QRT_CAP_BF16_ROUNDED;
	if (find_range(context, m) || sweep(context, m))
		return EXIT_FAILURE;
	m->params.noise = fit_noise(m);
	m->params.adc_bits = fit_adc(m);
	m->params.dac_bits = fit_dac(m);
	/* Without noise, a coarse DAC's products can fall on the steps of an ADC that is not there. */
	if (m->params.noise == 0 && m->params.dac_bits &&
	    fmod(levels(m->params.adc_bits), pow(levels(m->params.dac_bits), 2)) == 0)
		m->params.adc_bits = 0;
	return fit_tcos(context, caps, m);
}

/* The rows differ in size, so that a device that scales each by itself shows it. */
int measure_sums(struct qrt_context *context, const struct measurement *m, double *error)
{
	double u[SUM_ROWS * SUM_TERMS] = { 0 }, v[SUM_ROWS * SUM_TERMS] = { 0 };
	double scale = scale_of(m), squares = 0;
	uint16_t *inputs, *weights;
	struct job job;
	void *out;

	job_begin(&job, context, QNPU_OP_MATVEC, SUM_ROWS, SUM_ROWS);
	job.cmd.depth = SUM_TERMS;
	out = add_sums(&job, m, SUM_ROWS);
	inputs = job_add(&job, QNPU_IN0, QNPU_DTYPE_BF16, SUM_ROWS, SUM_TERMS);
	weights = job_add(&job, QNPU_IN1, QNPU_DTYPE_BF16, SUM_ROWS, SUM_TERMS);
	for (int n = 0; n < SUM_ROWS * SUM_TERMS && !job.status; n++) {
		double size = ldexp(1, -(n / SUM_TERMS % 4));

		u[n] = store(&inputs[n], size * (1 - 2 * spread(n * n, M_SQRT2)), scale);
		v[n] = store(&weights[n], 1 - 2 * spread(n * n, sqrt(3)), scale);
	}

	job_run(&job);
	for (int n = 0; n < SUM_ROWS * SUM_ROWS && !job.status; n++) {
		double miss = sum_at(out, m, n) / (scale * scale);

		for (int k = 0; k < SUM_TERMS; k++)
			miss -= u[n / SUM_ROWS * SUM_TERMS + k] * v[n % SUM_ROWS * SUM_TERMS + k];
		squares += miss * miss;
	}
	job_end(&job);
	*error = sqrt(squares) / SUM_ROWS;
	return job.status || isfinite(squares) ? cli_check(job.status) : not_finite();
}
