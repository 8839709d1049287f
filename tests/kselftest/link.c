// SPDX-License-Identifier: MIT
/* PCIe errors, injected at the card's root port. */
#include <linux/pci_regs.h>

#include "fixture.h"

/* What /dev/aer_inject reads. The kernel exports no header for it. */
struct aer_error {
	uint8_t bus, device, function;
	uint32_t uncorrectable, correctable, header_log[4], domain;
};

CARD_FIXTURE(link);

FIXTURE_VARIANT(link)
{
	uint32_t error;
};

FIXTURE_VARIANT_ADD(link, not_fatal){ PCI_ERR_UNC_COMP_TIME };
FIXTURE_VARIANT_ADD(link, fatal){ PCI_ERR_UNC_DLP };

static void inject(uint32_t uncorrectable)
{
	struct aer_error error = { .uncorrectable = uncorrectable };
	char *port = realpath(card_file(0, ".."), NULL), *end;

	error.bus = strtoul(strrchr(port, '/') + strlen("/0000:"), &end, 16);
	error.device = strtoul(end + 1, &end, 16);
	error.function = strtoul(end + 1, NULL, 16);
	free(port);
	write_bytes("/dev/aer_inject", &error, sizeof(error));
}

TEST_F(link, an_error_costs_only_the_running_job)
{
	struct buffer buffer = buffer_create(self->fd, PAGE);
	struct bystanders queue;

	if (!load_helper("QNPU_AER_INJECT"))
		SKIP(return, "this kernel cannot inject PCIe errors");
	/* Above this speed the kernel waits for the port to say that the link is up again. */
	if (variant->error == PCI_ERR_UNC_DLP && read_number(card_file(0, "../max_link_speed")) > 5)
		SKIP(return, "QEMU's fast root ports report no link after a bus reset");
	card_set(0, SIM_HANG, 1);
	submit_fill(self->fd, &buffer, 1);
	await(card_get(0, SIM_STALLED));
	queue = queue_bystanders(self->fd);

	inject(variant->error);
	ASSERT_EQ(QNPU_JOB_RESET, result_of(self->fd, 1));
	EXPECT_TRUE(unharmed(&queue));
	EXPECT_TRUE(card_says(0, "last_reset", "link"));
	EXPECT_TRUE(works(self->fd) && card_works(1));
}

TEST_HARNESS_MAIN
