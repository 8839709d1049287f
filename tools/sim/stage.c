// SPDX-License-Identifier: MIT
#include "stage.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* Beyond this, clearing a whole stage costs more than faulting in the pages that are used. */
#define SMALL_PAGES 64

/* A box, as runs of @size bytes along its axes from @axis on. */
struct runs {
	uint64_t size;
	unsigned int axis;
	uint32_t index[QNPU_BOX_AXES];
	uint64_t offset; /* of the current run in the buffer */
};

static void add_axis(struct stage *stage, unsigned int count, uint32_t extent, int64_t stride)
{
	uint64_t bytes = 0;

	if (extent > 1)
		bytes = (uint64_t)llabs(stride) * stage->element;
	if (stride < 0)
		stage->low -= (extent - 1) * bytes;

	for (; count && stage->stride[count - 1] > bytes; count--) {
		stage->stride[count] = stage->stride[count - 1];
		stage->extent[count] = stage->extent[count - 1];
	}
	stage->stride[count] = bytes;
	stage->extent[count] = extent;
}

/* The first run. A run takes in each inner axis that leaves no gap longer than @gap. */
static struct runs first_run(const struct stage *stage, uint64_t gap)
{
	struct runs runs = { .size = stage->element, .offset = stage->low };

	for (; runs.axis < QNPU_BOX_AXES && stage->stride[runs.axis] <= runs.size + gap;
	     runs.axis++)
		runs.size += (stage->extent[runs.axis] - 1) * stage->stride[runs.axis];
	return runs;
}

static bool next_run(const struct stage *stage, struct runs *runs)
{
	for (unsigned int axis = runs->axis; axis < QNPU_BOX_AXES; axis++) {
		runs->offset += stage->stride[axis];
		if (++runs->index[axis] < stage->extent[axis])
			return true;
		runs->offset -= stage->extent[axis] * stage->stride[axis];
		runs->index[axis] = 0;
	}
	return false;
}

static size_t allocation(const struct stage *stage)
{
	return stage->pages * (QNPU_PAGE_SIZE + 1);
}

