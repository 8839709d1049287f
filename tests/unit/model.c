// SPDX-License-Identifier: MIT
/* A model's run, besides its results: its allocations, its plans and where its values lie. */
#include <stdlib.h>
#include <string.h>

#include "allocations.h"
#include "device/context.h"
#include "graph/graph.h"
#include "support.h"

#define WIDTH 24

static int add_value(struct qrt_graph *graph, const char *name)
{
	int value;

	expect_ok(qrt_graph_add_value(graph, name, &value));
	return value;
}

static int add_port(struct qrt_graph *graph, bool output, int value)
{
	static const char *const no_names[] = { "", "" };
	static const int64_t shape[] = { -1, WIDTH };
	struct qrt_port port = {
		{ sizeof(port.about), graph->values[value].name, QRT_FLOAT32, 0, 2, shape,
		  no_names },
		value,
	};

	expect_ok(qrt_graph_add_port(graph, output, &port));
	return value;
}

/* @b is QRT_NO_VALUE for one input. */
static int add_node(struct qrt_graph *graph, const char *name, const char *type, int a, int b)
{
	static const int64_t zero;
	static const struct qrt_attribute axis = { "axis", QRT_ATTRIBUTE_INTS, 1, .ints = &zero };
	int *values = qrt_graph_alloc(graph, 3, sizeof(*values));
	struct qrt_node node = { name, type, 17, 2, 1, 1, values, values + 2, .attributes = &axis };

	values[0] = a;
	values[1] = b;
	values[2] = add_value(graph, name);
	expect_ok(qrt_graph_add_node(graph, &node));
	return values[2];
}

/* present = concat(past, abs(x @ I)), and y = -present. */
static struct qrt_model *make_model(struct qrt_context *context)
{
	struct qrt_model *model = NULL;
	struct qrt_graph *graph;
	int x, past, w, present;

	expect_ok(qrt_graph_create(&graph));
	x = add_port(graph, false, add_value(graph, "x"));
	past = add_port(graph, false, add_value(graph, "past"));
	w = add_value(graph, "w");
	expect_ok(qrt_graph_make_constant(graph, w, QRT_FLOAT32, SHAPE(WIDTH, WIDTH)));
	for (int i = 0; i < WIDTH * WIDTH; i++)
		((float *)graph->values[w].constant->data)[i] = i % (WIDTH + 1) ? 0 : 1;
	x = add_node(graph, "abs", "Abs", add_node(graph, "product", "MatMul", x, w), QRT_NO_VALUE);
	present = add_node(graph, "present", "Concat", past, x);
	add_port(graph, true, add_node(graph, "y", "Neg", present, QRT_NO_VALUE));
	add_port(graph, true, present);
	expect_ok(qrt_model_from_graph(context, graph, &model));
	return model;
}

static uint64_t plans_of(struct qrt_model *model)
{
	struct qrt_model_report report = { .size = sizeof(report) };

	expect_ok(qrt_model_get_report(model, &report));
	return report.plans;
}

START_TEST(a_second_run_allocates_nothing)
{
	struct qrt_context *context = backend_open(_i);
	struct qrt_model *model = make_model(context);
	struct qrt_tensor *x = tensor_random(QRT_BFLOAT16, SHAPE(3, WIDTH), LAYOUT_TRANSPOSED);
	struct qrt_tensor *past = tensor_random(QRT_FLOAT32, SHAPE(2, WIDTH), LAYOUT_SPARSE);
	const struct qrt_tensor *inputs[] = { x, past };
	struct qrt_tensor *outputs[2] = { NULL };
	uint64_t allocated;

	qrt_context_close(context);
	expect_ok(qrt_model_run(model, inputs, NULL, outputs));
	element_set(tensor_at(x, 0), QRT_BFLOAT16, -7);
	allocated = allocations();
	expect_ok(qrt_model_run(model, inputs, NULL, outputs));
	ck_assert_uint_eq(allocations(), allocated);
	ck_assert_double_eq(tensor_get(outputs[0], 2 * WIDTH), -7);
	ck_assert_uint_eq(plans_of(model), 1);
	release_all(x, past, outputs[0], outputs[1]);
	qrt_model_release(model);
}
END_TEST

