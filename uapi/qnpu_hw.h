/* SPDX-License-Identifier: (GPL-2.0-only WITH Linux-syscall-note) OR MIT */
/*
 * How a host drives a qnpu card: registers, boot, rings and page tables. See docs/card.md.
 *
 * Rules for change: within a major version, registers, codes and flags are only added, and a
 * reserved field (written as zero, ignored when read) may gain a meaning. A host refuses a major
 * that it does not know. Everything is little-endian, and an "address" is a 64-bit bus address.
 *
 * Start, with bus mastering and MSI-X enabled:
 *   1. Check ID and the major of HW_VERSION.
 *   2. Write QNPU_CONTROL_RESET to CONTROL, and poll STATE for QNPU_STATE_READY.
 *   3. Zero a struct qnpu_shared, and write its address to SHARED_*.
 *   4. Write the address and size of the whole firmware file (qnpu_fw.h) to IMAGE_*.
 *   5. Write QNPU_CONTROL_BOOT to CONTROL, and poll STATE for QNPU_STATE_RUNNING, or for
 *      QNPU_STATE_CRASHED. The card has then finished with the image's memory.
 *   6. Check the major of FW_INTERFACE, and read CAPS and MAX_*.
 *
 * Job n, counting from 1 after each boot and modulo 2^32, uses entry n % QNPU_RING_ENTRIES of both
 * rings. The host fills the descriptor and writes n to DOORBELL. The card runs jobs one at a time
 * and in order; for each it writes the completion, its sequence last, and sends one interrupt.
 * The host may reuse an entry once it has read that completion. It acknowledges nothing.
 *
 * From interface 1.1 the host may take a job back. It sets QNPU_DESCRIPTOR_WITHDRAWN, and then
 * reads FW_JOB. The card sets FW_JOB before it reads a descriptor, so a job past that number will
 * not run. For any other job the completion tells whether it did.
 *
 * A reset (CONTROL, a function-level reset, or D3hot to D0) abandons all jobs, wipes the card's
 * SRAM and clears every register that the host or the firmware wrote. Once STATE reads READY,
 * the card makes no DMA until the next boot. Only a reset leaves the CRASHED state or ends a hang.
 *
 * With QNPU_CAP_MEMORY the card also has memory for buffers, which the host shares out and reaches
 * only through commands. A reset leaves anything in it, unless the card was parked first.
 */
#ifndef QNPU_HW_H
#define QNPU_HW_H

#include "qnpu_cmd.h"

/* No identifier has been allocated; this vendor number is the one for virtual devices. */
#define QNPU_PCI_VENDOR 0x1234
#define QNPU_PCI_DEVICE 0x4e50
#define QNPU_PCI_CLASS 0x120000 /* processing accelerator */

/* The only BAR: 64-bit, not prefetchable. It takes aligned 32-bit accesses. */
#define QNPU_BAR 0
#define QNPU_BAR_SIZE 0x4000
#define QNPU_MSIX_TABLE 0x2000
#define QNPU_MSIX_PBA 0x3000

/* The one vector means "look at struct qnpu_shared". It may come when nothing there is new. */
#define QNPU_MSIX_VECTORS 1

#define QNPU_DMA_BITS 64

#define QNPU_ID 0x55504e51 /* "QNPU" */

#define QNPU_VERSION(major, minor) ((__u32)(major) << 16 | (minor))
#define QNPU_VERSION_MAJOR(version) ((version) >> 16)
#define QNPU_VERSION_MINOR(version) (0xffff & (version))

/* Of the registers and the boot protocol. */
#define QNPU_HW_MAJOR 1
#define QNPU_HW_MINOR 1
/* Of what the firmware implements: the rings and the log. */
#define QNPU_INTERFACE_MAJOR 1
#define QNPU_INTERFACE_MINOR 2

/* The longest that STATE stays RESETTING or BOOTING, and that a valid job runs. */
#define QNPU_RESET_MS 500
#define QNPU_BOOT_MS 1000
#define QNPU_JOB_MS 5000

#define QNPU_ACCESS_RO 1
#define QNPU_ACCESS_WO 2
#define QNPU_ACCESS_RW 3

/*
 * X(name, offset, access, description). No read has a side effect. Write-only registers and
 * unlisted offsets read as zero. A card that is gone reads as all ones, which ID and STATE never
 * hold. To read a running 64-bit counter, read HI, LO and HI again until the two HIs agree.
 * FW_* and MAX_* are set by the firmware, and are zero before it runs.
 */
