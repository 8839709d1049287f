// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The card's sensors, whose registers are already in hwmon's units, and its temperature limits. */
#include <linux/hwmon.h>

#include "qnpu_device.h"

#define QNPU_TEMPERATURE_MAX 85000
#define QNPU_TEMPERATURE_CRIT 100000
/* A register read costs more than the rest of a job, so submits take a reading only this often. */
#define QNPU_READING_PERIOD (5 * HZ)

static void qnpu_note_temperature(struct qnpu_device *qdev, s32 temperature)
{
	bool was_hot = qnpu_too_hot(qdev);

	WRITE_ONCE(qdev->temperature, temperature);
	WRITE_ONCE(qdev->next_reading, get_jiffies_64() + QNPU_READING_PERIOD);
	if (!was_hot && qnpu_too_hot(qdev))
		dev_warn_ratelimited(qdev->drm.dev, "at %d C the card is too hot for new jobs\n",
				     temperature / 1000);
}

bool qnpu_too_hot(struct qnpu_device *qdev)
{
	return READ_ONCE(qdev->temperature) >= READ_ONCE(qdev->temperature_crit);
}

/* For a submit, which keeps the card awake. It does not wait for a reset to get a reading. */
int qnpu_check_temperature(struct qnpu_device *qdev)
{
	bool due = time_after_eq64(get_jiffies_64(), READ_ONCE(qdev->next_reading));
	u64 bits;

	if ((due || qnpu_too_hot(qdev)) && mutex_trylock(&qdev->lock)) {
		if (qdev->phase == QNPU_PHASE_RUNNING &&
		    !qnpu_card_read(qdev, QNPU_REG_TEMPERATURE, &bits))
			qnpu_note_temperature(qdev, bits);
		mutex_unlock(&qdev->lock);
	}
	return qnpu_too_hot(qdev) ? -EIO : 0;
}

/* The limit that an attribute shows and sets, or NULL. */
static int *qnpu_limit(struct qnpu_device *qdev, enum hwmon_sensor_types type, u32 attr)
{
	if (type == hwmon_temp && attr == hwmon_temp_max)
		return &qdev->temperature_max;
	return type == hwmon_temp && attr == hwmon_temp_crit ? &qdev->temperature_crit : NULL;
}

static umode_t qnpu_hwmon_mode(const void *data, enum hwmon_sensor_types type, u32 attr,
			       int channel)
{
	return qnpu_limit((struct qnpu_device *)data, type, attr) ? 0644 : 0444;
}

static int qnpu_hwmon_read(struct device *dev, enum hwmon_sensor_types type, u32 attr, int channel,
			   long *value)
{
	static const enum qnpu_register registers[] = {
		[hwmon_temp] = QNPU_REG_TEMPERATURE,
		[hwmon_in] = QNPU_REG_VOLTAGE,
		[hwmon_curr] = QNPU_REG_CURRENT,
	};
	struct qnpu_device *qdev = dev_get_drvdata(dev);
	const int *limit = qnpu_limit(qdev, type, attr);
	u64 bits;
	int err;

	if (limit) {
		*value = READ_ONCE(*limit);
		return 0;
	}
	err = qnpu_read_sensor(qdev, registers[type], &bits);
	if (err)
		return err;

	if (type == hwmon_temp) {
		qnpu_note_temperature(qdev, bits);
		*value = attr == hwmon_temp_crit_alarm ? qnpu_too_hot(qdev) : (s32)bits;
	} else {
		*value = min_t(u64, bits, LONG_MAX);
	}
	return 0;
}

static int qnpu_hwmon_write(struct device *dev, enum hwmon_sensor_types type, u32 attr, int channel,
			    long value)
{
	WRITE_ONCE(*qnpu_limit(dev_get_drvdata(dev), type, attr), clamp_val(value, 0, INT_MAX));
	return 0;
}

static const struct hwmon_ops qnpu_hwmon_ops = {
	.is_visible = qnpu_hwmon_mode,
	.read = qnpu_hwmon_read,
	.write = qnpu_hwmon_write,
};

static const struct hwmon_channel_info *const qnpu_hwmon_channels[] = {
	HWMON_CHANNEL_INFO(temp, HWMON_T_INPUT | HWMON_T_MAX | HWMON_T_CRIT | HWMON_T_CRIT_ALARM),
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
	qdev->temperature_max = QNPU_TEMPERATURE_MAX;
	qdev->temperature_crit = QNPU_TEMPERATURE_CRIT;
	if (!IS_REACHABLE(CONFIG_HWMON))
		return 0;
	return PTR_ERR_OR_ZERO(devm_hwmon_device_register_with_info(qdev->drm.dev, QNPU_DRIVER_NAME,
								    qdev, &qnpu_hwmon_chip, NULL));
}
