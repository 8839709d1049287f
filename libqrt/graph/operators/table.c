// SPDX-License-Identifier: MIT
/* Every operator. docs/operators.md is made from these rows. */
#include "graph/operators/table.h"

#include <stdlib.h>

#include "graph/operators/products.h"

/* The newest opset against whose text the operators have been checked. */
#define NOW 29
#define ANY QRT_ANY_COUNT

#define NARROW QRT_TAKES_NARROW
#define PASSES (NARROW | QRT_PASSES_ON)
#define FUSES (NARROW | QRT_FUSES)

#define IN(index) (1 << (index))
#define FROM(index) (UINT16_MAX + 1 - IN(index))

/* Type, function, first and last opset, least and most inputs, most outputs. Sorted for bsearch(). */
static const struct qrt_operator operators[] = {
	{ "Abs", qrt_lower_formula, 6, NOW, 1, 1, 1, .flags = NARROW, .variant = QRT_ABS },
	{ "Add", qrt_lower_formula, 7, NOW, 2, 2, 1, .flags = NARROW, .variant = QRT_ADD },
	{ "And", qrt_lower_formula, 7, NOW, 2, 2, 1, .flags = NARROW, .variant = QRT_AND },
	{ "ArgMax", qrt_lower_arg_max, 1, NOW, 1, 1, 1, .flags = NARROW },
	{ "Attention", qrt_lower_attention, 23, NOW, 3, 7, 4, .flags = NARROW, .sizing = IN(6),
	  .factors = IN(0) | IN(1) | IN(2) | IN(4) | IN(5) },
	{ "AveragePool", qrt_lower_pool, 1, NOW, 1, 1, 1, .flags = NARROW,
	  .variant = QRT_NET_MEAN },
	{ "BatchNormalization", qrt_lower_batch_norm, 9, NOW, 5, 5, 1, .flags = NARROW },
	{ "Cast", qrt_lower_cast, 6, NOW, 1, 1, 1, .flags = QRT_TAKES_FOUR_BITS },
	{ "Clip", qrt_lower_clip, 11, NOW, 1, 3, 1, .flags = NARROW },
	{ "Concat", qrt_lower_concat, 4, NOW, 1, ANY, 1, .flags = PASSES },
	{ "Constant", NULL, 1, NOW, 0, 0, 1, .flags = 0 },
	{ "ConstantOfShape", qrt_lower_constant_of_shape, 9, NOW, 1, 1, 1, .sizing = IN(0) },
	{ "Conv", qrt_lower_conv, 1, NOW, 2, 3, 1, .flags = FUSES, .factors = IN(0) | IN(1),
	  .prepare = qrt_prepare_conv },
	{ "ConvTranspose", qrt_lower_conv_transpose, 1, NOW, 2, 3, 1, .flags = NARROW,
	  .factors = IN(0) | IN(1) },
	{ "Cos", qrt_lower_formula, 7, NOW, 1, 1, 1, .flags = NARROW, .variant = QRT_COS },
	{ "CumSum", qrt_lower_cum_sum, 11, NOW, 2, 2, 1, .sizing = IN(1) },
	{ "DequantizeLinear", qrt_lower_dequantize, 10, NOW, 2, 3, 1,
	  .flags = QRT_TAKES_FOUR_BITS },
	{ "Div", qrt_lower_formula, 7, NOW, 2, 2, 1, .flags = NARROW, .variant = QRT_DIV },
	{ "DynamicQuantizeLinear", qrt_lower_dynamic_quantize, 11, NOW, 1, 1, 3, .flags = NARROW },
	{ "Einsum", qrt_lower_einsum, 12, NOW, 1, ANY, 1, .flags = NARROW },
	{ "Equal", qrt_lower_formula, 7, NOW, 2, 2, 1, .flags = NARROW, .variant = QRT_EQUAL },
	{ "Erf", qrt_lower_formula, 9, NOW, 1, 1, 1, .flags = NARROW, .variant = QRT_ERF },
	{ "Exp", qrt_lower_formula, 6, NOW, 1, 1, 1, .flags = NARROW, .variant = QRT_EXP },
	{ "Expand", qrt_lower_expand, 8, NOW, 2, 2, 1, .flags = PASSES, .sizing = IN(1) },
	{ "Flatten", qrt_lower_flatten, 1, NOW, 1, 1, 1, .flags = PASSES },
	{ "Gather", qrt_lower_gather, 1, NOW, 2, 2, 1, .flags = PASSES },
	{ "GatherND", qrt_lower_gather_nd, 11, NOW, 2, 2, 1, .flags = NARROW },
	{ "Gelu", qrt_lower_activation, 20, NOW, 1, 1, 1, .flags = NARROW, .variant = QRT_FN_GELU },
	{ "Gemm", qrt_lower_gemm, 11, NOW, 2, 3, 1, .flags = FUSES, .factors = IN(0) | IN(1),
	  .prepare = qrt_prepare_gemm },
	{ "GlobalAveragePool", qrt_lower_global_average_pool, 1, NOW, 1, 1, 1, .flags = NARROW },
	{ "Greater", qrt_lower_formula, 7, NOW, 2, 2, 1, .flags = NARROW, .variant = QRT_GREATER },
	{ "GreaterOrEqual", qrt_lower_formula, 12, NOW, 2, 2, 1, .flags = NARROW,
	  .variant = QRT_GREATER_OR_EQUAL },
	{ "GroupNormalization", qrt_lower_group_norm, 21, NOW, 3, 3, 1, .flags = NARROW,
	  .variant = true },
	{ "HardSigmoid", qrt_lower_activation, 6, NOW, 1, 1, 1, .flags = NARROW,
	  .variant = QRT_FN_HARD_SIGMOID },
	{ "HardSwish", qrt_lower_activation, 14, NOW, 1, 1, 1, .flags = NARROW,
	  .variant = QRT_FN_HARD_SWISH },
	{ "Identity", qrt_lower_identity, 1, NOW, 1, 1, 1, .flags = PASSES },
	{ "InstanceNormalization", qrt_lower_group_norm, 6, NOW, 3, 3, 1, .flags = NARROW },
	{ "IsNaN", qrt_lower_formula, 9, NOW, 1, 1, 1, .flags = NARROW, .variant = QRT_IS_NAN },
	{ "LayerNormalization", qrt_lower_layer_norm, 17, NOW, 1, 3, 3, .flags = NARROW,
	  .variant = QRT_ROW_LAYER_NORM },
	{ "LeakyRelu", qrt_lower_activation, 6, NOW, 1, 1, 1, .flags = NARROW,
	  .variant = QRT_FN_LEAKY_RELU },
	{ "Less", qrt_lower_formula, 7, NOW, 2, 2, 1, .flags = NARROW, .variant = QRT_LESS },
	{ "LessOrEqual", qrt_lower_formula, 12, NOW, 2, 2, 1, .flags = NARROW,
	  .variant = QRT_LESS_OR_EQUAL },
	{ "Log", qrt_lower_formula, 6, NOW, 1, 1, 1, .flags = NARROW, .variant = QRT_LOG },
	{ "LogSoftmax", qrt_lower_log_softmax, 1, NOW, 1, 1, 1, .flags = NARROW },
	{ "MatMul", qrt_lower_matmul, 1, NOW, 2, 2, 1, .flags = FUSES, .factors = IN(0) | IN(1),
	  .prepare = qrt_prepare_matmul },
	{ "MatMulInteger", qrt_lower_matmul_integer, 10, NOW, 2, 4, 1,
	  .prepare = qrt_prepare_matmul_integer },
	{ "Max", qrt_lower_formula, 6, NOW, 1, ANY, 1, .flags = NARROW, .variant = QRT_MAX },
	{ "MaxPool", qrt_lower_pool, 1, NOW, 1, 1, 2, .flags = NARROW, .variant = QRT_NET_MAX },
	{ "Min", qrt_lower_formula, 6, NOW, 1, ANY, 1, .flags = NARROW, .variant = QRT_MIN },
	{ "Mod", qrt_lower_formula, 10, NOW, 2, 2, 1, .flags = NARROW, .variant = QRT_MOD },
	{ "Mul", qrt_lower_formula, 7, NOW, 2, 2, 1, .flags = NARROW, .variant = QRT_MUL },
	{ "Neg", qrt_lower_formula, 6, NOW, 1, 1, 1, .flags = NARROW, .variant = QRT_NEG },
	{ "Not", qrt_lower_formula, 1, NOW, 1, 1, 1, .flags = NARROW, .variant = QRT_NOT },
	{ "PRelu", qrt_lower_formula, 7, NOW, 2, 2, 1, .flags = NARROW, .variant = QRT_PRELU },
	{ "Pad", qrt_lower_pad, 11, NOW, 2, 4, 1, .flags = PASSES, .sizing = IN(1) | IN(3) },
	{ "Pow", qrt_lower_pow, 7, NOW, 2, 2, 1, .flags = 0 },
	{ "QuantizeLinear", qrt_lower_quantize, 10, NOW, 2, 3, 1, .flags = NARROW },
	{ "RMSNormalization", qrt_lower_layer_norm, 23, NOW, 1, 2, 1, .flags = NARROW,
	  .variant = QRT_ROW_RMS_NORM },
	{ "Range", qrt_lower_range, 11, NOW, 3, 3, 1, .sizing = FROM(0) },
	{ "Reciprocal", qrt_lower_formula, 6, NOW, 1, 1, 1, .flags = NARROW,
	  .variant = QRT_RECIPROCAL },
	{ "ReduceMax", qrt_lower_reduce, 1, NOW, 1, 2, 1, .flags = NARROW, .sizing = IN(1),
	  .variant = QRT_REDUCE_MAX },
	{ "ReduceMean", qrt_lower_reduce, 1, NOW, 1, 2, 1, .flags = NARROW, .sizing = IN(1),
	  .variant = QRT_REDUCE_MEAN },
	{ "ReduceSum", qrt_lower_reduce, 1, NOW, 1, 2, 1, .flags = NARROW, .sizing = IN(1),
	  .variant = QRT_REDUCE_SUM },
	{ "Relu", qrt_lower_clip, 6, NOW, 1, 1, 1, .flags = NARROW },
	{ "Reshape", qrt_lower_reshape, 5, NOW, 2, 2, 1, .flags = PASSES, .sizing = IN(1) },
	{ "Resize", qrt_lower_resize, 11, NOW, 1, 4, 1, .flags = NARROW, .sizing = FROM(1) },
	{ "RotaryEmbedding", qrt_lower_rotary_embedding, 23, NOW, 3, 4, 1, .flags = NARROW },
	{ "ScatterND", qrt_lower_scatter_nd, 11, NOW, 3, 3, 1, .flags = 0 },
	{ "Shape", qrt_lower_shape, 1, NOW, 1, 1, 1, .flags = NARROW | QRT_READS_NO_DATA },
	{ "Sigmoid", qrt_lower_activation, 6, NOW, 1, 1, 1, .flags = NARROW,
	  .variant = QRT_FN_SIGMOID },
	{ "SimplifiedLayerNormalization", qrt_lower_layer_norm, 1, NOW, 2, 2, 2, .flags = NARROW,
	  .variant = QRT_ROW_RMS_NORM },
	{ "Sin", qrt_lower_formula, 7, NOW, 1, 1, 1, .flags = NARROW, .variant = QRT_SIN },
	{ "Slice", qrt_lower_slice, 10, NOW, 3, 5, 1, .flags = PASSES, .sizing = FROM(1) },
	{ "Softmax", qrt_lower_softmax, 1, NOW, 1, 1, 1, .flags = NARROW },
	{ "Split", qrt_lower_split, 2, NOW, 1, 2, ANY, .flags = PASSES, .sizing = IN(1) },
	{ "Sqrt", qrt_lower_formula, 6, NOW, 1, 1, 1, .flags = NARROW, .variant = QRT_SQRT },
	{ "Squeeze", qrt_lower_squeeze, 1, NOW, 1, 2, 1, .flags = PASSES, .sizing = IN(1) },
	{ "Sub", qrt_lower_formula, 7, NOW, 2, 2, 1, .flags = NARROW, .variant = QRT_SUB },
	{ "Tanh", qrt_lower_activation, 6, NOW, 1, 1, 1, .flags = NARROW, .variant = QRT_FN_TANH },
	{ "Tile", qrt_lower_tile, 6, NOW, 2, 2, 1, .flags = PASSES, .sizing = IN(1) },
	{ "Transpose", qrt_lower_transpose, 1, NOW, 1, 1, 1, .flags = PASSES },
	{ "Trilu", qrt_lower_trilu, 14, NOW, 1, 2, 1, .sizing = IN(1) },
	{ "Unsqueeze", qrt_lower_unsqueeze, 1, NOW, 1, 2, 1, .flags = PASSES, .sizing = IN(1) },
	{ "Where", qrt_lower_where, 9, NOW, 3, 3, 1, .flags = 0 },
	{ "com.microsoft.GatherBlockQuantized", qrt_lower_gather_block_quantized, 1, 1, 3, 4, 1,
	  .flags = QRT_TAKES_FOUR_BITS },
	{ "com.microsoft.GroupQueryAttention", qrt_lower_group_attention, 1, 1, 1, 14, 4,
	  .flags = NARROW, .sizing = IN(5), .factors = IN(2) | IN(3) | IN(4) },
	{ "com.microsoft.MatMulNBits", qrt_lower_matmul_nbits, 1, 1, 3, 6, 1, .flags = FUSES,
	  .factors = IN(0), .prepare = qrt_prepare_matmul_nbits },
	{ "com.microsoft.SkipSimplifiedLayerNormalization", qrt_lower_skip_norm, 1, 1, 3, 4, 4,
	  .flags = NARROW },
	{ "qrt.Silu", qrt_lower_activation, 1, NOW, 1, 1, 1, .flags = NARROW,
	  .variant = QRT_FN_SILU },
};

static int compare(const void *type, const void *row)
{
	return strcmp(type, ((const struct qrt_operator *)row)->type);
}

const struct qrt_operator *qrt_operator_find(const char *type, int opset)
{
	const struct qrt_operator *op =
		bsearch(type, operators, ARRAY_SIZE(operators), sizeof(*operators), compare);

	return op && opset >= op->first_opset && opset <= op->last_opset ? op : NULL;
}
