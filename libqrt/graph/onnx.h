/* SPDX-License-Identifier: MIT */
/* What the parts of the ONNX reader share. Field numbers are those of onnx.proto. */
#ifndef QRT_GRAPH_ONNX_H
#define QRT_GRAPH_ONNX_H

#include <inttypes.h>

#include "core/error.h"
#include "graph/graph.h"
#include "io/protobuf.h"

#define QRT_ONNX_MAX_DOMAINS 64
#define QRT_ONNX_CHUNK ((size_t)4 << 20) /* bytes that are read between looks for an interrupt */

struct qrt_onnx {
	struct qrt_input input;
	struct qrt_mirror file;
	struct qrt_store store;
	const char *path; /* NULL for a model in memory */
	struct qrt_graph *graph;

	/* A hash table of values by name. A slot holds a value's number plus one, or zero. */
	int *slots;
	size_t slot_count;
	uint64_t seed;

	struct {
		const char *name;
		int opset;
	} domains[QRT_ONNX_MAX_DOMAINS];
	size_t domain_count;

	/* The file of external data that was used last, if `location` is set. */
	struct {
		const char *location;
		struct qrt_input input;
	} data;
};

/* qrt_pb_scan(), with a message if the bytes are wrong. */
enum qrt_status qrt_onnx_open(struct qrt_onnx *r, struct qrt_pb_bytes bytes,
			      const enum qrt_pb_form schema[QRT_PB_MAX_FIELDS],
			      struct qrt_pb_message *message);

/* Copies a string into the graph's memory. */
enum qrt_status qrt_onnx_text(struct qrt_onnx *r, struct qrt_pb_bytes bytes, const char **text);

/* The value with this name, which is added if it is new. An empty name gives QRT_NO_VALUE. */
enum qrt_status qrt_onnx_value(struct qrt_onnx *r, struct qrt_pb_bytes name, int *value);

/* Refuses the element type @number by name, unless qrt_onnx_dtype() knows it. */
enum qrt_status qrt_onnx_check_type(int64_t number);

/* Copies the first @size bytes of a field of raw or floating-point values, which have @dtype. */
enum qrt_status qrt_onnx_copy(struct qrt_onnx *r, const struct qrt_pb_message *m, int field,
			      void *data, size_t size, enum qrt_dtype dtype);

/* Reads a TensorProto into @value, or, if that is QRT_NO_VALUE, into the value that it names. */
enum qrt_status qrt_onnx_read_tensor(struct qrt_onnx *r, struct qrt_pb_bytes bytes, int value);

enum qrt_status qrt_onnx_read_node(struct qrt_onnx *r, struct qrt_pb_bytes bytes);
enum qrt_status qrt_onnx_read_port(struct qrt_onnx *r, struct qrt_pb_bytes bytes, bool output);

/* Makes @location the current file of external data, if it lies in the model's folder. */
enum qrt_status qrt_onnx_open_data(struct qrt_onnx *r, const char *location);
void qrt_onnx_close_data(struct qrt_onnx *r);

/* The `read` of the reader's store. A file is a location of external data, or NULL for the model. */
enum qrt_status qrt_onnx_read_stored(struct qrt_store *store, struct qrt_stored from, void *data,
				     size_t size);

#endif /* QRT_GRAPH_ONNX_H */
