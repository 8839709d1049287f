// SPDX-License-Identifier: MIT
/* einsum expressions. What is accepted, and what it means, is as in numpy. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "core/error.h"
#include "ops/linalg/problem.h"

#define ASCII 128
/* A message quotes this much of the expression on either side of a fault. */
#define QUOTED 60

/* The subscripts of one tensor. */
struct subscripts {
	const char *start;
	const char *letter[QRT_MAX_RANK];
	size_t letters;
	bool ellipsis;
	size_t before; /* letters before the ellipsis */
};

struct parser {
	const char *expr, *at;
	const struct qrt_tensor *const *inputs;
	struct qrt_problem *problem;
	size_t broadcast; /* axes in the longest ellipsis; they are the first labels */
	struct {
		uint8_t uses, label;
	} letter[ASCII];
};

/* Puts the place of the fault before the message. Messages are one line, so a mark goes in it. */
static void point_at(const struct parser *p, const char *at)
{
	size_t index = at - p->expr, before = MIN(index, QUOTED);
	char text[2 * QUOTED + 1] = { 0 };

	memcpy(text, at - before, before + strnlen(at, QUOTED));
	for (char *c = text; *c; c++)
		if ((unsigned char)*c >= ASCII)
			*c = '?';
	qrt_error_set("expr, at index %zu (\"%.*s[%.1s]%s\"): %s", index, (int)before, text,
		      text + before, text + before + !!*at, qrt_error_message());
}

#define fail_at(p, at, status, ...) (qrt_error_set(__VA_ARGS__), point_at(p, at), (status))

