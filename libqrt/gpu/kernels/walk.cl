// SPDX-License-Identifier: MIT
/* Kernels over strided tensors, with a thread for each element of the result. */

#if IS_DOUBLE
#define SCALAR(bits) make_pair(as_double(bits[0]), as_double(bits[1]))
#else
#define SCALAR(bits) make_pair(as_float((unsigned int)bits[0]), as_float((unsigned int)bits[1]))
#endif

struct place {
	gpu_int at[GPU_BUFFERS];
	gpu_int col, row; /* the indices along axes 0 and 1 */
};

FUNCTION struct place locate(const struct gpu_walk *p)
{
	struct place place = { { 0 } };
	gpu_int i = THREAD;

	for (int axis = 0; axis < p->rank; axis++) {
		/* Dividing 64 bits is several times slower. */
		gpu_int rest = p->count >> 32 ? i / p->extent[axis] :
						(unsigned int)i / (unsigned int)p->extent[axis];
		gpu_int index = i - rest * p->extent[axis];

		UNROLLED
		for (int n = 0; n < GPU_BUFFERS; n++)
			place.at[n] += index * p->stride[n][axis];
		place.col = axis == 0 ? index : place.col;
		place.row = axis == 1 ? index : place.row;
		i = rest;
	}
	return place;
}

FUNCTION pair load(const struct gpu_walk *p, int n, GLOBAL const char *buffer, gpu_int at)
{
#if IS_COMPLEX
	pair z = ((GLOBAL const pair *)buffer)[at];

	return make_pair(z.x, p->conjugate >> n & 1 ? -z.y : z.y);
#else
	if (p->narrow >> n & 1)
		return make_pair(
			as_float((unsigned int)((GLOBAL const unsigned short *)buffer)[at] << 16), 0);
	return make_pair(((GLOBAL const real *)buffer)[at], 0);
#endif
}

FUNCTION void store(const struct gpu_walk *p, GLOBAL char *buffer, gpu_int at, pair z)
{
#if IS_COMPLEX
	((GLOBAL pair *)buffer)[at] = z;
#else
	unsigned int bits = as_uint((float)z.x);

	if (p->narrow & 1)
		((GLOBAL unsigned short *)buffer)[at] =
			isnan(z.x) ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
	else
		((GLOBAL real *)buffer)[at] = z.x;
#endif
}

/* Real factors have no imaginary parts, whose zeros would turn an infinity into NaN. */
FUNCTION pair times(pair a, pair b)
{
	return IS_COMPLEX ? pair_mul(a, b) : make_pair(a.x * b.x, 0);
}

FUNCTION pair plus(pair a, pair b)
{
	return make_pair(a.x + b.x, a.y + b.y);
}

/* Copies elements of any type, bit for bit. */
KERNEL(move, gpu_walk)
{
	struct place place = locate(&p);

	if (THREAD >= p.count)
		return;
	if (p.size == 16)
		BUFFER(uint4, 0)[place.at[0]] = BUFFER(uint4, 1)[place.at[1]];
	else if (p.size == 8)
		BUFFER(u64, 0)[place.at[0]] = BUFFER(u64, 1)[place.at[1]];
	else if (p.size == 4)
		BUFFER(int, 0)[place.at[0]] = BUFFER(int, 1)[place.at[1]];
	else if (p.size == 2)
		BUFFER(short, 0)[place.at[0]] = BUFFER(short, 1)[place.at[1]];
	else
		BUFFER(char, 0)[place.at[0]] = BUFFER(char, 1)[place.at[1]];
}

/* Writes out the matrix that buffer 1 stands for, and reads only the elements that define it. */
KERNEL(gather, gpu_walk)
{
	struct place place = locate(&p);
	gpu_int above = place.col - place.row;
	bool is_stored = !p.structure || !above ||
			 (p.structure != GPU_DIAGONAL && (above > 0) == (p.upper != 0));
	bool is_mirrored = !is_stored &&
			   (p.structure == GPU_SYMMETRIC || p.structure == GPU_HERMITIAN);
	pair z = make_pair(0, 0);

	if (THREAD >= p.count)
		return;
	if (is_mirrored)
		place.at[1] += above * (p.stride[1][1] - p.stride[1][0]);
	if (p.unit && !above)
		z.x = 1;
	else if (is_stored || is_mirrored)
		z = load(&p, 1, BUFFER(char, 1), place.at[1]);
	if (p.structure == GPU_HERMITIAN)
		z.y = is_mirrored ? -z.y : above ? z.y : 0;
	store(&p, BUFFER(char, 0), place.at[0], z);
}

/* alpha * sum(x * y) + beta * addend, in buffers 1, 2 and 3. An absent factor is all ones. */
KERNEL(combine, gpu_walk)
{
	struct place place = locate(&p);
	pair sum = make_pair(0, 0);

	if (THREAD >= p.count)
		return;
	for (gpu_int k = p.parts > 1 ? place.col : 0; k < p.depth; k += p.parts) {
		pair x = make_pair(1, 0), y = x;

		if (!(p.absent & 2))
			x = load(&p, 1, BUFFER(char, 1), place.at[1] + k * p.step[0]);
		if (!(p.absent & 4))
			y = load(&p, 2, BUFFER(char, 2), place.at[2] + k * p.step[1]);
		sum = plus(sum, p.absent & 2 ? y : p.absent & 4 ? x : times(x, y));
	}
	if (p.scales)
		sum = times(sum, SCALAR(p.alpha));
	if (!(p.absent & 8))
		sum = plus(sum, times(load(&p, 3, BUFFER(char, 3), place.at[3]), SCALAR(p.beta)));
	store(&p, BUFFER(char, 0), place.at[0], sum);
}
