/* SPDX-License-Identifier: MIT */
/* Files for the types that .npy cannot name: they hold float32 values, or unsigned codes. */
#ifndef QRT_TOOL_CODES_H
#define QRT_TOOL_CODES_H

#include "common/cli.h"

/* clang-format off */
#define OPTION_FROM { "from", 0, "TYPE", "read integers as the codes of this type" }
#define OPTION_RAW { "raw", 0, NULL, "write the result's codes, as unsigned integers" }
/* clang-format on */

/* Each returns an exit status. */

/* Reads the option called @name into @dtype, if it was given. */
int codes_get_type(const struct cli_args *args, const char *name, enum qrt_dtype *dtype);

/* Loads a file, as codes if --from was given. */
int codes_load(const struct cli_args *args, const char *path, struct qrt_tensor **tensor);

/* Saves a tensor: as codes under --raw, or else in its own type or as float32. */
int codes_save(const struct cli_args *args, const char *path, const struct qrt_tensor *tensor);

#endif /* QRT_TOOL_CODES_H */
