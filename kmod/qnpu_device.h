/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef QNPU_DEVICE_H
#define QNPU_DEVICE_H

#include <linux/io.h>
#include <linux/pci.h>

#include <drm/drm_device.h>
#include <drm/drm_print.h>
#include <drm/gpu_scheduler.h>

#include "qnpu_accel.h"
#include "qnpu_dump.h"
#include "qnpu_hw.h"

#ifdef __BIG_ENDIAN
#error "qnpu shares little-endian structures with the card, and does not swap them"
#endif

/* The most that the driver accepts, whatever the card offers. */
#define QNPU_MAX_COMMANDS 256
#define QNPU_MAX_SLOTS 64
#define QNPU_MAX_SYNCS 64
#define QNPU_MAX_BUFFER_SIZE min_t(u64, 1ull << 36, SIZE_MAX / 2 + 1)
#define QNPU_QUEUE_DEPTH 64
#define QNPU_RESULT_HISTORY 256

#define QNPU_JOB_RESULTS (QNPU_JOB_NO_DEVICE + 1)
#define QNPU_FAILURE_SIZE 160

struct qnpu_job;

enum qnpu_engine_state {
	QNPU_ENGINE_STOPPED, /* not yet started, asleep, or in a function-level reset: jobs wait */
	QNPU_ENGINE_RUNNING,
	QNPU_ENGINE_FAILED, /* jobs fail, until a requested reset succeeds */
	QNPU_ENGINE_GONE, /* jobs fail, and nothing that probe set up may be touched */
};

/* Coherent memory that lives as long as the driver is bound. */
struct qnpu_region {
	void *cpu;
	dma_addr_t dma;
	size_t size;
};

/* Where the card reads the running job. */
struct qnpu_staging {
	struct qnpu_slot slots[QNPU_MAX_SLOTS];
	struct qnpu_cmd commands[QNPU_MAX_COMMANDS];
};

/* How a job ended. */
struct qnpu_outcome {
	enum qnpu_job_result result;
	u64 engine_ns;
	u64 events[QNPU_MAX_EVENTS];
};

/* One card. It outlives its PCI binding for as long as a file, a dma-buf or a job refers to it. */
struct qnpu_device {
	struct drm_device drm;
	struct pci_dev *pdev;
	void __iomem *regs;
	struct qnpu_region image;
	struct qnpu_region shared;
	struct qnpu_region staging;

	/* Set by probe. */
	u64 serial;
	u32 fw_version;
	u32 max_commands;
	u32 max_slots;
	u64 max_work;

	struct drm_gpu_scheduler sched;
	struct workqueue_struct *wq; /* the scheduler's and the watchdog's */
	struct delayed_work watchdog;
	wait_queue_head_t progress; /* a job has left the card, or has been destroyed */
	atomic64_t jobs_finished;
	atomic64_t jobs_destroyed; /* of those finished */

	/*
	 * Guards the card's registers, the regions' contents and the fields below; those marked
	 * (peek) may also be read without it. Fences are signalled under it, so its holder must not
	 * allocate memory, lock a buffer or wait for runtime power management.
	 */
	struct mutex lock;
	enum qnpu_engine_state state; /* (peek) */
	u32 caps; /* (peek) */
	u32 reset_count; /* (peek) */
	struct qnpu_job *job; /* the one job that the scheduler has handed over */
	bool started; /* (peek) the card has that job */
	bool draining; /* start no job */
	ktime_t start_time;
	ktime_t deadline;
	u32 sequence; /* of the last job in the ring */
	u64 tag; /* of that job; never repeats */
	unsigned int idle_crashes; /* since a job last started */
	char failure[QNPU_FAILURE_SIZE];
	atomic64_t result_totals[QNPU_JOB_RESULTS]; /* (peek) */
	atomic64_t event_totals[QNPU_MAX_EVENTS]; /* (peek) */

	/* Filled under @lock while @dump_size is zero, and then owned by @dump_work. */
	struct qnpu_dump_header *dump;
	size_t dump_size;
	struct work_struct dump_work;

	/* Guards @mapped and the DMA mapping of each buffer on it. Taken before a buffer's lock. */
	struct mutex mapped_lock;
	struct list_head mapped;
	struct dma_pool *table_pool;
};

static inline struct qnpu_device *to_qnpu_device(struct drm_device *drm)
{
	return container_of(drm, struct qnpu_device, drm);
}

/* qnpu_card.c: the protocol of qnpu_hw.h. All but the first need the device's lock. */
int qnpu_card_init(struct qnpu_device *qdev);
int qnpu_card_halt(struct qnpu_device *qdev);
int qnpu_card_boot(struct qnpu_device *qdev);
void qnpu_card_start(struct qnpu_device *qdev, const struct qnpu_job *job);
bool qnpu_card_completed(struct qnpu_device *qdev, struct qnpu_completion *completion);
bool qnpu_card_crashed(struct qnpu_device *qdev);
bool qnpu_card_running(struct qnpu_device *qdev);
int qnpu_card_read(struct qnpu_device *qdev, enum qnpu_register reg, u64 *value);

/* qnpu_engine.c */
int qnpu_engine_init(struct qnpu_device *qdev);
void qnpu_engine_fini(struct qnpu_device *qdev);
void qnpu_engine_run(struct qnpu_device *qdev, struct qnpu_job *job);
void qnpu_engine_suspend(struct qnpu_device *qdev);
void qnpu_engine_resume(struct qnpu_device *qdev);
void qnpu_engine_abort(struct qnpu_device *qdev);
int qnpu_engine_reset(struct qnpu_device *qdev);
int qnpu_engine_access(struct qnpu_device *qdev, unsigned int offset, u32 *value, bool write);
int qnpu_engine_read(struct qnpu_device *qdev, enum qnpu_register reg, u64 *value);

/* qnpu_pm.c */
extern const struct dev_pm_ops qnpu_pm_ops;
extern const struct pci_error_handlers qnpu_error_handlers;
void qnpu_pm_enable(struct qnpu_device *qdev);
void qnpu_pm_disable(struct qnpu_device *qdev);
int qnpu_pm_get(struct qnpu_device *qdev);
void qnpu_pm_put(struct qnpu_device *qdev);

/* qnpu_failure.c */
extern const struct attribute_group *qnpu_driver_groups[];
__printf(3, 4) int qnpu_fail(struct qnpu_device *qdev, int err, const char *format, ...);
void qnpu_failure_record(struct pci_dev *pdev, const char *failure);
void qnpu_failure_exit(void);

/* qnpu_coredump.c */
int qnpu_coredump_init(struct qnpu_device *qdev);
void qnpu_coredump_take(struct qnpu_device *qdev, enum qnpu_reset_reason reason);

/* qnpu_sysfs.c, qnpu_hwmon.c, qnpu_debugfs.c, qnpu_query.c */
extern const struct attribute_group *qnpu_device_groups[];
int qnpu_hwmon_init(struct qnpu_device *qdev);
void qnpu_debugfs_init(struct qnpu_device *qdev);
int qnpu_query_ioctl(struct drm_device *drm, void *data, struct drm_file *file);

#endif /* QNPU_DEVICE_H */
