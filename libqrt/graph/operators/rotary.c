// SPDX-License-Identifier: MIT
/* Rotary position embeddings. */
#include "graph/operators/table.h"

void qrt_site_rotate(struct qrt_site *site, const struct qrt_tensor *out,
		     const struct qrt_tensor *in, const struct qrt_tensor *cos,
		     const struct qrt_tensor *sin, bool interleaved)
{
	size_t last = in->rank - 1;
	int64_t pairs = cos->shape[cos->rank - 1], rest = in->shape[last] - 2 * pairs;
	struct qrt_tensor from[2], to[2], straight, across;

	for (int64_t i = 0; i < 2; i++) {
		from[i] = qrt_sliced(in, last, interleaved ? i : i * pairs, pairs, 1 + interleaved);
		to[i] = qrt_sliced(out, last, interleaved ? i : i * pairs, pairs, 1 + interleaved);
	}
	straight = qrt_site_temporary(site, QRT_FLOAT32, in->rank, from[0].shape);
	across = qrt_site_temporary(site, QRT_FLOAT32, in->rank, from[0].shape);
	for (size_t i = 0; i < 2; i++) {
		qrt_site_map(site, QRT_MUL, &straight, &from[i], cos, NULL);
		qrt_site_map(site, QRT_MUL, &across, &from[!i], sin, NULL);
		qrt_site_map(site, i ? QRT_ADD : QRT_SUB, &to[i], &straight, &across, NULL);
	}
	if (!rest)
		return;
	from[0] = qrt_sliced(in, last, 2 * pairs, rest, 1);
	to[0] = qrt_sliced(out, last, 2 * pairs, rest, 1);
	qrt_site_copy(site, &to[0], &from[0]);
}

/* (batch, heads, tokens, size) or (batch, tokens, heads * size) as (heads, batch, tokens, size). */
static struct qrt_tensor by_heads(const struct qrt_tensor *t, int64_t heads)
{
	struct qrt_tensor split;

	if (t->rank == 4)
		return qrt_swapped(t, 0, 1);
	qrt_reshape_view(t, 4, (int64_t[]){ t->shape[0], t->shape[1], heads, t->shape[2] / heads },
			 &split);
	return qrt_permuted(&split, (int64_t[]){ 2, 0, 1, 3 });
}

/* Input number @index, which holds cosines or sines, with one row for each token. */
static enum qrt_status angles_of(struct qrt_site *site, size_t index,
				 const struct qrt_tensor *pairs, struct qrt_tensor *angles)
{
	const struct qrt_tensor *cache = qrt_site_input(site, index);
	const struct qrt_tensor *positions = qrt_site_input(site, 3);
	enum qrt_status status = qrt_site_expect(site, index, QRT_DEVICE_FLOATS);

	if (status)
		return status;
	if (cache->rank != (positions ? 2 : 3) || cache->shape[cache->rank - 1] != pairs->shape[3])
		return qrt_bad_shape("input %zu has shape %s, but there are %" PRId64 " pairs",
				     index, qrt_tensor_text(cache), pairs->shape[3]);
	if (!positions)
		*angles = qrt_tensor_borrow(cache);
	else if (positions->rank != 2)
		status = qrt_bad_shape("the positions must be a matrix, but have shape %s",
				       qrt_tensor_text(positions));
	else if (qrt_site_knows(site, index))
		status = qrt_site_fetch_rows(site, cache, positions, angles);
	else
		status = qrt_site_gathered(site, cache, 0, positions, angles);
	return status ? status : qrt_expect_broadcast(angles, pairs);
}

enum qrt_status qrt_lower_rotary_embedding(struct qrt_site *site)
{
	const struct qrt_tensor *x = qrt_site_input(site, 0), *out;
	int64_t heads = qrt_node_int(site->node, "num_heads", 0);
	int64_t rotated = qrt_node_int(site->node, "rotary_embedding_dim", 0);
	enum qrt_status status = qrt_site_expect(site, 0, QRT_DEVICE_FLOATS);
	struct qrt_tensor to, from, pairs, cos, sin;

	if (status)
		return status;
	if (x->rank != 4 &&
	    (x->rank != 3 || heads <= 0 || heads > x->shape[2] || x->shape[2] % heads))
		return qrt_bad_shape("an input of shape %s does not have %" PRId64 " heads",
				     qrt_tensor_text(x), heads);
	from = by_heads(x, heads);
	rotated = rotated ? rotated : from.shape[3];
	if (rotated < 0 || rotated > from.shape[3] || rotated % 2)
		return qrt_bad_shape("cannot rotate %" PRId64 " of a head's %" PRId64 " elements",
				     rotated, from.shape[3]);

	pairs = qrt_sliced(&from, 3, 0, rotated / 2, 1);
	status = angles_of(site, 1, &pairs, &cos);
	if (!status)
		status = angles_of(site, 2, &pairs, &sin);
	if (!status)
		status = qrt_site_output_like(site, 0, qrt_site_float_type(site, 0), x, &out);
	if (status)
		return status;
	to = by_heads(out, heads);
	qrt_site_rotate(site, &to, &from, &cos, &sin, qrt_node_int(site->node, "interleaved", 0));
	return QRT_OK;
}
