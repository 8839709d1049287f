/* SPDX-License-Identifier: MIT */
/*
 * Saturating fixed point. An operation first checks whether its operands would saturate or give an
 * undefined result, which is called the gate, and afterwards reports what did. docs/fixed-point.md
 * gives the arithmetic and the rules in full.
 *
 * An array holds sf16 values on one device. It never changes, so it can remember its range, and
 * any number of threads may use it. An operation puts a new array in *@result, which the caller
 * releases. A failure leaves *@result untouched.
 *
 * The operands of a call must all be on one device, and @context must be open on it. For operands on
 * "host", @context may be NULL. They are computed on the host in any case, unless
 * qrt_config.offload_elements sends them to @context's device.
 */
#ifndef QRT_FIXED_H
#define QRT_FIXED_H

#include <qrt/context.h>

struct qrt_fixed;

#define QRT_FIXED_UNKNOWN UINT64_MAX

/*
 * The events of one call; each count may be QRT_FIXED_UNKNOWN. A call that fails with
 * QRT_ERR_SATURATED, QRT_ERR_DIV0 or QRT_ERR_INVALID fills it in too. It may always be NULL.
 */
struct qrt_fixed_status {
	size_t size;
	uint64_t saturated;
	uint64_t div0;
	uint64_t invalid;
	uint32_t exact; /* if 0, `saturated` is an upper bound, or unknown */
	uint32_t warnings; /* bit e is set if there is a warning about enum qrt_event e */
};

/*
 * Returns the warning about @event that the thread's last sf16 call gave. If there was none, it
 * returns "". The text is valid until the thread's next call.
 */
QRT_API const char *qrt_fixed_warning_message(enum qrt_event event);

/* Adds up the events of a block of code. Monitors may overlap, and any thread may release one. */
struct qrt_fixed_monitor;

/* Starts to add up the events of the calling thread's sf16 operations and conversions. */
QRT_API enum qrt_status qrt_fixed_monitor_create(struct qrt_fixed_monitor **monitor);

/*
 * Gives the events since the monitor was created, to the thread that created it. The total is exact
 * if each part is, and a count is unknown if any part is. A call that fails adds nothing.
 */
QRT_API enum qrt_status qrt_fixed_monitor_read(const struct qrt_fixed_monitor *monitor,
					       struct qrt_fixed_status *status);

/* Releases a monitor. */
QRT_API void qrt_fixed_monitor_release(struct qrt_fixed_monitor *monitor);

/*
 * Creates an sf16 array from a tensor of any real type. The values are quantised on the host, and
 * put on @context's device, or on the host if that is NULL. The policies in struct qrt_config apply
 * to the values that saturate or are NaN.
 */
QRT_API enum qrt_status qrt_fixed_create(struct qrt_context *context,
					 const struct qrt_tensor *values, struct qrt_fixed **result,
					 struct qrt_fixed_status *status);

/* Gives an array of the same values on @context's device. NULL stands for the host. */
QRT_API enum qrt_status qrt_fixed_move(struct qrt_context *context, const struct qrt_fixed *array,
				       struct qrt_fixed **result);

/*
 * Creates a slice, a transpose or a reshape of an array, on the same device. The arguments are
 * those of qrt_tensor_view().
 */
QRT_API enum qrt_status qrt_fixed_view(const struct qrt_fixed *array, int64_t offset, size_t rank,
				       const int64_t *shape, const int64_t *strides,
				       struct qrt_fixed **result);

/* Releases an sf16 array. */
QRT_API void qrt_fixed_release(struct qrt_fixed *array);

/* Returns the name of the device that the array is on. */
QRT_API const char *qrt_fixed_get_device(const struct qrt_fixed *array);

/*
 * Gives the read-only QRT_SF16 tensor that holds the array's values. It belongs to the array; to
 * keep it longer, call qrt_tensor_retain().
 */
QRT_API enum qrt_status qrt_fixed_get_codes(const struct qrt_fixed *array,
					    const struct qrt_tensor **codes);

