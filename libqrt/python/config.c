// SPDX-License-Identifier: MIT
/* For qrt.config: the calling thread's struct qrt_config, a field at a time. None is the default. */
#include "python/qpy.h"

static int get_config(struct qrt_config *config)
{
	config->size = sizeof(*config);
	return qpy_check(qrt_config_get(config));
}

static PyObject *set_config(const struct qrt_config *config)
{
	return qpy_check_as(qrt_config_set(config), PyExc_ValueError) ? NULL : Py_NewRef(Py_None);
}

QPY_INIT(config)
{
	return PyModule_AddIntConstant(module, "MAX_THREADS", QRT_MAX_THREADS);
}

QPY_FUNCTION(get_threads, 0)
{
	struct qrt_config config;

	return get_config(&config) ? NULL : PyLong_FromLong(config.threads);
}

QPY_FUNCTION(set_threads, 1)
{
	struct qrt_config config;
	int64_t threads = 0;

	if (get_config(&config) ||
	    (args[0] != Py_None && qpy_int(args[0], "threads", 1, QRT_MAX_THREADS, &threads)))
		return NULL;
	config.threads = threads;
	return set_config(&config);
}

QPY_FUNCTION(get_rounding, 0)
{
	struct qrt_config config;

	if (get_config(&config))
		return NULL;
	return PyUnicode_FromString(config.rounding == QRT_ROUNDING_STEPWISE ? "stepwise" :
									       "precise");
}

QPY_FUNCTION(set_rounding, 1)
{
	struct qrt_config config;
	const char *name = NULL;

	if (get_config(&config) || (args[0] != Py_None && qpy_text(args[0], "rounding", &name)))
		return NULL;
	config.rounding = QRT_ROUNDING_DEFAULT;
	if (name)
		config.rounding = strcmp(name, "stepwise") ? QRT_ROUNDING_PRECISE :
							     QRT_ROUNDING_STEPWISE;
	return set_config(&config);
}

/* Takes the name of a field, and an enum qrt_policy. */
QPY_FUNCTION(set_policy, 2)
{
	struct qrt_config config;
	const char *key;
	int64_t policy;

	if (get_config(&config) || qpy_text(args[0], "key", &key) ||
	    qpy_int(args[1], key, QRT_POLICY_RAISE, QRT_POLICY_IGNORE, &policy))
		return NULL;
	if (!strcmp(key, "preflight"))
		config.preflight = policy;
	else if (!strcmp(key, "invalid"))
		config.invalid = policy;
	else if (!strcmp(key, "divide"))
		config.divide = policy;
	else
		config.over = policy;
	return set_config(&config);
}

QPY_FUNCTION(set_offload_threshold, 1)
{
	struct qrt_config config;
	int64_t most = -1;

	if (get_config(&config) ||
	    (args[0] != Py_None && qpy_int(args[0], "offload_threshold", 0, INT64_MAX, &most)))
		return NULL;
	config.offload_elements = (uint64_t)most + 1;
	return set_config(&config);
}

/* For qrt.compat, whose scripts start threads of their own. */
QPY_FUNCTION(default_to_stepwise, 0)
{
	qrt_settings_set_default_rounding(QRT_ROUNDING_STEPWISE);
	Py_RETURN_NONE;
}

/* Users choose the instruction set with $QRT_ISA; the tests go through them all in one process. */
QPY_FUNCTION(set_isa, 1)
{
	struct qrt_config config;

	if (get_config(&config))
		return NULL;
	config.isa = NULL;
	if (args[0] != Py_None && qpy_text(args[0], "isa", &config.isa))
		return NULL;
	return set_config(&config);
}

QPY_FUNCTION(get_isa, 0)
{
	struct qrt_config config;

	return get_config(&config) ? NULL : PyUnicode_FromString(config.isa);
}

QPY_FUNCTION(isas, 0)
{
	QPY_OBJECT *names = PyList_New(0);

	for (size_t i = 0; names && qrt_config_get_isa(i); i++) {
		QPY_OBJECT *name = PyUnicode_FromString(qrt_config_get_isa(i));

		if (!name || PyList_Append(names, name))
			return NULL;
	}
	return Py_XNewRef(names);
}
