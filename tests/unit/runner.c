// SPDX-License-Identifier: MIT
#include "runner.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Only a hang should time out, even under emulation on a busy machine. */
#define TIMEOUT_SECONDS 300

/* Check has no skips, so one travels from the test's process as a failure with this prefix. */
#define SKIP_PREFIX "skipped: "

static SRunner *runner;
static TCase *device_case, *fork_case;

static TCase *add_case(Suite *suite, const char *name, const char *tags)
{
	TCase *tc = tcase_create(name);

	tcase_set_tags(tc, tags);
	tcase_set_timeout(tc, TIMEOUT_SECONDS);
	suite_add_tcase(suite, tc);
	return tc;
}

void runner_add(const char *name, void (*fill)(TCase *tc))
{
	Suite *suite = suite_create(name);

	device_case = add_case(suite, "device", "device");
	fork_case = add_case(suite, "fork", "device fork");
	fill(add_case(suite, name, NULL));
	if (!runner)
		runner = srunner_create(NULL);
	srunner_add_suite(runner, suite);
}

TCase *runner_device_case(void)
{
	return device_case;
}

TCase *runner_fork_case(void)
{
	return fork_case;
}

void runner_skip(const char *format, ...)
{
	char reason[256];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(reason, sizeof(reason), format, arguments);
	va_end(arguments);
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
