// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The card's sensors. Its registers are already in hwmon's units. */
#include <linux/hwmon.h>

#include "qnpu_device.h"

static umode_t qnpu_hwmon_mode(const void *data, enum hwmon_sensor_types type, u32 attr,
			       int channel)
{
	return 0444;
}

static int qnpu_hwmon_read(struct device *dev, enum hwmon_sensor_types type, u32 attr, int channel,
			   long *value)
{
	static const enum qnpu_register registers[] = {
		[hwmon_temp] = QNPU_REG_TEMPERATURE,
		[hwmon_in] = QNPU_REG_VOLTAGE,
		[hwmon_curr] = QNPU_REG_CURRENT,
	};
	u64 bits;
	int err = qnpu_engine_read(dev_get_drvdata(dev), registers[type], &bits);

	if (err)
		return err;
	*value = type == hwmon_temp ? (s32)bits : (long)min_t(u64, bits, LONG_MAX);
	return 0;
}

static const struct hwmon_ops qnpu_hwmon_ops = {
	.is_visible = qnpu_hwmon_mode,
	.read = qnpu_hwmon_read,
};

static const struct hwmon_channel_info *const qnpu_hwmon_channels[] = {
	HWMON_CHANNEL_INFO(temp, HWMON_T_INPUT),
	HWMON_CHANNEL_INFO(in, HWMON_I_INPUT),
	HWMON_CHANNEL_INFO(curr, HWMON_C_INPUT),
	NULL,
};

static const struct hwmon_chip_info qnpu_hwmon_chip = {
	.ops = &qnpu_hwmon_ops,
	.info = qnpu_hwmon_channels,
};

int qnpu_hwmon_init(struct qnpu_device *qdev)
{
	if (!IS_ENABLED(CONFIG_HWMON))
		return 0;
	return PTR_ERR_OR_ZERO(devm_hwmon_device_register_with_info(qdev->drm.dev, QNPU_DRIVER_NAME,
								    qdev, &qnpu_hwmon_chip, NULL));
}
