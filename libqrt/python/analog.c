// SPDX-License-Identifier: MIT
/* For qrt.config(analog=...). A model is a capsule. */
#include "python/qpy.h"

#define CAPSULE "qrt.analog"
#define FIELD(name) #name, offsetof(struct qrt_analog_params, name)

/* The parameters that are numbers. */
static const struct field {
	const char *name;
	size_t offset;
	char type; /* as Py_BuildValue() spells it */
} fields[] = {
	{ FIELD(dac_bits), 'I' },     { FIELD(adc_bits), 'I' },	    { FIELD(noise), 'd' },
	{ FIELD(full_scale), 'd' },   { FIELD(seed), 'K' },	    { FIELD(scaling), 'I' },
	{ FIELD(sum_adc_bits), 'I' }, { FIELD(tile), 'K' },	    { FIELD(input_range), 'd' },
	{ FIELD(sum_range), 'd' },    { FIELD(sum_noise), 'd' },    { FIELD(weight_noise), 'd' },
	{ FIELD(drift), 'd' },	      { FIELD(drift_spread), 'd' }, { FIELD(drift_time), 'd' },
};

#define FIELDS (sizeof(fields) / sizeof(*fields))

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

static int set_field(struct qrt_analog_params *params, const struct field *field, PyObject *value)
{
	void *at = (char *)params + field->offset;
	int64_t whole;

	if (!value || value == Py_None)
		return 0;
	if (field->type == 'd')
		return qpy_double(value, field->name, at);
	if (field->type == 'K') {
		*(uint64_t *)at = PyLong_AsUnsignedLongLong(value);
		return PyErr_Occurred() ? -1 : 0;
	}
	if (qpy_int(value, field->name, 0, UINT32_MAX, &whole))
		return -1;
	*(uint32_t *)at = whole;
	return 0;
}

static PyObject *get_field(const struct qrt_analog_params *params, const struct field *field)
{
	const void *at = (const char *)params + field->offset;

	if (field->type == 'd')
		return PyFloat_FromDouble(*(const double *)at);
	return PyLong_FromUnsignedLongLong(field->type == 'K' ? *(const uint64_t *)at :
								*(const uint32_t *)at);
}

/* Releases @model, and gives the arguments of analog_create() that would make it. */
static PyObject *take_values(struct qrt_analog *model)
{
	struct qrt_analog_params p = { .size = sizeof(p) };
	PyObject *numbers = qpy_check(qrt_analog_get_params(model, &p)) ? NULL : PyDict_New();
	PyObject *values = NULL;

	for (size_t i = 0; i < FIELDS && numbers; i++) {
		PyObject *number = get_field(&p, &fields[i]);

		if (!number || PyDict_SetItemString(numbers, fields[i].name, number))
			Py_CLEAR(numbers);
		Py_XDECREF(number);
	}
	if (numbers)
		values = Py_BuildValue("NN", numbers,
				       PyBytes_FromStringAndSize((const void *)p.tcos,
								 p.tcos_count * sizeof(float)));
	qrt_analog_release(model);
	return values;
}

/* Takes a dict of numbers, and None or the bytes of a float32 table. */
QPY_FUNCTION(analog_create, 2)
{
	struct qrt_analog_params params = { .size = sizeof(params) };
	struct qrt_analog *model;

	for (size_t i = 0; i < FIELDS; i++)
		if (set_field(&params, &fields[i], PyDict_GetItemString(args[0], fields[i].name)))
			return NULL;
	if (args[1] != Py_None) {
		params.tcos = (const void *)PyBytes_AsString(args[1]);
		params.tcos_count = PyBytes_Size(args[1]) / sizeof(float);
	}
	if (PyErr_Occurred() || qpy_check(qrt_analog_create(&params, &model)))
		return NULL;
	return wrap(model);
}

/* Gives the values of the profile at a path, which is bytes. */
QPY_FUNCTION(analog_load, 1)
{
	struct qrt_analog *model;
	char *path;

	if (PyBytes_AsStringAndSize(args[0], &path, NULL) || QPY_RUN(qrt_analog_load(path, &model)))
		return NULL;
	return take_values(model);
}

QPY_FUNCTION(analog_number_from, 2)
{
	struct qrt_analog *model = PyCapsule_GetPointer(args[0], CAPSULE);
	int64_t first;

	if (!model || qpy_int(args[1], "first", 0, INT64_MAX, &first))
		return NULL;
	model->commands = first;
	Py_RETURN_NONE;
}

QPY_FUNCTION(analog_observe, 1)
{
	struct qrt_analog *model = PyCapsule_GetPointer(args[0], CAPSULE), *observer;

	if (!model || qpy_check(qrt_analog_observe(model, &observer)))
		return NULL;
	return wrap(observer);
}

/* Gives the values of the calibrated model. */
QPY_FUNCTION(analog_calibrate, 1)
{
	struct qrt_analog *observer = PyCapsule_GetPointer(args[0], CAPSULE), *model;

	if (!observer || qpy_check(qrt_analog_calibrate(observer, &model)))
		return NULL;
	return take_values(model);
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
