// SPDX-License-Identifier: MIT
#include "io/mirror.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "core/error.h"

#define PIECE ((size_t)16 << 10)
#define MAX_HELD ((size_t)8 << 20)

/* The flags follow the bytes, so that one call forgets both. */
static size_t mapping_size(const struct qrt_mirror *mirror)
{
	return mirror->input->size + howmany(mirror->input->size, PIECE);
}

enum qrt_status qrt_mirror_open(struct qrt_mirror *mirror, const struct qrt_input *input)
{
	uint8_t *start = input->data;

	*mirror = (struct qrt_mirror){ .input = input };
	if (!input->size)
		return QRT_OK;
	if (input->on_disk) {
		start = mmap(NULL, mapping_size(mirror), PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
		if (start == MAP_FAILED)
			return qrt_fail_memory(input->size);
		madvise(start, mapping_size(mirror), MADV_NOHUGEPAGE);
		mirror->present = start + input->size;
	}
	mirror->start = start;
	mirror->end = start + input->size;
	return QRT_OK;
}

void qrt_mirror_close(struct qrt_mirror *mirror)
{
	if (mirror->present)
		munmap((void *)mirror->start, mapping_size(mirror));
	mirror->present = NULL;
}

void qrt_mirror_fetch(struct qrt_mirror *mirror, const uint8_t *at, size_t size)
{
	size_t first, end;

	if (!mirror->present || !size)
		return;
	if (mirror->forgets && mirror->held > MAX_HELD) {
		madvise((void *)mirror->start, mapping_size(mirror), MADV_DONTNEED);
		mirror->held = 0;
	}
	first = at - mirror->start;
	end = MIN(first + size, mirror->input->size);
	for (first -= first % PIECE; first < end && !mirror->status; first += PIECE) {
		if (mirror->present[first / PIECE])
			continue;
		mirror->status = qrt_input_read(mirror->input, first,
						(void *)(mirror->start + first),
						MIN(PIECE, mirror->input->size - first));
		if (mirror->status)
			snprintf(mirror->failure, sizeof(mirror->failure), "%s",
				 qrt_error_message());
		mirror->present[first / PIECE] = true;
		mirror->held += PIECE;
	}
}

enum qrt_status qrt_mirror_check(const struct qrt_mirror *mirror, enum qrt_status status)
{
	return mirror->status ? qrt_fail(mirror->status, "%s", mirror->failure) : status;
}

enum qrt_status qrt_mirror_copy(struct qrt_mirror *mirror, const uint8_t *at, void *data,
				size_t size)
{
	if (size >= PIECE)
		return qrt_input_read(mirror->input, at - mirror->start, data, size);
	qrt_mirror_fetch(mirror, at, size);
	memcpy(data, at, size);
	return qrt_mirror_check(mirror, QRT_OK);
}
