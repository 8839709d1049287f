// SPDX-License-Identifier: MIT
#include "codes.h"

#include <stdlib.h>

#include "common/file.h"

int codes_get_type(const struct cli_args *args, const char *name, enum qrt_dtype *dtype)
{
	const char *text = cli_get(args, name);

	if (text && qrt_dtype_parse(text, dtype))
		return cli_fail(EXIT_USAGE, "--%s: %s", name, qrt_error_message());
	if (text && qrt_dtype_is_complex(*dtype))
		return cli_fail(EXIT_USAGE, "--%s is %s, but it must be a real type", name, text);
	return EXIT_SUCCESS;
}

static void release(void *tensor)
{
	qrt_tensor_release(tensor);
}

/* The same memory under another type of the same size. */
static int relabel(const struct qrt_tensor *t, enum qrt_dtype dtype, struct qrt_tensor **out)
{
	struct qrt_wrap_options options = {
		.size = sizeof(options),
		.strides = qrt_tensor_get_strides(t),
		.release = release,
		.owner = qrt_tensor_retain(t),
	};
	int status =
		cli_check(qrt_tensor_wrap(qrt_tensor_get_data(t), dtype, qrt_tensor_get_rank(t),
					  qrt_tensor_get_shape(t), &options, out));

	if (status)
		release(options.owner);
	return status;
}

static enum qrt_dtype code_type(enum qrt_dtype dtype)
{
	size_t size = qrt_dtype_get_size(dtype);

	return size == 1 ? QRT_UINT8 : size == 2 ? QRT_UINT16 : size == 4 ? QRT_UINT32 : QRT_UINT64;
}

/* A cast ignores the high half of a float4's byte, where a packed file has another value. */
static bool fits_in_nibbles(const struct qrt_tensor *loaded)
{
	const uint8_t *bytes = qrt_tensor_get_data(loaded);
	uint8_t seen = 0;

	for (size_t i = qrt_tensor_get_count(loaded); i--;)
		seen |= bytes[i];
	return seen < 16;
}

static int check_codes(const char *path, const struct qrt_tensor *loaded, enum qrt_dtype from)
{
	enum qrt_dtype stored = qrt_tensor_get_dtype(loaded);

	if (stored != from && (!qrt_dtype_is_int(stored) || code_type(stored) != code_type(from)))
		return cli_fail(EXIT_FAILURE, "%s holds %s, but the codes of %s are %s", path,
				qrt_dtype_get_name(stored), qrt_dtype_get_name(from),
				qrt_dtype_get_name(code_type(from)));
	if (from == QRT_FLOAT4_E2M1FN && !fits_in_nibbles(loaded))
		return cli_fail(EXIT_FAILURE, "%s holds a value above 15, which is no code of %s",
				path, qrt_dtype_get_name(from));
	return EXIT_SUCCESS;
}

int codes_load(const struct cli_args *args, const char *path, struct qrt_tensor **tensor)
{
	struct qrt_tensor *loaded = NULL;
	enum qrt_dtype from = 0;
	int status = codes_get_type(args, "from", &from);

	if (!status)
		status = cli_check(qrt_npy_load(path, from ? &loaded : tensor));
	if (!status && from)
		status = check_codes(path, loaded, from);
	if (!status && from)
		status = relabel(loaded, from, tensor);
	qrt_tensor_release(loaded);
	return status;
}

static bool npy_can_name(enum qrt_dtype dtype)
{
	return dtype == QRT_BOOL || dtype == QRT_FLOAT16 || dtype == QRT_FLOAT32 ||
	       dtype == QRT_FLOAT64 || qrt_dtype_is_int(dtype);
}

int codes_save(const struct cli_args *args, const char *path, const struct qrt_tensor *tensor)
{
	enum qrt_dtype dtype = qrt_tensor_get_dtype(tensor);
	struct qrt_tensor *stored = NULL;
	int status = EXIT_SUCCESS;

	if (cli_get(args, "raw"))
		status = relabel(tensor, code_type(dtype), &stored);
	else if (!npy_can_name(dtype))
		status = cli_check(qrt_tensor_cast(tensor, QRT_FLOAT32, NULL, NULL, &stored));
	if (!status)
		status = file_save_npy(path, stored ? stored : tensor);
	qrt_tensor_release(stored);
	return status;
}
