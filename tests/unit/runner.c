// SPDX-License-Identifier: MIT
#include "runner.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Only a hang should time out, even under emulation on a busy machine. */
#define TIMEOUT_SECONDS 300

/* Check has no skips, so one travels from the test's process as a failure with this prefix. */
#define SKIP_PREFIX "skipped: "

static SRunner *runner;
static TCase *device_case;

void runner_add(const char *name, void (*fill)(TCase *tc))
{
	Suite *suite = suite_create(name);
	TCase *tc = tcase_create(name);

	device_case = tcase_create("device");
	tcase_set_tags(device_case, "device");
	tcase_set_timeout(device_case, TIMEOUT_SECONDS);
	tcase_set_timeout(tc, TIMEOUT_SECONDS);
	fill(tc);
	suite_add_tcase(suite, tc);
	suite_add_tcase(suite, device_case);
	if (!runner)
		runner = srunner_create(NULL);
	srunner_add_suite(runner, suite);
}

TCase *runner_device_case(void)
{
	return device_case;
}

void runner_skip(const char *reason)
{
	ck_abort_msg(SKIP_PREFIX "%s", reason);
	abort();
}

int main(void)
{
	int total, failed = 0, skipped = 0;
	TestResult **results;

	srunner_run_all(runner, CK_SILENT);
	total = srunner_ntests_run(runner);
	results = srunner_failures(runner);
	for (int i = 0; i < srunner_ntests_failed(runner); i++) {
		const char *message = tr_msg(results[i]);

		if (!strncmp(message, SKIP_PREFIX, strlen(SKIP_PREFIX)))
			skipped++;
		else
			failed++;
		printf("%s:%d: %s: %s\n", tr_lfile(results[i]), tr_lno(results[i]),
		       tr_tcname(results[i]), message);
	}
	free(results);
	srunner_free(runner);

	printf("%d passed, %d failed", total - failed - skipped, failed);
	if (skipped)
		printf(", %d skipped", skipped);
	printf("\n");
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
