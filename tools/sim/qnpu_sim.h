/* SPDX-License-Identifier: MIT */
/*
 * How qnpu-sim loads a shared library as one compute unit, or as a whole card. See docs/rtl.md.
 *
 * The library defines qnpu_sim_plugin, and links with nothing of the simulator. Each card gets an
 * instance of its own. Calls to one instance never overlap, but they come from several threads.
 *
 * Rules for change: members are only appended to either struct, and QNPU_SIM_VERSION then rises.
 * The simulator loads a plug-in of its own version or an earlier one.
 */
#ifndef QNPU_SIM_H
#define QNPU_SIM_H

#include <qnpu_hw.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define QNPU_SIM_VERSION 1

/* What the simulator does for an instance. An access may have any size and alignment. */
struct qnpu_sim_host {
	/* For a unit, within run(). These walk the page tables, and enforce the slot's rules. */
	enum qnpu_fault (*read_slot)(struct qnpu_sim_host *host, uint32_t slot, uint64_t offset,
				     void *data, size_t size);
	enum qnpu_fault (*write_slot)(struct qnpu_sim_host *host, uint32_t slot, uint64_t offset,
				      const void *data, size_t size);
	/* True once a reset is waiting for run() to return. Poll it, so that a hang can end. */
	bool (*halted)(struct qnpu_sim_host *host);

	/* For a whole card, within read(), write() or step(). False if the host refuses. */
	bool (*read_bus)(struct qnpu_sim_host *host, uint64_t address, void *data, size_t size);
	bool (*write_bus)(struct qnpu_sim_host *host, uint64_t address, const void *data,
			  size_t size);
	void (*interrupt)(struct qnpu_sim_host *host);
};

/* A value of qnpu_sim_plugin.unit. */
#define QNPU_SIM_WHOLE_CARD 0

/* From run(): the unit lacks this command and has touched nothing, so the simulator runs it. */
#define QNPU_SIM_DECLINED (-1)

struct qnpu_sim_plugin {
	uint32_t version; /* QNPU_SIM_VERSION */
	uint32_t unit; /* the QNPU_CAP_* bit of the unit that it replaces, or QNPU_SIM_WHOLE_CARD */

	/* Makes an instance, or returns NULL. @argument is the user's text, or "". */
	void *(*open)(struct qnpu_sim_host *host, const char *argument);
	void (*close)(void *self);
	/* At power-on and at each PCI reset. For a unit also at CONTROL's reset and UNIT_CLEAR. */
	void (*reset)(void *self);

	/*
	 * A unit runs one command that the validator has accepted, and adds to @events. It returns
	 * an enum qnpu_fault, or QNPU_SIM_DECLINED.
	 */
	int (*run)(void *self, const struct qnpu_cmd *cmd, uint64_t events[QNPU_MAX_EVENTS]);

	/*
	 * A whole card answers for BAR 0 below QNPU_MSIX_TABLE; the simulator keeps config space and
	 * MSI-X. The guest stands still during an access, so long work belongs in step(). After each
	 * access that is called until it returns false, and accesses can come between two steps.
	 */
	uint32_t (*read)(void *self, uint32_t offset);
	void (*write)(void *self, uint32_t offset, uint32_t value);
	bool (*step)(void *self);
};

extern const struct qnpu_sim_plugin qnpu_sim_plugin __attribute__((visibility("default")));

#ifdef __cplusplus
}
#endif

#endif /* QNPU_SIM_H */
