// SPDX-License-Identifier: MIT
/* sf16's add, sub, mul and div on all 2^32 pairs, values and counts, on each instruction set. */
#include <err.h>
#include <qrt/qrt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../unit/sf16_oracle.h"

#define CODES (2 * ONE)

static int16_t add(int a, int b, struct tally *tally)
{
	return oracle_clamp(a + b, tally);
}

static int16_t sub(int a, int b, struct tally *tally)
{
	return oracle_clamp(a - b, tally);
}

static int16_t mul(int a, int b, struct tally *tally)
{
	return oracle_clamp(oracle_round(a * b, ONE), tally);
}

static const struct op {
	const char *name;
	typeof(qrt_fixed_add) *call;
	int16_t (*oracle)(int a, int b, struct tally *tally);
} ops[] = {
	{ "add", qrt_fixed_add, add }, { "sub", qrt_fixed_sub, sub },
	{ "mul", qrt_fixed_mul, mul }, { "div", qrt_fixed_div, oracle_div },
	{ NULL, NULL, NULL },
};

static void check(enum qrt_status status)
{
	if (status)
		errx(EXIT_FAILURE, "%s", qrt_error_message());
}

static struct qrt_fixed *every_code(struct qrt_context *context)
{
	static int16_t codes[CODES];
	struct qrt_tensor *tensor;
	struct qrt_fixed *array;

	for (int i = 0; i < CODES; i++)
		codes[i] = (int16_t)(i - ONE);
	check(qrt_tensor_wrap(codes, QRT_SF16, 1, (int64_t[]){ CODES }, NULL, &tensor));
	check(qrt_fixed_create(context, tensor, &array, NULL));
	qrt_tensor_release(tensor);
	return array;
}

/* Every first operand with the second operand @b. */
static bool row_is_right(struct qrt_context *context, const struct op *op,
			 const struct qrt_fixed *all, int b)
{
	struct qrt_config config = { sizeof(config), .invalid = QRT_POLICY_IGNORE,
				     .divide = QRT_POLICY_IGNORE, .over = QRT_POLICY_IGNORE };
	struct qrt_fixed_status status = { .size = sizeof(status) };
	struct qrt_fixed *second, *out;
	const struct qrt_tensor *got;
	struct tally truth = { 0 };
	static int16_t want[CODES];
	bool right = true;

	for (int i = 0; i < CODES; i++)
		want[i] = op->oracle(i - ONE, b, &truth);
	check(qrt_fixed_view(all, b + ONE, 0, NULL, NULL, &second));
	for (size_t isa = 0; right && qrt_config_get_isa(isa); isa++) {
		config.isa = qrt_config_get_isa(isa);
		check(qrt_config_set(&config));
		check(op->call(context, all, second, &out, &status));
		check(qrt_fixed_get_codes(out, &got));
		right = !memcmp(qrt_tensor_get_data(got), want, sizeof(want)) &&
			status.saturated == truth.saturated && status.div0 == truth.div0 &&
			status.invalid == truth.invalid;
		qrt_fixed_release(out);
	}
	if (!right)
		printf("%s is wrong on %s where b is %d\n", op->name, config.isa, b);
	qrt_fixed_release(second);
	return right;
}

int main(void)
{
	struct qrt_context *context;
	int passed = 0, failed = 0;
	struct qrt_fixed *all;

	check(qrt_context_open("emu", NULL, &context));
	all = every_code(context);
	for (const struct op *op = ops; op->name; op++) {
		int b = -ONE;

		while (b < ONE && row_is_right(context, op, all, b))
			b++;
		printf("%s: %lld pairs agree\n", op->name, (long long)(b + ONE) * CODES);
		fflush(stdout);
		passed += b == ONE;
		failed += b < ONE;
	}
	qrt_fixed_release(all);
	qrt_context_close(context);
	printf("%d passed, %d failed\n", passed, failed);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
