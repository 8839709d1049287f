/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef QNPU_DEVICE_H
#define QNPU_DEVICE_H

#include <linux/io.h>
#include <linux/llist.h>
#include <linux/pci.h>

#include <drm/drm_device.h>
#include <drm/drm_mm.h>
#include <drm/drm_print.h>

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

/* Jobs in the card's ring. A few hide the host's delay; more would only be more to take back. */
#define QNPU_IN_FLIGHT 4

#define QNPU_JOB_RESULTS (QNPU_JOB_MEMORY_LOST + 1)
#define QNPU_FAILURE_SIZE 160

/* How often system sleep looks for a function-level reset that is due, as it waits for jobs. */
#define QNPU_SLEEP_POLL (HZ / 10)

struct qnpu_job;

/* The module's parameters, which may change at any time. */
struct qnpu_params {
	unsigned int reset_timeout_ms;
	unsigned int boot_timeout_ms;
	unsigned int job_timeout_ms;
	unsigned int client_memory_mb;
	unsigned int user_memory_mb;
	unsigned int hang_limit;
};

extern struct qnpu_params qnpu_params;
#define qnpu_param(name) READ_ONCE(qnpu_params.name)

enum qnpu_phase {
	QNPU_PHASE_STOPPED, /* not yet started, asleep, or being reset by the PCI core: jobs wait */
	QNPU_PHASE_RUNNING,
	QNPU_PHASE_FAILED, /* jobs fail, until a requested reset succeeds */
	QNPU_PHASE_GONE, /* jobs fail, and nothing that probe set up may be touched */
};

/* Coherent memory that lives as long as the driver is bound. */
struct qnpu_region {
	void *cpu;
	dma_addr_t dma;
	size_t size;
};

/* Where the card reads a job. */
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

/* A job's place in the card's ring. */
struct qnpu_entry {
	struct qnpu_job *job; /* NULL once it has been taken back */
	struct qnpu_region staging;
	u64 tag;
	ktime_t pushed;
	u64 limit_ms;
	bool withdrawn;
	struct qnpu_outcome outcome; /* set by qnpu_ring_seal() */
};

/* Entries are numbered as qnpu_hw.h numbers jobs. The oldest, @done + 1, is the running one. */
struct qnpu_ring {
	struct qnpu_entry entries[QNPU_IN_FLIGHT];
	u32 depth; /* as many of them as the firmware allows */
	u32 done; /* the last that has left the ring */
	u32 last; /* the last that has entered it */
	u64 tag; /* of that one; never repeats */
	ktime_t start_time; /* of the running one */
	bool closed; /* nothing more may enter until the ring is empty */
};

/* One card. It outlives its PCI binding for as long as a file, a dma-buf or a job refers to it. */
struct qnpu_device {
	struct drm_device drm;
	struct pci_dev *pdev;
	void __iomem *regs;
	struct qnpu_region image;
	struct qnpu_region shared;

	/* Set by probe. */
	u64 serial;
	u32 fw_version;
	u32 max_commands;
	u32 max_slots;
	u64 max_work;
	u64 memory_size; /* of the card's own memory, or zero */

	struct workqueue_struct *wq; /* for the two below, which fences wait for */
	struct work_struct run_work;
	struct delayed_work watchdog;
	struct work_struct flr_work;
	struct work_struct uevent_work;

	struct llist_head finished; /* jobs for @destroy_work */
	struct work_struct destroy_work;
	wait_queue_head_t progress; /* a job has been destroyed */
	atomic64_t jobs_accepted;
	atomic64_t jobs_finished;
	atomic64_t jobs_destroyed; /* of those finished */

	/* In millidegrees Celsius; READ_ONCE. */
	int temperature; /* the last reading */
	int temperature_max;
	int temperature_crit;
	u64 next_reading; /* in jiffies */

	/*
	 * Guards the card's registers, the regions' contents and the fields below; those marked
	 * (peek) may also be read without it. Fences are signalled under it, so its holder must not
	 * allocate memory, lock a buffer or wait for runtime power management.
	 */
	struct mutex lock;
	enum qnpu_phase phase; /* (peek) */
	u32 caps; /* (peek) */
	u32 reset_count; /* (peek) */
	u32 last_reset; /* (peek) enum qnpu_reset_reason, or zero */
	u32 boot_failures; /* (peek) */
	struct qnpu_ring ring;
	u64 epoch; /* counts the boots that found the card's memory lost, the first included */
	bool parked; /* the card was told to keep its memory until the next boot */
	bool stuck; /* the card did not finish its last reset */
	bool flr_tried; /* since the last good boot or requested reset */
	ktime_t link_deadline; /* by when the PCI core must have cured a link error, or zero */
	unsigned int idle_crashes; /* since a job last started */
	char failure[QNPU_FAILURE_SIZE];
	atomic64_t result_totals[QNPU_JOB_RESULTS]; /* (peek) */
	atomic64_t event_totals[QNPU_MAX_EVENTS]; /* (peek) */

	/* Guards the contexts' queues and turns. Taken after @lock, and has the same rules. */
	struct mutex queue_lock;
	struct list_head active; /* contexts with unfinished jobs */
	u64 turn; /* a clock that orders turns */

