// SPDX-License-Identifier: MIT
/* For qrt.config(analog=...). A model is a capsule. */
#include "python/qpy.h"

#define CAPSULE "qrt.analog"

static void drop(PyObject *capsule)
{
	qrt_analog_release(PyCapsule_GetPointer(capsule, CAPSULE));
}

static PyObject *wrap(struct qrt_analog *model)
{
	PyObject *capsule = PyCapsule_New(model, CAPSULE, drop);

	if (!capsule)
		qrt_analog_release(model);
	return capsule;
}

/* Takes dac_bits, adc_bits, noise, full_scale, seed, and None or the bytes of a float32 table. */
QPY_FUNCTION(analog_create, 6)
{
	struct qrt_analog_params params = { .size = sizeof(params) };
	struct qrt_analog *model;
	int64_t dac_bits, adc_bits;

	if (qpy_int(args[0], "dac_bits", 0, UINT32_MAX, &dac_bits) ||
	    qpy_int(args[1], "adc_bits", 0, UINT32_MAX, &adc_bits) ||
	    qpy_double(args[2], "noise", &params.noise) ||
	    qpy_double(args[3], "full_scale", &params.full_scale))
		return NULL;
	params.dac_bits = dac_bits;
	params.adc_bits = adc_bits;
	params.seed = PyLong_AsUnsignedLongLong(args[4]);
	if (args[5] != Py_None) {
		params.tcos = (const void *)PyBytes_AsString(args[5]);
		params.tcos_count = PyBytes_Size(args[5]) / sizeof(float);
	}
	if (PyErr_Occurred() || qpy_check(qrt_analog_create(&params, &model)))
		return NULL;
	return wrap(model);
}

/* Gives the arguments of analog_create() from the profile at a path, which is bytes. */
QPY_FUNCTION(analog_load, 1)
{
	struct qrt_analog_params p = { .size = sizeof(p) };
	struct qrt_analog *model;
	PyObject *values = NULL;
	char *path;

	if (PyBytes_AsStringAndSize(args[0], &path, NULL) || QPY_RUN(qrt_analog_load(path, &model)))
		return NULL;
	if (!qpy_check(qrt_analog_get_params(model, &p)))
		values = Py_BuildValue("IIddKN", p.dac_bits, p.adc_bits, p.noise, p.full_scale,
				       (unsigned long long)p.seed,
				       PyBytes_FromStringAndSize((const void *)p.tcos,
								 p.tcos_count * sizeof(float)));
	qrt_analog_release(model);
	return values;
}

QPY_FUNCTION(set_analog, 1)
{
	struct qrt_config config = { .size = sizeof(config) };

	if (qpy_check(qrt_config_get(&config)))
		return NULL;
	config.analog = args[0] == Py_None ? NULL : PyCapsule_GetPointer(args[0], CAPSULE);
	if (PyErr_Occurred() || qpy_check(qrt_config_set(&config)))
		return NULL;
	Py_RETURN_NONE;
}

/* Fails as the first operation would, if the default device is a card. */
QPY_FUNCTION(check_analog, 0)
{
	QPY_CONTEXT *context = NULL;

	if (qpy_context(NULL, &context) || qpy_check(qrt_context_check_analog(context)))
		return NULL;
	Py_RETURN_NONE;
}
