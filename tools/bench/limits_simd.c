// SPDX-License-Identifier: MIT
/* Loops that do nothing but arithmetic or memory traffic, for limits.py to time. */
#include "kernels/simd.h"

/* Enough independent sums to fill the FMA units, and enough streams to fill the memory's queues. */
#define SUMS 12
#define STREAMS 4

float ISA_NAME(bench_fma)(size_t flops);
float ISA_NAME(bench_read)(const char *data, size_t size);
void ISA_NAME(bench_write)(char *data, size_t size, bool stream);
void ISA_NAME(bench_copy)(char *data, size_t size, bool stream);

float ISA_NAME(bench_fma)(size_t flops)
{
	vf32 sums[SUMS] = { 0 }, x = vsplat(1e-3f), total = { 0 };

	for (size_t n = flops / ((size_t)2 * SUMS * VLEN); n; n--) {
		UNROLL
		for (int i = 0; i < SUMS; i++)
			sums[i] = vaccumulate(x, x, sums[i]);
	}
	UNROLL
	for (int i = 0; i < SUMS; i++)
		total += sums[i];
	return vsum(total);
}

float ISA_NAME(bench_read)(const char *data, size_t size)
{
	size_t band = size / STREAMS / VBYTES * VBYTES;
	vu32 seen = { 0 };

	for (size_t at = 0; at < band; at += VBYTES) {
		UNROLL
		for (size_t i = 0; i < STREAMS; i++)
			seen |= vload(data + i * band + at);
	}
	return vsum((vf32)seen);
}

/* Copies the bytes from offset @from, or if that is 0 writes zeros. */
static ALWAYS_INLINE void store(char *dst, size_t from, size_t size, bool stream)
{
	for (size_t at = 0; at + VBYTES <= size; at += VBYTES) {
		vu32 v = from ? vload(dst + from + at) : (vu32){ 0 };

		vput(dst + at, v, stream);
	}
	vstream_end();
}

void ISA_NAME(bench_write)(char *data, size_t size, bool stream)
{
	store(data, 0, size, stream);
}

void ISA_NAME(bench_copy)(char *data, size_t size, bool stream)
{
	size_t half = size / 2 / VBYTES * VBYTES;

	store(data, half, half, stream);
}
