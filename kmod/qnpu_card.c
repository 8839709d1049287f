// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Finding, resetting and booting the card, as qnpu_hw.h lays down. Nothing it says is trusted. */
#include <linux/dma-mapping.h>
#include <linux/firmware.h>
#include <linux/io-64-nonatomic-lo-hi.h>
#include <linux/iopoll.h>
#include <linux/random.h>

#include "qnpu_device.h"
#include "qnpu_fw.h"

/* What this driver's validator knows, by the firmware interface that first knew it too. */
#define QNPU_CAPS_1_0 \
	(QNPU_CAP_DMA | QNPU_CAP_BF16 | QNPU_CAP_SF16 | QNPU_CAP_EVENTS | QNPU_CAP_EXACT_COS)
#define QNPU_CAPS_1_1 \
	(QNPU_CAPS_1_0 | QNPU_CAP_BATCH | QNPU_CAP_CONV | QNPU_CAP_VECTOR | QNPU_CAP_NARROW)
#define QNPU_CAPS_1_2 (QNPU_CAPS_1_1 | QNPU_CAP_MEMORY | QNPU_CAP_WEIGHTS_IN1)

#define QNPU_POLL_US 500

static u32 qnpu_read(struct qnpu_device *qdev, enum qnpu_register reg)
{
	return readl(qdev->regs + reg);
}

static int qnpu_no_answer(struct qnpu_device *qdev)
{
	return qnpu_fail(qdev, -EIO, "no-response: the card's registers read as all ones");
}

/* A card that has died reads as all ones from then on, so this vouches for all earlier reads. */
bool qnpu_card_answers(struct qnpu_device *qdev)
{
	return qnpu_read(qdev, QNPU_REG_ID) != U32_MAX;
}

static int qnpu_identify(struct qnpu_device *qdev)
{
	u32 id = qnpu_read(qdev, QNPU_REG_ID);
	u32 version = qnpu_read(qdev, QNPU_REG_HW_VERSION);

	qdev->serial = lo_hi_readq(qdev->regs + QNPU_REG_SERIAL_LO);
	if (!qnpu_card_answers(qdev))
		return qnpu_no_answer(qdev);
	if (id != QNPU_ID || QNPU_VERSION_MAJOR(version) != QNPU_HW_MAJOR)
		return qnpu_fail(qdev, -ENODEV, "unsupported: identity %#x, hardware version %u.%u",
				 id, QNPU_VERSION_MAJOR(version), QNPU_VERSION_MINOR(version));
	return 0;
}

static int qnpu_region_alloc(struct qnpu_device *qdev, struct qnpu_region *region, size_t size)
{
	region->size = size;
	region->cpu = dmam_alloc_coherent(qdev->drm.dev, size, &region->dma, GFP_KERNEL);
	return region->cpu ? 0 : -ENOMEM;
}

static int qnpu_keep_firmware(struct qnpu_device *qdev, const struct firmware *file)
{
	struct qnpu_fw_header header;
	enum qnpu_fw_error error = qnpu_fw_parse(file->data, file->size, &header);
	int err;

	if (error)
		return qnpu_fail(qdev, -ENOEXEC, "firmware-invalid: %s: %s", QNPU_FW_NAME,
				 qnpu_fw_error_text(error));
	if (QNPU_VERSION_MINOR(header.interface) > QNPU_INTERFACE_MINOR)
		pci_warn(qdev->pdev, "the firmware's interface is %u.%u and the driver's %u.%u\n",
			 QNPU_INTERFACE_MAJOR, QNPU_VERSION_MINOR(header.interface),
			 QNPU_INTERFACE_MAJOR, QNPU_INTERFACE_MINOR);

	err = qnpu_region_alloc(qdev, &qdev->image, file->size);
	if (err)
		return err;
	memcpy(qdev->image.cpu, file->data, file->size);
	qdev->fw_version = header.version;
	return 0;
}

/* The file is read once, since neither recovery nor resume may wait for a file system. */
static int qnpu_load_firmware(struct qnpu_device *qdev)
{
	const struct firmware *file;
	int err;

	err = firmware_request_nowarn(&file, QNPU_FW_NAME, qdev->drm.dev);
	if (err)
		return qnpu_fail(qdev, err, "firmware-%s: cannot load %s (error %d)",
				 err == -ENOENT ? "missing" : "invalid", QNPU_FW_NAME, err);
	err = qnpu_keep_firmware(qdev, file);
	release_firmware(file);
	return err;
}

