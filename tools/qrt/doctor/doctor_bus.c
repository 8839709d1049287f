// SPDX-License-Identifier: MIT
/* The links that need no driver. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "doctor.h"

void examine_count(struct finding *f, size_t expected)
{
	char addresses[sizeof(f->detail) - 64] = "";
	struct bus bus;

	bus_scan(&bus);
	for (size_t i = 0, length = 0; i < bus.count && length < sizeof(addresses); i++)
		length += snprintf(addresses + length, sizeof(addresses) - length, "%s%s",
				   i ? ", " : ": ", bus.cards[i].address);
	if (bus.count == expected) {
		finding_pass(f, "%zu on the bus%s", bus.count, addresses);
	} else {
		finding_fail(f, "card-count", "%zu expected, but %zu on the bus%s", expected,
			     bus.count, addresses);
		finding_advise(
			f,
			"check each slot's seating and power, then 'echo 1 >/sys/bus/pci/rescan'; npuN may now name another card, so use addresses or serials");
	}
	bus_close(&bus);
}

/* @card is NULL if there is none. */
void examine_bus(struct finding *f, const struct card *card)
{
	if (!card) {
		finding_fail(f, "no-card", "no card (%04x:%04x) is on the PCI bus", QNPU_PCI_VENDOR,
			     QNPU_PCI_DEVICE);
		finding_advise(
			f,
			"check the card's seating and power, then 'echo 1 >/sys/bus/pci/rescan'; with no card, programs run on the emulator");
	} else if (pci_read_word(card->dev, PCI_VENDOR_ID) == UINT16_MAX) {
		finding_fail(f, "no-response", "the config space of %s reads as all ones",
			     card->address);
		finding_advise(f, "the card has lost its power or its link; power-cycle the slot");
	} else {
		finding_pass(f, "%04x:%04x at %s", card->dev->vendor_id, card->dev->device_id,
			     card->address);
	}
}

void examine_bar(struct finding *f, const struct card *card)
{
	struct range bar = card_bar(card);

	if (!bar.start) {
		finding_fail(f, "bar-unassigned", "the kernel found no address for BAR %d",
			     QNPU_BAR);
		finding_advise(
			f,
			"boot with pci=realloc, or enable 'Above 4G decoding' in the machine's setup; 'dmesg | grep %s' says what did not fit",
			card->address);
	} else if (bar.size < QNPU_BAR_SIZE) {
		finding_fail(f, "bar-too-small", "BAR %d has %" PRIu64 " bytes, not %d", QNPU_BAR,
			     bar.size, QNPU_BAR_SIZE);
		finding_advise(f, "correct the BAR's size in the board's PCIe core");
	} else {
		finding_pass(f, "%" PRIu64 " KiB at %#" PRIx64, bar.size >> 10, bar.start);
	}
}

struct link {
	double speed; /* in GT/s */
	int lanes;
};

/* From sysfs, since only root may read the capability. Zeros stand for unknown. */
static struct link read_link(const struct card *card, const char *prefix)
{
	char speed[32];
	int64_t lanes;

	sysfs_read(speed, sizeof(speed), "%s/%s_link_speed", card->path, prefix);
	sysfs_number(&lanes, "%s/%s_link_width", card->path, prefix);
	return (struct link){ strtod(speed, NULL), (int)lanes };
}

void examine_link(struct finding *f, const struct card *card)
{
	struct link now = read_link(card, "current"), best = read_link(card, "max");
	struct link slot = read_link(card, "../max");

	if (!now.speed) {
		finding_warn(f, "link-unknown", "the card reports no PCI Express link");
		finding_advise(f, "as root, check its capabilities with 'qrt pci'");
		return;
	}
	if (now.speed >= best.speed && now.lanes >= best.lanes) {
		finding_pass(f, "%g GT/s x%d", now.speed, now.lanes);
		return;
	}

	finding_warn(f, "link-slow", "it runs at %g GT/s x%d, but the card can do %g GT/s x%d",
		     now.speed, now.lanes, best.speed, best.lanes);
	if (slot.speed && now.speed >= MIN(slot.speed, best.speed) &&
	    now.lanes >= MIN(slot.lanes, best.lanes))
		finding_advise(f, "the slot offers only %g GT/s x%d; move the card to a faster one",
			       slot.speed, slot.lanes);
	else
		finding_advise(f, "reseat the card, and check risers and the slot's settings");
}

void examine_iommu(struct finding *f, const struct card *card)
{
	char group[NAME_MAX + 1], type[32];

	sysfs_read(type, sizeof(type), "%s/iommu_group/type", card->path);
	if (sysfs_link(group, "%s/iommu_group", card->path)) {
		finding_warn(f, "iommu-off", "no IOMMU keeps the card's DMA to its own buffers");
		finding_advise(
			f,
			"enable VT-d, AMD-Vi or the SMMU in the machine's setup; on Intel, boot with intel_iommu=on");
	} else if (!strcmp(type, "identity")) {
		finding_warn(f, "iommu-passthrough",
			     "group %s is not translated, so the card can reach all memory", group);
		finding_advise(f, "boot with iommu.passthrough=0, and without iommu=pt");
	} else {
		finding_pass(f, "group %s, domain type %s", group, type);
	}
}
