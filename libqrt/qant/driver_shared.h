/* SPDX-License-Identifier: MIT */
/*
 * The calls that both driver libraries have. The file that includes this defines SYMBOL(name),
 * which adds the library's prefix, and FIRST_ID.
 */
#include <stdio.h>

#include "devices.h"

#define DECLARE(type, name) QANT_EXPORT type SYMBOL(name)

DECLARE(qant_device_fn, init_npu);
DECLARE(qant_device_fn, release_npu);
DECLARE(qant_logging_fn, setup_logging);
DECLARE(qant_version_fn, get_version);
DECLARE(qant_info_fn, get_device_info);
DECLARE(qant_list_fn, get_available_npus);
DECLARE(qant_device_fn, reset_perf_counter);
DECLARE(qant_counters_fn, get_perf_counter);
DECLARE(qant_caps_fn, get_device_capabilities);

static struct qant_error outcome(bool failed)
{
	struct qant_error error = { failed ? -1 : 0, "" };

	if (failed)
		snprintf(error.message, sizeof(error.message), "%s", qant_message());
	return error;
}

static int expect_ours(uint32_t id)
{
	return qant_expect_id(id, FIRST_ID);
}

struct qant_error SYMBOL(init_npu)(uint32_t id)
{
	return outcome(expect_ours(id) || qant_open(id));
}

struct qant_error SYMBOL(release_npu)(uint32_t id)
{
	if (expect_ours(id))
		return outcome(true);
	qant_release(id);
	return outcome(false);
}

struct qant_error SYMBOL(setup_logging)(const char *folder, int32_t level)
{
	return outcome(qant_setup_logging(folder, level));
}

struct qant_error SYMBOL(get_version)(uint32_t id, char *out, size_t size)
{
	return outcome(expect_ours(id) || qant_get_version(id, out, size));
}

struct qant_info SYMBOL(get_device_info)(uint32_t id)
{
	struct qant_info info = { 0 };
	bool failed = expect_ours(id) || qant_get_info(id, &info);

	info.error = outcome(failed);
	return info;
}

struct qant_error SYMBOL(get_available_npus)(uint32_t *ids, char (*serials)[QANT_TEXT_SIZE],
					     size_t capacity, size_t *count)
{
	size_t present;

	if (qant_need(count) || qant_count(&present))
		return outcome(true);
	for (*count = 0; *count < MIN(present, capacity); ++*count) {
		if (qant_need(ids) || qant_need(serials) ||
		    qant_get_serial(FIRST_ID + *count, serials[*count]))
			return outcome(true);
		ids[*count] = FIRST_ID + *count;
	}
	return outcome(false);
}

struct qant_error SYMBOL(reset_perf_counter)(uint32_t id)
{
	return outcome(expect_ours(id) || qant_read_counters(id, NULL));
}

struct qant_error SYMBOL(get_perf_counter)(uint32_t id, struct qant_counters *out)
{
	return outcome(qant_need(out) || expect_ours(id) || qant_read_counters(id, out));
}

struct qant_caps SYMBOL(get_device_capabilities)(uint32_t id)
{
	bool dft = FIRST_ID == QANT_DFT_IDS;

	return (struct qant_caps){ !dft, !dft, dft, !dft, outcome(expect_ours(id)) };
}
