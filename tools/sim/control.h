/* SPDX-License-Identifier: MIT */
/*
 * How a test in the guest makes the simulated card misbehave, and reads its counters.
 *
 * The controls are a vendor capability in the card's config space, which root reaches through
 * /sys/bus/pci/devices/ADDRESS/config. The driver knows nothing of it. It works with no driver
 * bound and while the card plays dead, counts as no register access, and survives every reset.
 *
 * A control is a name and a 64-bit value. `tools/vm/run --set NAME=VALUE` sets one before the
 * guest boots, and `qnpu-simctl` from a shell in the guest. All but SERIAL start at zero.
 */
#ifndef QNPU_SIM_CONTROL_H
#define QNPU_SIM_CONTROL_H

#include <stdbool.h>
#include <stdint.h>
#include <unistd.h>

/*
 * X(NAME, "name", description). A fault that takes a count lowers it each time that it strikes, so
 * reading zero shows that it did. SIM_ALWAYS is never lowered, and writing zero disarms.
 * Programs hold these numbers, so a new control goes at the end.
 */
/* clang-format off */
#define SIM_CONTROLS(X)										\
	/* Counters. Writing sets them. */							\
	X(READS, "reads", "register reads so far")						\
	X(WRITES, "writes", "register writes so far")						\
	X(INTERRUPTS, "interrupts", "interrupts sent so far")					\
	X(JOBS_STARTED, "jobs-started", "jobs that the firmware has started")			\
	X(JOBS, "jobs", "jobs that the firmware has completed")					\
	X(COMMANDS, "commands", "commands that the units have run")				\
	X(RESETS, "resets", "resets of any kind so far")					\
	X(FLRS, "flrs", "function-level resets so far")						\
	X(SLEEPS, "sleeps", "entries to D3hot so far")						\
	X(BOOTS, "boots", "boots so far")							\
	X(STRAYS, "strays", "stray DMA accesses; the run fails unless this ends at 0")		\
	X(STALLED, "stalled", "1 while a job is held or hung")					\
	/* Faults of a job. Hold, hang and crash strike before its first command. */		\
	X(SKIP, "skip", "this many jobs pass before any fault of a job strikes")		\
	X(HOLD, "hold", "while nonzero, a job that starts stays running")			\
	X(HANG, "hang", "this many jobs never end")						\
	X(CRASH, "crash", "this many jobs crash the firmware")					\
	X(BUS_ERROR, "bus-error", "this many jobs end with QNPU_FAULT_BUS")			\
	X(WRONG_RESULT, "wrong-result", "this many jobs flip a bit in each command's output")	\
	X(WRONG_EVENTS, "wrong-events", "this many jobs count one event of each kind too many")	\
	X(LOSE_COMPLETION, "lose-completion", "this many jobs run, but write no completion")	\
	X(REPEAT_COMPLETION, "repeat-completion",						\
	  "this many completions are also copied to the ring's next entry")			\
	X(INVENT_COMPLETION, "invent-completion",						\
	  "this many completions are followed by one for the next job, with a false tag")	\
	X(FALSE_COMPLETION, "false-completion",							\
	  "this many completions hold false-value at byte false-offset")			\
	/* False values. */									\
	X(FALSE_OFFSET, "false-offset", "the 32-bit word or the register that lies")		\
	X(FALSE_VALUE, "false-value", "the 32 bits that it holds")				\
	X(FALSE_REGISTER, "false-register",							\
	  "this many reads of register false-offset give false-value")				\
	X(POKE, "poke", "a write puts false-value at false-offset of the shared area, and "	\
	  "interrupts")										\
	/* Faults of the card. */								\
	X(LOSE_IRQ, "lose-irq", "this many interrupts are not sent")				\
	X(REPEAT_IRQ, "repeat-irq", "this many interrupts are sent twice")			\
	X(SEND_IRQ, "send-irq", "a write sends an interrupt now")				\
	X(CRASH_NOW, "crash-now", "a write crashes the firmware now")				\
	X(ONES_FROM, "ones-from", "counts down with each register read, and stays at 1; at 1, "	\
	  "reads give all ones and writes are lost")						\
	X(FAIL_RESET, "fail-reset", "this many resets stop DMA but stay in RESETTING")		\
	X(FAIL_BOOT, "fail-boot", "this many boots end in CRASHED")				\
	X(HANG_BOOT, "hang-boot", "this many boots stay in BOOTING")				\
	X(POWER_OFF, "power-off", "a write cuts the power: even config space reads all ones")	\
	/* What the card is. A card plugged in later inherits these. */			\
	X(NO_EVENTS, "no-events", "if nonzero at a reset, the card has no event counters")	\
	X(SLOW_LINK, "slow-link", "if nonzero, the link has trained to one lane at 2.5 GT/s")	\
	X(SERIAL, "serial", "the serial number")						\
	X(TEMPERATURE, "temperature", "if nonzero, the die's temperature in millidegrees")	\
	X(NO_CAPS, "no-caps", "bits that CAPS lacks from the next reset; 0x3e0 makes a 1.0 card") \
	X(MEMORY_MB, "memory-mb", "if nonzero at power-on, MiB of memory instead of 1024")	\
	/* A counter and a fault, which are not inherited. */					\
	X(BUS_BYTES, "bus-bytes", "bytes that DMA has moved, page tables included")		\
	X(LOSE_MEMORY, "lose-memory", "this many sleeps in D3hot lose the parked memory")

