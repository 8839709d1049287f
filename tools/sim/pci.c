// SPDX-License-Identifier: MIT
/* Config space: the header, power management, MSI-X, PCI Express and the simulator's controls. */
#include <linux/pci_regs.h>
#include <string.h>

#include "model.h"

#define PM 0x40
#define MSIX 0x50
#define EXPRESS 0x60

#define LINK (PCI_EXP_LNKCAP_SLS_8_0GB | PCI_EXP_LNKSTA_NLW_X4)
#define SLOW_LINK (PCI_EXP_LNKSTA_CLS_2_5GB | PCI_EXP_LNKSTA_NLW_X1)
#define D3HOT 3

struct field {
	uint8_t offset;
	uint8_t size;
	uint32_t initial;
	uint32_t writable;
};

static const struct field fields[] = {
	{ PCI_VENDOR_ID, 4, QNPU_PCI_DEVICE << 16 | QNPU_PCI_VENDOR, 0 },
	{ PCI_COMMAND, 2, 0,
	  PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER | PCI_COMMAND_PARITY | PCI_COMMAND_SERR |
		  PCI_COMMAND_INTX_DISABLE },
	{ PCI_STATUS, 2, PCI_STATUS_CAP_LIST, 0 },
	{ PCI_CLASS_REVISION, 4, QNPU_PCI_CLASS << 8 | 1, 0 },
	{ PCI_CACHE_LINE_SIZE, 1, 0, 0xff },
	{ PCI_BASE_ADDRESS_0, 4, PCI_BASE_ADDRESS_MEM_TYPE_64, ~(QNPU_BAR_SIZE - 1u) },
	{ PCI_BASE_ADDRESS_1, 4, 0, ~0u },
	{ PCI_SUBSYSTEM_VENDOR_ID, 4, QNPU_PCI_DEVICE << 16 | QNPU_PCI_VENDOR, 0 },
	{ PCI_CAPABILITY_LIST, 1, PM, 0 },
	{ PCI_INTERRUPT_LINE, 1, 0, 0xff },

	{ PM, 2, MSIX << 8 | PCI_CAP_ID_PM, 0 },
	{ PM + PCI_PM_PMC, 2, 3, 0 },
	{ PM + PCI_PM_CTRL, 2, 0, PCI_PM_CTRL_STATE_MASK },

	{ MSIX, 2, EXPRESS << 8 | PCI_CAP_ID_MSIX, 0 },
	{ MSIX + PCI_MSIX_FLAGS, 2, QNPU_MSIX_VECTORS - 1,
	  PCI_MSIX_FLAGS_ENABLE | PCI_MSIX_FLAGS_MASKALL },
	{ MSIX + PCI_MSIX_TABLE, 4, QNPU_MSIX_TABLE | QNPU_BAR, 0 },
	{ MSIX + PCI_MSIX_PBA, 4, QNPU_MSIX_PBA | QNPU_BAR, 0 },

	{ EXPRESS, 2, SIM_CONFIG_CAP << 8 | PCI_CAP_ID_EXP, 0 },
	{ EXPRESS + PCI_EXP_FLAGS, 2, PCI_EXP_TYPE_ENDPOINT << 4 | 2, 0 },
	{ EXPRESS + PCI_EXP_DEVCAP, 4, PCI_EXP_DEVCAP_FLR | PCI_EXP_DEVCAP_RBER, 0 },
	{ EXPRESS + PCI_EXP_DEVCTL, 2, PCI_EXP_DEVCTL_READRQ_512B, 0xffff },
	{ EXPRESS + PCI_EXP_LNKCAP, 4, LINK, 0 },
	{ EXPRESS + PCI_EXP_LNKCTL, 2, 0, PCI_EXP_LNKCTL_CCC | PCI_EXP_LNKCTL_ES },
	{ EXPRESS + PCI_EXP_LNKSTA, 2, LINK, 0 },
	{ EXPRESS + PCI_EXP_LNKCAP2, 4,
	  PCI_EXP_LNKCAP2_SLS_2_5GB | PCI_EXP_LNKCAP2_SLS_5_0GB | PCI_EXP_LNKCAP2_SLS_8_0GB, 0 },

	{ SIM_CONFIG_CAP, 4, SIM_CONFIG_CAP_HEADER, 0 },
	{ SIM_CONFIG_SELECT, 4, 0, ~0u },
	{ SIM_CONFIG_VALUE_LO, 4, 0, ~0u },
	{ SIM_CONFIG_VALUE_HI, 4, 0, ~0u },
};

#define FIELDS_END (fields + ARRAY_SIZE(fields))

static uint64_t get(const struct card *card, uint32_t offset, unsigned int size)
{
	uint64_t value = 0;

	memcpy(&value, card->pci.config + offset, size);
	return value;
}

static void put(struct card *card, uint32_t offset, unsigned int size, uint64_t value)
{
	memcpy(card->pci.config + offset, &value, size);
}

static uint8_t writable_bits(uint32_t offset)
{
	for (const struct field *field = fields; field < FIELDS_END; field++)
		if (offset - field->offset < field->size)
			return field->writable >> 8 * (offset - field->offset);
	return 0;
}