int qnpu_card_init(struct qnpu_device *qdev)
{
	struct pci_dev *pdev = qdev->pdev;
	int err;

	err = pcim_enable_device(pdev);
	if (err)
		return qnpu_fail(qdev, err, "pci: cannot enable the card (error %d)", err);
	if (pci_resource_len(pdev, QNPU_BAR) < QNPU_BAR_SIZE)
		return qnpu_fail(qdev, -ENXIO, "pci: the register BAR is unassigned or too small");
	qdev->regs = devm_ioremap_resource(&pdev->dev, &pdev->resource[QNPU_BAR]);
	if (IS_ERR(qdev->regs))
		return qnpu_fail(qdev, PTR_ERR(qdev->regs), "pci: cannot map the register BAR");

	err = dma_set_mask_and_coherent(&pdev->dev, DMA_BIT_MASK(QNPU_DMA_BITS));
	if (err)
		return err;
	dma_set_max_seg_size(&pdev->dev, UINT_MAX);
	/* Keeps a bounce buffer on a boundary of the card's pages. */
	dma_set_min_align_mask(&pdev->dev, QNPU_PAGE_SIZE - 1);
	qdev->ring.tag = get_random_u64();

	err = qnpu_identify(qdev);
	if (!err)
		err = qnpu_load_firmware(qdev);
	if (!err)
		err = qnpu_region_alloc(qdev, &qdev->shared, sizeof(struct qnpu_shared));
	for (int i = 0; i < QNPU_IN_FLIGHT && !err; i++)
		err = qnpu_region_alloc(qdev, &qdev->ring.entries[i].staging,
					sizeof(struct qnpu_staging));
	return err;
}

/* Gives an order, and returns the state once it is @goal or @other, or time is up. */
static u32 qnpu_control(struct qnpu_device *qdev, enum qnpu_control order, unsigned int ms,
			u32 goal, u32 other)
{
	u32 state;

	writel(order, qdev->regs + QNPU_REG_CONTROL);
	readl_poll_timeout(qdev->regs + QNPU_REG_STATE, state,
			   state == goal || state == other || state == U32_MAX, QNPU_POLL_US,
			   (u64)ms * USEC_PER_MSEC);
	return state;
}

/* Whatever this returns, the card makes no more DMA. */
int qnpu_card_halt(struct qnpu_device *qdev)
{
	u32 state = qnpu_control(qdev, QNPU_CONTROL_RESET, qnpu_param(reset_timeout_ms),
				 QNPU_STATE_READY, QNPU_STATE_READY);

	pci_clear_master(qdev->pdev);
	qdev->stuck = state != QNPU_STATE_READY && state != U32_MAX;
	if (!qdev->stuck)
		return state == U32_MAX ? -ENODEV : 0;
	pci_wait_for_pending_transaction(qdev->pdev);
	return -ETIMEDOUT;
}

/* Halts the card so that it keeps its own memory, for as long as it has power. */
void qnpu_card_park(struct qnpu_device *qdev)
{
	qdev->parked = qnpu_control(qdev, QNPU_CONTROL_PARK, qnpu_param(reset_timeout_ms),
				    QNPU_STATE_READY, QNPU_STATE_READY) == QNPU_STATE_READY;
}

static int qnpu_check_firmware(struct qnpu_device *qdev)
{
	static const u32 known_caps[] = { QNPU_CAPS_1_0, QNPU_CAPS_1_1, QNPU_CAPS_1_2 };
	u32 interface = qnpu_read(qdev, QNPU_REG_FW_INTERFACE);
	u32 caps = qnpu_read(qdev, QNPU_REG_CAPS);
	u32 commands = qnpu_read(qdev, QNPU_REG_MAX_COMMANDS);
	u32 slots = qnpu_read(qdev, QNPU_REG_MAX_SLOTS);
	u64 work = lo_hi_readq(qdev->regs + QNPU_REG_MAX_WORK_LO);
	u64 memory = (u64)qnpu_read(qdev, QNPU_REG_MEMORY_PAGES) << QNPU_PAGE_SHIFT;
	u32 minor = min_t(u32, QNPU_VERSION_MINOR(interface), ARRAY_SIZE(known_caps) - 1);

	if (!qnpu_card_answers(qdev))
		return qnpu_no_answer(qdev);
	if (QNPU_VERSION_MAJOR(interface) != QNPU_INTERFACE_MAJOR || !commands || !slots || !work)
		return qnpu_fail(qdev, -EPROTO,
				 "unsupported: interface %#x, for %u commands, %u slots, work %llu",
				 interface, commands, slots, work);

	caps &= known_caps[minor];
	/* Jobs may wait in the ring only if they can be taken back. */
	qdev->ring.depth = minor ? QNPU_IN_FLIGHT : 1;
	/* Clients rely on the first boot's limits, and each boot runs the same image. */
	if (!qdev->max_work) {
		qdev->max_commands = min_t(u32, commands, QNPU_MAX_COMMANDS);
		qdev->max_slots = min_t(u32, slots, QNPU_MAX_SLOTS);
		qdev->max_work = min_t(u64, work, S64_MAX);
		/* Only COPY moves data between the host and that memory. */
		if (caps & QNPU_CAP_MEMORY && caps & QNPU_CAP_DMA)
			qdev->memory_size = ALIGN_DOWN(memory, PAGE_SIZE);
	}
	WRITE_ONCE(qdev->caps, qdev->memory_size ? caps : caps & ~QNPU_CAP_MEMORY);
	return 0;
}

