// SPDX-License-Identifier: MIT
/* The debug kernel's verdict on all that ran before. */
#include "fixture.h"

CARD_FIXTURE(leaks);

/* Each gives up when it runs out of room, and from then on would find nothing. */
TEST_F(leaks, the_checkers_are_still_on)
{
	EXPECT_EQ(1, number_after(read_text("/proc/lockdep_stats"), "debug_locks:"));
	EXPECT_EQ(0, strcmp("N", read_text(DEBUGFS "dma-api/disabled")));
}

/* With the module gone, whatever it allocated and did not free is unreachable. */
TEST_F(leaks, no_memory_and_no_mapping_is_left)
{
	const char *leaks;

	close(self->fd);
	module_unload();
	/* kmemleak reports only an object that is five seconds old and unchanged since a scan. */
	ASSERT_EQ(0, write_text(DEBUGFS "kmemleak", "scan"));
	sleep(6);
	ASSERT_EQ(0, write_text(DEBUGFS "kmemleak", "scan"));
	leaks = read_text(DEBUGFS "kmemleak");
	EXPECT_STREQ("", leaks);
	for (int card = 0; card < CARDS; card++)
		EXPECT_EQ(NULL, strstr(read_text(DEBUGFS "dma-api/dump"), card_address(card)));
}

TEST_HARNESS_MAIN
