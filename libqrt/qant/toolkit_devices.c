// SPDX-License-Identifier: MIT
/* The toolkit's calls that list and describe devices. */
#include <stdio.h>
#include <string.h>

#include "toolkit.h"

int toolkit_report(const char *function, bool failed)
{
	if (failed)
		fprintf(stderr, "%s: %s\n", function, qant_message());
	return failed ? -1 : 0;
}

int toolkit_choose(int32_t id, int first, uint32_t *chosen)
{
	if (id < QANT_NATIVE_COMPUTING_TOOLKIT_AUTO_NPU_ID)
		return qant_fail("id is %d, but must be -1 or more", id);
	if (first < 0)
		first = id < QANT_DFT_IDS ? 0 : QANT_DFT_IDS;
	*chosen = id < 0 ? first : id;
	return qant_expect_id(*chosen, first);
}

static bool is_able(uint32_t id, QantDeviceCapability ability)
{
	return (ability == Dft) == (id >= QANT_DFT_IDS);
}

int init_npu(int32_t id)
{
	uint32_t device;

	return REPORT(toolkit_choose(id, -1, &device) || qant_open(device));
}

int release_npu(int32_t id)
{
	uint32_t device;

	if (REPORT(toolkit_choose(id, -1, &device)))
		return -1;
	qant_release(device);
	return 0;
}

static int expect_room(size_t count, size_t capacity)
{
	return count > capacity ? qant_fail("there is room for %zu of %zu", capacity, count) : 0;
}

int get_available_npus(const QantDeviceCapability *abilities, size_t n, uint32_t *ids,
		       qant_text *serials, size_t capacity, size_t *count)
{
	size_t present;

	if (REPORT(qant_need(count) || (n && qant_need(abilities)) || qant_count(&present) ||
		   (capacity && (qant_need(ids) || qant_need(serials)))))
		return -1;
	*count = 0;
	for (uint32_t id = 0; id < 2 * QANT_DFT_IDS; id++) {
		bool wanted = id % QANT_DFT_IDS < present;

		for (size_t i = 0; i < n; i++) {
			if ((unsigned int)abilities[i] > MemHandling)
				return REPORT(qant_fail("%d is no capability", abilities[i]));
			wanted &= is_able(id, abilities[i]);
		}
		if (wanted && *count < capacity) {
			ids[*count] = id;
			if (REPORT(qant_get_serial(id, serials[*count])))
				return -1;
		}
		*count += wanted;
	}
	return REPORT(expect_room(*count, capacity));
}

int get_capabilities(int32_t id, QantDeviceCapability *out, size_t capacity, size_t *count)
{
	uint32_t device;

	if (REPORT(qant_need(count) || (capacity && qant_need(out)) ||
		   toolkit_choose(id, -1, &device)))
		return -1;
	*count = 0;
	for (QantDeviceCapability ability = Mul; ability <= MemHandling; ability++) {
		if (is_able(device, ability) && *count < capacity)
			out[*count] = ability;
		*count += is_able(device, ability);
	}
	return REPORT(expect_room(*count, capacity));
}

int setup_logging(const char *folder, int level)
{
	return REPORT(qant_setup_logging(folder, level));
}

int get_driver_info(int32_t id, char *out, size_t size)
{
	uint32_t device;

	return REPORT(toolkit_choose(id, -1, &device) || qant_get_version(device, out, size));
}

/* Copies the part of a struct qant_info that starts at @offset. */
static int copy_info(int32_t id, void *out, size_t offset, size_t size)
{
	struct qant_info info;
	uint32_t device;

	if (qant_need(out) || toolkit_choose(id, -1, &device) || qant_get_info(device, &info))
		return -1;
	memcpy(out, (char *)&info + offset, size);
	return 0;
}

_Static_assert(sizeof(QantSensorInfo) + sizeof(QantVersionInfo) ==
		       offsetof(struct qant_info, error),
	       "the driver's struct holds one after the other");

int get_sensor_info(int32_t id, QantSensorInfo *out)
{
	return REPORT(copy_info(id, out, 0, sizeof(*out)));
}

int get_version_info(int32_t id, QantVersionInfo *out)
{
	return REPORT(copy_info(id, out, sizeof(QantSensorInfo), sizeof(*out)));
}

int reset_perf_counter(int32_t id)
{
	uint32_t device;

	return REPORT(toolkit_choose(id, -1, &device) || qant_read_counters(device, NULL));
}

int get_perf_counter(int32_t id, QantPerformanceCounterInfo *out)
{
	struct qant_counters counters;
	uint32_t device;

	if (REPORT(qant_need(out) || toolkit_choose(id, -1, &device) ||
		   qant_read_counters(device, &counters)))
		return -1;
	*out = (QantPerformanceCounterInfo){ counters.timebased_counter,
					     counters.stalling_counter };
	return 0;
}