/*
 * The arithmetic operations pass the gate, run on the operands' device, and follow the policies in
 * struct qrt_config. Shapes broadcast as in numpy.
 */

/* Computes a + b for sf16 arrays, with saturation. */
QRT_API enum qrt_status qrt_fixed_add(struct qrt_context *context, const struct qrt_fixed *a,
				      const struct qrt_fixed *b, struct qrt_fixed **result,
				      struct qrt_fixed_status *status);

/* Computes a - b for sf16 arrays, with saturation. */
QRT_API enum qrt_status qrt_fixed_sub(struct qrt_context *context, const struct qrt_fixed *a,
				      const struct qrt_fixed *b, struct qrt_fixed **result,
				      struct qrt_fixed_status *status);

/* Computes a * b for sf16 arrays, with rounding and saturation. */
QRT_API enum qrt_status qrt_fixed_mul(struct qrt_context *context, const struct qrt_fixed *a,
				      const struct qrt_fixed *b, struct qrt_fixed **result,
				      struct qrt_fixed_status *status);

/*
 * Computes a / b for sf16 arrays, with rounding and saturation. Dividing by zero gives the limit of
 * a's sign and counts as `div0`, except that 0 / 0 gives 0 and counts as `invalid`.
 */
QRT_API enum qrt_status qrt_fixed_div(struct qrt_context *context, const struct qrt_fixed *a,
				      const struct qrt_fixed *b, struct qrt_fixed **result,
				      struct qrt_fixed_status *status);

/* Computes a * b + c for sf16 arrays, with rounding and saturation. */
QRT_API enum qrt_status qrt_fixed_fma(struct qrt_context *context, const struct qrt_fixed *a,
				      const struct qrt_fixed *b, const struct qrt_fixed *c,
				      struct qrt_fixed **result, struct qrt_fixed_status *status);

/* Computes the square roots of an sf16 array. A negative value gives 0, and counts as `invalid`. */
QRT_API enum qrt_status qrt_fixed_sqrt(struct qrt_context *context, const struct qrt_fixed *a,
				       struct qrt_fixed **result, struct qrt_fixed_status *status);

/* The most terms that one sum may have. No precision is lost while they are added. */
#define QRT_FIXED_MAX_TERMS (UINT64_C(1) << 32)

#define QRT_FIXED_ALL_AXES UINT64_MAX

/*
 * Sums an sf16 array over each axis whose bit is set in @axes. Those axes are dropped.
 * QRT_FIXED_ALL_AXES sums everything. One sum may have up to QRT_FIXED_MAX_TERMS terms.
 */
QRT_API enum qrt_status qrt_fixed_sum(struct qrt_context *context, const struct qrt_fixed *a,
				      uint64_t axes, struct qrt_fixed **result,
				      struct qrt_fixed_status *status);

/*
 * Computes the dot product of sf16 arrays, with the shape rules of numpy.dot(). Each operand needs
 * at least one axis.
 */
QRT_API enum qrt_status qrt_fixed_dot(struct qrt_context *context, const struct qrt_fixed *a,
				      const struct qrt_fixed *b, struct qrt_fixed **result,
				      struct qrt_fixed_status *status);

/*
 * Computes the matrix product of sf16 arrays, with the shape rules of numpy.matmul(). Each operand
 * needs at least one axis.
 */
QRT_API enum qrt_status qrt_fixed_matmul(struct qrt_context *context, const struct qrt_fixed *a,
					 const struct qrt_fixed *b, struct qrt_fixed **result,
					 struct qrt_fixed_status *status);

/*
 * Adds @c to the matrix product of @a and @b, and saturates only the final result. @c must
 * broadcast to the product's shape.
 */
QRT_API enum qrt_status qrt_fixed_addmm(struct qrt_context *context, const struct qrt_fixed *c,
					const struct qrt_fixed *a, const struct qrt_fixed *b,
					struct qrt_fixed **result, struct qrt_fixed_status *status);

