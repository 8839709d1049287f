// SPDX-License-Identifier: MIT
/* Attention and GroupQueryAttention: two products with a softmax between them. */
#include <math.h>

#include "graph/operators/masks.h"
#include "graph/operators/products.h"

enum {
	BATCH,
	HEAD,
	TOKEN,
	FEATURE
};

struct attention {
	struct qrt_site *site;
	struct qrt_tensor q, k, v, out; /* each has the four axes above */
	int64_t past; /* tokens before the first query */
	bool causal;
	int64_t window; /* if positive, a query sees only so many tokens, its own among them */
	struct qrt_tensor mask; /* none if it has no type */
	int64_t shown; /* the stage of the scores that output 3 holds, or -1 */
};

/* Makes @t, which is (batch, token, head x feature) or has the four axes already, have them. */
static enum qrt_status split_heads(struct qrt_tensor *t, int64_t heads)
{
	if (t->rank == 4)
		return QRT_OK;
	if (t->rank != 3 || heads < 1 || t->shape[2] % heads)
		return qrt_bad_shape("an input of shape %s cannot have %" PRId64 " heads",
				     qrt_tensor_text(t), heads);
	qrt_split_axis(t, 2, heads, t->shape[2] / heads);
	*t = qrt_swapped(t, 1, 2);
	return QRT_OK;
}

/* Makes @t output @index: the past in input @input, if any, and then @t itself. */
static enum qrt_status append_to_past(struct attention *a, struct qrt_tensor *t, size_t input,
				      size_t index)
{
	const struct qrt_tensor *parts[] = { qrt_site_input(a->site, input), t }, *past = parts[0],
				*whole;
	enum qrt_status status;

	if (!past && !qrt_site_wants(a->site, index))
		return QRT_OK;
	/* The first past of a state may not know its heads' size. */
	for (size_t axis = 0; past && axis < 4; axis++)
		if (past->rank != 4 ||
		    (axis != TOKEN && past->shape[TOKEN] && past->shape[axis] != t->shape[axis]))
			return qrt_bad_shape(
				"a past of shape %s does not suit new tokens of shape %s",
				qrt_tensor_text(past), qrt_tensor_text(t));
	a->past = past ? past->shape[TOKEN] : 0;
	status = qrt_site_join(a->site, index, TOKEN, past ? 2 : 1, parts + !past, &whole);
	if (!status)
		*t = qrt_tensor_borrow(whole);
	return status;
}

/* Each row of a causal mask is the one before, moved on by one. So all are views of one vector. */
static void add_causal_mask(struct attention *a)
{
	int64_t queries = a->q.shape[TOKEN], keys = a->k.shape[TOKEN], length = queries + keys - 1;
	int64_t end = MIN(queries + a->past, length);
	int64_t first = a->window > 0 ? MAX(queries + a->past - a->window, 0) : 0;
	struct qrt_tensor mask;
	float *vector;

	if (!a->causal || !queries || !keys || (!first && end == length))
		return;
	vector = qrt_site_lasting(a->site, 1, &length).data;
	if (!vector)
		return;
	for (int64_t i = 0; i < length; i++)
		vector[i] = i >= first && i < end ? 0 : -INFINITY;
	mask = qrt_tensor_dense_at(vector + queries - 1, QRT_FLOAT32, 2,
				   (int64_t[]){ queries, keys });
	mask.strides[0] = -1;
	a->mask = a->mask.dtype ? qrt_site_sum(a->site, &mask, &a->mask) : mask;
}

/* Splits the heads into the keys' heads and those that share one. A single query's are one matrix. */
static struct qrt_tensor by_groups(const struct attention *a, struct qrt_tensor t)
{
	int64_t heads = a->k.shape[HEAD];

	t = qrt_raised(&t, 4);
	heads = t.shape[HEAD] == 1 ? 1 : heads;
	qrt_split_axis(&t, HEAD, heads, t.shape[HEAD] / heads);
	if (a->q.shape[TOKEN] == 1)
		t = qrt_swapped(&t, 2, 3);
	return t;
}

