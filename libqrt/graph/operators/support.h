/* SPDX-License-Identifier: MIT */
/* What the operators share. */
#ifndef QRT_GRAPH_OPERATORS_SUPPORT_H
#define QRT_GRAPH_OPERATORS_SUPPORT_H

#include <inttypes.h>
#include <string.h>

#include "core/axes.h"
#include "graph/operator.h"

#define qrt_unsupported(...) qrt_fail(QRT_ERR_UNSUPPORTED, __VA_ARGS__)
#define qrt_bad_shape(...) qrt_fail(QRT_ERR_SHAPE, __VA_ARGS__)

/* The type that the graph means: bfloat16 is only a way to store float32. */
static inline enum qrt_dtype qrt_meant_type(const struct qrt_tensor *tensor)
{
	return tensor->dtype == QRT_BFLOAT16 ? QRT_FLOAT32 : tensor->dtype;
}

/* Sets of types. */
#define QRT_TYPE(dtype) (1u << (dtype))
#define QRT_DEVICE_FLOATS (QRT_TYPE(QRT_FLOAT32) | QRT_TYPE(QRT_BFLOAT16))
#define QRT_FLOATS (QRT_DEVICE_FLOATS | QRT_TYPE(QRT_FLOAT64))
#define QRT_INTEGERS (QRT_TYPE(QRT_UINT64 + 1) - QRT_TYPE(QRT_INT8))
#define QRT_NUMBERS (QRT_FLOATS | QRT_INTEGERS)
#define QRT_INDICES (QRT_TYPE(QRT_INT32) | QRT_TYPE(QRT_INT64))
#define QRT_EIGHT_BIT_FLOATS (QRT_TYPE(QRT_FLOAT8_E4M3FN) | QRT_TYPE(QRT_FLOAT8_E5M2))

/* Each of these accepts an input that is left out. */
enum qrt_status qrt_site_expect(const struct qrt_site *site, size_t index, uint32_t types);
enum qrt_status qrt_site_expect_like(const struct qrt_site *site, size_t index, size_t other);
enum qrt_status qrt_site_expect_scalar(const struct qrt_site *site, size_t index);

/* The place in @names, which ends with NULL, of a text attribute. The first is its default. */
enum qrt_status qrt_node_choice(const struct qrt_node *node, const char *attribute,
				const char *const names[], int *choice);

/* Checks an axis, which counts from the end if it is negative. */
enum qrt_status qrt_axis(int64_t number, size_t rank, size_t *axis);

static inline enum qrt_status qrt_site_axis(const struct qrt_site *site, int64_t fallback,
					    size_t rank, size_t *axis)
{
	return qrt_axis(qrt_node_int(site->node, "axis", fallback), rank, axis);
}

/* Element number @index, in row-major order, of a tensor that can be read now. */
int64_t qrt_integer_at(const struct qrt_tensor *tensor, size_t index);
double qrt_real_at(const struct qrt_tensor *tensor, size_t index);

struct qrt_list {
	bool given;
	size_t count;
	int64_t at[UINT8_MAX];
};

#define QRT_NO_INPUT SIZE_MAX

/* The integers in sizing input number @index, or else in @attribute, which may be NULL. */
enum qrt_status qrt_site_list(const struct qrt_site *site, size_t index, const char *attribute,
			      struct qrt_list *list);

/* The same for distinct axes, which it makes positive. If none are given, it lists them all. */
enum qrt_status qrt_site_axes(const struct qrt_site *site, size_t index, const char *attribute,
			      size_t rank, struct qrt_list *axes);

/* Bit i is set if axis i is in the list. */
uint32_t qrt_axes_mask(const struct qrt_list *axes);

/* Axes @first to @end of @tensor, as one index. */
void qrt_axes_of(struct qrt_axes *axes, const struct qrt_tensor *tensor, size_t first, size_t end);

/* Grows @shape, which may begin with no axes, so that @tensor broadcasts to it. */
enum qrt_status qrt_broadcast(struct qrt_shape *shape, const struct qrt_tensor *tensor);
enum qrt_status qrt_expect_broadcast(const struct qrt_tensor *tensor,
				     const struct qrt_tensor *target);

/* Views, for arguments that have been checked. */
struct qrt_tensor qrt_expanded(const struct qrt_tensor *tensor, size_t rank, const int64_t *shape);
struct qrt_tensor qrt_permuted(const struct qrt_tensor *tensor, const int64_t *order);
struct qrt_tensor qrt_swapped(const struct qrt_tensor *tensor, size_t axis, size_t other);
struct qrt_tensor qrt_sliced(const struct qrt_tensor *tensor, size_t axis, int64_t start,
			     int64_t count, int64_t step);
/* A vector that lies along @axis of a tensor of @rank, when it is broadcast. */
struct qrt_tensor qrt_along(const struct qrt_tensor *vector, size_t axis, size_t rank);

/* The axes of @tensor, from the longest stride to the shortest. */
void qrt_memory_order(const struct qrt_tensor *tensor, int64_t *order);

/* For a shape with as many elements. Returns false if the strides allow no view. */
bool qrt_reshape_view(const struct qrt_tensor *tensor, size_t rank, const int64_t *shape,
		      struct qrt_tensor *view);

/* That view if there is one, or else a temporary copy. */
struct qrt_tensor qrt_site_reshaped(struct qrt_site *site, const struct qrt_tensor *tensor,
				    size_t rank, const int64_t *shape);

struct qrt_tensor qrt_site_scalar(struct qrt_site *site, float value);

/* An output of the same shape and memory order as @like. */
static inline enum qrt_status qrt_site_output_like(struct qrt_site *site, size_t index,
						   enum qrt_dtype dtype,
						   const struct qrt_tensor *like,
						   const struct qrt_tensor **out)
{
	return qrt_site_output(site, index, dtype, like->rank, like->shape, like, out);
}

