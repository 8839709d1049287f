/* SPDX-License-Identifier: MIT */
/* The subcommands, each in the file of its name, in the folder of its job. */
#ifndef QRT_TOOL_COMMANDS_H
#define QRT_TOOL_COMMANDS_H

#include "common/cli.h"

extern const struct cli_command list_command;
extern const struct cli_command info_command;
extern const struct cli_command dtypes_command;
extern const struct cli_command doctor_command;
extern const struct cli_command selftest_command;
extern const struct cli_command vectors_command;
extern const struct cli_command status_command;
extern const struct cli_command top_command;
extern const struct cli_command metrics_command;
extern const struct cli_command pci_command;
extern const struct cli_command regs_command;
extern const struct cli_command fw_command;
extern const struct cli_command dump_command;
extern const struct cli_command reset_command;
extern const struct cli_command bench_command;
extern const struct cli_command characterize_command;
extern const struct cli_command op_command;
extern const struct cli_command run_command;
extern const struct cli_command cast_command;
extern const struct cli_command encode_command;
extern const struct cli_command cdi_command;
extern const struct cli_command generate_command;

/* In info.c: the name of each bit of QRT_CAP_*, or NULL. */
extern const char *const capability_names[32];

/* The root of them all. */
extern const struct cli_command qrt_command;

#endif /* QRT_TOOL_COMMANDS_H */
