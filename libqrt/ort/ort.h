/* SPDX-License-Identifier: MIT */
/* What the parts of the execution provider for ONNX Runtime share. See docs/onnxruntime.md. */
#ifndef QRT_ORT_ORT_H
#define QRT_ORT_ORT_H

#include <onnxruntime_c_api.h>

#include "core/error.h"
#include "graph/graph.h"

/* The first with plugins. Nothing newer is used, so that one binary serves every later version. */
#define QRT_ORT_API_VERSION 23

extern const OrtApi *qrt_ort;
/* Version 1.23 gives the groups of a model's several graphs, such as branches, the same names. */
extern bool qrt_ort_names_groups_apart;

/* The provider of one session. */
struct qrt_provider {
	OrtEp ep;
	const OrtLogger *logger;
	struct qrt_context *context;
	uint32_t threads; /* 0 for libqrt's default */
	bool has_claimed;
};

/* factory.c. Turns the runtime's status into ours, and frees it; and the other way. */
enum qrt_status qrt_from_ort(OrtStatus *status);
OrtStatus *qrt_to_ort(enum qrt_status status);

/* Calls a function of the runtime's, and gives our status. */
#define ORT(function, ...) qrt_from_ort(qrt_ort->function(__VA_ARGS__))

/* Fetches one of the runtime's lists into the memory of @graph, and sets @count. */
#define ORT_LIST(graph, kind, what, object, list, count)                          \
	(ORT(kind##_GetNum##what, object, &(count)) ?:                            \
		 ((list) = qrt_graph_alloc(graph, (count) + 1, sizeof(void *))) ? \
		 ORT(kind##_Get##what, object, list, count) :                     \
		 QRT_ERR_MEMORY)

/* For tdestroy(), where the entries lie in a graph's memory. */
static inline void qrt_ort_keep(void *entry)
{
	(void)entry;
}

/* Sends the thread's message to the session's log. */
void qrt_ort_log(const struct qrt_provider *provider, OrtLoggingLevel level);

/* build.c: a graph of @nodes, whose ports are the inputs and outputs of the node @ports. */
enum qrt_status qrt_ort_build(struct qrt_graph *graph, const OrtNode *ports,
			      const OrtNode *const nodes[], size_t count);

/* Describes the memory of @value, which must have a type that a port may have. */
enum qrt_status qrt_ort_tensor(const OrtValue *value, struct qrt_tensor *tensor);

/* partition.c: claims the nodes that libqrt can run. */
enum qrt_status qrt_ort_claim(struct qrt_provider *provider, const OrtGraph *graph,
			      OrtEpGraphSupportInfo *support);

/* compute.c: loads the nodes that were fused into @fused. */
enum qrt_status qrt_ort_compile(struct qrt_provider *provider, const OrtGraph *graph,
				const OrtNode *fused, OrtNodeComputeInfo **info);
void qrt_ort_release(OrtNodeComputeInfo *info);

#endif /* QRT_ORT_ORT_H */
