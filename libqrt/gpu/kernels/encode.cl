// SPDX-License-Identifier: MIT
/*
 * The encodings. Whatever is computed once for a row is in double precision. A kernel that meets a
 * bad row only raises a flag, and the host then says what is wrong. Loops over a thread's own arrays
 * have constant bounds, so that they unroll and the arrays stay in registers.
 */

/* A sum of squares outside these has overflowed or lost bits, so a scaled one is used. */
#define SUM_MIN 1e-270
#define SUM_MAX 1e270
#define PRESCALE as_double((gpu_int)(1023 + 600) << 52)
#define SQRT_HALF 0.70710678118654752440
#define PI 3.14159265358979323846

FUNCTION double2 make_wide(double re, double im)
{
	double2 z;

	z.x = re;
	z.y = im;
	return z;
}

FUNCTION double feature(GLOBAL const char *features, bool is_double, gpu_int at)
{
	return is_double ? ((GLOBAL const double *)features)[at] :
			   ((GLOBAL const float *)features)[at];
}

/*
 * Amplitude. Sums each piece of a row three times: as it is, scaled up and scaled down. The next
 * pass reads those sums in place of features, and the last writes the two factors of 1 / |x|.
 */
KERNEL(measure, gpu_rows)
{
	SHARED double sums[3][GPU_GROUP];
	GLOBAL const char *in = BUFFER(char, 1);
	int lanes = 1 << p.lane_bits, lane = LANE & (lanes - 1);
	gpu_int slot = THREAD >> p.lane_bits, row = slot / p.pieces;
	gpu_int first = slot % p.pieces * GPU_PIECE, at = row * p.row_stride + first * p.col_stride;
	int count = row >= p.rows ? 0 : p.width - first < GPU_PIECE ? p.width - first : GPU_PIECE;
	double plain = 0, up = 0, down = 0;

	if (p.reads_sums) {
		for (int i = lane; i < count; i += lanes) {
			plain += feature(in, true, 3 * (at + i));
			up += feature(in, true, 3 * (at + i) + 1);
			down += feature(in, true, 3 * (at + i) + 2);
		}
	} else if (p.is_double) {
		for (int i = lane; i < count; i += lanes) {
			double x = feature(in, true, at + i * p.col_stride);
			double large = x * PRESCALE, small = x * (1 / PRESCALE);

			plain += x * x;
			up += large * large;
			down += small * small;
		}
	} else {
		for (int i = lane; i < count; i += lanes) {
			double x = feature(in, false, at + i * p.col_stride);

			plain += x * x;
		}
	}
	sums[0][LANE] = plain;
	sums[1][LANE] = up;
	sums[2][LANE] = down;
	for (int reach = GPU_GROUP / 2; reach; reach /= 2) {
		BARRIER();
		if (reach < lanes && lane < reach)
			for (int i = 0; i < 3; i++)
				sums[i][LANE] += sums[i][LANE + reach];
	}
	if (lane || !count)
		return;
	if (p.pieces > 1) {
		for (int i = 0; i < 3; i++)
			BUFFER(double, 0)[3 * slot + i] = sums[i][LANE];
		return;
	}

	int chosen = !p.is_double ? 0 : sums[0][LANE] < SUM_MIN ? 1 : sums[0][LANE] > SUM_MAX ? 2 : 0;
	double sum = sums[chosen][LANE];

	BUFFER(double2, 0)[row] =
		make_wide(chosen == 1 ? PRESCALE : chosen == 2 ? 1 / PRESCALE : 1, 1 / sqrt(sum));
	if (sum == 0 || !isfinite(sum))
		*BUFFER(int, 2) = 1;
}

KERNEL(scale, gpu_rows)
{
	gpu_int first = GROUP * GPU_GROUP * GPU_SCALED + LANE, total = p.rows << p.qubits;
	real values[GPU_SCALED];

	/* All loads come before any store, so that they are under way together. */
	UNROLLED
	for (int j = 0; j < GPU_SCALED; j++) {
		gpu_int i = first + j * GPU_GROUP, row = i >> p.qubits, col = i - (row << p.qubits);

		values[j] = 0;
		if (i < total && col < p.width) {
			double2 norm = BUFFER(double2, 2)[row];

			values[j] = feature(BUFFER(char, 1), p.is_double,
					    row * p.row_stride + col * p.col_stride) *
				    norm.x * norm.y;
		}
	}
	UNROLLED
	for (int j = 0; j < GPU_SCALED; j++)
		if (first + j * GPU_GROUP < total)
			BUFFER(pair, 0)[first + j * GPU_GROUP] = make_pair(values[j], 0);
}

/*
 * Checks one feature of the other encodings, and writes what it stands for: the 1 of a basis state,
 * an angle of iqp, or the two amplitudes of a qubit.
 */