bool stage_open(struct stage *stage, struct card *card, const struct qnpu_slot *slot,
		const struct qnpu_cmd *cmd, unsigned int index)
{
	struct qnpu_box box = qnpu_operand_box(cmd, index);
	void *data;

	*stage = (struct stage){
		.card = card,
		.slot = *slot,
		.element = qnpu_dtype_size(qnpu_cmd_operand(cmd, index)->dtype),
		.low = qnpu_cmd_operand(cmd, index)->offset,
	};
	for (unsigned int axis = 0; axis < QNPU_BOX_AXES; axis++)
		add_axis(stage, axis, box.extent[axis], box.stride[axis]);

	stage->base = stage->low & QNPU_PTE_ADDRESS;
	stage->pages = (stage->low - stage->base + first_run(stage, slot->size).size - 1) /
			       QNPU_PAGE_SIZE +
		       1;
	if (stage->pages <= SMALL_PAGES)
		data = calloc(1, allocation(stage));
	else
		data = mmap(NULL, allocation(stage), PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (data == (stage->pages <= SMALL_PAGES ? NULL : MAP_FAILED))
		return false;

	/* A huge page for each element of a sparse view would exhaust memory. */
	if (stage->pages > SMALL_PAGES)
		madvise(data, allocation(stage),
			first_run(stage, QNPU_PAGE_SIZE).axis < QNPU_BOX_AXES ? MADV_NOHUGEPAGE :
										MADV_NORMAL);
	stage->data = data;
	stage->loaded = stage->data + stage->pages * QNPU_PAGE_SIZE;
	return true;
}

void stage_close(struct stage *stage)
{
	if (stage->pages <= SMALL_PAGES)
		free(stage->data);
	else if (stage->data)
		munmap(stage->data, allocation(stage));
}

static enum qnpu_fault load_pages(struct stage *stage, uint64_t offset, uint64_t size)
{
	uint64_t last = (offset - stage->base + size - 1) / QNPU_PAGE_SIZE;
	enum qnpu_fault fault = QNPU_FAULT_NONE;

	for (uint64_t i = (offset - stage->base) / QNPU_PAGE_SIZE; i <= last && !fault; i++) {
		if (stage->loaded[i])
			continue;
		stage->loaded[i] = true;
		card_lock(stage->card);
		fault = slot_copy(stage->card, &stage->slot, stage->base + i * QNPU_PAGE_SIZE,
				  stage->data + i * QNPU_PAGE_SIZE, QNPU_PAGE_SIZE, false);
		card_unlock(stage->card);
	}
	return fault;
}

/* The pixel under a tap along one axis of a window, or -1 if there is none. */
static int64_t pixel(const struct qnpu_window *w, int axis, int64_t position, int64_t tap)
{
	int64_t at = w->origin[axis] + position * w->step[axis] + tap * w->dilation[axis];

	if (at < 0 || at % w->spacing[axis] || at / w->spacing[axis] >= w->size[axis])
		return -1;
	return at / w->spacing[axis];
}

static enum qnpu_fault load_tap(struct stage *stage, const struct qnpu_cmd *cmd,
				const struct qnpu_operand *image, uint64_t tap)
{
	const struct qnpu_window *w = &cmd->param.window;
	int64_t kx = tap % w->kernel[1], ky = tap / w->kernel[1] % w->kernel[0];
	int64_t channel = tap / w->kernel[1] / w->kernel[0];
	enum qnpu_fault fault = QNPU_FAULT_NONE;

	for (uint32_t col = 0; col < cmd->cols && !fault; col++) {
		uint32_t position = w->first_position + col;
		int64_t y = pixel(w, 0, position / w->positions_per_row, ky);
		int64_t x = pixel(w, 1, position % w->positions_per_row, kx);
		int64_t index;

		if (y < 0 || x < 0)
			continue;
		index = channel * w->channel_stride + y * image->stride[0] + x * image->stride[1];
		fault = load_pages(stage, image->offset + index * stage->element, stage->element);
	}
	return fault;
}

/* The pixels under the window of one output row, each with all its channels. */
static enum qnpu_fault load_window(struct stage *stage, const struct qnpu_cmd *cmd,
				   const struct qnpu_operand *image, uint32_t position)
{
	const struct qnpu_sweep *s = qnpu_cmd_sweep(cmd);
	uint64_t size = (uint64_t)qnpu_operand_box(cmd, QNPU_IN0).extent[0] * stage->element;
	int64_t py = position / s->positions_per_row, px = position % s->positions_per_row;
	enum qnpu_fault fault = QNPU_FAULT_NONE;

	for (int64_t tap = 0; tap < (int64_t)s->kernel[0] * s->kernel[1] && !fault; tap++) {
		int64_t y = s->origin[0] + py * s->step[0] + tap / s->kernel[1] * s->dilation[0];
		int64_t x = s->origin[1] + px * s->step[1] + tap % s->kernel[1] * s->dilation[1];

		if (y >= 0 && y < s->size[0] && x >= 0 && x < s->size[1])
			fault = load_pages(stage,
					   image->offset +
						   (y * image->stride[0] + x * image->stride[1]) *
							   stage->element,
					   size);
	}
	return fault;
}

/* The limit on work bounds the windows but not their image, so a large image is sampled. */
static bool is_sampled(const struct qnpu_cmd *cmd, unsigned int index)
{
	struct qnpu_box box = qnpu_operand_box(cmd, index);
	double pixels = (double)box.extent[1] * box.extent[2];
	const struct qnpu_sweep *s = qnpu_cmd_sweep(cmd);

	switch (qnpu_operand_axes(cmd, index)) {
	case QNPU_AXES_IMAGE:
		return pixels * box.extent[0] > (double)cmd->rows * cmd->cols;
	case QNPU_AXES_PATCHES:
	case QNPU_AXES_CHANNELS:
		return pixels > (double)cmd->rows * s->kernel[0] * s->kernel[1];
	default:
		return false;
	}
}

static enum qnpu_fault load_samples(struct stage *stage, const struct qnpu_cmd *cmd)
{
	struct qnpu_operand image = cmd->operand[QNPU_IN0];
	enum qnpu_fault fault = QNPU_FAULT_NONE;

	for (uint32_t matrix = 0; matrix < MAX(cmd->batch, 1); matrix++) {
		for (uint32_t row = 0; row < cmd->rows && !fault; row++)
			fault = cmd->opcode == QNPU_OP_COPY ?
					load_tap(stage, cmd, &image,
						 (uint64_t)cmd->param.window.first_tap + row) :
					load_window(stage, cmd, &image,
						    qnpu_cmd_sweep(cmd)->first_position + row);
		image.offset += (int64_t)(int32_t)image.pad * stage->element;
	}
	return fault;
}

enum qnpu_fault stage_load(struct stage *stage, const struct qnpu_cmd *cmd, unsigned int index)
{
	/* A shorter gap cannot hold a whole page. */
	struct runs runs = first_run(stage, QNPU_PAGE_SIZE - 1);
	enum qnpu_fault fault;

	if (is_sampled(cmd, index))
		return load_samples(stage, cmd);

	do
		fault = load_pages(stage, runs.offset, runs.size);
	while (!fault && next_run(stage, &runs));
	return fault;
}

/* The page that takes byte @offset of an output. Unless the slot is local, also its bus address. */
static enum qnpu_fault find_page(struct stage *stage, uint64_t offset, uint8_t **page,
				 uint64_t *address)
{
	enum qnpu_fault fault;

	if (stage->slot.flags & QNPU_SLOT_LOCAL) {
		*page = dram_at(stage->card, &stage->slot, offset & QNPU_PTE_ADDRESS,
				QNPU_PAGE_SIZE);
		return *page ? QNPU_FAULT_NONE : QNPU_FAULT_PAGE;
	}
	fault = dma_translate(stage->card, &stage->slot, offset, address);
	*page = fault ? NULL : dma_page(stage->card, *address, true);
	return fault || *page ? fault : QNPU_FAULT_BUS;
}

/* An output's runs rise through memory, so each page is translated once. */
enum qnpu_fault stage_store(struct stage *stage)
{
	struct runs runs = first_run(stage, 0);
	enum qnpu_fault fault = QNPU_FAULT_NONE;
	uint64_t at = runs.offset;
	bool more = true;

	while (more && !fault) {
		uint64_t page_end = (at & QNPU_PTE_ADDRESS) + QNPU_PAGE_SIZE, address = 0;
		uint8_t *page;

		card_lock(stage->card);
		fault = find_page(stage, at, &page, &address);
		while (!fault && more && at < page_end) {
			uint64_t run_end = runs.offset + runs.size;
			uint64_t end = MIN(run_end, page_end);

			if (!(stage->slot.flags & QNPU_SLOT_LOCAL))
				log_access(stage->card, LOG_DMA_WRITE,
					   address + at % QNPU_PAGE_SIZE, end - at);
			memcpy(page + at % QNPU_PAGE_SIZE, stage->data + (at - stage->base),
			       end - at);
			at = end;
			if (at == run_end) {
				more = next_run(stage, &runs);
				at = runs.offset;
			}
		}
		card_unlock(stage->card);
	}
	return fault;
}
