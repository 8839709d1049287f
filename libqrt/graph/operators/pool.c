// SPDX-License-Identifier: MIT
/* Windows over images, and the poolings. */
#include "graph/operators/table.h"

/* The product of two such numbers, added to a tensor's size, fits an int64. */
#define MAX_SIZE (INT64_C(1) << 30)

enum auto_pad {
	NOTSET,
	VALID,
	SAME_UPPER,
	SAME_LOWER
};

struct qrt_tensor qrt_as_image(const struct qrt_tensor *tensor)
{
	struct qrt_tensor image = qrt_tensor_borrow(tensor);

	if (image.rank == 3) {
		image.shape[3] = image.shape[2];
		image.strides[3] = image.strides[2];
		image.strides[2] *= image.shape[2];
		image.shape[2] = 1;
		image.rank = 4;
	}
	return image;
}

/* Reads @count numbers, or leaves each at @least. */
static enum qrt_status read_sizes(const struct qrt_node *node, const char *name, size_t count,
				  int64_t least, int64_t *sizes)
{
	const struct qrt_attribute *a = qrt_node_attribute(node, name, QRT_ATTRIBUTE_INTS);

	if (a && a->count != count)
		return qrt_bad_shape("%s must have %zu entries, but has %zu", name, count,
				     a->count);
	for (size_t i = 0; i < count; i++) {
		sizes[i] = a ? a->ints[i] : least;
		if (sizes[i] < least || sizes[i] > MAX_SIZE)
			return qrt_bad_shape("%s cannot hold %" PRId64, name, sizes[i]);
	}
	return QRT_OK;
}

static int64_t reach_of(const struct qrt_net_window *w, size_t axis)
{
	return (w->kernel[axis] - 1) * w->dilation[axis] + 1;
}

/* Settles the padding and the count along one axis. Returns false if no window fits. */
static bool place_window(struct qrt_site_window *w, size_t axis, int64_t size, enum auto_pad mode,
			 bool round_up)
{
	int64_t *before = &w->net.padding[axis], *after = &w->padding_after[axis];
	int64_t stride = w->net.stride[axis], reach = reach_of(&w->net, axis), room;

	if (mode != NOTSET) {
		room = mode == VALID ? 0 :
				       MAX((howmany(size, stride) - 1) * stride + reach - size, 0);
		*before = (room + (mode == SAME_LOWER)) / 2;
		*after = room - *before;
	}
	room = *before + size + *after - reach;
	if (round_up && mode == NOTSET) {
		/* A last window may stick out, unless it would begin after the image. */
		room += stride - 1;
		if (room >= stride && room / stride * stride >= *before + size)
			room -= stride;
	}
	w->count[axis] = room / stride + 1;
	return room >= 0;
}

enum qrt_status qrt_site_window(const struct qrt_site *site, const struct qrt_tensor *x,
				const int64_t *kernel, struct qrt_site_window *window)
{
	static const char *const modes[] = { "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", NULL };
	size_t count = x->rank - 2, first = 2 - count;
	struct qrt_net_window *net = &window->net;
	enum qrt_status status;
	int64_t pads[4] = { 0 };
	int mode;

	if (x->rank != 3 && x->rank != 4)
		return qrt_unsupported("only 1-D and 2-D images are supported, not the shape %s",
				       qrt_tensor_text(x));
	*window = (struct qrt_site_window){
		.net = { .kernel = { 1, 1 }, .stride = { 1, 1 }, .dilation = { 1, 1 } },
		.count = { 1, 1 },
	};
	status = qrt_node_choice(site->node, "auto_pad", modes, &mode);
	if (!status)
		status = read_sizes(site->node, "strides", count, 1, net->stride + first);
	if (!status)
		status = read_sizes(site->node, "dilations", count, 1, net->dilation + first);
	if (!status)
		status = read_sizes(site->node, "pads", 2 * count, 0, pads);

	for (size_t i = 0; !status && i < count; i++) {
		net->kernel[first + i] = kernel[i];
		net->padding[first + i] = pads[i];
		window->padding_after[first + i] = pads[count + i];
		if (kernel[i] < 1 || kernel[i] > MAX_SIZE ||
		    !place_window(window, first + i, x->shape[2 + i], mode,
				  qrt_node_int(site->node, "ceil_mode", 0)))
			return qrt_bad_shape("a window of %s does not fit an input of shape %s",
					     qrt_shape_text(count, kernel), qrt_tensor_text(x));
	}
	return status;
}

