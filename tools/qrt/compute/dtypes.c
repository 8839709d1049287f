// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "commands.h"
#include "common/report.h"

/* JSON has every digit, and text as many as fit a column. */
static void add_exact(struct json_object *row, const char *key, double value, bool json)
{
	char text[32];

	snprintf(text, sizeof(text), json ? "%.17g" : "%g", value);
	json_object_object_add(row, key, json_object_new_double_s(value, text));
}

static void report_range(struct json_object *row, enum qrt_dtype dtype,
			 const struct qrt_dtype_info *info, bool json)
{
	if (!qrt_dtype_is_int(dtype)) {
		add_exact(row, "min", info->min, json);
		add_exact(row, "max", info->max, json);
		return;
	}
	json_object_object_add(row, "min", json_object_new_int64((int64_t)info->min));
	report_number(row, "max", UINT64_MAX >> (64 - info->bits + (info->min < 0)));
}

static const char *kind_of(enum qrt_dtype dtype)
{
	if (qrt_dtype_is_float(dtype))
		return qrt_dtype_is_packed(dtype) ? "packed" : "float";
	if (qrt_dtype_is_int(dtype))
		return "int";
	if (qrt_dtype_is_complex(dtype))
		return "complex";
	return dtype == QRT_BOOL ? "bool" : "fixed";
}

static int run(const struct cli_args *args)
{
	struct json_object *report = json_object_new_object();
	struct json_object *rows = report_array(report, "dtypes");
	struct qrt_dtype_info info = { .size = sizeof(info) };

	for (enum qrt_dtype dtype = QRT_BOOL; !qrt_dtype_get_info(dtype, &info); dtype++) {
		struct json_object *row = report_row(rows);

		report_text(row, "name", qrt_dtype_get_name(dtype));
		report_text(row, "kind", kind_of(dtype));
		report_number(row, "bytes", qrt_dtype_get_size(dtype));
		report_number(row, "exponent", info.exponent_bits);
		report_number(row, "fraction", info.fraction_bits);
		report_range(row, dtype, &info, cli_get(args, "json"));
		report_flag(row, "inf", info.has_infinity);
		report_flag(row, "nan", info.has_nan);
		report_text(row, "alias", info.alias);
	}
	report_print(args, report);
	return EXIT_SUCCESS;
}

const struct cli_command dtypes_command = {
	.name = "dtypes",
	.summary = "List the data types",
	.options = { OPTION_JSON },
	.details =
		"Bytes are those of one element: four values if the type is packed. The exponent\n"
		"and the fraction are in bits.\n"
		"\n"
		"Example:\n"
		"  qrt dtypes --json\n",
	.run = run,
};
