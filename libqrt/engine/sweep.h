/* SPDX-License-Identifier: MIT */
/* An image under the moving window of CONV, DEPTHWISE or POOL. */
#ifndef QRT_ENGINE_SWEEP_H
#define QRT_ENGINE_SWEEP_H

#include "engine/command.h"
#include "kernels/matvec.h"

struct qrt_image {
	const struct qnpu_sweep *sweep;
	struct qrt_plane pixels;
	size_t size; /* of a channel's value */
};

/* Neighbouring positions in one row of the grid, whose windows all meet the edges in the same way. */
struct qrt_run {
	int64_t y, x; /* of the first one's first tap */
	size_t positions;
	ptrdiff_t step; /* elements from one to the next */
};

static inline struct qrt_image qrt_command_image(const struct qrt_command *command, size_t matrix)
{
	return (struct qrt_image){ qnpu_cmd_sweep(command->cmd),
				   qrt_command_plane(command, QNPU_IN0, matrix),
				   command->size[QNPU_IN0] };
}

/* The run that starts at output row @row, with at most @most positions. */
struct qrt_run qrt_image_run(const struct qrt_image *image, size_t row, size_t most);

/* The pixel under a tap of the run's first position, or NULL if that is outside the image. */
static inline const char *qrt_image_pixel(const struct qrt_image *image, const struct qrt_run *run,
					  int64_t ky, int64_t kx)
{
	const struct qnpu_sweep *s = image->sweep;
	uint64_t y = run->y + ky * s->dilation[0], x = run->x + kx * s->dilation[1];

	if (y >= s->size[0] || x >= s->size[1])
		return NULL;
	return qrt_plane_at(image->pixels, y, x, image->size).data;
}

/*
 * product->arrange_a() for terms @k to @k + @depth of CONV's patches, straight from an image of
 * @channels channels.
 */
bool qrt_image_arrange(const struct qrt_image *image, uint32_t channels,
		       const struct qrt_product *product, void *arranged,
		       const struct qrt_part *part, size_t k, size_t depth);

#endif /* QRT_ENGINE_SWEEP_H */
