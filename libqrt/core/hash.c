// SPDX-License-Identifier: MIT
#include "core/hash.h"

#include <string.h>

#include "core/threads.h"

/* All of a piece of up to so many bytes is read, and about so many words of a larger one. */
#define WHOLE 8192
#define WORDS 128

#define LINE 64
#define TASK_PIECES 16

struct sample {
	const struct qrt_span *pieces;
	size_t count;
	_Atomic uint64_t hash;
};

uint64_t qrt_hash(uint64_t hash, const void *data, size_t size)
{
	for (size_t at = 0; at < size; at += sizeof(hash)) {
		uint64_t word = 0;

		memcpy(&word, (const char *)data + at, MIN(size - at, sizeof(word)));
		hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15) + 1;
		hash ^= hash >> 29;
		hash *= UINT64_C(0xbf58476d1ce4e5b9);
		hash ^= hash >> 32;
	}
	return hash;
}

/* Quicker than qrt_hash(), but the last word shows through. */
static uint64_t mix(uint64_t hash, const void *data, size_t size)
{
	uint64_t word = 0;

	memcpy(&word, data, size);
	return (hash << 7 | hash >> 57) * 5 + word;
}

static uint64_t mix_piece(uint64_t hash, struct qrt_span p)
{
	/* An odd number of words meets the columns of a matrix in turn. */
	size_t step = (p.size <= WHOLE ? 1 : (p.size / sizeof(hash) / WORDS) | 1) * sizeof(hash),
	       at;

	for (at = 0; at + sizeof(hash) <= p.size; at += step)
		hash = mix(hash, p.start + at, sizeof(hash));
	return at < p.size ? mix(hash, p.start + at, p.size - at) : hash;
}

/* The time goes to waiting for memory, since the last run has emptied the caches. */
static void sample_task(void *arg, size_t task, void *scratch)
{
	struct sample *s = arg;
	size_t end = MIN((task + 1) * TASK_PIECES, s->count);
	uint64_t hash = task;

	(void)scratch;
	for (size_t i = task * TASK_PIECES; i < end; i++)
		for (size_t at = 0; s->pieces[i].size <= WHOLE && at < s->pieces[i].size;
		     at += LINE)
			__builtin_prefetch(s->pieces[i].start + at, 0, 2);
	for (size_t i = task * TASK_PIECES; i < end; i++)
		hash = mix_piece(hash, s->pieces[i]);
	s->hash += qrt_hash(task, &hash, sizeof(hash));
}

enum qrt_status qrt_hash_sample(const struct qrt_span *pieces, size_t count, uint64_t *hash)
{
	struct sample s = { pieces, .count = count };
	enum qrt_status status = qrt_parallel(howmany(count, TASK_PIECES), sample_task, &s);

	*hash = s.hash;
	return status;
}
