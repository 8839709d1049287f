/* SPDX-License-Identifier: MIT */
/* A conformance vector: one command, and what it must do to memory. See docs/rtl.md. */
#ifndef QRT_TOOL_VECTOR_H
#define QRT_TOOL_VECTOR_H

#include <qnpu_validate.h>

#include "common/cli.h"

#define VECTOR_SEED 1

/* How an operand lies in its buffer. */
enum layout {
	DENSE,
	TRANSPOSED,
	MIRRORED, /* both strides are negative, and leave gaps */
	BROADCAST, /* every row is the first */
	IN_PLACE, /* it is the output too */
};

enum values {
	ORDINARY,
	QUIET, /* small enough that a long sf16 sum seldom saturates */
	EDGES, /* zeros, limits, ties, infinities and NaNs */
};

/* What a vector is made from. */
struct recipe {
	const char *stage; /* of the self-test; a stage's recipes stand together */
	const char *name;
	struct qnpu_cmd cmd; /* but for its operands */
	struct {
		enum qnpu_dtype dtype;
		enum layout layout;
	} operand[QNPU_ALL_OPERANDS];
	enum values values;
};

/* Ends with a NULL name. */
extern const struct recipe recipes[];

/* What a device needs in order to run it. */
uint32_t recipe_caps(const struct recipe *recipe);

/* These two are rows of the files too. An address is an offset in the vector's memory. */
struct vector_slot {
	uint64_t address, size, flags;
};

/* An output element that may hold any number from @low to @high, which are bits of @dtype. */
struct tolerance {
	uint64_t address, dtype, low, high;
};

struct vector {
	struct qnpu_cmd cmd;
	size_t slot_count;
	struct vector_slot slots[QNPU_REF_MAX_SLOTS];
	size_t size; /* of the memory */
	uint8_t *before, *after;
	size_t tolerance_count;
	struct tolerance *tolerances;
	uint64_t events[QNPU_MAX_EVENTS];
};

/*
 * With @analog, the inputs keep within that multiplier's range and the tolerances allow for its
 * errors; its tcos table stands for the cosine. Returns false if memory runs out. Call vector_free() either way.
 */
bool vector_make(struct vector *v, const struct recipe *recipe, uint64_t seed,
		 const struct qrt_analog_params *analog);
void vector_free(struct vector *v);

/* Fills in what the command must give, from docs/card.md alone: it shares no code with libqrt. */
void vector_solve(struct vector *v, const struct qrt_analog_params *analog);

uint64_t vector_address(const struct vector *v, int operand, int64_t matrix, int64_t row,
			int64_t col);

static inline uint64_t vector_results(const struct vector *v)
{
	return (uint64_t)v->cmd.rows * v->cmd.cols * (v->cmd.batch ? v->cmd.batch : 1);
}

uint64_t element_bits(const uint8_t *memory, uint64_t address, uint32_t dtype);
double element_value(uint64_t bits, uint32_t dtype);

#define VERDICT_SIZE 1024

/* Each returns whether a device's results are right, and if not says what is wrong. */
bool memory_is_right(const struct vector *v, const uint8_t *got, char verdict[VERDICT_SIZE]);
bool events_are_right(const uint64_t *want, const uint64_t *got, char verdict[VERDICT_SIZE]);

#endif /* QRT_TOOL_VECTOR_H */