static int qnpu_boot_crashed(struct qnpu_device *qdev)
{
	u32 cause = qnpu_read(qdev, QNPU_REG_CRASH_CAUSE);
	u32 detail = qnpu_read(qdev, QNPU_REG_CRASH_DETAIL);
	u32 pc = qnpu_read(qdev, QNPU_REG_CRASH_PC);

	if (!qnpu_card_answers(qdev))
		return qnpu_no_answer(qdev);
	qnpu_coredump_take(qdev, QNPU_RESET_BOOT);
	return qnpu_fail(qdev, -EIO, "boot: the firmware crashed (cause %u, detail %#x) at pc %#x",
			 cause, detail, pc);
}

static int qnpu_start_firmware(struct qnpu_device *qdev)
{
	u32 state;

	memset(qdev->shared.cpu, 0, qdev->shared.size);
	pci_set_master(qdev->pdev);
	lo_hi_writeq(qdev->shared.dma, qdev->regs + QNPU_REG_SHARED_LO);
	lo_hi_writeq(qdev->image.dma, qdev->regs + QNPU_REG_IMAGE_LO);
	writel(qdev->image.size, qdev->regs + QNPU_REG_IMAGE_SIZE);

	state = qnpu_control(qdev, QNPU_CONTROL_BOOT, qnpu_param(boot_timeout_ms),
			     QNPU_STATE_RUNNING, QNPU_STATE_CRASHED);
	switch (state) {
	case QNPU_STATE_RUNNING:
		return qnpu_check_firmware(qdev);
	case U32_MAX:
		return qnpu_no_answer(qdev);
	case QNPU_STATE_CRASHED:
		return qnpu_boot_crashed(qdev);
	default:
		qnpu_coredump_take(qdev, QNPU_RESET_BOOT);
		return qnpu_fail(qdev, -ETIMEDOUT, "boot: the firmware did not start (state %u)",
				 state);
	}
}

/* Takes the card from any state to running fresh firmware, or else leaves it halted. */
int qnpu_card_boot(struct qnpu_device *qdev)
{
	int err = qnpu_card_halt(qdev);

	if (err || !qdev->parked || qnpu_read(qdev, QNPU_REG_MEMORY_KEPT) != 1)
		qdev->epoch++;
	qdev->parked = false;
	if (err == -ENODEV)
		return qnpu_no_answer(qdev);
	if (err)
		return qnpu_fail(qdev, err, "reset: the card did not finish its reset");

	err = qnpu_start_firmware(qdev);
	if (err)
		qnpu_card_halt(qdev);
	return err;
}

/* Reads no register. */
bool qnpu_card_crashed(struct qnpu_device *qdev)
{
	struct qnpu_shared *shared = qdev->shared.cpu;

	return READ_ONCE(shared->crash_cause);
}

bool qnpu_card_running(struct qnpu_device *qdev)
{
	return qnpu_read(qdev, QNPU_REG_STATE) == QNPU_STATE_RUNNING;
}

/* Reads a register, or a whole running counter given its low half. Fails if the card is dead. */
int qnpu_card_read(struct qnpu_device *qdev, enum qnpu_register reg, u64 *value)
{
	if (reg == QNPU_REG_BUSY_LO || reg == QNPU_REG_IDLE_LO) {
		u32 before = qnpu_read(qdev, reg + 4), low = qnpu_read(qdev, reg);
		u32 high = qnpu_read(qdev, reg + 4);

		/* If the low half wrapped between the reads, then at some moment it was zero. */
		*value = (u64)high << 32 | (high == before ? low : 0);
	} else {
		*value = qnpu_read(qdev, reg);
	}
	return qnpu_card_answers(qdev) ? 0 : -EIO;
}
