// SPDX-License-Identifier: MIT
/* A group of nodes as a model, which reads ONNX Runtime's inputs and writes straight to its outputs. */
#include <stdlib.h>
#include <string.h>

#include "ort/ort.h"

struct group {
	OrtNodeComputeInfo info;
	struct qrt_model *model;
	uint32_t threads;
	size_t *sources; /* for each of the model's inputs, its number among the fused node's */
};

struct run {
	struct qrt_placer placer;
	OrtKernelContext *kernel;
};

static enum qrt_status place(struct qrt_placer *placer, size_t index, enum qrt_dtype dtype,
			     size_t rank, const int64_t *shape, struct qrt_tensor **out)
{
	OrtValue *value = NULL;
	void *data = NULL;
	enum qrt_status status = ORT(KernelContext_GetOutput, ((struct run *)placer)->kernel, index,
				     shape, rank, &value);

	if (!status && value)
		status = ORT(GetTensorMutableData, value, &data);
	/* An output that is empty, or that nothing wants, may have no memory. */
	return status || !data ? status : qrt_tensor_wrap(data, dtype, rank, shape, NULL, out);
}

static enum qrt_status use_threads(uint32_t threads)
{
	struct qrt_config config = { .size = sizeof(config), .threads = threads };

	/* Nothing else changes the settings of the libqrt within the provider. */
	return qrt_config_set(&config);
}

static OrtStatus *compute(OrtNodeComputeInfo *info, void *state, OrtKernelContext *kernel)
{
	const struct group *group = (struct group *)info;
	size_t inputs = qrt_model_get_input_count(group->model);
	size_t count = inputs + qrt_model_get_output_count(group->model);
	struct qrt_tensor **tensors = calloc(count + 1, sizeof(struct qrt_tensor *));
	struct qrt_tensor *views = calloc(inputs + 1, sizeof(*views));
	enum qrt_status status = tensors && views ? use_threads(group->threads) :
						    qrt_fail_memory(count);
	struct run run = { { place }, kernel };

	(void)state;
	for (size_t i = 0; i < inputs && !status; i++) {
		const OrtValue *value;

		tensors[i] = &views[i];
		status = ORT(KernelContext_GetInput, kernel, group->sources[i], &value) ?:
				 qrt_ort_tensor(value, &views[i]);
	}
	if (!status)
		status = qrt_model_run_placed(group->model,
					      (const struct qrt_tensor *const *)tensors, NULL,
					      &run.placer, tensors + inputs);
	for (size_t i = inputs; tensors && i < count; i++)
		qrt_tensor_release(tensors[i]);
	free(tensors);
	free(views);
	return qrt_to_ort(status);
}

/* The model is all the state that there is. */
static OrtStatus *create_state(OrtNodeComputeInfo *info, OrtNodeComputeContext *context,
			       void **state)
{
	(void)context;
	*state = info;
	return NULL;
}

static void release_state(OrtNodeComputeInfo *info, void *state)
{
	(void)info;
	(void)state;
}

/* The ports keep the order of the fused node's inputs, but a constant among those has none. */
static enum qrt_status find_sources(struct group *group, struct qrt_graph *graph,
				    const OrtNode *fused)
{
	const OrtValueInfo **inputs = NULL;
	size_t count = 0, port = 0;
	enum qrt_status status = ORT_LIST(graph, Node, Inputs, fused, inputs, count);

	group->sources = qrt_graph_alloc(graph, count + 1, sizeof(*group->sources));
	if (!group->sources)
		return QRT_ERR_MEMORY;
	for (size_t i = 0; !status && i < count && port < graph->input_count; i++) {
		const char *name;

		status = ORT(GetValueInfoName, inputs[i], &name);
		if (!status && !strcmp(name, graph->inputs[port].about.name))
			group->sources[port++] = i;
	}
	return status;
}

static enum qrt_status load(struct group *group, struct qrt_context *context,
			    const OrtGraph *theirs, const OrtNode *fused)
{
	const OrtNode **nodes = NULL;
	struct qrt_graph *graph;
	enum qrt_status status = qrt_graph_create(&graph);
	size_t count = 0;

	if (!status)
		status = ORT_LIST(graph, Graph, Nodes, theirs, nodes, count);
	if (!status)
		status = qrt_ort_build(graph, fused, nodes, count) ?:
				 find_sources(group, graph, fused);
	if (!status)
		return qrt_model_from_graph(context, graph, &group->model);
	qrt_graph_release(graph);
	return status;
}

enum qrt_status qrt_ort_compile(struct qrt_provider *provider, const OrtGraph *graph,
				const OrtNode *fused, OrtNodeComputeInfo **info)
{
	struct group *group = calloc(1, sizeof(*group));
	enum qrt_status status;

	if (!group)
		return qrt_fail_memory(sizeof(*group));
	group->info = (OrtNodeComputeInfo){
		.ort_version_supported = QRT_ORT_API_VERSION,
		.CreateState = create_state,
		.Compute = compute,
		.ReleaseState = release_state,
	};
	group->threads = provider->threads;
	status = load(group, provider->context, graph, fused);
	if (status)
		free(group);
	else
		*info = &group->info;
	return status;
}

void qrt_ort_release(OrtNodeComputeInfo *info)
{
	if (info)
		qrt_model_release(((struct group *)info)->model);
	free(info);
}
