// SPDX-License-Identifier: MIT
#include "rig.h"

#include <linux/pci_regs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define RAM_ADDRESS 0x7700000000
#define RAM_PAGES 4096
#define MSI_ADDRESS 0x1fee00000
#define MSI_DATA 0x4321

struct rig rig;

static uint8_t ram[RAM_PAGES][QNPU_PAGE_SIZE] __attribute__((aligned(QNPU_PAGE_SIZE)));
static size_t pages_used;

static void *host_page(struct host *host, uint64_t address, bool write)
{
	(void)host;
	(void)write;
	address -= RAM_ADDRESS;
	return address < sizeof(ram) ? ram[address / QNPU_PAGE_SIZE] : NULL;
}

/* The card counts its interrupts, so there is only the message to check. */
static void host_interrupt(struct host *host, uint64_t address, uint32_t data)
{
	(void)host;
	if (address != MSI_ADDRESS || data != MSI_DATA)
		abort();
}

void *rig_pages(size_t count)
{
	ck_assert_uint_le(pages_used + count, RAM_PAGES);
	pages_used += count;
	return ram[pages_used - count];
}

uint64_t rig_address(const void *memory)
{
	return RAM_ADDRESS + ((const uint8_t *)memory - ram[0]);
}

void rig_map(struct qnpu_slot *slot, uint64_t offset, void *page)
{
	__u64 *entry = &slot->root;

	for (unsigned int level = slot->levels; level--;) {
		if (!*entry)
			*entry = rig_address(rig_pages(1)) | QNPU_PTE_VALID;
		entry = host_page(NULL, *entry, true);
		if (!entry)
			abort();
		entry += offset >> (12 + 9 * level) & 511;
	}
	*entry = rig_address(page) | QNPU_PTE_VALID;
	slot->root &= QNPU_PTE_ADDRESS;
}

uint32_t rig_read(uint32_t offset)
{
	return card_bar_read(rig.card, offset);
}

void rig_write(uint32_t offset, uint32_t value)
{
	card_bar_write(rig.card, offset, value);
}

static void write64(uint32_t offset, uint64_t value)
{
	rig_write(offset, value);
	rig_write(offset + 4, value >> 32);
}

uint64_t rig_get(enum sim_control control)
{
	card_config_write(rig.card, SIM_CONFIG_SELECT, 4, control);
	return card_config_read(rig.card, SIM_CONFIG_VALUE_LO, 4) |
	       (uint64_t)card_config_read(rig.card, SIM_CONFIG_VALUE_HI, 4) << 32;
}

void rig_set(enum sim_control control, uint64_t value)
{
	card_config_write(rig.card, SIM_CONFIG_SELECT, 4, control);
	card_config_write(rig.card, SIM_CONFIG_VALUE_LO, 4, value);
	card_config_write(rig.card, SIM_CONFIG_VALUE_HI, 4, value >> 32);
}

void rig_await(enum sim_control control, uint64_t value)
{
	while (rig_get(control) != value)
		usleep(50);
}

uint32_t rig_capability(uint8_t id)
{
	uint32_t at = card_config_read(rig.card, PCI_CAPABILITY_LIST, 1);

	while (at && card_config_read(rig.card, at, 1) != id)
		at = card_config_read(rig.card, at + PCI_CAP_LIST_NEXT, 1);
	ck_assert_uint_ne(at, 0);
	return at;
}

void rig_enable(void)
{
	card_config_write(rig.card, PCI_COMMAND, 2, PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER);
	card_config_write(rig.card, rig_capability(PCI_CAP_ID_MSIX) + PCI_MSIX_FLAGS, 2,
			  PCI_MSIX_FLAGS_ENABLE);
	write64(QNPU_MSIX_TABLE, MSI_ADDRESS);
	write64(QNPU_MSIX_TABLE + PCI_MSIX_ENTRY_DATA, MSI_DATA);
}

static uint32_t control(enum qnpu_control command, enum qnpu_state meanwhile)
{
	rig_write(QNPU_REG_CONTROL, command);
	ck_assert_uint_eq(rig_read(QNPU_REG_STATE), meanwhile);
	return rig_read(QNPU_REG_STATE);
}

uint32_t rig_reset(void)
{
	return control(QNPU_CONTROL_RESET, QNPU_STATE_RESETTING);
}

