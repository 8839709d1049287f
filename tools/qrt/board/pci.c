// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "commands.h"
#include "common/bus.h"
#include "common/report.h"

#define HEADER_SIZE 64
#define CONFIG_SIZE 256
#define EXTENDED_SIZE 4096

/* clang-format off */
static const char *const command_bits[32] = {
	"io", "memory", "bus_master", [6] = "parity", [8] = "serr", [10] = "intx_disabled",
};
static const char *const status_bits[32] = {
	[3] = "intx", "capabilities", [8] = "master_parity_error", [11] = "sent_target_abort",
	"got_target_abort", "got_master_abort", "sent_serr", "parity_error",
};
static const char *const device_status_bits[32] = {
	"correctable", "non_fatal", "fatal", "unsupported_request",
};
static const char *const uncorrectable_bits[32] = {
	[4] = "data_link_protocol", "surprise_down", [12] = "poisoned_tlp", "flow_control",
	"completion_timeout", "completer_abort", "unexpected_completion", "receiver_overflow",
	"malformed_tlp", "ecrc", "unsupported_request", "acs_violation", "internal",
};
static const char *const correctable_bits[32] = {
	"receiver", [6] = "bad_tlp", "bad_dllp", "replay_rollover", [12] = "replay_timeout",
	"advisory_non_fatal", "internal", "header_log_overflow",
};

/* clang-format on */

static void decode_power(struct json_object *cap, struct pci_dev *dev, int at)
{
	static const char *const states[] = { "D0", "D1", "D2", "D3hot" };
	u16 control = pci_read_word(dev, at + PCI_PM_CTRL);

	report_text(cap, "state", states[control & PCI_PM_CTRL_STATE_MASK]);
	report_flag(cap, "resets_on_wake", !(control & PCI_PM_CTRL_NO_SOFT_RST));
}

static void decode_msix(struct json_object *cap, struct pci_dev *dev, int at)
{
	u16 flags = pci_read_word(dev, at + PCI_CAP_FLAGS);
	u32 table = pci_read_long(dev, at + PCI_MSIX_TABLE);
	u32 pending = pci_read_long(dev, at + PCI_MSIX_PBA);

	report_flag(cap, "enabled", flags & PCI_MSIX_ENABLE);
	report_flag(cap, "masked", flags & PCI_MSIX_MASK);
	report_number(cap, "vectors", (flags & PCI_MSIX_TABSIZE) + 1);
	report_number(cap, "table_bar", table & PCI_MSIX_BIR);
	report_hex(cap, "table_offset", table & ~PCI_MSIX_BIR, 4);
	report_number(cap, "pending_bar", pending & PCI_MSIX_BIR);
	report_hex(cap, "pending_offset", pending & ~PCI_MSIX_BIR, 4);
}

/* The link's capability and its status keep these two fields in the same bits. */
static void decode_link(struct json_object *link, u32 bits)
{
	static const double speeds[PCI_EXP_LNKCAP_SPEED + 1] = { 0, 2.5, 5, 8, 16, 32, 64, 128 };

	report_real(link, "gigatransfers", speeds[bits & PCI_EXP_LNKCAP_SPEED]);
	report_number(link, "lanes", (bits & PCI_EXP_LNKCAP_WIDTH) >> 4);
}

static void decode_express(struct json_object *cap, struct pci_dev *dev, int at)
{
	u32 able = pci_read_long(dev, at + PCI_EXP_DEVCAP);
	u16 control = pci_read_word(dev, at + PCI_EXP_DEVCTL);

	report_number(cap, "version", pci_read_word(dev, at + PCI_EXP_FLAGS) & PCI_EXP_FLAGS_VERS);
	report_flag(cap, "function_reset", able & PCI_EXP_DEVCAP_FLRESET);
	report_number(cap, "payload_limit", 128 << (able & PCI_EXP_DEVCAP_PAYLOAD));
	report_number(cap, "max_payload", 128 << ((control & PCI_EXP_DEVCTL_PAYLOAD) >> 5));
	report_number(cap, "max_read_request", 128 << ((control & PCI_EXP_DEVCTL_READRQ) >> 12));
	report_bits(cap, "errors", pci_read_word(dev, at + PCI_EXP_DEVSTA), device_status_bits);
	decode_link(report_object(cap, "link_capability"), pci_read_long(dev, at + PCI_EXP_LNKCAP));
	decode_link(report_object(cap, "link_status"), pci_read_word(dev, at + PCI_EXP_LNKSTA));
}

static void decode_errors(struct json_object *cap, struct pci_dev *dev, int at)
{
	report_bits(cap, "uncorrectable", pci_read_long(dev, at + PCI_ERR_UNCOR_STATUS),
		    uncorrectable_bits);
	report_bits(cap, "correctable", pci_read_long(dev, at + PCI_ERR_COR_STATUS),
		    correctable_bits);
}

static const struct {
	u16 type, id;
	const char *name;
	void (*decode)(struct json_object *cap, struct pci_dev *dev, int at);
} known[] = {
	{ PCI_CAP_NORMAL, PCI_CAP_ID_PM, "power_management", decode_power },
	{ PCI_CAP_NORMAL, PCI_CAP_ID_MSI, "msi", NULL },
	{ PCI_CAP_NORMAL, PCI_CAP_ID_VNDR, "vendor_specific", NULL },
	{ PCI_CAP_NORMAL, PCI_CAP_ID_EXP, "express", decode_express },
	{ PCI_CAP_NORMAL, PCI_CAP_ID_MSIX, "msix", decode_msix },
	{ PCI_CAP_EXTENDED, PCI_EXT_CAP_ID_AER, "error_reporting", decode_errors },
	{ PCI_CAP_EXTENDED, PCI_EXT_CAP_ID_DSN, "serial_number", NULL },
	{ PCI_CAP_EXTENDED, PCI_EXT_CAP_ID_VNDR, "vendor_specific", NULL },
};

