/* SPDX-License-Identifier: MIT */
/* Attention's masks. One of floats is added to the scores, and one of bools shows what is true. */
#ifndef QRT_GRAPH_OPERATORS_MASKS_H
#define QRT_GRAPH_OPERATORS_MASKS_H

#include "graph/operator.h"

struct qrt_tensor qrt_mask_as_floats(struct qrt_site *site, const struct qrt_tensor *mask);

/*
 * A query whose mask hides every key must give zeros, but its softmax would be NaN. This makes @mask
 * one of floats in which such rows are finite, and returns a factor for each row: 0 for those, and 1
 * for the others. @mask must have elements, and at most four axes.
 */
struct qrt_tensor qrt_mask_reopen(struct qrt_site *site, struct qrt_tensor *mask);

#endif /* QRT_GRAPH_OPERATORS_MASKS_H */