/* Output number @index if the graph uses it, or else a temporary. */
enum qrt_status qrt_site_optional_output(struct qrt_site *site, size_t index, enum qrt_dtype dtype,
					 size_t rank, const int64_t *shape, struct qrt_tensor *out);

/* The type for output 0, if it holds what @input does and either float type can be written. */
static inline enum qrt_dtype qrt_site_result_type(const struct qrt_site *site,
						  const struct qrt_tensor *input)
{
	return qrt_meant_type(input) == QRT_FLOAT32 ? qrt_site_float_type(site, 0) : input->dtype;
}

/* Functions of up to three elements: a, b and c. */
enum qrt_formula {
	QRT_ADD,
	QRT_SUB,
	QRT_MUL,
	QRT_DIV, /* integers round towards 0, and give 0 for a divisor of 0 */
	QRT_MOD, /* with the sign of b */
	QRT_FMOD, /* with the sign of a */
	QRT_POW,
	QRT_MAX,
	QRT_MIN,
	QRT_PRELU,
	QRT_EQUAL,
	QRT_LESS,
	QRT_LESS_OR_EQUAL,
	QRT_GREATER,
	QRT_GREATER_OR_EQUAL,
	QRT_AND,
	QRT_NOT,
	QRT_IS_NAN,
	QRT_NEG,
	QRT_ABS,
	QRT_RECIPROCAL,
	QRT_SQRT,
	QRT_EXP,
	QRT_LOG,
	QRT_ERF,
	QRT_SIN,
	QRT_COS,
	QRT_CAST, /* as C does it, but a float beyond an integer type's range saturates */
	QRT_CAST_SATURATING,
	QRT_QUANTIZE, /* a / b + c, saturating; for an integer type the quotient is rounded first */
	QRT_QUANTIZE_OVERFLOWING,
	QRT_DEQUANTIZE, /* (a - c) * b */
	QRT_WHERE, /* a ? b : c, where b and c have the output's type */
};

/*
 * Records out = formula(a, b, c), on the device if that can do it. The inputs are of any real types
 * and broadcast to @out; any may be the very same array. One that is NULL counts as 0.
 */
void qrt_site_map(struct qrt_site *site, enum qrt_formula formula, const struct qrt_tensor *out,
		  const struct qrt_tensor *a, const struct qrt_tensor *b,
		  const struct qrt_tensor *c);

/* The same at once, inside a task, for dense runs. @dtypes and @data begin with the output's. */
void qrt_formula_run(enum qrt_formula formula, const enum qrt_dtype dtypes[QRT_WALK_OPERANDS],
		     void *const data[QRT_WALK_OPERANDS], size_t count);

enum qrt_reduction {
	QRT_REDUCE_SUM,
	QRT_REDUCE_MEAN,
	QRT_REDUCE_MAX,
	QRT_REDUCE_LOG_SUM_EXP,
	QRT_REDUCE_FIRST_MAX, /* these two give a position */
	QRT_REDUCE_LAST_MAX,
};

/* Reduces the axes of @in that @mask has a bit for, into the dense @out. */
void qrt_site_reduce(struct qrt_site *site, enum qrt_reduction reduction, uint32_t mask,
		     const struct qrt_tensor *out, const struct qrt_tensor *in);

/* A tensor with 1 in place of each axis in @mask, or without those axes. */
struct qrt_shape qrt_reduced_shape(const struct qrt_tensor *in, uint32_t mask, bool keep);

/* A dense temporary, which holds the entries at @indices along @axis of @table. */
enum qrt_status qrt_site_gathered(struct qrt_site *site, const struct qrt_tensor *table,
				  size_t axis, const struct qrt_tensor *indices,
				  struct qrt_tensor *out);

/*
 * The rows at @positions of the float32 matrix @table, which is known now. No job is cut for them:
 * the host fetches them before it, which is safe since the device writes no integers.
 */
enum qrt_status qrt_site_fetch_rows(struct qrt_site *site, const struct qrt_tensor *table,
				    const struct qrt_tensor *positions, struct qrt_tensor *rows);

/*
 * Rotates pairs along the last axis, by angles whose @cos and @sin broadcast to one for each pair.
 * A pair is two neighbours if @interleaved, and otherwise lies as far apart as there are pairs.
 * Elements after the pairs are copied. @out is apart from @in.
 */
void qrt_site_rotate(struct qrt_site *site, const struct qrt_tensor *out,
		     const struct qrt_tensor *in, const struct qrt_tensor *cos,
		     const struct qrt_tensor *sin, bool interleaved);

/* A window over an image of one or two axes. One axis counts as a width, with a height of 1. */
struct qrt_site_window {
	struct qrt_net_window net;
	int64_t padding_after[2];
	int64_t count[2]; /* of its positions */
};

/*
 * Reads the node's strides, dilations, pads, auto_pad and ceil_mode, for the image @x and a @kernel
 * with one size for each of its axes after the channels.
 */
enum qrt_status qrt_site_window(const struct qrt_site *site, const struct qrt_tensor *x,
				const int64_t *kernel, struct qrt_site_window *window);

/* (N, C, H, W) as it is, or (N, C, W) with a height of 1. */
struct qrt_tensor qrt_as_image(const struct qrt_tensor *tensor);

/* Whether @node applies one function of the device to its first input, if that is float32. */
bool qrt_node_activation(const struct qrt_graph *graph, const struct qrt_node *node,
			 struct qrt_function *function);

#endif /* QRT_GRAPH_OPERATORS_SUPPORT_H */
