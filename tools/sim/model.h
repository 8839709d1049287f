/* SPDX-License-Identifier: MIT */
/* What the parts of the card share. Unless a function says otherwise, its caller holds the lock. */
#ifndef QNPU_SIM_MODEL_H
#define QNPU_SIM_MODEL_H

#include <board.h>
#include <core/util.h>
#include <pthread.h>

#include "card.h"
#include "qnpu_sim.h"

/* The capability bits that name a unit. */
#define SIM_UNITS (QNPU_CAP_DMA | QNPU_CAP_BF16 | QNPU_CAP_SF16 | QNPU_CAP_VECTOR)

#define CONFIG_SIZE 256
/* One for each capability bit, and an empty one to end the list. */
#define MAX_PLUGINS 33

struct plugin {
	const struct qnpu_sim_plugin *ops;
	const char *file, *argument;
	void *self;
};

struct pci_function {
	uint8_t config[CONFIG_SIZE];
	uint32_t vector[4]; /* the MSI-X table's one entry */
	bool pending;
};

/* The faults that struck the running job. */
struct job_faults {
	bool bus_error;
	bool wrong_result;
	bool wrong_events;
	bool lose_completion;
	bool repeat_completion;
	bool invent_completion;
	bool false_completion;
};

/* All that a reset clears. */
struct core {
	/* The host's registers, and after them those that only the firmware sees. */
	union {
		uint32_t regs[BOARD_REGISTERS_SIZE / 4];
		uint64_t wide_regs[BOARD_REGISTERS_SIZE / 8];
	};
	bool doorbell_rang; /* since the firmware last read it */
	bool stepping; /* a plug-in that is the whole card may have work */
	bool stuck; /* STATE will stay RESETTING or BOOTING */
	bool state_seen; /* the host has read STATE since it wrote CONTROL */
	struct job_faults faults;
	uint8_t sram[BOARD_SRAM_SIZE] __attribute__((aligned(QNPU_PAGE_SIZE)));
};

struct card {
	struct host *host;
	struct plugin plugins[MAX_PLUGINS];
	struct qnpu_sim_host services;
	_Atomic unsigned int lock_waiters;
	pthread_mutex_t lock; /* guards all below; SRAM belongs to the CPU's thread while it runs */
	pthread_cond_t changed;

	struct pci_function pci;
	uint64_t controls[SIM_CONTROL_COUNT];
	uint64_t power_on_ns;
	uint64_t busy_ns; /* of finished commands */
	uint64_t busy_since_ns; /* 0 between commands */

	uint8_t *dram; /* the memory for buffers */
	uint64_t dram_size;
	bool parked; /* resets keep it */

	pthread_t cpu; /* runs the firmware, or steps a plug-in that is the whole card */
	bool cpu_started;
	_Atomic bool halted; /* by a crash or a reset; may be read without the lock */
	struct core core;
};

#define REG(card, offset) ((card)->core.regs[(offset) / 4])
#define REG64(card, offset) ((card)->core.wide_regs[(offset) / 8])

/* card.c */
void card_wait(struct card *card);
void card_halt(struct card *card);
void card_reset(struct card *card);
void card_crash(struct card *card, enum qnpu_crash_cause cause, uint32_t pc, uint32_t detail);
void card_interrupt(struct card *card);
bool card_link_up(const struct card *card);

/* dma.c */
void *dma_page(struct card *card, uint64_t address, bool write);
bool dma_copy(struct card *card, void *local, uint64_t address, size_t size, bool write);
bool dma_write_shared(struct card *card, uint32_t offset, void *data, size_t size);
enum qnpu_fault dma_translate(struct card *card, const struct qnpu_slot *slot, uint64_t offset,
			      uint64_t *page);
/* Reads or writes bytes of a slot, wherever it lies. They must not cross a page. */
enum qnpu_fault slot_copy(struct card *card, const struct qnpu_slot *slot, uint64_t offset,
			  void *data, size_t size, bool write);

/* dram.c */
bool dram_create(struct card *card);
void dram_destroy(struct card *card);
void dram_lose(struct card *card);
/* Byte @offset of a local slot, or NULL unless @size bytes from there lie in the memory. */
uint8_t *dram_at(struct card *card, const struct qnpu_slot *slot, uint64_t offset, uint64_t size);

/* log.c. For DMA, @value is the number of bytes. */
enum log_kind {
	LOG_CONFIG_READ,
	LOG_CONFIG_WRITE,
	LOG_BAR_READ,
	LOG_BAR_WRITE,
	LOG_DMA_READ,
	LOG_DMA_WRITE,
	LOG_DMA_REFUSED,
	LOG_TABLE_READ,
	LOG_INTERRUPT,
};

void log_access(struct card *card, enum log_kind kind, uint64_t address, uint64_t value);

/* plugin.c */
void plugins_open(struct card *card);
void plugins_close(struct card *card);
void plugins_reset(struct card *card);
/* The plug-in that stands in for a unit or for QNPU_SIM_WHOLE_CARD, or NULL. */
struct plugin *plugin_find(struct card *card, uint32_t unit);
/* The thread that steps a whole card until it halts, which takes the lock; and what wakes it. */
void *plugin_main(void *arg);
void plugin_wake(struct card *card);

/* pci.c */
void pci_reset(struct card *card);
bool pci_enabled(const struct card *card, uint16_t command_bit);
uint32_t pci_msix_read(struct card *card, uint32_t offset);
void pci_msix_write(struct card *card, uint32_t offset, uint32_t value);
void pci_msix_send(struct card *card);

/* faults.c */
bool fault_strikes(struct card *card, enum sim_control control);
void control_set(struct card *card, enum sim_control control, uint64_t value);
void faults_start_job(struct card *card, uint32_t pc);
bool faults_write_host(struct card *card, uint8_t *local, uint64_t address, uint32_t size);

/* cpu.c: the thread that boots and runs the firmware, until the card halts. Takes the lock. */
void *cpu_main(void *arg);

/* board.c: the registers on the firmware's side. */
uint32_t local_read(struct card *card, uint32_t offset);
void local_write(struct card *card, uint32_t offset, uint32_t value, uint32_t pc);

/* datapath.c */
uint32_t datapath_caps(void);
/* Runs one command and counts its events. Drops the lock meanwhile. */
enum qnpu_fault datapath_run(struct card *card, uint32_t unit, struct qnpu_cmd cmd);

#endif /* QNPU_SIM_MODEL_H */
