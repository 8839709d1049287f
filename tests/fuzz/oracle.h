/* SPDX-License-Identifier: MIT */
/* The size rules of qnpu_cmd.h a second time, in 128-bit arithmetic that cannot wrap. */
#ifndef TESTS_ORACLE_H
#define TESTS_ORACLE_H

#include <qnpu_validate.h>
#include <stdio.h>
#include <stdlib.h>

/* Unlike assert(), never compiled out. */
#define require(condition) ((condition) ? (void)0 : broken(__FILE__, __LINE__, #condition))

static inline _Noreturn void broken(const char *file, int line, const char *condition)
{
	fprintf(stderr, "%s:%d: does not hold: %s\n", file, line, condition);
	abort();
}

/* qnpu_cmd_validate(), but it aborts if that accepts or refuses a command against the rules. */
enum qnpu_cmd_error oracle_validate(struct qnpu_validator *v, const struct qnpu_cmd *cmd);

#endif /* TESTS_ORACLE_H */
