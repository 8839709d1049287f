/* SPDX-License-Identifier: MIT */
/*
 * Whole models, from ONNX files.
 *
 * Products run on the context's device, in bfloat16 with float32 sums, and follow the calling
 * thread's rounding and analog model. Any number of threads may run one model at once.
 */
#ifndef QRT_MODEL_H
#define QRT_MODEL_H

#include <qrt/context.h>

struct qrt_model;
struct qrt_model_state;

struct qrt_model_options {
	size_t size;
};

/*
 * Loads the ONNX file at @path onto the context's device. External data must lie in the file's
 * folder. The model then needs neither the files nor the caller's reference to @context. If it has
 * operators that libqrt lacks, the error is QRT_ERR_UNSUPPORTED and names them all.
 */
QRT_API enum qrt_status qrt_model_load(struct qrt_context *context, const char *path,
				       const struct qrt_model_options *options,
				       struct qrt_model **model);

/* Loads a model from the @size bytes of an ONNX file, which must have no external data. */
QRT_API enum qrt_status qrt_model_load_bytes(struct qrt_context *context, const void *data,
					     size_t size, const struct qrt_model_options *options,
					     struct qrt_model **model);

/* Frees a model, once its states have been released too. NULL is allowed. */
QRT_API void qrt_model_release(struct qrt_model *model);

#define QRT_PORT_STATE (1u << 0) /* a past or present tensor, which a state can hold */
#define QRT_PORT_ANY_RANK (1u << 1) /* the file gives no shape */

/* An input or an output, as the file declares it. Its pointers last as long as the model. */
struct qrt_model_port {
	size_t size;
	const char *name;
	uint32_t dtype; /* enum qrt_dtype */
	uint32_t flags; /* QRT_PORT_* */
	size_t rank;
	const int64_t *shape; /* -1 where any size will do */
	const char *const *axis_names; /* such as "batch"; empty where the file gives none */
};

/* Returns the number of inputs. One for which the file holds a value is not counted. */
QRT_API size_t qrt_model_get_input_count(const struct qrt_model *model);

/* Returns the number of outputs. */
QRT_API size_t qrt_model_get_output_count(const struct qrt_model *model);

/* Describes input number @index. */
QRT_API enum qrt_status qrt_model_get_input(const struct qrt_model *model, size_t index,
					    struct qrt_model_port *port);

/* Describes output number @index. */
QRT_API enum qrt_status qrt_model_get_output(const struct qrt_model *model, size_t index,
					     struct qrt_model_port *port);

/*
 * Makes an empty state, which holds the past and present tensors of one sequence of a language
 * model. One thread at a time may use it.
 */
QRT_API enum qrt_status qrt_model_state_create(struct qrt_model *model,
					       struct qrt_model_state **state);

/* Frees a state. NULL is allowed. */
QRT_API void qrt_model_state_release(struct qrt_model_state *state);

/*
 * Runs a model. @inputs and @outputs have one entry for each port. An input may have any strides,
 * and any float or integer width that holds its values. Each output is an `out` argument, as
 * <qrt/tensor.h> describes, and has the file's type.
 *
 * @state is optional. With one, the entries of ports that have QRT_PORT_STATE must be NULL, and stay
 * so. A run that fails leaves the state as it was.
 */
QRT_API enum qrt_status qrt_model_run(struct qrt_model *model,
				      const struct qrt_tensor *const inputs[],
				      struct qrt_model_state *state, struct qrt_tensor *outputs[]);

/* The last run that ended, on any thread. */
struct qrt_model_report {
	size_t size;
	uint64_t nodes; /* after folding and fusing */
	uint64_t jobs;
	uint64_t multiply_adds, device_multiply_adds;
	uint64_t time_ns;
	uint64_t plans; /* made since the model was loaded */
};

/* Describes the last run. It is an error if there has been none. */
QRT_API enum qrt_status qrt_model_get_report(struct qrt_model *model,
					     struct qrt_model_report *report);

/* Its texts last as long as the model. */
struct qrt_node_report {
	size_t size;
	const char *name;
	const char *type; /* the operator, and any that were fused into it: "Conv+Add+Relu" */
	/* "device", "host" or "both"; or, if it takes no time, "view" or "folded" */
	const char *place;
	const char *reason; /* why the host had a part; otherwise empty */
	uint64_t multiply_adds;
	uint64_t time_ns; /* a card times whole jobs, so there it is the node's share by work */
};

/* Describes node number @index in the last run. */
QRT_API enum qrt_status qrt_model_get_node_report(struct qrt_model *model, size_t index,
						  struct qrt_node_report *report);

#endif /* QRT_MODEL_H */
