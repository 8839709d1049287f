// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The module's parameters; docs/driver.md explains them. */
#include <linux/moduleparam.h>

#include "qnpu_device.h"

/* Giving a card up is costly, so it gets several times what the interface allows it. */
struct qnpu_params qnpu_params = {
	.reset_timeout_ms = 4 * QNPU_RESET_MS,
	.boot_timeout_ms = 4 * QNPU_BOOT_MS,
	.job_timeout_ms = 2 * QNPU_JOB_MS,
};

/* Elsewhere zero often means no limit. Fences wait for all of these, so each needs a limit. */
static int qnpu_set_timeout(const char *value, const struct kernel_param *param)
{
	return param_set_uint_minmax(value, param, 1, INT_MAX);
}

static const struct kernel_param_ops qnpu_timeout_ops = {
	.set = qnpu_set_timeout,
	.get = param_get_uint,
};

module_param_cb(reset_timeout_ms, &qnpu_timeout_ops, &qnpu_params.reset_timeout_ms, 0644);
MODULE_PARM_DESC(reset_timeout_ms, "A reset that takes longer has failed (default 2000)");

module_param_cb(boot_timeout_ms, &qnpu_timeout_ops, &qnpu_params.boot_timeout_ms, 0644);
MODULE_PARM_DESC(boot_timeout_ms, "Firmware that takes longer to start has failed (default 4000)");

module_param_cb(job_timeout_ms, &qnpu_timeout_ops, &qnpu_params.job_timeout_ms, 0644);
MODULE_PARM_DESC(job_timeout_ms, "A job that runs for longer has hung (default 10000)");

module_param_named(client_memory_mb, qnpu_params.client_memory_mb, uint, 0644);
MODULE_PARM_DESC(client_memory_mb, "MiB of buffers for each file opened from now (0: half of RAM)");

module_param_named(user_memory_mb, qnpu_params.user_memory_mb, uint, 0644);
MODULE_PARM_DESC(user_memory_mb, "MiB of buffers for each user, on all cards (0: no limit)");

module_param_named(hang_limit, qnpu_params.hang_limit, uint, 0644);
MODULE_PARM_DESC(hang_limit, "Hangs after which a user is banned from a card (0: never)");