/* clang-format off */
#define QNPU_REGISTERS(X)									\
	X(ID,		0x000, RO, "QNPU_ID")							\
	X(HW_VERSION,	0x004, RO, "register interface: major << 16 | minor")			\
	X(CAPS,		0x008, RO, "QNPU_CAP_* bits")						\
	X(SCRATCH,	0x00c, RW, "holds any value, and does nothing")				\
	X(SERIAL_LO,	0x010, RO, "serial number, low half")					\
	X(SERIAL_HI,	0x014, RO, "serial number, high half")					\
	X(MEMORY_PAGES,	0x018, RO, "size of the memory for buffers, in pages of 4096 bytes")	\
	X(MEMORY_KEPT,	0x01c, RO, "1 while the card is parked, and that memory is intact")	\
	X(CONTROL,	0x020, WO, "1 resets, 2 boots, 3 parks")				\
	X(STATE,	0x024, RO, "1 resetting, 2 ready, 3 booting, 4 running, 5 crashed")	\
	X(IRQ_TEST,	0x028, WO, "any write sends the interrupt, with or without firmware")	\
	X(DOORBELL,	0x02c, RW, "number of the last job in the ring")			\
	X(IMAGE_LO,	0x030, RW, "address of the firmware file, low half")			\
	X(IMAGE_HI,	0x034, RW, "address of the firmware file, high half")			\
	X(IMAGE_SIZE,	0x038, RW, "bytes in the firmware file")				\
	X(SHARED_LO,	0x040, RW, "address of the shared area, low half")			\
	X(SHARED_HI,	0x044, RW, "address of the shared area, high half")			\
	X(CRASH_CAUSE,	0x050, RO, "why the card crashed, or 0")				\
	X(CRASH_PC,	0x054, RO, "the firmware's program counter at the crash")		\
	X(CRASH_DETAIL,	0x058, RO, "depends on the cause")					\
	X(FW_INTERFACE,	0x060, RO, "ring interface: major << 16 | minor")			\
	X(FW_VERSION,	0x064, RO, "release: major << 16 | minor << 8 | patch")			\
	X(FW_JOB,	0x068, RO, "number of the last job that the firmware started")		\
	X(FW_COMMAND,	0x06c, RO, "index of the last command that the firmware started")	\
	X(MAX_COMMANDS,	0x070, RO, "most commands in a job")					\
	X(MAX_SLOTS,	0x074, RO, "most buffer slots in a job")				\
	X(MAX_WORK_LO,	0x078, RO, "most work in a job, low half")				\
	X(MAX_WORK_HI,	0x07c, RO, "most work in a job, high half")				\
	X(TEMPERATURE,	0x080, RO, "die temperature in millidegrees Celsius, signed")		\
	X(VOLTAGE,	0x084, RO, "core supply in millivolts")					\
	X(CURRENT,	0x088, RO, "core supply in milliamperes")				\
	X(BUSY_LO,	0x090, RO, "microseconds in commands since power-on, low half")		\
	X(BUSY_HI,	0x094, RO, "microseconds in commands since power-on, high half")	\
	X(IDLE_LO,	0x098, RO, "all other microseconds since power-on, low half")		\
	X(IDLE_HI,	0x09c, RO, "all other microseconds since power-on, high half")

#define QNPU_REGISTER_OFFSET(name, offset, access, description) QNPU_REG_##name = (offset),
enum qnpu_register { QNPU_REGISTERS(QNPU_REGISTER_OFFSET) };
/* clang-format on */

/* From interface 1.1, FW_COMMAND holds this from the end of a job until the next one starts. */
#define QNPU_FW_JOB_ENDED 0x80000000u

/* Every register lies below this offset. */
#define QNPU_REGISTERS_END 0x100

enum qnpu_control {
	QNPU_CONTROL_RESET = 1, /* in any state */
	QNPU_CONTROL_BOOT = 2, /* ignored unless READY */
	/* With QNPU_CAP_MEMORY: resets, but keeps that memory through all resets until the next boot. */
	QNPU_CONTROL_PARK = 3,
};

enum qnpu_state {
	QNPU_STATE_RESETTING = 1,
	QNPU_STATE_READY = 2, /* also the state at power-on */
	QNPU_STATE_BOOTING = 3,
	QNPU_STATE_RUNNING = 4,
	QNPU_STATE_CRASHED = 5,
};

/* Each comment ends with what CRASH_DETAIL holds. */
enum qnpu_crash_cause {
	QNPU_CRASH_NONE = 0,
	QNPU_CRASH_IMAGE = 1, /* the boot ROM refused the image: enum qnpu_fw_error */
	QNPU_CRASH_BUS = 2, /* the image or the shared area is out of reach: 0 */
	QNPU_CRASH_EXCEPTION = 3, /* the firmware's CPU trapped: defined by the board */
	QNPU_CRASH_WATCHDOG = 4, /* the firmware ran too long without sleeping: 0 */
	QNPU_CRASH_DOORBELL = 5, /* it went back, or past the ring's capacity: its value */
};

/*
 * Page tables. A table is one aligned page of 512 entries. An entry is the address of the next
 * table, or at the last level of a page of the buffer, with QNPU_PTE_VALID. The card never writes
 * a table, and keeps no translation from one job to the next.
 */
#define QNPU_PAGE_SHIFT 12
#define QNPU_PAGE_SIZE (1u << QNPU_PAGE_SHIFT)
#define QNPU_PT_SHIFT 9
#define QNPU_PT_ENTRIES (1u << QNPU_PT_SHIFT)
#define QNPU_PT_MAX_LEVELS 4
#define QNPU_PTE_VALID 1ull
#define QNPU_PTE_ADDRESS (~0xfffull)

