/* SPDX-License-Identifier: MIT */
/* The functions in the table of operators, but for those with a product. */
#ifndef QRT_GRAPH_OPERATORS_TABLE_H
#define QRT_GRAPH_OPERATORS_TABLE_H

#include "graph/operators/support.h"

/* constants.c */
enum qrt_status qrt_lower_constant_of_shape(struct qrt_site *site);
enum qrt_status qrt_lower_shape(struct qrt_site *site);
enum qrt_status qrt_lower_range(struct qrt_site *site);

/* elementwise.c */
enum qrt_status qrt_lower_formula(struct qrt_site *site);
enum qrt_status qrt_lower_pow(struct qrt_site *site);
enum qrt_status qrt_lower_where(struct qrt_site *site);
enum qrt_status qrt_lower_activation(struct qrt_site *site);
enum qrt_status qrt_lower_clip(struct qrt_site *site);
enum qrt_status qrt_lower_cast(struct qrt_site *site);

/* indexing.c */
enum qrt_status qrt_lower_gather(struct qrt_site *site);
enum qrt_status qrt_lower_gather_nd(struct qrt_site *site);
enum qrt_status qrt_lower_scatter_nd(struct qrt_site *site);

/* layout.c */
enum qrt_status qrt_lower_identity(struct qrt_site *site);
enum qrt_status qrt_lower_reshape(struct qrt_site *site);
enum qrt_status qrt_lower_flatten(struct qrt_site *site);
enum qrt_status qrt_lower_squeeze(struct qrt_site *site);
enum qrt_status qrt_lower_unsqueeze(struct qrt_site *site);
enum qrt_status qrt_lower_transpose(struct qrt_site *site);
enum qrt_status qrt_lower_expand(struct qrt_site *site);
enum qrt_status qrt_lower_slice(struct qrt_site *site);
enum qrt_status qrt_lower_split(struct qrt_site *site);
enum qrt_status qrt_lower_concat(struct qrt_site *site);
enum qrt_status qrt_lower_tile(struct qrt_site *site);

/* normalize.c */
enum qrt_status qrt_lower_softmax(struct qrt_site *site);
enum qrt_status qrt_lower_log_softmax(struct qrt_site *site);
enum qrt_status qrt_lower_layer_norm(struct qrt_site *site);
enum qrt_status qrt_lower_skip_norm(struct qrt_site *site);
enum qrt_status qrt_lower_batch_norm(struct qrt_site *site);
enum qrt_status qrt_lower_group_norm(struct qrt_site *site);

/* pad.c */
enum qrt_status qrt_lower_pad(struct qrt_site *site);
enum qrt_status qrt_lower_trilu(struct qrt_site *site);

/* pool.c */
enum qrt_status qrt_lower_pool(struct qrt_site *site);

/* reduce.c */
enum qrt_status qrt_lower_reduce(struct qrt_site *site);
enum qrt_status qrt_lower_global_average_pool(struct qrt_site *site);
enum qrt_status qrt_lower_arg_max(struct qrt_site *site);
enum qrt_status qrt_lower_cum_sum(struct qrt_site *site);

/* resize.c */
enum qrt_status qrt_lower_resize(struct qrt_site *site);

/* rotary.c */
enum qrt_status qrt_lower_rotary_embedding(struct qrt_site *site);

/* scales.c */
enum qrt_status qrt_lower_quantize(struct qrt_site *site);
enum qrt_status qrt_lower_dequantize(struct qrt_site *site);
enum qrt_status qrt_lower_dynamic_quantize(struct qrt_site *site);
enum qrt_status qrt_lower_gather_block_quantized(struct qrt_site *site);

#endif /* QRT_GRAPH_OPERATORS_TABLE_H */
