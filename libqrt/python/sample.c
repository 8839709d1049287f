// SPDX-License-Identifier: MIT
/* A quick way to notice that weights were overwritten: a hash of a sample of their memory. */
#include "python/qpy.h"

#include "core/threads.h"

/* All of a piece of up to so many bytes is read, and about so many words of a larger one. */
#define WHOLE 8192
#define WORDS 128

#define LINE 64
#define TASK_PIECES 16

struct piece {
	const char *data;
	size_t size;
};

struct sample {
	struct piece *pieces;
	size_t count;
	_Atomic uint64_t hash;
};

static uint64_t mix(uint64_t hash, const void *data, size_t size)
{
	uint64_t word = 0;

	memcpy(&word, data, size);
	return (hash << 7 | hash >> 57) * 5 + word;
}

static uint64_t mix_piece(uint64_t hash, struct piece p)
{
	/* An odd number of words meets the columns of a matrix in turn. */
	size_t step = (p.size <= WHOLE ? 1 : (p.size / sizeof(hash) / WORDS) | 1) * sizeof(hash),
	       at;

	for (at = 0; at + sizeof(hash) <= p.size; at += step)
		hash = mix(hash, p.data + at, sizeof(hash));
	return at < p.size ? mix(hash, p.data + at, p.size - at) : hash;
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
			__builtin_prefetch(s->pieces[i].data + at, 0, 2);
	for (size_t i = task * TASK_PIECES; i < end; i++)
		hash = mix_piece(hash, s->pieces[i]);
	s->hash += hash * (2 * task + 1);
}

static int read_pieces(struct sample *s, PyObject *addresses, PyObject *sizes)
{
	for (size_t i = 0; i < s->count; i++) {
		struct piece *p = &s->pieces[i];

		p->data = PyLong_AsVoidPtr(PyList_GetItem(addresses, i));
		p->size = PyLong_AsSize_t(PyList_GetItem(sizes, i));
		if (!p->data && p->size && !PyErr_Occurred())
			PyErr_SetString(PyExc_TypeError, "a weight has no memory behind it");
		if (PyErr_Occurred())
			return -1;
	}
	return 0;
}

/* A list of addresses, and a list of as many sizes. */
QPY_FUNCTION(sample_memory, 2)
{
	Py_ssize_t count = PyList_Size(args[0]);
	struct sample s = { .count = count };
	int failed;

	if (count < 0)
		return NULL;
	s.pieces = calloc(count + 1, sizeof(*s.pieces));
	if (!s.pieces)
		return PyErr_NoMemory();
	failed = read_pieces(&s, args[0], args[1]) ||
		 QPY_RUN(qrt_parallel(howmany(s.count, TASK_PIECES), sample_task, &s));
	free(s.pieces);
	return failed ? NULL : PyLong_FromUnsignedLongLong(s.hash);
}
