// SPDX-License-Identifier: MIT
#include "core/plane.h"

#include <stdlib.h>
#include <string.h>

#include "core/util.h"

/* A transposing copy goes in squares this wide, so that both sides use whole cache lines. */
#define TILE 32
#define FEW_RUNS 4

/* Sixteen bytes, which the baseline of every 64-bit architecture handles at once. */
typedef uint16_t u16x8 __attribute__((vector_size(16)));

/* Every other element, as a convolution with a stride of two reads them. @count is at least 8. */
static ALWAYS_INLINE void copy_alternate(uint16_t *dst, const uint16_t *src, ptrdiff_t count)
{
	u16x8 a, b, v;

	for (ptrdiff_t i = 0; i + 8 < count; i += 8) {
		memcpy(&a, src + 2 * i, sizeof(a));
		memcpy(&b, src + 2 * i + 8, sizeof(b));
		v = __builtin_shufflevector(a, b, 0, 2, 4, 6, 8, 10, 12, 14);
		memcpy(dst + i, &v, sizeof(v));
	}
	/* The last eight, without reading past the last of them. */
	memcpy(&a, src + 2 * count - 16, sizeof(a));
	memcpy(&b, src + 2 * count - 9, sizeof(b));
	b = __builtin_shufflevector(b, (u16x8){ 0 }, 1, 2, 3, 4, 5, 6, 7, 8);
	v = __builtin_shufflevector(a, b, 0, 2, 4, 6, 8, 10, 12, 14);
	memcpy(dst + count - 8, &v, sizeof(v));
}

static ALWAYS_INLINE void copy_row(char *dst, ptrdiff_t dst_step, const char *src,
				   ptrdiff_t src_step, ptrdiff_t count, ptrdiff_t size)
{
	ptrdiff_t i = 0;

	if (dst_step == 1 && src_step == 1) {
		memcpy(dst, src, count * size);
		return;
	}
	if (size == 2 && dst_step == 1 && src_step == 2 && count >= 8) {
		copy_alternate((uint16_t *)dst, (const uint16_t *)src, count);
		return;
	}
	if (dst_step == 1 && !src_step) {
		char pattern[16];

		for (ptrdiff_t at = 0; at < 16; at += size)
			memcpy(pattern + at, src, size);
		for (; i + 16 / size <= count; i += 16 / size)
			memcpy(dst + i * size, pattern, 16);
	}
#pragma GCC unroll 4
	for (; i < count; i++)
		memcpy(dst + i * dst_step * size, src + i * src_step * size, size);
}

static ALWAYS_INLINE void copy_sized(struct qrt_plane dst, struct qrt_plane src, size_t rows,
				     size_t cols, size_t size)
{
	for (size_t row = 0; row < rows; row++)
		copy_row(qrt_plane_at(dst, row, 0, size).data, dst.stride[1],
			 qrt_plane_at(src, row, 0, size).data, src.stride[1], cols, size);
}

static void copy_rows(struct qrt_plane dst, struct qrt_plane src, size_t rows, size_t cols,
		      size_t size)
{
	switch (size) {
	case 1:
		copy_sized(dst, src, rows, cols, 1);
		break;
	case 2:
		copy_sized(dst, src, rows, cols, 2);
		break;
	case 4:
		copy_sized(dst, src, rows, cols, 4);
		break;
	case 8:
		copy_sized(dst, src, rows, cols, 8);
		break;
	default:
		copy_sized(dst, src, rows, cols, 16);
	}
}

/* Three rounds of interleaving rows i and i + 4 transpose eight rows. */
static void transpose_8x8(uint16_t *dst, ptrdiff_t dst_stride, const uint16_t *src,
			  ptrdiff_t src_stride)
{
	u16x8 rows[8], next[8];

#pragma GCC unroll 8
	for (int i = 0; i < 8; i++)
		memcpy(&rows[i], src + i * src_stride, sizeof(*rows));
#pragma GCC unroll 3
	for (int round = 0; round < 3; round++) {
#pragma GCC unroll 4
		for (int i = 0; i < 4; i++) {
			u16x8 a = rows[i], b = rows[i + 4];

			next[2 * i] = __builtin_shufflevector(a, b, 0, 8, 1, 9, 2, 10, 3, 11);
			next[2 * i + 1] = __builtin_shufflevector(a, b, 4, 12, 5, 13, 6, 14, 7, 15);
		}
		memcpy(rows, next, sizeof(rows));
	}
#pragma GCC unroll 8
	for (int i = 0; i < 8; i++)
		memcpy(dst + i * dst_stride, &rows[i], sizeof(*rows));
}

static void copy_tile(struct qrt_plane dst, struct qrt_plane src, size_t rows, size_t cols,
		      size_t size)
{
	if (size != 2 || dst.stride[1] != 1 || src.stride[0] != 1 || rows % 8 || cols % 8) {
		copy_rows(dst, src, rows, cols, size);
		return;
	}
	for (size_t row = 0; row < rows; row += 8)
		for (size_t col = 0; col < cols; col += 8)
			transpose_8x8(qrt_plane_at(dst, row, col, 2).data, dst.stride[0],
				      qrt_plane_at(src, row, col, 2).data, src.stride[1]);
}

/* Takes a destination whose columns are the nearer neighbours. */
static void copy_along_cols(struct qrt_plane dst, struct qrt_plane src, size_t rows, size_t cols,
			    size_t size)
{
	if (rows == 1 || !src.stride[0] || labs(src.stride[1]) <= labs(src.stride[0])) {
		copy_rows(dst, src, rows, cols, size);
		return;
	}
	for (size_t col = 0; col < cols; col += TILE)
		for (size_t row = 0; row < rows; row += TILE)
			copy_tile(qrt_plane_at(dst, row, col, size),
				  qrt_plane_at(src, row, col, size), MIN(TILE, rows - row),
				  MIN(TILE, cols - col), size);
}

void qrt_plane_copy(struct qrt_plane dst, struct qrt_plane src, size_t rows, size_t cols,
		    size_t size)
{
	/* Interleaving a few long runs, such as an image's colours, is fastest one run at a time. */
	bool few_runs = cols <= FEW_RUNS && rows >= TILE && src.stride[0] == 1;
	bool flip = cols == 1 || few_runs ||
		    (rows > 1 && labs(dst.stride[0]) < labs(dst.stride[1]));

	copy_along_cols(flip ? qrt_plane_transpose(dst) : dst,
			flip ? qrt_plane_transpose(src) : src, flip ? cols : rows,
			flip ? rows : cols, size);
}
