// SPDX-License-Identifier: MIT
/* One test for each way of being refused that a wrong field can show. */

#include "fixture.h"

CARD_FIXTURE(refusal);

FIXTURE_VARIANT(refusal)
{
	unsigned int ioctl;
	size_t offset, size;
	uint64_t value;
	int error;
	uint32_t cmd_error;
	int operand;
};

/* clang-format off */
#define VARIANT(name, ioctl, field, ...)					\
	FIXTURE_VARIANT_ADD(refusal, name) {					\
		DRM_QNPU_##ioctl, offsetof(struct scene, field),		\
		sizeof(((struct scene *)NULL)->field), __VA_ARGS__		\
	}
#define REFUSE(name, ioctl, field, value, error) VARIANT(name, ioctl, field, value, error, 0, -1)
/* These spoil the job's second command, a MUL. */
#define COMMAND(name, field, value, error, operand) \
	VARIANT(name, SUBMIT, job.commands[1].field, value, EINVAL, QNPU_CMD_##error, operand)
	/* clang-format on */

#define UNMAPPED 0x1000
#define KERNEL_ADDRESS 0xffffffff81000000

REFUSE(query_type, QUERY, query.type, 2, EINVAL);
REFUSE(query_size, QUERY, query.size, 4097, EINVAL);
REFUSE(query_pointer, QUERY, query.data, UNMAPPED, EFAULT);
REFUSE(query_kernel_pointer, QUERY, query.data, KERNEL_ADDRESS, EFAULT);

REFUSE(create_flags, BO_CREATE, create.flags, 2, EINVAL);
REFUSE(create_empty, BO_CREATE, create.size, 0, EINVAL);
REFUSE(create_size_wraps, BO_CREATE, create.size, UINT64_MAX, E2BIG);
REFUSE(create_over_memory, BO_CREATE, create.size, 1ull << 35, ENOSPC);

REFUSE(pin_flags, BO_PIN, pin.flags, 2, EINVAL);
REFUSE(pin_empty, BO_PIN, pin.size, 0, EINVAL);
REFUSE(pin_odd_size, BO_PIN, pin.size, PAGE + 2, EINVAL);
REFUSE(pin_odd_address, BO_PIN, pin.address, UNMAPPED + 2, EINVAL);
REFUSE(pin_too_big, BO_PIN, pin.size, -PAGE, E2BIG);
REFUSE(pin_over_memory, BO_PIN, pin.size, 1ull << 35, ENOSPC);
REFUSE(pin_unmapped, BO_PIN, pin.address, UNMAPPED, EFAULT);
REFUSE(pin_partly_mapped, BO_PIN, pin.size, 3 * PAGE, EFAULT);
REFUSE(pin_kernel_memory, BO_PIN, pin.address, KERNEL_ADDRESS, EFAULT);
REFUSE(pin_address_wraps, BO_PIN, pin.address, -PAGE, EFAULT);

REFUSE(offset_pad, BO_MMAP_OFFSET, offset.pad, 1, EINVAL);
REFUSE(offset_handle, BO_MMAP_OFFSET, offset.handle, SCENE_NO_BUFFER, ENOENT);
REFUSE(offset_of_pinned, BO_MMAP_OFFSET, offset.handle, SCENE_PINNED, EOPNOTSUPP);
REFUSE(offset_of_imported, BO_MMAP_OFFSET, offset.handle, SCENE_IMPORTED, EOPNOTSUPP);

REFUSE(access_no_op, BO_ACCESS, access.op, 0, EINVAL);
REFUSE(access_unknown_op, BO_ACCESS, access.op, 4, EINVAL);
REFUSE(access_end_deadline, BO_ACCESS, access.op, QNPU_ACCESS_END, EINVAL);
REFUSE(access_handle, BO_ACCESS, access.handle, SCENE_NO_BUFFER, ENOENT);

REFUSE(submit_flags, SUBMIT, job.args.flags, 2, EINVAL);
REFUSE(no_commands, SUBMIT, job.args.commands.count, 0, EINVAL);
REFUSE(many_commands, SUBMIT, job.args.commands.count, 257, E2BIG);
REFUSE(commands_count_wraps, SUBMIT, job.args.commands.count, 1 << 24, E2BIG);
REFUSE(commands_short_stride, SUBMIT, job.args.commands.stride, 255, EINVAL);
REFUSE(commands_long_stride, SUBMIT, job.args.commands.stride, 4097, EINVAL);
REFUSE(commands_pointer, SUBMIT, job.args.commands.data, UNMAPPED, EFAULT);
REFUSE(no_slots, SUBMIT, job.args.slots.count, 0, EINVAL);
REFUSE(many_slots, SUBMIT, job.args.slots.count, 65, E2BIG);
REFUSE(slots_stride, SUBMIT, job.args.slots.stride, 0, EINVAL);
REFUSE(slots_pointer, SUBMIT, job.args.slots.data, KERNEL_ADDRESS, EFAULT);
REFUSE(slot_flags, SUBMIT, job.slots[2].flags, 2, EINVAL);
REFUSE(slot_handle, SUBMIT, job.slots[2].handle, SCENE_NO_BUFFER, ENOENT);
REFUSE(slot_handle_zero, SUBMIT, job.slots[0].handle, 0, ENOENT);
REFUSE(slot_writes_read_only_pin, SUBMIT, job.slots[1].flags, QNPU_SLOT_WRITE, EACCES);
REFUSE(many_waits, SUBMIT, job.args.waits.count, 65, E2BIG);
REFUSE(waits_stride, SUBMIT, job.args.waits.stride, 8, EINVAL);
REFUSE(waits_pointer, SUBMIT, job.args.waits.data, UNMAPPED, EFAULT);
REFUSE(wait_pad, SUBMIT, job.waits[0].pad, 1, EINVAL);
REFUSE(wait_handle, SUBMIT, job.waits[0].handle, SCENE_NO_SYNCOBJ, ENOENT);
REFUSE(wait_without_fence, SUBMIT, job.waits[0].handle, SCENE_BINARY, EINVAL);
REFUSE(wait_for_future_point, SUBMIT, job.waits[0].point, 1ull << 32, EINVAL);
REFUSE(many_signals, SUBMIT, job.args.signals.count, 65, E2BIG);
REFUSE(signals_stride, SUBMIT, job.args.signals.stride, 8, EINVAL);
REFUSE(signals_pointer, SUBMIT, job.args.signals.data, UNMAPPED, EFAULT);
REFUSE(signal_pad, SUBMIT, job.signals[1].pad, 1, EINVAL);
REFUSE(signal_handle, SUBMIT, job.signals[1].handle, SCENE_NO_SYNCOBJ, ENOENT);

COMMAND(opcode, opcode, 0x7777, BAD_OPCODE, -1);
COMMAND(flags, flags, 0x8000, BAD_FLAGS, -1);
COMMAND(pad, pad[1], 1, BAD_PAD, -1);
COMMAND(unused_parameter, param.bytes[95], 1, BAD_PAD, -1);
COMMAND(operand_pad, operand[1].pad, 1, BAD_PAD, 1);
COMMAND(shape, rows, 0, BAD_SHAPE, -1);
COMMAND(dtype, operand[2].dtype, QNPU_DTYPE_F32, BAD_DTYPE, 2);
COMMAND(slot, operand[2].slot, 3, BAD_SLOT, 2);
COMMAND(misaligned, operand[1].offset, 1, MISALIGNED, 1);
COMMAND(one_past_the_end, operand[1].offset, 2, OUT_OF_BOUNDS, 1);
COMMAND(offset_wraps, operand[0].offset, -2ull, OUT_OF_BOUNDS, 0);
COMMAND(stride_wraps, operand[1].stride[1], 1ull << 63, OUT_OF_BOUNDS, 1);
COMMAND(before_the_start, operand[1].stride[1], -1ull, OUT_OF_BOUNDS, 1);
COMMAND(read_only_slot, operand[0].slot, 2, READ_ONLY, 0);
COMMAND(overlap, operand[0].stride[1], 0, OVERLAP, 0);

REFUSE(wait_flags, WAIT, wait.flags, 1, EINVAL);
REFUSE(wait_job_zero, WAIT, wait.seqno, 0, ENOENT);
REFUSE(wait_future_job, WAIT, wait.seqno, 2, ENOENT);

REFUSE(priority_pad, SET_PRIORITY, priority.pad, 1, EINVAL);
REFUSE(priority_value, SET_PRIORITY, priority.priority, 3, EINVAL);

TEST_F(refusal, leaves_no_trace)
{
	struct drm_syncobj_handle unsignalled = {
		.handle = SCENE_TIMELINE,
		.flags = DRM_SYNCOBJ_HANDLE_TO_FD_FLAGS_EXPORT_SYNC_FILE,
	};
	struct scene scene, good;

	scene_init(&scene, self->fd);
	good = scene;
	memcpy((char *)&scene + variant->offset, &variant->value, variant->size);

	ASSERT_EQ(variant->error, scene_call(&scene, self->fd, variant->ioctl));
	EXPECT_EQ(variant->cmd_error, scene.job.args.error);
	if (variant->cmd_error) {
		EXPECT_EQ(1, scene.job.args.error_command);
		EXPECT_EQ(variant->operand, scene.job.args.error_operand);
	}
	EXPECT_EQ(SCENE_IMPORTED, card_buffers(0));
	EXPECT_EQ(ENOENT, poll_job(self->fd, 2));
	EXPECT_EQ(EINVAL, call(self->fd, DRM_IOCTL_SYNCOBJ_HANDLE_TO_FD, &unsignalled));

	scene = good;
	ASSERT_EQ(0, scene_call(&scene, self->fd, variant->ioctl));
	if (variant->ioctl == DRM_QNPU_SUBMIT) {
		EXPECT_EQ(QNPU_JOB_OK, result_of(self->fd, 2));
		EXPECT_TRUE(buffer_is(&scene.out, 0x4080));
	}
}

TEST_HARNESS_MAIN