/* out = x @ y.T * scale + addend, in each head. @y has the keys' heads. */
static void multiply(const struct attention *a, const struct qrt_tensor *out,
		     const struct qrt_tensor *x, const struct qrt_tensor *y, float scale,
		     const struct qrt_tensor *addend)
{
	struct qrt_tensor result = by_groups(a, *out),
			  left = by_groups(a, qrt_site_as(a->site, x, QRT_BFLOAT16, false));
	struct qrt_tensor right = qrt_site_as(a->site, y, QRT_BFLOAT16, false), added;

	qrt_split_axis(&right, HEAD, right.shape[HEAD], 1);
	if (addend)
		added = by_groups(a, *addend);
	if (!a->site->rec->status)
		qrt_net_multiply(a->site->rec,
				 &(struct qrt_net_product){ &result, &left, &right, .scale = scale,
							    .residual = addend ? &added : NULL });
	a->site->multiply_adds += qrt_tensor_get_count(out) * x->shape[FEATURE];
}

static void show(const struct attention *a, int stage, const struct qrt_tensor *scores)
{
	struct qrt_recording *rec = a->site->rec;
	const struct qrt_tensor *out;

	if (a->shown != stage || rec->status)
		return;
	rec->status = qrt_site_output(a->site, 3, QRT_FLOAT32, 4, scores->shape, NULL, &out);
	if (!rec->status)
		qrt_site_copy(a->site, out, scores);
}

/* Scores that are capped, or that are shown before the mask, take the mask in a step of its own. */
static void score_in_stages(const struct attention *a, const struct qrt_tensor *scores, float scale,
			    float cap)
{
	struct qrt_recording *rec = a->site->rec;
	struct qrt_tensor number;

	multiply(a, scores, &a->q, &a->k, scale, NULL);
	show(a, 0, scores);
	if (cap > 0) {
		number = qrt_site_scalar(a->site, cap);

		qrt_net_each(rec, QRT_FUNCTION(DIV), scores, scores, &number);
		qrt_net_each(rec, QRT_FUNCTION(TANH), scores, scores, NULL);
		qrt_net_each(rec, QRT_FUNCTION(MUL), scores, scores, &number);
	}
	show(a, 1, scores);
	if (a->mask.dtype)
		qrt_net_each(rec, QRT_FUNCTION(ADD), scores, scores, &a->mask);
	show(a, 2, scores);
}

static enum qrt_status attend(struct attention *a, bool merged_heads)
{
	const int64_t *q = a->q.shape, *k = a->k.shape, *v = a->v.shape;
	int64_t shape[] = { q[BATCH], q[HEAD], q[TOKEN], k[TOKEN] },
		merged[] = { q[BATCH], q[TOKEN], 0 };
	float scale = qrt_node_float(a->site->node, "scale", 0),
	      cap = qrt_node_float(a->site->node, "softcap", 0);
	struct qrt_site *site = a->site;
	bool may_hide_rows = a->mask.dtype && qrt_tensor_get_count(&a->mask), zero_weights;
	struct qrt_tensor scores, weights, seeing;
	const struct qrt_tensor *out;
	enum qrt_status status = qrt_tensor_describe(&scores, QRT_FLOAT32, 4, shape);

	if (status)
		return status;
	if (q[BATCH] != k[BATCH] || q[FEATURE] != k[FEATURE] || !q[HEAD] || !k[HEAD] ||
	    q[HEAD] % k[HEAD] || v[BATCH] != k[BATCH] || v[HEAD] != k[HEAD] ||
	    v[TOKEN] != k[TOKEN] || __builtin_mul_overflow(q[HEAD], v[FEATURE], &merged[2]))
		return qrt_bad_shape("queries %s, keys %s and values %s do not suit each other",
				     qrt_tensor_text(&a->q), qrt_tensor_text(&a->k),
				     qrt_tensor_text(&a->v));
	if (a->mask.dtype && qrt_expect_broadcast(&a->mask, &scores))
		return qrt_unsupported(
			"a mask of shape %s does not broadcast to scores of shape %s",
			qrt_tensor_text(&a->mask), qrt_tensor_text(&scores));
	status = qrt_site_output(
		site, 0, qrt_site_float_type(site, 0), merged_heads ? 3 : 4,
		merged_heads ? merged : (int64_t[]){ q[BATCH], q[HEAD], q[TOKEN], v[FEATURE] },
		NULL, &out);
	if (status)
		return status;
	a->out = qrt_tensor_borrow(out);
	split_heads(&a->out, q[HEAD]);