uint32_t rig_boot(void)
{
	ck_assert_uint_eq(rig_reset(), QNPU_STATE_READY);
	memset(rig.shared, 0, sizeof(*rig.shared));
	rig.submitted = 0;
	write64(QNPU_REG_SHARED_LO, rig_address(rig.shared));
	write64(QNPU_REG_IMAGE_LO, rig_address(&rig.image->header));
	rig_write(QNPU_REG_IMAGE_SIZE, rig.image->size);
	return control(QNPU_CONTROL_BOOT, QNPU_STATE_BOOTING);
}

void rig_submit(uint32_t count)
{
	rig.submitted++;
	rig.shared->jobs[rig.submitted % QNPU_RING_ENTRIES] = (struct qnpu_descriptor){
		.tag = 1000 + rig.submitted,
		.slots = rig_address(rig.slots),
		.commands = rig_address(rig.commands),
		.slot_count = QNPU_MAX_OPERANDS,
		.command_count = count,
	};
	rig_write(QNPU_REG_DOORBELL, rig.submitted);
}

struct qnpu_completion *rig_completion(uint32_t number)
{
	return &rig.shared->completions[number % QNPU_RING_ENTRIES];
}

struct qnpu_completion *rig_run(uint32_t count)
{
	uint64_t interrupts = rig_get(SIM_INTERRUPTS);

	rig_submit(count);
	rig_await(SIM_INTERRUPTS, interrupts + 1);
	return rig_completion(rig.submitted);
}

void rig_check_works(void)
{
	const struct qnpu_completion *done;

	rig.slots[0] = (struct qnpu_slot){ rig_address(rig.data), 6, 0, QNPU_SLOT_WRITE, 0 };
	rig.commands[0] = fill_command(3, 0x4040); /* 3 */
	rig.commands[1] = square_command(2);
	memset(rig.data, 0, QNPU_PAGE_SIZE);
	done = rig_run(2);
	ck_assert_uint_eq(done->sequence, rig.submitted);
	ck_assert_uint_eq(done->tag, 1000 + rig.submitted);
	ck_assert_uint_eq(done->fault, QNPU_FAULT_NONE);
	ck_assert_mem_eq(done->events, ((__u64[QNPU_MAX_EVENTS]){ 0 }), sizeof(done->events));
	ck_assert_mem_eq(rig.data, ((uint16_t[]){ 0x4110, 0x4110, 0x4040, 0 }), 8);
}

void image_load(struct image *image)
{
	FILE *file = fopen(FIRMWARE_PATH, "rb");

	ck_assert_msg(file, "cannot open %s", FIRMWARE_PATH);
	image->size = fread((char *)image + offsetof(struct image, header), 1,
			    sizeof(image->header) + sizeof(image->payload), file);
	fclose(file);
}

void image_seal(struct image *image)
{
	image->header.payload_size = image->size - sizeof(image->header);
	image->header.checksum = qnpu_fw_checksum(&image->header, image->size);
}

static void *allocate(size_t size)
{
	return rig_pages(howmany(size, QNPU_PAGE_SIZE));
}

void rig_power_on(void)
{
	static struct host host = { .page = host_page, .interrupt = host_interrupt };
	uint64_t controls[SIM_CONTROL_COUNT] = { [SIM_SERIAL] = 0x1122334455667788 };

	rig.card = card_create(&host, controls);
	ck_assert_ptr_nonnull(rig.card);
	rig.shared = allocate(sizeof(*rig.shared));
	rig.image = allocate(sizeof(*rig.image));
	rig.slots = allocate(QNPU_REF_MAX_SLOTS * sizeof(*rig.slots));
	rig.commands = allocate(QNPU_REF_MAX_COMMANDS * sizeof(*rig.commands));
	rig.data = rig_pages(1);
	rig.slots[0] =
		(struct qnpu_slot){ rig_address(rig.data), QNPU_PAGE_SIZE, 0, QNPU_SLOT_WRITE, 0 };
	rig.commands[0] = fill_command(1, 0x3f80);
	image_load(rig.image);
	rig_enable();
}

void rig_start(void)
{
	rig_power_on();
	ck_assert_uint_eq(rig_boot(), QNPU_STATE_RUNNING);
}

void rig_stop(void)
{
	uint64_t controls[SIM_CONTROL_COUNT];

	card_destroy(rig.card, controls);
	ck_assert_uint_eq(controls[SIM_STRAYS], 0);
}
