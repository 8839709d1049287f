// SPDX-License-Identifier: MIT
/* For qrt.generic and qrt.info. */
#include "python/qpy.h"

QPY_FUNCTION(device_info, 1)
{
	struct qrt_device_info info = { .size = sizeof(info) };
	QPY_CONTEXT *context = NULL;

	if (qpy_context(args[0], &context) || QPY_RUN(qrt_context_get_info(context, &info)))
		return NULL;
	return Py_BuildValue("{s:s,s:s,s:s,s:s}", "name", qrt_context_get_name(context),
			     "pci_address", info.pci_address, "serial", info.serial,
			     "firmware_version", info.firmware_version);
}

static PyObject *reading(const struct qrt_sensors *s, uint64_t sensor, int64_t thousandths)
{
	return s->present & sensor ? PyFloat_FromDouble((double)thousandths / 1e3) :
				     Py_NewRef(Py_None);
}

/* In degrees Celsius, volts, amperes and seconds. A sensor that is absent gives None. */
QPY_FUNCTION(sensors, 1)
{
	struct qrt_sensors s = { .size = sizeof(s) };
	QPY_CONTEXT *context = NULL;

	if (qpy_context(args[0], &context) || QPY_RUN(qrt_context_read_sensors(context, &s)))
		return NULL;
	return Py_BuildValue("{s:N,s:N,s:N}dd", "temperature",
			     reading(&s, QRT_SENSOR_TEMPERATURE, s.temperature_mc), "voltage",
			     reading(&s, QRT_SENSOR_VOLTAGE, s.voltage_mv), "current",
			     reading(&s, QRT_SENSOR_CURRENT, s.current_ma), (double)s.busy_us / 1e6,
			     (double)s.idle_us / 1e6);
}

QPY_FUNCTION(read_status, 2)
{
	struct qrt_sticky_status s = { .size = sizeof(s) };
	QPY_CONTEXT *context = NULL;
	bool clear;

	if (qpy_context(args[0], &context) || qpy_bool(args[1], &clear) ||
	    QPY_RUN(qrt_context_read_status(context, clear ? QRT_CLEAR_ALL : 0, 0, &s)))
		return NULL;
	return Py_BuildValue("{s:K,s:K,s:K,s:K,s:K}", "saturated", s.counts[QRT_EVENT_SATURATED],
			     "div0", s.counts[QRT_EVENT_DIV0], "invalid",
			     s.counts[QRT_EVENT_INVALID], "overflow", s.counts[QRT_EVENT_OVERFLOW],
			     "clipped", s.counts[QRT_EVENT_CLIPPED]);
}

QPY_FUNCTION(release_device, 1)
{
	QPY_CONTEXT *context = NULL;

	if (qpy_context(args[0], &context))
		return NULL;
	qpy_forget_context(context);
	qrt_pool_trim();
	Py_RETURN_NONE;
}

/* For the benchmark, which measures scratch memory from an empty pool. */
QPY_FUNCTION(trim_pool, 0)
{
	qrt_pool_trim();
	Py_RETURN_NONE;
}

QPY_FUNCTION(log_open, 2)
{
	const char *path = PyBytes_AsString(args[0]);
	int64_t level;

	if (!path || qpy_int(args[1], "loglevel", QRT_LOG_TRACE, QRT_LOG_ERROR, &level) ||
	    QPY_RUN(qrt_log_open(path, level)))
		return NULL;
	Py_RETURN_NONE;
}