#define SIM_CONTROL_ENUM(NAME, name, description) SIM_##NAME,
enum sim_control { SIM_CONTROLS(SIM_CONTROL_ENUM) SIM_CONTROL_COUNT };
/* clang-format on */

#define SIM_ALWAYS UINT64_MAX

/* Card n is device 0 of a bus of its own. */
#define SIM_MAX_CARDS 8
#define SIM_BUS(card) ((card) + 1)

/*
 * Offsets in config space. Writing SELECT picks a control and latches its value for reading;
 * writing VALUE_HI sets it. So one user at a time for each card.
 */
#define SIM_CONFIG_CAP 0xe0
#define SIM_CONFIG_CAP_HEADER 0x00100009 /* vendor-specific, last, 16 bytes */
#define SIM_CONFIG_SELECT 0xe4
#define SIM_CONFIG_VALUE_LO 0xe8
#define SIM_CONFIG_VALUE_HI 0xec

/* @config is the card's sysfs config file, open for reading and writing. */
static inline bool sim_set(int config, enum sim_control control, uint64_t value)
{
	uint32_t words[] = { control, (uint32_t)value, value >> 32 };

	return pwrite(config, words, sizeof(words), SIM_CONFIG_SELECT) == sizeof(words);
}

static inline bool sim_get(int config, enum sim_control control, uint64_t *value)
{
	uint32_t select = control;

	return pwrite(config, &select, sizeof(select), SIM_CONFIG_SELECT) == sizeof(select) &&
	       pread(config, value, sizeof(*value), SIM_CONFIG_VALUE_LO) == sizeof(*value);
}

/*
 * What only the machine around the card can do is asked of the runner, by commands on the guest's
 * PATH. They need root, and return when the kernel has seen the change.
 *
 *	qnpu-vm address N	print the PCI address of card N, which a re-plug does not change
 *	qnpu-vm unplug N	remove it in good order, as an attention button would
 *	qnpu-vm yank N		cut its power with no warning, then let the kernel find out
 *	qnpu-vm plug N		put a fresh card in its slot
 *	qnpu-vm suspend MODE	suspend (s2idle or deep) and wake up; see docs/simulator.md
 *
 * The firmware is /lib/firmware/qnpu/qnpu.bin, in a tmpfs; the module's path is in $QNPU_MODULE.
 */

#endif /* QNPU_SIM_CONTROL_H */