	/* Filled under @lock while @dump_size is zero, and then owned by @dump_work. */
	struct qnpu_dump_header *dump;
	size_t dump_size;
	struct work_struct dump_work;

	/* Guards @mapped and the DMA mapping of each buffer on it. Taken before a buffer's lock. */
	struct mutex mapped_lock;
	struct list_head mapped;

	/* Guards @memory, which shares out the card's own. No lock of ours is taken under it. */
	struct mutex memory_lock;
	struct drm_mm memory;
	struct list_head saved; /* copies of its buffers; only system sleep uses this */
};

static inline struct qnpu_device *to_qnpu_device(struct drm_device *drm)
{
	return container_of(drm, struct qnpu_device, drm);
}

/* qnpu_card.c: the card's registers. All but the first need the device's lock. */
int qnpu_card_init(struct qnpu_device *qdev);
int qnpu_card_halt(struct qnpu_device *qdev);
void qnpu_card_park(struct qnpu_device *qdev);
int qnpu_card_boot(struct qnpu_device *qdev);
bool qnpu_card_answers(struct qnpu_device *qdev);
bool qnpu_card_crashed(struct qnpu_device *qdev);
bool qnpu_card_running(struct qnpu_device *qdev);
int qnpu_card_read(struct qnpu_device *qdev, enum qnpu_register reg, u64 *value);

/* qnpu_ring.c: the jobs that the card has. All need the device's lock. */
static inline u32 qnpu_ring_count(const struct qnpu_ring *ring)
{
	return ring->last - ring->done;
}

/* Entry 0 is the running one. */
static inline struct qnpu_entry *qnpu_ring_entry(struct qnpu_ring *ring, u32 index)
{
	return &ring->entries[(ring->done + 1 + index) % QNPU_IN_FLIGHT];
}

static inline ktime_t qnpu_ring_deadline(struct qnpu_ring *ring)
{
	return ktime_add_ms(ring->start_time, qnpu_ring_entry(ring, 0)->limit_ms);
}

bool qnpu_ring_has_room(struct qnpu_device *qdev, const struct qnpu_job *job);
void qnpu_ring_push(struct qnpu_device *qdev, struct qnpu_job *job);
void qnpu_ring_withdraw(struct qnpu_device *qdev);
bool qnpu_ring_collect(struct qnpu_device *qdev);
enum qnpu_reset_reason qnpu_ring_diagnose(struct qnpu_device *qdev);
void qnpu_ring_seal(struct qnpu_device *qdev, enum qnpu_job_result result);
void qnpu_ring_clear(struct qnpu_device *qdev);

/* qnpu_recovery.c. All but the first two need the device's lock. */
void qnpu_recovery_init(struct qnpu_device *qdev);
void qnpu_reset_function_if_due(struct qnpu_device *qdev);
void qnpu_service(struct qnpu_device *qdev);
void qnpu_watch(struct qnpu_device *qdev);
void qnpu_count_reset(struct qnpu_device *qdev, enum qnpu_reset_reason reason);
void qnpu_recover(struct qnpu_device *qdev, enum qnpu_reset_reason reason);
void qnpu_boot(struct qnpu_device *qdev);
void qnpu_give_up(struct qnpu_device *qdev);

/* qnpu_lifecycle.c */
int qnpu_lifecycle_init(struct qnpu_device *qdev);
int qnpu_lifecycle_start(struct qnpu_device *qdev);
void qnpu_lifecycle_fini(struct qnpu_device *qdev);
bool qnpu_lock(struct qnpu_device *qdev);
void qnpu_unlock(struct qnpu_device *qdev, bool cookie);
void qnpu_run_soon(struct qnpu_device *qdev);
void qnpu_fall_asleep(struct qnpu_device *qdev, bool keep_memory);
void qnpu_abort(struct qnpu_device *qdev, enum qnpu_reset_reason reason);
void qnpu_restart(struct qnpu_device *qdev);
int qnpu_reset(struct qnpu_device *qdev);
int qnpu_access_register(struct qnpu_device *qdev, unsigned int offset, u32 *value, bool write);
int qnpu_read_sensor(struct qnpu_device *qdev, enum qnpu_register reg, u64 *value);

/* qnpu_pm.c */
extern const struct dev_pm_ops qnpu_pm_ops;
extern const struct pci_error_handlers qnpu_error_handlers;
void qnpu_pm_enable(struct qnpu_device *qdev);
void qnpu_pm_disable(struct qnpu_device *qdev);
int qnpu_pm_get(struct qnpu_device *qdev);
void qnpu_pm_put(struct qnpu_device *qdev);

/* qnpu_save.c */
int qnpu_save_memory(struct qnpu_device *qdev);
void qnpu_restore_memory(struct qnpu_device *qdev);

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
bool qnpu_too_hot(struct qnpu_device *qdev);
int qnpu_check_temperature(struct qnpu_device *qdev);
void qnpu_debugfs_init(struct qnpu_device *qdev);
int qnpu_query_ioctl(struct drm_device *drm, void *data, struct drm_file *file);

#endif /* QNPU_DEVICE_H */
