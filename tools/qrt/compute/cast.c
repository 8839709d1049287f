// SPDX-License-Identifier: MIT
/* `qrt op cast`, which needs no device. */
#include <inttypes.h>
#include <stdlib.h>

#include "codes.h"
#include "commands.h"

static int run(const struct cli_args *args)
{
	struct qrt_cast_options options = { sizeof(options),
					    cli_get(args, "saturate") ? QRT_CAST_SATURATE : 0 };
	const char *input = args->operands[0], *output = cli_get(args, "output");
	struct qrt_cast_report report = { .size = sizeof(report) };
	struct qrt_tensor *src = NULL, *out = NULL;
	enum qrt_dtype to = 0;
	int status = codes_get_type(args, "to", &to);

	if (status)
		return status;
	if (!to)
		return cli_fail(EXIT_USAGE,
				"no type is named; add --to TYPE ('qrt dtypes' lists them)");
	if (!output)
		return cli_fail(EXIT_USAGE, "no output file is named; add -o FILE");

	status = codes_load(args, input, &src);
	if (!status && qrt_tensor_cast(src, to, &options, &report, &out))
		status = cli_fail(EXIT_FAILURE, "%s: %s", input, qrt_error_message());
	if (!status)
		status = codes_save(args, output, out);
	if (!status && (report.overflow || report.nan))
		cli_fail(EXIT_SUCCESS,
			 "warning: in %s, %" PRIu64 " values overflowed and %" PRIu64 " were NaN",
			 qrt_dtype_get_name(to), report.overflow, report.nan);
	qrt_tensor_release(out);
	qrt_tensor_release(src);
	return status;
}

const struct cli_command cast_command = {
	.name = "cast",
	.summary = "Convert an array to another data type",
	.operands = "FILE",
	.min_operands = 1,
	.max_operands = 1,
	.options = { OPTION_OUTPUT,
		     { "to", 0, "TYPE", "the new type; 'qrt dtypes' lists them" },
		     { "saturate", 0, NULL, "clamp overflow and infinity to the largest value" },
		     OPTION_FROM,
		     OPTION_RAW },
	.details = "A type that .npy cannot name is written as float32, unless --raw is given.\n"
		   "\n"
		   "Examples:\n"
		   "  qrt op cast w.npy --to float8_e4m3fn --saturate --raw -o codes.npy\n"
		   "  qrt op cast codes.npy --from float8_e4m3fn --to float32 -o rounded.npy\n",
	.run = run,
};
