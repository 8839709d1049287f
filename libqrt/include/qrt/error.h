/* SPDX-License-Identifier: MIT */
/* Statuses and their messages. */
#ifndef QRT_ERROR_H
#define QRT_ERROR_H

#ifdef __cplusplus
#define QRT_API extern "C" __attribute__((visibility("default")))
#else
#define QRT_API __attribute__((visibility("default")))
#endif

/* Later versions may add statuses; every one but QRT_OK is a failure. */
enum qrt_status {
	QRT_OK = 0,
	QRT_ERR_ARGUMENT = 1, /* a value that the call cannot take */
	QRT_ERR_DTYPE = 2, /* a tensor of the wrong data type */
	QRT_ERR_SHAPE = 3, /* a tensor of the wrong rank or size */
	QRT_ERR_LIMIT = 4, /* a request past a documented limit */
	QRT_ERR_MEMORY = 5, /* out of memory, or of another system resource */
	QRT_ERR_COMMAND = 6, /* the validator refused a command */
	QRT_ERR_NO_DEVICE = 7, /* no such device, or it is gone */
	QRT_ERR_PERMISSION = 8, /* the card is there, but this user may not open it */
	QRT_ERR_DEVICE = 9, /* the card is unusable, or a job failed on it */
	QRT_ERR_UNSUPPORTED = 10, /* the device or the CPU cannot do this */
	QRT_ERR_TIMEOUT = 11, /* the job has not ended yet */
	QRT_ERR_INTERRUPTED = 12, /* qrt_config.interrupted asked to stop */
	QRT_ERR_FORKED = 13, /* the object belongs to the parent process */
	QRT_ERR_IO = 14, /* a file could not be read or written */
	QRT_ERR_FORMAT = 15, /* a file's contents are damaged or not understood */
	QRT_ERR_PLACEMENT = 16, /* the operands are not all on the device that is to use them */
	QRT_ERR_SATURATED = 17, /* an sf16 result is clamped, and the policy is to fail */
	QRT_ERR_DIV0 = 18, /* an sf16 division by zero, and the policy is to fail */
	QRT_ERR_INVALID = 19, /* an undefined sf16 result, and the policy is to fail */
};

/*
 * Returns one line that explains the calling thread's last failure. It names the argument and the
 * values at fault, while the enum qrt_status that the call returned gives the kind of failure. The
 * text stays valid until the thread's next call into the library.
 */
QRT_API const char *qrt_error_message(void);

#endif /* QRT_ERROR_H */