static bool is_letter(char c)
{
	return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

static bool at_arrow(const struct parser *p)
{
	return p->at[0] == '-' && p->at[1] == '>';
}

static enum qrt_status fail_character(const struct parser *p)
{
	char c = *p->at;

	if (c == '.')
		return fail_at(p, p->at, QRT_ERR_ARGUMENT, "'.' is not part of an ellipsis");
	if (c == '-' || c == '>')
		return fail_at(p, p->at, QRT_ERR_ARGUMENT, "'%c' is not part of '->'", c);
	if (c > ' ' && c <= '~')
		return fail_at(p, p->at, QRT_ERR_ARGUMENT, "'%c' is no label; labels are letters",
			       c);
	return fail_at(p, p->at, QRT_ERR_ARGUMENT,
		       "byte 0x%02x is no label; labels are ASCII letters", (unsigned char)c);
}

/* Reads up to a comma, an arrow or the end. */
static enum qrt_status scan(struct parser *p, struct subscripts *s)
{
	s->start = p->at;
	s->letters = 0;
	s->ellipsis = false;
	s->before = QRT_MAX_RANK;
	for (; *p->at && *p->at != ',' && !at_arrow(p); p->at++) {
		if (is_letter(*p->at)) {
			if (s->letters == QRT_MAX_RANK)
				return fail_at(p, p->at, QRT_ERR_LIMIT,
					       "a tensor has at most %d axes", QRT_MAX_RANK);
			s->letter[s->letters++] = p->at;
		} else if (!strncmp(p->at, "...", 3)) {
			if (s->ellipsis)
				return fail_at(p, p->at, QRT_ERR_ARGUMENT,
					       "a tensor has at most one ellipsis");
			s->ellipsis = true;
			s->before = s->letters;
			p->at += 2;
		} else if (*p->at != ' ') {
			return fail_character(p);
		}
	}
	return QRT_OK;
}

static enum qrt_status scan_inputs(struct parser *p, struct subscripts s[], size_t count)
{
	for (size_t i = 0; i < count; i++) {
		enum qrt_status status = scan(p, &s[i]);

		if (status)
			return status;
		if ((*p->at == ',') != (i + 1 < count))
			return fail_at(p, p->at, QRT_ERR_ARGUMENT,
				       "there are %zu operands, but subscripts for %s", count,
				       *p->at == ',' ? "more" : "fewer");
		p->at += *p->at == ',';
	}
	for (size_t i = 0; i < count; i++) {
		size_t rank = p->inputs[i]->rank;

		if (s[i].letters > rank || (s[i].letters < rank && !s[i].ellipsis))
			return fail_at(p, s[i].letters > rank ? s[i].letter[rank] : s[i].start,
				       QRT_ERR_SHAPE, "%s has shape %s, but %zu label%s",
				       qrt_operand_name(i), qrt_tensor_text(p->inputs[i]),
				       s[i].letters, s[i].letters == 1 ? "" : "s");
		p->broadcast = MAX(p->broadcast, rank - s[i].letters);
	}
	return QRT_OK;
}

static enum qrt_status fail_extents(const char *letter, size_t first, int64_t first_extent,
				    size_t second, int64_t second_extent)
{
	char what[sizeof("an axis of '...'")] = "an axis of '...'";

	if (letter)
		snprintf(what, sizeof(what), "label '%c'", *letter);
	return qrt_fail(QRT_ERR_SHAPE, "%s has extent %" PRId64 " in %s but %" PRId64 " in %s",
			what, first_extent, qrt_operand_name(first), second_extent,
			qrt_operand_name(second));
}

static size_t use_letter(struct parser *p, unsigned char c)
{
	if (!p->letter[c].uses++)
		p->letter[c].label = qrt_problem_add_label(p->problem);
	return p->letter[c].label;
}

static enum qrt_status bind_input(struct parser *p, const struct subscripts *s, size_t input)
{
	const struct qrt_tensor *t = p->inputs[input];
	struct qrt_problem *problem = p->problem;
	size_t hidden = t->rank - s->letters, next = 0;

	problem->input[input].rank = t->rank;
	for (size_t axis = 0; axis < t->rank; axis++) {
		bool named = axis < s->before || axis >= s->before + hidden;
		/* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): s->letters are named */
		const char *letter = named ? s->letter[next++] : NULL;
		size_t label = letter ? use_letter(p, *letter) :
					p->broadcast - hidden + axis - s->before;

		/* Within one tensor, a label takes the diagonal, and 1 does not broadcast. */
		for (size_t other = 0; other < axis; other++)
			if (problem->input[input].label[other] == label &&
			    t->shape[other] != t->shape[axis])
				return fail_extents(letter, input, t->shape[other], input,
						    t->shape[axis]);
		if (!qrt_problem_bind(problem, input, axis, label, t->shape[axis]))
			return fail_extents(letter, __builtin_ctz(problem->users[label]),
					    problem->extent[label], input, t->shape[axis]);
	}
	return QRT_OK;
}

static enum qrt_status check_rank(size_t rank)
{
	if (rank > QRT_MAX_RANK)
		return qrt_fail(QRT_ERR_LIMIT, "the result would have %zu axes; the limit is %d",
				rank, QRT_MAX_RANK);
	return QRT_OK;
}

static void keep_ellipsis(struct parser *p)
{
	for (size_t label = 0; label < p->broadcast; label++)
		qrt_problem_keep(p->problem, label);
}

/* The ellipsis, and then the letters that occur once, in the order of ASCII. */
static enum qrt_status implicit_result(struct parser *p)
{
	size_t rank = p->broadcast;

	for (int c = 'A'; c <= 'z'; c++)
		rank += p->letter[c].uses == 1;
	if (check_rank(rank))
		return QRT_ERR_LIMIT;
	keep_ellipsis(p);
	for (int c = 'A'; c <= 'z'; c++)
		if (p->letter[c].uses == 1)
			qrt_problem_keep(p->problem, p->letter[c].label);
	return QRT_OK;
}

static enum qrt_status explicit_result(struct parser *p)
{
	const struct qrt_term *result = &p->problem->result;
	enum qrt_status status;
	struct subscripts s;

	p->at += strlen("->");
	status = scan(p, &s);
	if (status)
		return status;
	if (*p->at)
		return fail_at(p, p->at, QRT_ERR_ARGUMENT, "there is only one result");
	if (p->broadcast && !s.ellipsis)
		return fail_at(p, s.start, QRT_ERR_SHAPE,
			       "the operands have axes in '...', so the result needs one too");
	if (check_rank(s.letters + p->broadcast))
		return QRT_ERR_LIMIT;

	for (size_t i = 0; i < s.letters; i++) {
		unsigned char c = *s.letter[i];

		if (i == s.before)
			keep_ellipsis(p);
		if (!p->letter[c].uses)
			return fail_at(p, s.letter[i], QRT_ERR_ARGUMENT,
				       "label '%c' is in no operand", c);
		if (memchr(result->label, p->letter[c].label, result->rank))
			return fail_at(p, s.letter[i], QRT_ERR_ARGUMENT,
				       "label '%c' is in the result twice", c);
		qrt_problem_keep(p->problem, p->letter[c].label);
	}
	if (s.before == s.letters)
		keep_ellipsis(p);
	return QRT_OK;
}

enum qrt_status qrt_problem_parse(struct qrt_problem *problem, const char *expr,
				  const struct qrt_tensor *const inputs[], size_t count)
{
	struct parser p = { .expr = expr, .at = expr, .inputs = inputs, .problem = problem };
	struct subscripts s[QRT_LINALG_INPUTS];
	enum qrt_status status = scan_inputs(&p, s, count);

	if (status)
		return status;
	*problem = (struct qrt_problem){ .inputs = count };
	while (problem->labels < p.broadcast)
		qrt_problem_add_label(problem);
	for (size_t i = 0; i < count && !status; i++)
		status = bind_input(&p, &s[i], i);
	if (status)
		return status;
	return *p.at ? explicit_result(&p) : implicit_result(&p);
}
