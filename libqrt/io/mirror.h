/* SPDX-License-Identifier: MIT */
/*
 * A file that a parser can point into, as if it were mapped. It has addresses for all of its bytes,
 * but holds only those that were fetched; the others read as zero.
 */
#ifndef QRT_IO_MIRROR_H
#define QRT_IO_MIRROR_H

#include "io/file.h"

struct qrt_mirror {
	const struct qrt_input *input;
	const uint8_t *start, *end;
	uint8_t *present; /* a flag for each piece; NULL if the input is in memory anyway */
	/* With this, a fetch may undo all those before it, so that any file needs little memory. */
	bool forgets;
	size_t held; /* bytes */
	enum qrt_status status; /* of the first fetch that failed, after which none is tried */
	char failure[128];
};

/* @input must outlive the mirror, which may be closed even if this fails. */
enum qrt_status qrt_mirror_open(struct qrt_mirror *mirror, const struct qrt_input *input);
void qrt_mirror_close(struct qrt_mirror *mirror);

/* Brings in @size bytes, or as many as the file has from @at on. */
void qrt_mirror_fetch(struct qrt_mirror *mirror, const uint8_t *at, size_t size);

/* Gives the failure of a fetch, if one failed, and otherwise @status, which that may have caused. */
enum qrt_status qrt_mirror_check(const struct qrt_mirror *mirror, enum qrt_status status);

/* Copies bytes that need not have been fetched. A long run does not pass through the mirror. */
enum qrt_status qrt_mirror_copy(struct qrt_mirror *mirror, const uint8_t *at, void *data,
				size_t size);

#endif /* QRT_IO_MIRROR_H */