/* Copies @image into the middle of zeros, which then are part of the image. */
static struct qrt_tensor with_padding(struct qrt_site *site, const struct qrt_tensor *image,
				      struct qrt_site_window *w)
{
	struct qrt_tensor padded = qrt_tensor_borrow(image), zero = qrt_site_scalar(site, 0),
			  middle;

	for (size_t i = 0; i < 2; i++)
		padded.shape[2 + i] += w->net.padding[i] + w->padding_after[i];
	padded = qrt_site_temporary(site, image->dtype, 4, padded.shape);
	middle = padded;
	for (size_t i = 0; i < 2; i++) {
		middle = qrt_sliced(&middle, 2 + i, w->net.padding[i], image->shape[2 + i], 1);
		w->net.padding[i] = 0;
	}
	qrt_site_copy(site, &padded, &zero);
	qrt_site_copy(site, &middle, image);
	return padded;
}

static void record_pool(struct qrt_site *site, struct qrt_site_window *w,
			const struct qrt_tensor *out, const struct qrt_tensor *x)
{
	struct qrt_tensor to = qrt_as_image(out), from = qrt_as_image(x);
	enum qrt_net_pooling pooling = site->node->op->variant;
	bool padded = false, sticks_out = false;

	for (size_t i = 0; i < 2; i++) {
		int64_t padding = w->net.padding[i] + w->padding_after[i];

		padded |= padding > 0;
		sticks_out |= (w->count[i] - 1) * w->net.stride[i] + reach_of(&w->net, i) >
			      from.shape[2 + i] + padding;
	}
	/* The padding may count towards a mean, but what a window reaches beyond it never does. */
	if (pooling == QRT_NET_MEAN && padded && qrt_node_int(site->node, "count_include_pad", 0)) {
		if (sticks_out)
			from = with_padding(site, &from, w);
		else
			pooling = QRT_NET_MEAN_PADDED;
	}
	qrt_net_pool(site->rec, pooling, &w->net, &to, &from);
}

enum qrt_status qrt_lower_pool(struct qrt_site *site)
{
	const struct qrt_tensor *x = qrt_site_input(site, 0), *out;
	enum qrt_status status = qrt_site_expect(site, 0, QRT_DEVICE_FLOATS);
	struct qrt_site_window w;
	struct qrt_list kernel;
	int64_t shape[4];

	if (qrt_site_wants(site, 1))
		return qrt_unsupported("the output of indices is not supported");
	if (!status)
		status = qrt_site_list(site, QRT_NO_INPUT, "kernel_shape", &kernel);
	if (!status && kernel.count + 2 != x->rank)
		status = qrt_bad_shape("kernel_shape has %zu entries, for an input of shape %s",
				       kernel.count, qrt_tensor_text(x));
	if (!status)
		status = qrt_site_window(site, x, kernel.at, &w);
	if (status)
		return status;
	for (size_t i = 0; i < 2; i++)
		if (MAX(w.net.padding[i], w.padding_after[i]) >= reach_of(&w.net, i))
			return qrt_unsupported("padding as wide as the window is not supported");

	for (size_t axis = 0; axis < x->rank; axis++)
		shape[axis] = axis < 2 ? x->shape[axis] : w.count[axis + 2 - x->rank];
	status = qrt_site_output(site, 0, qrt_site_float_type(site, 0), x->rank, shape, x, &out);
	if (!status)
		record_pool(site, &w, out, x);
	return status;
}