/*
 * Shifts the codes of an sf16 array left by @bits, with saturation. A negative @bits shifts right,
 * and rounds down. The host computes it, so the count is exact on every device.
 */
QRT_API enum qrt_status qrt_fixed_shift(struct qrt_context *context, const struct qrt_fixed *a,
					int64_t bits, struct qrt_fixed **result,
					struct qrt_fixed_status *status);

/* The part of a convolution that is kept, as in numpy.convolve(). */
enum qrt_convolve_mode {
	QRT_CONVOLVE_FULL = 0, /* wherever the two overlap */
	QRT_CONVOLVE_SAME = 1, /* the middle of that, as long as the longer one */
	QRT_CONVOLVE_VALID = 2, /* wherever the shorter one lies within the other */
};

/* Convolves two sf16 vectors, neither of them empty. Each sum is rounded and clamped once. */
QRT_API enum qrt_status qrt_fixed_convolve(struct qrt_context *context, const struct qrt_fixed *a,
					   const struct qrt_fixed *b, enum qrt_convolve_mode mode,
					   struct qrt_fixed **result,
					   struct qrt_fixed_status *status);

#define QRT_FIXED_FFT_MAX_LENGTH 65536

#define QRT_FIXED_FFT_INVERSE (1u << 0) /* the exponent's sign is positive */
#define QRT_FIXED_FFT_UNSCALED (1u << 1) /* the result is not divided by the length */

/*
 * Computes the Fourier transform of sf16 values along their last axis, divided by its length. No
 * prime factor of that may be above 256. @imag has the shape of @real, or is NULL for zeros. @flags
 * is an OR of QRT_FIXED_FFT_*. The new arrays go in @result, the real part first.
 */
QRT_API enum qrt_status qrt_fixed_fft(struct qrt_context *context, const struct qrt_fixed *real,
				      const struct qrt_fixed *imag, uint32_t flags,
				      struct qrt_fixed *result[2], struct qrt_fixed_status *status);

/*
 * Selections and comparisons cannot saturate, so they have no status. They run on the host, and a
 * resulting array is on the operands' device.
 */

/* Takes the larger of each pair of elements of two sf16 arrays. */
QRT_API enum qrt_status qrt_fixed_maximum(struct qrt_context *context, const struct qrt_fixed *a,
					  const struct qrt_fixed *b, struct qrt_fixed **result);

/* Takes the smaller of each pair of elements of two sf16 arrays. */
QRT_API enum qrt_status qrt_fixed_minimum(struct qrt_context *context, const struct qrt_fixed *a,
					  const struct qrt_fixed *b, struct qrt_fixed **result);

/*
 * Takes the elements of @a where @condition is true, and those of @b elsewhere. @condition is a
 * QRT_BOOL tensor.
 */
QRT_API enum qrt_status qrt_fixed_where(struct qrt_context *context,
					const struct qrt_tensor *condition,
					const struct qrt_fixed *a, const struct qrt_fixed *b,
					struct qrt_fixed **result);

/* Joins @count sf16 arrays along @axis. Their other axes must be equal. */
QRT_API enum qrt_status qrt_fixed_concatenate(struct qrt_context *context,
					      const struct qrt_fixed *const *arrays, size_t count,
					      size_t axis, struct qrt_fixed **result);

#define QRT_FIXED_LESS (1u << 0)
#define QRT_FIXED_EQUAL (1u << 1)
#define QRT_FIXED_GREATER (1u << 2)

/*
 * Compares two sf16 arrays element by element. @relations is an OR of QRT_FIXED_LESS,
 * QRT_FIXED_EQUAL and QRT_FIXED_GREATER. The result is a QRT_BOOL tensor, which is true where one
 * of them holds between @a and @b. <qrt/tensor.h> describes `out`.
 */
QRT_API enum qrt_status qrt_fixed_compare(const struct qrt_fixed *a, const struct qrt_fixed *b,
					  uint32_t relations, struct qrt_tensor **out);

#endif /* QRT_FIXED_H */
