/* SPDX-License-Identifier: MIT */
/*
 * Devices and contexts.
 *
 * The devices are "npu0", "npu1" and so on, for the cards in the order of their PCI addresses;
 * "emu", the emulator; "emu-noflags", an emulated card that counts no events; and "host", which
 * runs no commands and serves the operations that can be computed directly. "qant0",
 * "qant1" and so on are Q.ANT's cards, which are used only when they are named.
 *
 * <qrt/gpu.h> gives the names of GPUs.
 *
 * A card can also be named by its PCI address, such as "0000:01:00.0", or by the 16 hexadecimal
 * digits of its serial. Unlike its number, these do not change when another card is lost.
 *
 * A context is one client's use of a device, with its own memory, queue and sticky status. Any
 * number of threads may share it. In the child of a fork it gives QRT_ERR_FORKED.
 */
#ifndef QRT_CONTEXT_H
#define QRT_CONTEXT_H

#include <qrt/tensor.h>

#define QRT_NAME_SIZE 64

/*
 * Gives the name of the device at @index. Cards come first, whether they are usable or not, but
 * Q.ANT's come last. Past the last device, the status is QRT_ERR_NO_DEVICE.
 */
QRT_API enum qrt_status qrt_device_get_name(size_t index, char name[QRT_NAME_SIZE]);

struct qrt_context;

enum qrt_priority {
	QRT_PRIORITY_NORMAL = 0,
	QRT_PRIORITY_LOW = 1,
	QRT_PRIORITY_HIGH = 2, /* needs CAP_SYS_NICE */
};

struct qrt_context_options {
	size_t size;
	/* If the device is a card, take the card this many places after it instead. */
	uint32_t device_id;
	uint32_t priority; /* enum qrt_priority, among a card's clients */
};

/*
 * Opens a context on a device. If @device is NULL, the name comes from $QRT_DEVICE, or else is
 * "auto". @options may be NULL.
 *
 * "auto" is the first card, or the emulator if the machine has no card. A card that is present but
 * unusable is an error, and a device asked for by name is never replaced by another.
 */
QRT_API enum qrt_status qrt_context_open(const char *device,
					 const struct qrt_context_options *options,
					 struct qrt_context **context);

/*
 * Closes a context, and frees its idle memory. Its tensors, buffers and jobs stay valid until they
 * are released.
 */
QRT_API void qrt_context_close(struct qrt_context *context);

/* Returns the name of the context's device, such as "npu0" or "emu". */
QRT_API const char *qrt_context_get_name(const struct qrt_context *context);

/*
 * Creates a tensor that the context's device reaches with no copy and no pinning. Its memory comes
 * from the context's pool; otherwise this is like qrt_tensor_create().
 */
QRT_API enum qrt_status qrt_context_create_tensor(struct qrt_context *context, enum qrt_dtype dtype,
						  size_t rank, const int64_t *shape,
						  struct qrt_tensor **tensor);

#define QRT_CAP_DMA (1u << 0)
#define QRT_CAP_BF16 (1u << 1)
#define QRT_CAP_SF16 (1u << 2)
#define QRT_CAP_EVENTS (1u << 3) /* it counts numeric events */
#define QRT_CAP_EXACT_COS (1u << 4) /* its periodic function is the cosine */
#define QRT_CAP_BATCH (1u << 5) /* one command computes many matrices */
#define QRT_CAP_CONV (1u << 6) /* it convolves with no patches in memory */
#define QRT_CAP_VECTOR (1u << 7) /* it has sums, activations, softmax, norms and pooling */
#define QRT_CAP_NARROW (1u << 8) /* it reads weights of 8 and 4 bits */
#define QRT_CAP_MEMORY (1u << 9) /* it has memory of its own, for weights and scratch */
#define QRT_CAP_WEIGHTS_IN1 (1u << 10) /* it takes a product's second factor for the weights */