static void add_capability(struct json_object *row, struct pci_dev *dev, const struct pci_cap *cap)
{
	size_t i = 0;

	while (i < ARRAY_SIZE(known) && (known[i].type != cap->type || known[i].id != cap->id))
		i++;
	report_text(row, "name", i < ARRAY_SIZE(known) ? known[i].name : NULL);
	report_hex(row, "id", cap->id, 2);
	report_hex(row, "offset", cap->addr, 2);
	/* libpci ends the process at an unaligned read. */
	if (i < ARRAY_SIZE(known) && known[i].decode && !(cap->addr % 4))
		known[i].decode(row, dev, cap->addr);
}

static void add_bars(struct json_object *rows, struct pci_dev *dev)
{
	for (int i = 0; i < 6; i++) {
		u32 bits = pci_read_long(dev, PCI_BASE_ADDRESS_0 + 4 * i);
		bool io = bits & PCI_BASE_ADDRESS_SPACE_IO;
		bool wide = !io && bits & PCI_BASE_ADDRESS_MEM_TYPE_64;
		struct json_object *row;

		if (!bits && !dev->size[i])
			continue;
		row = report_row(rows);
		report_number(row, "bar", i);
		report_text(row, "type", io ? "io" : wide ? "memory64" : "memory32");
		report_flag(row, "prefetchable", !io && bits & PCI_BASE_ADDRESS_MEM_PREFETCH);
		report_hex(row, "address",
			   dev->base_addr[i] & (io ? PCI_ADDR_IO_MASK : PCI_ADDR_MEM_MASK), 8);
		report_number(row, "size", dev->size[i]);
		i += wide;
	}
}

/* The kernel shows anyone but root only the header. */
static int read_config(struct pci_dev *dev, u8 bytes[EXTENDED_SIZE])
{
	if (!pci_read_block(dev, 0, bytes, CONFIG_SIZE))
		return pci_read_block(dev, 0, bytes, HEADER_SIZE) ? HEADER_SIZE : 0;
	return pci_read_block(dev, CONFIG_SIZE, bytes + CONFIG_SIZE, EXTENDED_SIZE - CONFIG_SIZE) ?
		       EXTENDED_SIZE :
		       CONFIG_SIZE;
}

static void add_bytes(struct json_object *report, const u8 *bytes, int size)
{
	char text[EXTENDED_SIZE * 4], *at = text;

	for (int i = 0; i < size; i++) {
		if (i % 16 == 0)
			at += sprintf(at, "%03x:", i);
		at += sprintf(at, " %02x%s", bytes[i], i % 16 == 15 ? "\n" : "");
	}
	report_lines(report, "config", text, at - text);
}

static int describe(const struct cli_args *args, struct json_object *row, const struct card *card)
{
	struct pci_dev *dev = card->dev;
	struct json_object *capabilities;
	u8 bytes[EXTENDED_SIZE];
	int size = read_config(dev, bytes);

	report_text(row, "driver", card->driver);
	if (pci_read_word(dev, PCI_VENDOR_ID) == UINT16_MAX)
		return cli_fail(EXIT_FAILURE, "%s does not answer: its config space is all ones",
				card->name);

	pci_fill_info(dev, PCI_FILL_BASES | PCI_FILL_SIZES | PCI_FILL_CAPS | PCI_FILL_EXT_CAPS);
	report_hex(row, "vendor", pci_read_word(dev, PCI_VENDOR_ID), 4);
	report_hex(row, "device", pci_read_word(dev, PCI_DEVICE_ID), 4);
	report_hex(row, "subsystem_vendor", pci_read_word(dev, PCI_SUBSYSTEM_VENDOR_ID), 4);
	report_hex(row, "subsystem_device", pci_read_word(dev, PCI_SUBSYSTEM_ID), 4);
	report_hex(row, "class", pci_read_long(dev, PCI_CLASS_REVISION) >> 8, 6);
	report_hex(row, "revision", pci_read_byte(dev, PCI_REVISION_ID), 2);
	report_bits(row, "command", pci_read_word(dev, PCI_COMMAND), command_bits);
	report_bits(row, "status", pci_read_word(dev, PCI_STATUS), status_bits);
	add_bars(report_array(row, "bars"), dev);

	if (size > HEADER_SIZE) {
		capabilities = report_blocks(row, "capabilities");
		for (const struct pci_cap *cap = dev->first_cap; cap; cap = cap->next)
			add_capability(report_row(capabilities), dev, cap);
	} else {
		report_text(row, "capabilities", NULL);
		report_text(row, "note", "only root may read the capabilities");
	}
	if (cli_get(args, "hex"))
		add_bytes(row, bytes, size);
	return EXIT_SUCCESS;
}

static int run(const struct cli_args *args)
{
	return bus_report(args, describe);
}

const struct cli_command pci_command = {
	.name = "pci",
	.summary = "Decode the cards' PCI config space, with or without the driver",
	.options = { OPTION_CARDS, { "hex", 'x', NULL, "also show the bytes" }, OPTION_JSON },
	.details = "Only root may read the capabilities.\n"
		   "\n"
		   "Example:\n"
		   "  qrt pci -d 0000:01:00.0 --hex\n",
	.run = run,
};
