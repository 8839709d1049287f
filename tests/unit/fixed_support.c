// SPDX-License-Identifier: MIT
#include "fixed_support.h"

#include <inttypes.h>

#include "core/tensor.h"

int place_count(void)
{
	return backend_count() + (testing_card() ? 0 : 2);
}

struct qrt_context *place_open(int place)
{
	if (place < backend_count())
		return backend_open(place);
	return device_open(place == backend_count() ? "emu-noflags" : "host");
}

bool counts_events(struct qrt_context *context)
{
	struct qrt_device_info info = { .size = sizeof(info) };

	expect_ok(qrt_context_get_info(context, &info));
	return !info.caps || info.caps & QRT_CAP_EVENTS;
}

void set_policies(enum qrt_policy preflight, enum qrt_policy others)
{
	struct qrt_config config = { .size = sizeof(config) };

	expect_ok(qrt_config_get(&config));
	config.preflight = preflight;
	config.invalid = others;
	config.divide = others;
	config.over = others;
	expect_ok(qrt_config_set(&config));
}

struct qrt_fixed *fixed_of(struct qrt_context *context, size_t rank, const int64_t *shape,
			   const int16_t *codes)
{
	struct qrt_tensor *tensor = NULL;
	struct qrt_fixed *array = NULL;

	expect_ok(qrt_tensor_wrap((void *)codes, QRT_SF16, rank, shape, NULL, &tensor));
	expect_ok(qrt_fixed_create(context, tensor, &array, NULL));
	qrt_tensor_release(tensor);
	return array;
}

struct qrt_fixed *fixed_random(struct qrt_context *context, size_t rank, const int64_t *shape,
			       enum layout layout, int low, int high)
{
	struct qrt_tensor *model = tensor_new(QRT_SF16, rank, shape, layout);
	struct qrt_span span = qrt_tensor_span(model);
	int16_t *codes = (int16_t *)span.start;
	struct qrt_fixed *flat, *view = NULL;

	for (size_t i = 0; i < span.size / 2; i++) {
		int kind = random_between(0, 31);

		codes[i] = kind > 1 ? random_between(low, high) : kind ? low : high;
	}
	flat = fixed_of(context, SHAPE(span.size / 2), codes);
	expect_ok(qrt_fixed_view(flat, (int16_t *)model->data - codes, rank, shape, model->strides,
				 &view));
	qrt_fixed_release(flat);
	qrt_tensor_release(model);
	return view;
}

const struct qrt_tensor *codes_of(const struct qrt_fixed *array)
{
	const struct qrt_tensor *codes = NULL;

	expect_ok(qrt_fixed_get_codes(array, &codes));
	return codes;
}

int code_at(const struct qrt_fixed *array, size_t index)
{
	return *(int16_t *)tensor_at(codes_of(array), index);
}

void trial_fill(struct trial *t, int64_t rows, int64_t cols, int64_t depth, const int range[3][2])
{
	int inputs = t->op == FMA || t->op == ADDMM ? 3 : t->op == SQRT || t->op == SUM ? 1 : 2;
	int64_t shapes[3][2] = { { rows, cols }, { rows, cols }, { rows, cols } };

	if (t->op >= SUM) {
		shapes[0][1] = depth;
		shapes[1][0] = depth;
	}
	for (int i = 0; i < inputs; i++)
		t->in[i] = fixed_random(t->context, 2, shapes[i],
					random_between(0, LAYOUT_COUNT - 1), range[i][0],
					range[i][1]);
}

enum qrt_status trial_run(struct trial *t)
{
	static typeof(qrt_fixed_add) *const binary[FIXED_OPS] = {
		[ADD] = qrt_fixed_add, [SUB] = qrt_fixed_sub, [MUL] = qrt_fixed_mul,
		[DIV] = qrt_fixed_div, [DOT] = qrt_fixed_dot, [MATMUL] = qrt_fixed_matmul,
	};