KERNEL(prepare, gpu_rows)
{
	gpu_int i = THREAD, row = i / p.width;
	GLOBAL double2 *qubit = BUFFER(double2, 0) + 2 * i;
	double x, s, c;

	if (row >= p.rows)
		return;
	x = feature(BUFFER(char, 1), p.is_double, row * p.row_stride + i % p.width * p.col_stride);
	if (!isfinite(x) ||
	    (p.encoding == GPU_BASIS && (x < 0 || x >= BIT(p.qubits) || x != floor(x)))) {
		*BUFFER(int, 2) = 1;
		x = 0;
	}
	if (p.encoding == GPU_BASIS) {
		BUFFER(pair, 0)[(row << p.qubits) + (gpu_int)x] = make_pair(1, 0);
		return;
	}
	SINCOS(x, s, c);
	if (p.encoding == GPU_IQP) {
		/* In 2^-64 of a turn. Sums of these are exact, and wrap as angles do. */
		BUFFER(u64, 0)[i] = (u64)(gpu_int)(atan2(s, c) * (BIT(62) / PI)) << 1;
	} else if (p.encoding == GPU_ANGLE) {
		qubit[0] = make_wide(c, 0);
		qubit[1] = make_wide(s, 0);
	} else if (p.encoding == GPU_PHASE) {
		qubit[0] = make_wide(SQRT_HALF, 0);
		qubit[1] = make_wide(c * SQRT_HALF, s * SQRT_HALF);
	} else {
		qubit[0] = make_wide((1 + c) / 2, s / 2);
		qubit[1] = make_wide((1 - c) / 2, -s / 2);
	}
}

/*
 * Angle, phase and iqp-z. A thread's number gives all qubits but p.bits of them, which it expands
 * by doubling. The lowest are among the given ones, so that neighbours write side by side.
 */
KERNEL(expand, gpu_rows)
{
	int qubits = p.qubits, low = p.first_bit, bits = p.bits;
	gpu_int first = (THREAD >> low << (low + bits)) | (THREAD & (BIT(low) - 1));
	GLOBAL const double2 *qubit = BUFFER(double2, 1) + 2 * qubits * (first >> qubits);
	double2 given = make_wide(1, 0);
	pair held[GPU_HELD];

	if (first >> qubits >= p.rows)
		return;
	for (int i = 0; i < qubits - bits; i++) {
		int k = i < low ? i : i + bits;
		double2 z = qubit[2 * k + ((int)first >> k & 1)];

		given = make_wide(given.x * z.x - given.y * z.y, given.x * z.y + given.y * z.x);
	}
	held[0] = make_pair(given.x, given.y);
	UNROLLED
	for (int k = 0; k < GPU_HELD_BITS; k++) {
		double2 zero = k < bits ? qubit[2 * (low + k)] : make_wide(1, 0);
		double2 one = k < bits ? qubit[2 * (low + k) + 1] : zero;

		UNROLLED
		for (int j = 0; j < GPU_HELD / 2; j++) {
			if (j >> k)
				continue;
			held[j + (1 << k)] = pair_mul(held[j], make_pair(one.x, one.y));
			held[j] = pair_mul(held[j], make_pair(zero.x, zero.y));
		}
	}
	UNROLLED
	for (int j = 0; j < GPU_HELD; j++)
		if (j < 1 << bits)
			BUFFER(pair, 0)[first + ((gpu_int)j << low)] = held[j];
}

/*
 * Iqp is phases and then a Hadamard transform. A group takes a tile of amplitudes through up to
 * three rounds. In round r, a thread holds those whose places differ only in bits 4r to 4r + 3.
 */
#define SPREAD(place) ((place) + ((place) >> GPU_HELD_BITS)) /* over local memory's banks */
#define TILE_ROOM SPREAD(1 << GPU_TILE_BITS)

FUNCTION int place_of(int round, int j)
{
	int low = round * GPU_HELD_BITS;

	return ((LANE >> low << GPU_HELD_BITS | j) << low) | (LANE & ((1 << low) - 1));
}

/* Along those of the round's bits that are set in @active. */
FUNCTION void butterflies(pair *held, int round, int active)
{
	UNROLLED
	for (int k = 0; k < GPU_HELD_BITS; k++) {
		if (!(active >> (round * GPU_HELD_BITS + k) & 1))
			continue;
		UNROLLED
		for (int j = 0; j < GPU_HELD; j++) {
			pair a = held[j], b = held[j | 1 << k];

			if (!(j >> k & 1)) {
				held[j] = make_pair(a.x + b.x, a.y + b.y);
				held[j | 1 << k] = make_pair(a.x - b.x, a.y - b.y);
			}
		}
	}
}