/* The controls lie last, and are left alone. */
void pci_reset(struct card *card)
{
	for (const struct field *field = fields; field->offset <= SIM_CONFIG_CAP; field++)
		put(card, field->offset, field->size, field->initial);
	memset(card->pci.vector, 0, sizeof(card->pci.vector));
	card->pci.vector[PCI_MSIX_ENTRY_VECTOR_CTRL / 4] = PCI_MSIX_ENTRY_CTRL_MASKBIT;
	card->pci.pending = false;
}

static bool asleep(const struct card *card)
{
	return (get(card, PM + PCI_PM_CTRL, 2) & PCI_PM_CTRL_STATE_MASK) == D3HOT;
}

bool pci_enabled(const struct card *card, uint16_t command_bit)
{
	return !asleep(card) && (get(card, PCI_COMMAND, 2) & command_bit);
}

static void deliver_pending(struct card *card)
{
	const uint32_t *vector = card->pci.vector;
	uint64_t address = (uint64_t)vector[1] << 32 | vector[0];

	if (!card->pci.pending || (get(card, MSIX + PCI_MSIX_FLAGS, 2) & PCI_MSIX_FLAGS_MASKALL) ||
	    (vector[PCI_MSIX_ENTRY_VECTOR_CTRL / 4] & PCI_MSIX_ENTRY_CTRL_MASKBIT))
		return;

	card->pci.pending = false;
	if (!(get(card, MSIX + PCI_MSIX_FLAGS, 2) & PCI_MSIX_FLAGS_ENABLE) || !card_link_up(card) ||
	    !pci_enabled(card, PCI_COMMAND_MASTER))
		return;
	card->controls[SIM_INTERRUPTS]++;
	log_access(card, LOG_INTERRUPT, address, vector[PCI_MSIX_ENTRY_DATA / 4]);
	card->host->interrupt(card->host, address, vector[PCI_MSIX_ENTRY_DATA / 4]);
}

void pci_msix_send(struct card *card)
{
	if (get(card, MSIX + PCI_MSIX_FLAGS, 2) & PCI_MSIX_FLAGS_ENABLE)
		card->pci.pending = true;
	deliver_pending(card);
}

uint32_t pci_msix_read(struct card *card, uint32_t offset)
{
	if (offset - QNPU_MSIX_TABLE < PCI_MSIX_ENTRY_SIZE)
		return card->pci.vector[(offset - QNPU_MSIX_TABLE) / 4];
	return offset == QNPU_MSIX_PBA && card->pci.pending;
}

void pci_msix_write(struct card *card, uint32_t offset, uint32_t value)
{
	if (offset - QNPU_MSIX_TABLE < PCI_MSIX_ENTRY_SIZE)
		card->pci.vector[(offset - QNPU_MSIX_TABLE) / 4] = value;
	deliver_pending(card);
}

static bool decodes(const struct card *card, uint32_t offset, unsigned int size)
{
	return size <= 4 && offset <= CONFIG_SIZE - size && !card->controls[SIM_POWER_OFF];
}

/* The controls are no part of the card. */
static void log_config(struct card *card, enum log_kind kind, uint32_t offset, uint32_t value)
{
	if (offset < SIM_CONFIG_SELECT || offset > SIM_CONFIG_VALUE_HI)
		log_access(card, kind, offset, value);
}

uint32_t card_config_read(struct card *card, uint32_t offset, unsigned int size)
{
	uint32_t value = ~0u;

	card_lock(card);
	put(card, EXPRESS + PCI_EXP_LNKSTA, 2, card->controls[SIM_SLOW_LINK] ? SLOW_LINK : LINK);
	if (decodes(card, offset, size))
		value = get(card, offset, size);
	log_config(card, LOG_CONFIG_READ, offset, value);
	card_unlock(card);
	return value;
}

static void access_control(struct card *card, uint32_t offset)
{
	uint32_t control = get(card, SIM_CONFIG_SELECT, 4);

	if (control >= SIM_CONTROL_COUNT)
		return;
	if (offset == SIM_CONFIG_SELECT)
		put(card, SIM_CONFIG_VALUE_LO, 8, card->controls[control]);
	else if (offset == SIM_CONFIG_VALUE_HI)
		control_set(card, control, get(card, SIM_CONFIG_VALUE_LO, 8));
}

static void write_config(struct card *card, uint32_t offset, unsigned int size, uint32_t value)
{
	bool was_asleep = asleep(card), flr;

	for (uint32_t at = offset; at < offset + size; at++, value >>= 8)
		card->pci.config[at] ^= (card->pci.config[at] ^ value) & writable_bits(at);

	flr = get(card, EXPRESS + PCI_EXP_DEVCTL, 2) & PCI_EXP_DEVCTL_BCR_FLR;
	card->controls[SIM_FLRS] += flr;
	if (flr || (was_asleep && !asleep(card))) {
		card_reset(card);
		pci_reset(card);
	} else if (asleep(card) && !was_asleep) {
		card->controls[SIM_SLEEPS]++;
		if (card->parked && fault_strikes(card, SIM_LOSE_MEMORY))
			card->parked = false;
		card_halt(card);
	}
	access_control(card, offset);
	deliver_pending(card);
}

void card_config_write(struct card *card, uint32_t offset, unsigned int size, uint32_t value)
{
	card_lock(card);
	log_config(card, LOG_CONFIG_WRITE, offset, value);
	if (decodes(card, offset, size))
		write_config(card, offset, size, value);
	card_unlock(card);
}