	scale = scale ? scale : 1 / sqrtf((float)MAX(q[FEATURE], 1));
	scores = qrt_site_temporary(site, QRT_FLOAT32, 4, shape);
	weights = qrt_site_temporary(site, a->shown == 3 ? QRT_FLOAT32 : QRT_BFLOAT16, 4, shape);
	add_causal_mask(a);
	if (site->rec->status)
		return site->rec->status;
	/* Output 3 may show the scores with the mask as it was given. */
	if (may_hide_rows && a->shown == 2) {
		score_in_stages(a, &scores, scale, cap);
		a->shown = -1;
	}
	if (may_hide_rows)
		seeing = qrt_mask_reopen(site, &a->mask);
	if (cap > 0 || a->shown >= 0)
		score_in_stages(a, &scores, scale, cap);
	else
		multiply(a, &scores, &a->q, &a->k, scale, a->mask.dtype ? &a->mask : NULL);
	qrt_net_rows(site->rec, QRT_ROW_SOFTMAX, 0, &weights, &scores, NULL, NULL);
	/* Hidden rows can be zeroed before the product or after it, so take the smaller array. */
	zero_weights = a->shown == 3 || k[TOKEN] < v[FEATURE];
	if (may_hide_rows && zero_weights)
		qrt_net_each(site->rec, QRT_FUNCTION(MUL), &weights, &weights, &seeing);
	show(a, 3, &weights);
	a->v = qrt_swapped(&a->v, TOKEN, FEATURE);
	multiply(a, &a->out, &weights, &a->v, 1, NULL);
	if (may_hide_rows && !zero_weights)
		qrt_net_each(site->rec, QRT_FUNCTION(MUL), &a->out, &a->out, &seeing);
	return site->rec->status;
}

static enum qrt_status read_mask(struct attention *a, const struct qrt_tensor *given)
{
	/* Bools stay as they are only if qrt_mask_reopen() is the first to read them. */
	if (given && given->dtype == QRT_BOOL && qrt_tensor_get_count(given) && !a->causal &&
	    a->shown != 2)
		a->mask = qrt_tensor_borrow(given);
	else if (given)
		a->mask = qrt_mask_as_floats(a->site, given);
	return a->site->rec->status;
}

static enum qrt_status read_heads(struct attention *a, const char *query_heads)
{
	struct qrt_tensor *all[] = { &a->q, &a->k, &a->v };
	enum qrt_status status = qrt_product_expect_floats(a->site, 3);

	for (size_t i = 0; i < ARRAY_SIZE(all) && !status; i++) {
		*all[i] = qrt_tensor_borrow(qrt_site_input(a->site, i));
		status = split_heads(all[i], qrt_node_int(a->site->node,
							  i ? "kv_num_heads" : query_heads, 0));
	}
	return status;
}

enum qrt_status qrt_lower_attention(struct qrt_site *site)
{
	struct attention a = { site, .causal = qrt_node_int(site->node, "is_causal", 0),
			       .shown = -1 };
	enum qrt_status status = read_heads(&a, "q_num_heads");

	if (qrt_site_input(site, 6))
		return qrt_unsupported("libqrt does not take nonpad_kv_seqlen");
	if (qrt_node_int(site->node, "left_window_size", -1) >= 0 ||
	    qrt_node_int(site->node, "right_window_size", -1) >= 0)
		return qrt_unsupported(
			"libqrt does not take left_window_size or right_window_size");
	if (qrt_site_wants(site, 3))
		a.shown = qrt_node_int(site->node, "qk_matmul_output_mode", 0);
	if (!status)
		status = read_mask(&a, qrt_site_input(site, 3));
	if (!status)
		status = append_to_past(&a, &a.k, 4, 1);
	if (!status)
		status = append_to_past(&a, &a.v, 5, 2);
	return status ? status : attend(&a, qrt_site_input(site, 0)->rank == 3);
}

/* With no keys and values of their own, the first input has the heads of all three. */
static enum qrt_status read_joint_heads(struct attention *a)
{
	int64_t heads = qrt_node_int(a->site->node, "num_heads", 0),
		shared = qrt_node_int(a->site->node, "kv_num_heads", 0);
	struct qrt_tensor all = qrt_tensor_borrow(qrt_site_input(a->site, 0));