/* From @round to the next. One part goes at a time, as a tile of double pairs would not fit. */
FUNCTION void exchange(pair *held, int round, LOCAL real *tile)
{
	UNROLLED
	for (int j = 0; j < GPU_HELD; j++)
		tile[SPREAD(place_of(round, j))] = held[j].x;
	BARRIER();
	UNROLLED
	for (int j = 0; j < GPU_HELD; j++)
		held[j].x = tile[SPREAD(place_of(round + 1, j))];
	BARRIER();
	UNROLLED
	for (int j = 0; j < GPU_HELD; j++)
		tile[SPREAD(place_of(round, j))] = held[j].y;
	BARRIER();
	UNROLLED
	for (int j = 0; j < GPU_HELD; j++)
		held[j].y = tile[SPREAD(place_of(round + 1, j))];
	BARRIER();
}

/* Where w_ik is in a row, less k. */
FUNCTION int couplings_of(int qubits, int i)
{
	return qubits + i * (2 * qubits - i - 1) / 2 - i - 1;
}

/* What setting bit @i adds to the phase of @y, which has only higher bits. */
FUNCTION u64 phase_step(GLOBAL const u64 *angles, int qubits, int i, unsigned int y)
{
	u64 sum = angles[i];

	for (; y; y &= y - 1)
		sum += angles[couplings_of(qubits, i) + LOWEST_BIT(y)];
	return sum;
}

/* The phases of the amplitudes from @y on. Those past the end of a small state mean nothing. */
FUNCTION void find_phases(u64 *phases, GLOBAL const u64 *angles, int qubits, unsigned int y)
{
	phases[0] = 0;
	for (unsigned int rest = y; rest; rest &= rest - 1)
		phases[0] += phase_step(angles, qubits, LOWEST_BIT(rest), rest & (rest - 1));
	UNROLLED
	for (int k = 0; k < GPU_HELD_BITS; k++) {
		u64 step = k < qubits ? phase_step(angles, qubits, k, y) : 0;

		UNROLLED
		for (int j = 0; j < GPU_HELD / 2; j++)
			if (!(j >> k))
				phases[j + (1 << k)] = phases[j] + step;
		UNROLLED
		for (int i = 0; i < GPU_HELD_BITS; i++) {
			u64 w = i < k && k < qubits ? angles[couplings_of(qubits, i) + k] : 0;

			UNROLLED
			for (int j = 0; j < GPU_HELD / 2; j++)
				if (!(j >> k) && j >> i & 1)
					phases[j + (1 << k)] += w;
		}
	}
}

/* Writes the phases, transformed along the lowest p.bits. A row takes at least one thread. */
KERNEL(entangle, gpu_rows)
{
	SHARED real tile[TILE_ROOM];
	int row_bits = p.qubits > GPU_HELD_BITS ? p.qubits : GPU_HELD_BITS;
	int active = (1 << p.bits) - 1, mask = (1 << row_bits) - 1;
	gpu_int first = THREAD * GPU_HELD, row = first >> row_bits;
	real size = (real)1 / BIT(p.qubits);
	u64 phases[GPU_HELD];
	pair held[GPU_HELD];

	find_phases(phases, BUFFER(u64, 1) + (row < p.rows ? row : 0) * p.width, p.qubits,
		    first & mask);
	UNROLLED
	for (int j = 0; j < GPU_HELD; j++) {
		real half_turns = (real)(gpu_int)phases[j] * ((real)0.5 / BIT(62)), s, c;

		SINCOSPI(half_turns, s, c);
		held[j] = make_pair(c * size, s * size);
	}
	butterflies(held, 0, active);
	exchange(held, 0, tile);
	butterflies(held, 1, active);
	exchange(held, 1, tile);
	butterflies(held, 2, active);
	UNROLLED
	for (int j = 0; j < GPU_HELD; j++) {
		gpu_int i = (GROUP << GPU_TILE_BITS) + place_of(2, j);

		if (i >> row_bits < p.rows && !((i & mask) >> p.qubits))
			BUFFER(pair, 0)[(i >> row_bits << p.qubits) + (i & mask)] = held[j];
	}
}

/* Transforms along up to eight higher bits. A tile has 2^p.bits lines of neighbours. */
KERNEL(transform, gpu_rows)
{
	SHARED real tile[TILE_ROOM];
	int line_bits = GPU_TILE_BITS - p.bits, in_line = (1 << line_bits) - 1;
	gpu_int start = GROUP << line_bits;
	GLOBAL pair *state = BUFFER(pair, 0) + (start >> p.first_bit << (p.first_bit + p.bits)) +
			     (start & (BIT(p.first_bit) - 1));
	pair held[GPU_HELD];

	UNROLLED
	for (int j = 0; j < GPU_HELD; j++)
		held[j] = state[place_of(1, j) >> line_bits << p.first_bit | (place_of(1, j) & in_line)];
	butterflies(held, 1, ~in_line);
	exchange(held, 1, tile);
	butterflies(held, 2, ~in_line);
	UNROLLED
	for (int j = 0; j < GPU_HELD; j++)
		state[place_of(2, j) >> line_bits << p.first_bit | (place_of(2, j) & in_line)] = held[j];
}