/* The bytes that a tree of @levels can map: 4 KiB, 2 MiB, 1 GiB, 512 GiB, 256 TiB. */
#define QNPU_PT_REACH(levels) (1ull << (QNPU_PAGE_SHIFT + QNPU_PT_SHIFT * (levels)))

/* With QNPU_CAP_MEMORY. The buffer is contiguous, at byte @root of the card's memory; no levels. */
#define QNPU_SLOT_LOCAL (1u << 1)
/* With QNPU_SLOT_LOCAL: zero the buffer before the first command, even if no command may write. */
#define QNPU_SLOT_ZERO (1u << 2)

/**
 * struct qnpu_slot - one buffer of a job
 * @root: address of the top table, or with no levels of the buffer's only page; page-aligned
 * @size: bytes that commands may reach, up to QNPU_PT_REACH(@levels) in host memory
 * @levels: levels of tables, up to QNPU_PT_MAX_LEVELS
 * @flags: QNPU_SLOT_*
 * @reserved: zero
 */
struct qnpu_slot {
	__u64 root;
	__u64 size;
	__u32 levels;
	__u32 flags;
	__u64 reserved;
};

/**
 * struct qnpu_descriptor - a job, in the ring
 * @tag: any value, which the completion repeats
 * @slots: address of a contiguous array of struct qnpu_slot; a multiple of 8
 * @commands: address of a contiguous array of struct qnpu_cmd; a multiple of 8
 * @slot_count: up to MAX_SLOTS
 * @command_count: up to MAX_COMMANDS; a job with none just completes
 * @flags: QNPU_DESCRIPTOR_*; the one field that the host may change after the doorbell
 * @pad: zero
 * @reserved: zero
 *
 * All of it, page tables included, must stay in place until the job completes or a reset ends.
 */
struct qnpu_descriptor {
	__u64 tag;
	__u64 slots;
	__u64 commands;
	__u32 slot_count;
	__u32 command_count;
	__u32 flags;
	__u32 pad;
	__u64 reserved[3];
};

/* Run nothing, read nothing that the descriptor leads to, and answer QNPU_FAULT_WITHDRAWN. */
#define QNPU_DESCRIPTOR_WITHDRAWN (1u << 0)

/* After PAGE, BUS and UNIT, the failed command's output is unspecified. After the rest, none ran. */
enum qnpu_fault {
	QNPU_FAULT_NONE = 0,
	QNPU_FAULT_BAD_DESCRIPTOR = 1, /* a field of the descriptor or of a slot is out of range */
	QNPU_FAULT_BAD_COMMAND = 2, /* the validator refused a command */
	QNPU_FAULT_PAGE = 3, /* an operand reached an invalid entry, or broke its slot's rules */
	QNPU_FAULT_BUS = 4, /* the host refused a DMA read; a write is posted, and gets no answer */
	QNPU_FAULT_UNIT = 5, /* a compute unit failed */
	QNPU_FAULT_WITHDRAWN = 6, /* the host took the job back in time */
};

#define QNPU_NO_COMMAND 0xffffffffu

/**
 * struct qnpu_completion - the result of a job
 * @tag: from the descriptor
 * @fault: enum qnpu_fault; the card goes on to the next job after any of them
 * @command: index of the command that failed, or QNPU_NO_COMMAND
 * @error: with QNPU_FAULT_BAD_COMMAND, enum qnpu_cmd_error; else zero
 * @operand: with QNPU_FAULT_BAD_COMMAND, the operand at fault if there is one; else -1
 * @engine_ns: time spent in this job's commands
 * @events: counts of enum qnpu_event, from the commands that finished
 * @reserved: zero
 * @sequence: the job's number. It becomes visible after the other fields and the job's results.
 */
struct qnpu_completion {
	__u64 tag;
	__u32 fault;
	__u32 command;
	__u32 error;
	__s32 operand;
	__u64 engine_ns;
	__u64 events[QNPU_MAX_EVENTS];
	__u32 reserved[7];
	__u32 sequence;
};

#define QNPU_RING_ENTRIES 16
#define QNPU_LOG_SIZE 4096

/**
 * struct qnpu_shared - coherent host memory that the card uses while it runs; page-aligned
 * @jobs: the job ring, the only part that the host writes
 * @completions: the completion ring
 * @crash_cause: a copy of CRASH_CAUSE. At a crash the hardware writes it and sends the interrupt,
 *	so that the handler need read no register.
 * @log_head: bytes logged since boot, modulo 2^32; written after them, with no interrupt
 * @reserved: zero
 * @log: lines of ASCII, byte i at i % QNPU_LOG_SIZE; never any data of a job
 *
 * This area and the readable registers, taken before the reset, are all that a crash or a hang
 * leaves for a dump.
 */
struct qnpu_shared {
	struct qnpu_descriptor jobs[QNPU_RING_ENTRIES];
	struct qnpu_completion completions[QNPU_RING_ENTRIES];
	__u32 crash_cause;
	__u32 log_head;
	__u32 reserved[254];
	__u8 log[QNPU_LOG_SIZE];
};

#endif /* QNPU_HW_H */