	qrt_fixed_release(t->out);
	t->out = NULL;
	t->status = (struct qrt_fixed_status){ .size = sizeof(t->status) };
	switch (t->op) {
	case FMA:
		return qrt_fixed_fma(t->context, t->in[0], t->in[1], t->in[2], &t->out, &t->status);
	case SQRT:
		return qrt_fixed_sqrt(t->context, t->in[0], &t->out, &t->status);
	case SUM:
		return qrt_fixed_sum(t->context, t->in[0], 1 << 1, &t->out, &t->status);
	case ADDMM:
		return qrt_fixed_addmm(t->context, t->in[2], t->in[0], t->in[1], &t->out,
				       &t->status);
	default:
		return binary[t->op](t->context, t->in[0], t->in[1], &t->out, &t->status);
	}
}

static int16_t elementwise(struct trial *t, size_t i)
{
	int a = code_at(t->in[0], i), b = t->in[1] ? code_at(t->in[1], i) : 0;
	int c = t->in[2] ? code_at(t->in[2], i) : 0;

	switch (t->op) {
	case ADD:
		return oracle_clamp(a + b, &t->truth);
	case SUB:
		return oracle_clamp(a - b, &t->truth);
	case DIV:
		return oracle_div(a, b, &t->truth);
	case SQRT:
		return oracle_sqrt(a, &t->truth);
	default:
		return oracle_clamp(oracle_round(a * b, ONE) + c, &t->truth);
	}
}

static int16_t reduction(struct trial *t, int64_t i, int64_t cols)
{
	const struct qrt_tensor *a = codes_of(t->in[0]), *b = t->in[1] ? codes_of(t->in[1]) : NULL;
	const int16_t *row = (int16_t *)a->data + i / cols * a->strides[0];
	const int16_t *col = b ? (int16_t *)b->data + i % cols * b->strides[1] : NULL;
	__int128 sum = 0;

	for (int64_t k = 0; k < a->shape[1]; k++)
		sum += row[k * a->strides[1]] * (b ? col[k * b->strides[0]] : ONE);
	return oracle_clamp(oracle_round(sum, ONE) + (t->in[2] ? code_at(t->in[2], i) : 0),
			    &t->truth);
}

void trial_expect(struct trial *t)
{
	const struct qrt_tensor *a = codes_of(t->in[0]);
	int64_t cols = t->op > SUM ? codes_of(t->in[1])->shape[1] : 1;
	size_t count = t->op >= SUM ? (size_t)(a->shape[0] * cols) : qrt_tensor_get_count(a);

	t->truth = (struct tally){ 0 };
	expect(!t->out || qrt_tensor_get_count(codes_of(t->out)) == count, "the shape is wrong");
	for (size_t i = 0; i < count; i++) {
		int want = t->op >= SUM ? reduction(t, i, cols) : elementwise(t, i);

		expect(!t->out || code_at(t->out, i) == want,
		       "op %d: element %zu of %zu is %d, not %d", t->op, i, count,
		       code_at(t->out, i), want);
	}
}

void trial_check(struct trial *t)
{
	const struct qrt_fixed_status *s = &t->status;

	expect_ok(trial_run(t));
	trial_expect(t);
	expect(s->exact || !counts_events(t->context), "op %d: the count is not exact", t->op);
	expect(s->exact ? s->saturated == t->truth.saturated : s->saturated >= t->truth.saturated,
	       "op %d: saturated is %" PRIu64 " for %" PRIu64, t->op, s->saturated,
	       t->truth.saturated);
	expect(s->div0 == t->truth.div0 && s->invalid == t->truth.invalid,
	       "op %d: div0 and invalid are %" PRIu64 " and %" PRIu64, t->op, s->div0, s->invalid);
	trial_release(t);
}

void trial_release(struct trial *t)
{
	for (size_t i = 0; i < ARRAY_SIZE(t->in); i++) {
		qrt_fixed_release(t->in[i]);
		t->in[i] = NULL;
	}
	qrt_fixed_release(t->out);
	t->out = NULL;
}