/* The two states take turns on one plan, and outgrow their memory twice. */
START_TEST(tokens_need_no_new_plan)
{
	struct qrt_context *context = backend_open(_i);
	struct qrt_model *model = make_model(context);
	struct qrt_tensor *x = tensor_random(QRT_BFLOAT16, SHAPE(1, WIDTH), LAYOUT_DENSE);
	const struct qrt_tensor *inputs[] = { x, NULL };
	struct qrt_model_state *states[2];

	for (int i = 0; i < 2; i++)
		expect_ok(qrt_model_state_create(model, &states[i]));
	for (int run = 0; run < 280; run++) {
		struct qrt_tensor *outputs[2] = { NULL };
		int token = run / 2, which = run % 2;

		element_set(tensor_at(x, 5), QRT_BFLOAT16, token + which);
		expect_ok(qrt_model_run(model, inputs, states[which], outputs));
		expect_shape(outputs[0], SHAPE(token + 1, WIDTH));
		for (int i = 0; i <= token; i++)
			expect(tensor_get(outputs[0], i * WIDTH + 5) == -(i + which),
			       "run %d has lost token %d", run, i);
		qrt_tensor_release(outputs[0]);
	}
	ck_assert_uint_eq(plans_of(model), 1);
	qrt_model_release(model);
	qrt_model_state_release(states[0]);
	qrt_model_state_release(states[1]);
	qrt_tensor_release(x);
	qrt_context_close(context);
}
END_TEST

static int buffers_on_card;

static bool create_on_card(struct qrt_context *context, struct qrt_memory *memory)
{
	(void)context;
	memory->span.start = memset(malloc(memory->span.size), 0xff, memory->span.size);
	memory->handle = ++buffers_on_card;
	return true;
}

static void forget(struct qrt_context *context, const struct qrt_memory *memory)
{
	(void)context;
	if (memory->handle)
		free(memory->span.start);
}

static bool find_nothing(struct qrt_context *context, struct qrt_memory *memory)
{
	(void)context;
	(void)memory;
	return false;
}

/* A card that had no room to list a block of its pool pins it instead, anew for each use. */
START_TEST(a_value_is_read_where_it_was_written)
{
	struct qrt_tensor *x = tensor_random(QRT_FLOAT32, SHAPE(3, WIDTH), LAYOUT_DENSE), *y = NULL;
	struct qrt_context *context = device_open("emu");
	struct qrt_device_kind card = *context->kind;
	struct qrt_model *model = NULL;
	struct qrt_graph *graph;
	bool listed = _i;
	int in, twice;

	card.create_on_card = create_on_card;
	card.forget = forget;
	card.find = listed ? card.find : find_nothing;
	context->kind = &card;
	context->info.caps |= QNPU_CAP_MEMORY;
	buffers_on_card = 0;

	expect_ok(qrt_graph_create(&graph));
	in = add_port(graph, false, add_value(graph, "x"));
	twice = add_node(graph, "twice", "Add", in, in);
	add_port(graph, true, add_node(graph, "y", "Sub", in, twice));
	expect_ok(qrt_model_from_graph(context, graph, &model));
	expect_ok(qrt_model_run(model, (const struct qrt_tensor *[]){ x }, NULL, &y));
	for (int i = 0; i < 3 * WIDTH; i++)
		ck_assert_double_eq(tensor_get(y, i), -tensor_get(x, i));
	ck_assert_int_eq(buffers_on_card, listed);
	release_all(x, y);
	qrt_model_release(model);
	qrt_context_close(context);
}
END_TEST

SUITE(model)
{
	tcase_add_loop_test(tc, a_value_is_read_where_it_was_written, 0, 2);
	add_backend_test(a_second_run_allocates_nothing);
	add_backend_test(tokens_need_no_new_plan);
}