/* In place of QRT_CAP_BF16: each product and sum is rounded to bfloat16, as in QNPU_CMD_STEPWISE. */
/* Its MATVEC has no float32 result, scale, addend or activation. */
#define QRT_CAP_BF16_ROUNDED (1u << 24)

struct qrt_device_info {
	size_t size;
	uint32_t caps; /* QRT_CAP_* */
	uint32_t reset_count;
	/* The limits of one job. Operations split larger work; a larger command list is refused. */
	uint32_t max_commands;
	uint32_t max_slots;
	uint64_t max_work;
	/* These are empty unless the device is a card. */
	char pci_address[QRT_NAME_SIZE];
	char node[QRT_NAME_SIZE];
	char serial[QRT_NAME_SIZE];
	char firmware_version[QRT_NAME_SIZE];
};

/* Fills in @info with the device's capabilities, limits and identity. */
QRT_API enum qrt_status qrt_context_get_info(struct qrt_context *context,
					     struct qrt_device_info *info);

/* Totals since the context was opened. */
struct qrt_counters {
	size_t size;
	uint64_t jobs;
	uint64_t commands;
	uint64_t pins; /* operands in the caller's memory that were pinned for one call */
	uint64_t copies; /* operands that were copied because the card could not reach them */
	uint64_t copied_bytes;
};

/* Fills in @counters with how much work the context has submitted, pinned and copied. */
QRT_API enum qrt_status qrt_context_get_counters(struct qrt_context *context,
						 struct qrt_counters *counters);

#define QRT_SENSOR_TEMPERATURE (1u << 0)
#define QRT_SENSOR_VOLTAGE (1u << 1)
#define QRT_SENSOR_CURRENT (1u << 2)

struct qrt_sensors {
	size_t size;
	/* Which of the next three are valid: QRT_SENSOR_*. None are, without a card and hwmon. */
	uint64_t present;
	int64_t temperature_mc; /* of the die, in millidegrees Celsius */
	int64_t voltage_mv, current_ma; /* of the core's supply */
	/* Since the card was powered on, whoever used it; or since the emulator was opened. */
	int64_t busy_us, idle_us;
};

/* Reads the device's temperature, supply and busy time. This wakes a card that is suspended. */
QRT_API enum qrt_status qrt_context_read_sensors(struct qrt_context *context,
						 struct qrt_sensors *sensors);

enum qrt_event {
	QRT_EVENT_SATURATED = 0, /* an sf16 result was clamped */
	QRT_EVENT_DIV0 = 1, /* a nonzero sf16 value was divided by zero */
	QRT_EVENT_INVALID = 2, /* a result was NaN or undefined */
	QRT_EVENT_OVERFLOW = 3, /* a result was infinite */
	QRT_EVENT_CLIPPED = 4, /* a value left an analog converter's range */
};

#define QRT_MAX_EVENTS 8

/* Why a job failed. */
enum qrt_fault {
	QRT_FAULT_NONE = 0,
	QRT_FAULT_HANG = 1,
	QRT_FAULT_DMA = 2,
	QRT_FAULT_RESET = 3, /* the card crashed or was reset under it */
	QRT_FAULT_REJECTED = 4,
	QRT_FAULT_NO_DEVICE = 5,
};

/* What the context's finished jobs have met since each part was last cleared. */
struct qrt_sticky_status {
	size_t size;
	uint32_t events; /* bit e is set if counts[e] is not zero */
	uint32_t faults; /* bit f is set if a job ended with enum qrt_fault f */
	uint64_t counts[QRT_MAX_EVENTS];
};

#define QRT_CLEAR_ALL 0xffffffffu

/*
 * Reads the events and faults that the context's jobs have met. In the same atomic step it clears
 * those whose bits are set in @clear_events (for enum qrt_event) and @clear_faults (for enum
 * qrt_fault). QRT_CLEAR_ALL has every bit.
 */
QRT_API enum qrt_status qrt_context_read_status(struct qrt_context *context, uint32_t clear_events,
						uint32_t clear_faults,
						struct qrt_sticky_status *status);

#endif /* QRT_CONTEXT_H */
