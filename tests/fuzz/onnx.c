// SPDX-License-Identifier: MIT
/* The ONNX reader, and the planner and operators behind it. onnx_seeds.py writes its seeds. */
#include <qrt/qrt.h>
#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "core/tensor.h"
#include "fuzz.h"

#define MAX_PORTS 16
#define MAX_ELEMENTS 4096
#define MAX_BLOCK ((size_t)4 << 20)
#define MAX_POLLS 10

/* A tiny file can ask for any amount of memory. The linker sends each request here. */
enum qrt_status limited_get(struct qrt_pool *pool, size_t size,
			    struct qrt_block **block) __asm__("__wrap_qrt_pool_get");
enum qrt_status real_get(struct qrt_pool *pool, size_t size,
			 struct qrt_block **block) __asm__("__real_qrt_pool_get");

enum qrt_status limited_get(struct qrt_pool *pool, size_t size, struct qrt_block **block)
{
	return size > MAX_BLOCK ? qrt_fail_memory(size) : real_get(pool, size, block);
}

static int is_too_long(void *polls)
{
	return ++*(int *)polls > MAX_POLLS;
}

/* Zeros, with a length of 2 on each open axis. NULL if that would be large. */
static struct qrt_tensor *make_input(const struct qrt_model_port *port)
{
	struct qrt_tensor layout, *tensor = NULL;
	int64_t shape[QRT_MAX_RANK];

	for (size_t i = 0; i < port->rank; i++)
		shape[i] = port->shape[i] < 0 ? 2 : port->shape[i];
	if (qrt_tensor_describe(&layout, port->dtype, port->rank, shape) ||
	    qrt_tensor_get_count(&layout) > MAX_ELEMENTS ||
	    qrt_tensor_create(port->dtype, port->rank, shape, &tensor))
		return NULL;
	memset(tensor->data, 0, qrt_tensor_span(tensor).size);
	return tensor;
}

static void run(struct qrt_model *model, struct qrt_model_state *state)
{
	struct qrt_tensor *inputs[MAX_PORTS] = { 0 }, *outputs[MAX_PORTS] = { 0 };
	struct qrt_model_port port = { .size = sizeof(port) };

	for (size_t i = 0; !qrt_model_get_input(model, i, &port); i++)
		if (!state || !(port.flags & QRT_PORT_STATE))
			inputs[i] = make_input(&port);
	/* The second run uses the plan of the first. */
	for (int i = 0; i < 2; i++)
		qrt_model_run(model, (const struct qrt_tensor *const *)inputs, state, outputs);
	for (size_t i = 0; i < MAX_PORTS; i++) {
		qrt_tensor_release(inputs[i]);
		qrt_tensor_release(outputs[i]);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct qrt_context *context;
	static int polls;
	struct qrt_config config = {
		.size = sizeof(config),
		.threads = 1,
		.interrupted = is_too_long,
		.interrupted_arg = &polls,
	};
	struct qrt_model_state *state = NULL;
	struct qrt_model *model;

	polls = 0;
	if (!context && (qrt_config_set(&config) || qrt_context_open("emu", NULL, &context)))
		abort();
	if (qrt_model_load_bytes(context, data, size, NULL, &model))
		return 0;
	if (MAX(qrt_model_get_input_count(model), qrt_model_get_output_count(model)) <= MAX_PORTS) {
		run(model, NULL);
		if (!qrt_model_state_create(model, &state))
			run(model, state);
	}
	qrt_model_state_release(state);
	qrt_model_release(model);
	return 0;
}
