/* SPDX-License-Identifier: MIT */
/* Turns bytes, a fuzzer's or random ones, into numbers and commands that sit near the limits. */
#ifndef TESTS_DRAW_H
#define TESTS_DRAW_H

#include <qnpu_validate.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Gives @data, and then a random stream if @seed is nonzero, or else zeros. */
struct source {
	const uint8_t *data;
	size_t size;
	uint64_t seed;
};

uint8_t draw_byte(struct source *source);
uint64_t draw_bytes(struct source *source, unsigned int count);
/* Mostly up to @typical; else near a power of two, of either sign; or anything. */
uint64_t draw_number(struct source *source, uint64_t typical);
/* Now and then, overwrites a byte or two. */
void draw_damage(struct source *source, void *data, size_t size);

typedef enum qnpu_cmd_error (*validate_fn)(struct qnpu_validator *v, const struct qnpu_cmd *cmd);

/*
 * Picks an opcode, and draws again whatever part @validate objects to, for a while. So it knows no
 * opcode's rules. Returns whether the command was accepted. It leaves @v as it was.
 */
bool draw_command(struct source *source, const struct qnpu_validator *v, validate_fn validate,
		  struct qnpu_cmd *cmd);

#endif /* TESTS_DRAW_H */