	if (qrt_site_input(a->site, 1) && qrt_site_input(a->site, 2))
		return read_heads(a, "num_heads");
	if (qrt_product_expect_floats(a->site, 1))
		return QRT_ERR_UNSUPPORTED;
	if (MIN(heads, shared) < 1 || MAX(heads, shared) > INT32_MAX ||
	    split_heads(&all, heads + 2 * shared))
		return qrt_bad_shape("an input of shape %s does not suit the numbers of heads",
				     qrt_tensor_text(&all));
	a->q = qrt_sliced(&all, HEAD, 0, heads, 1);
	a->k = qrt_sliced(&all, HEAD, heads, shared, 1);
	a->v = qrt_sliced(&all, HEAD, heads + shared, shared, 1);
	return QRT_OK;
}

/* seqlens_k holds each sequence's length, less 1. Only the first tokens may have padding after them. */
static enum qrt_status check_lengths(const struct attention *a)
{
	const struct qrt_tensor *lengths = qrt_site_input(a->site, 5);
	int64_t total = a->past + a->q.shape[TOKEN];

	if (!lengths || lengths->dtype != QRT_INT32 ||
	    (int64_t)qrt_tensor_get_count(lengths) != a->q.shape[BATCH])
		return qrt_bad_shape("seqlens_k must be int32, one for each sequence");
	for (int64_t i = 0; i < a->q.shape[BATCH]; i++) {
		int64_t length = qrt_integer_at(lengths, i) + 1;

		if (length > total || (a->past && length != total))
			return qrt_unsupported("the mask gives sequence %" PRId64
					       " a length of %" PRId64
					       ", but the past and the new tokens are %" PRId64
					       "; libqrt takes no padding in a past",
					       i, length, total);
	}
	return QRT_OK;
}

static enum qrt_status rotate(struct attention *a, struct qrt_tensor *t)
{
	struct qrt_tensor table[2], rotated;

	for (size_t i = 0; i < 2; i++) {
		const struct qrt_tensor *given = qrt_site_input(a->site, 7 + i);

		if (!given || given->rank != 2 || given->dtype != QRT_FLOAT32 ||
		    2 * given->shape[1] > t->shape[FEATURE] ||
		    given->shape[0] < a->past + t->shape[TOKEN] ||
		    (i && given->shape[1] != table[0].shape[1]))
			return qrt_fail(
				QRT_ERR_SHAPE,
				"the rotary tables do not suit heads of shape %s after %" PRId64
				" tokens",
				qrt_tensor_text(t), a->past);
		table[i] = qrt_sliced(given, 0, a->past, t->shape[TOKEN], 1);
	}
	rotated = qrt_site_temporary(a->site, QRT_FLOAT32, 4, t->shape);
	if (rotated.data)
		qrt_site_rotate(a->site, &rotated, t, &table[0], &table[1],
				qrt_node_int(a->site->node, "rotary_interleaved", 0));
	*t = rotated;
	return a->site->rec->status;
}

enum qrt_status qrt_lower_group_attention(struct qrt_site *site)
{
	struct attention a = { site, .causal = true,
			       .window = qrt_node_int(site->node, "local_window_size", -1),
			       .shown = -1 };
	const struct qrt_tensor *past = qrt_site_input(site, 3);
	bool rotary = qrt_node_int(site->node, "do_rotary", 0);
	enum qrt_status status = read_joint_heads(&a);

	for (size_t i = 9; i < site->node->input_count; i++)
		if (i != 10 && qrt_site_input(site, i))
			return qrt_unsupported("libqrt does not take input %zu", i);
	if (qrt_node_int(site->node, "smooth_softmax", 0) > 0 || qrt_site_input(site, 0)->rank != 3)
		return qrt_unsupported("libqrt takes queries of three axes, and no smooth_softmax");
	a.past = past && past->rank == 4 ? past->shape[TOKEN] : 0;
	if (!status)
		status = check_lengths(&a);
	if (!status && rotary)
		status = rotate(&a, &a.q);
	if (!status && rotary)
		status = rotate(&a, &a.k);
	if (!status)
		status = read_mask(&a, qrt_site_input(site, 10));
	if (!status)
		status = append_to_past(&a, &a.k, 3, 1);
	if (!status)
		status = append_to_past(&a, &a.v, 4, 2);
	return status ? status : attend(&a, true);
}
