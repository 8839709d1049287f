/* SPDX-License-Identifier: MIT */
/*
 * Saturating fixed point, with a gate before each launch and a status after it.
 * docs/fixed-point.md gives the arithmetic and the rules in full.
 *
 * An array holds sf16 values on one device. It never changes, so it can remember its range, and
 * any number of threads may use it. Each call makes a new one in *@result, which the caller
 * releases, and which a failure leaves untouched.
 *
 * The operands of a call must all be on one device, and @context must be open on it. Operands on
 * "host" need no context, so it may be NULL, and they are computed there whatever it is, unless
 * qrt_config.offload_elements sends them to its device.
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

/* The text of a warning that the thread's last call gave, or "". Valid until its next call. */
QRT_API const char *qrt_fixed_warning_message(enum qrt_event event);

/*
 * Quantises @values, of any real type, on the host, and puts them on @context's device; with NULL,
 * on the host. The policies apply to the values that saturate or are NaN.
 */
QRT_API enum qrt_status qrt_fixed_create(struct qrt_context *context,
					 const struct qrt_tensor *values, struct qrt_fixed **result,
					 struct qrt_fixed_status *status);

/* The same values on @context's device; with NULL, on the host. */
QRT_API enum qrt_status qrt_fixed_move(struct qrt_context *context, const struct qrt_fixed *array,
				       struct qrt_fixed **result);

/* qrt_tensor_view() of the array's codes, on the same device. */
QRT_API enum qrt_status qrt_fixed_view(const struct qrt_fixed *array, int64_t offset, size_t rank,
				       const int64_t *shape, const int64_t *strides,
				       struct qrt_fixed **result);

QRT_API void qrt_fixed_release(struct qrt_fixed *array);

QRT_API const char *qrt_fixed_get_device(const struct qrt_fixed *array);

/* Lends the array's read-only QRT_SF16 tensor. To keep it longer than the array, retain it. */
QRT_API enum qrt_status qrt_fixed_get_codes(const struct qrt_fixed *array,
					    const struct qrt_tensor **codes);

/* These pass the gate, run on the device, and follow the policies. They broadcast as numpy does. */

QRT_API enum qrt_status qrt_fixed_add(struct qrt_context *context, const struct qrt_fixed *a,
				      const struct qrt_fixed *b, struct qrt_fixed **result,
				      struct qrt_fixed_status *status);
QRT_API enum qrt_status qrt_fixed_sub(struct qrt_context *context, const struct qrt_fixed *a,
				      const struct qrt_fixed *b, struct qrt_fixed **result,
				      struct qrt_fixed_status *status);
QRT_API enum qrt_status qrt_fixed_mul(struct qrt_context *context, const struct qrt_fixed *a,
				      const struct qrt_fixed *b, struct qrt_fixed **result,
				      struct qrt_fixed_status *status);
QRT_API enum qrt_status qrt_fixed_div(struct qrt_context *context, const struct qrt_fixed *a,
				      const struct qrt_fixed *b, struct qrt_fixed **result,
				      struct qrt_fixed_status *status);

/* a * b + c */
QRT_API enum qrt_status qrt_fixed_fma(struct qrt_context *context, const struct qrt_fixed *a,
				      const struct qrt_fixed *b, const struct qrt_fixed *c,
				      struct qrt_fixed **result, struct qrt_fixed_status *status);

QRT_API enum qrt_status qrt_fixed_sqrt(struct qrt_context *context, const struct qrt_fixed *a,
				       struct qrt_fixed **result, struct qrt_fixed_status *status);

/* The most terms that one sum may have. Up to this, it is exact. */
#define QRT_FIXED_MAX_TERMS (UINT64_C(1) << 32)

#define QRT_FIXED_ALL_AXES UINT64_MAX

/* Sums over each axis whose bit is set in @axes. Those axes are dropped. */
QRT_API enum qrt_status qrt_fixed_sum(struct qrt_context *context, const struct qrt_fixed *a,
				      uint64_t axes, struct qrt_fixed **result,
				      struct qrt_fixed_status *status);

/* As numpy.dot() and numpy.matmul(), for operands that have at least one axis. */
QRT_API enum qrt_status qrt_fixed_dot(struct qrt_context *context, const struct qrt_fixed *a,
				      const struct qrt_fixed *b, struct qrt_fixed **result,
				      struct qrt_fixed_status *status);
QRT_API enum qrt_status qrt_fixed_matmul(struct qrt_context *context, const struct qrt_fixed *a,
					 const struct qrt_fixed *b, struct qrt_fixed **result,
					 struct qrt_fixed_status *status);

/* c + a @ b, clamped only once. @c must broadcast to the product. */
QRT_API enum qrt_status qrt_fixed_addmm(struct qrt_context *context, const struct qrt_fixed *c,
					const struct qrt_fixed *a, const struct qrt_fixed *b,
					struct qrt_fixed **result, struct qrt_fixed_status *status);

/* These meet no events, and run on the host. An array result lies on the operands' device. */

QRT_API enum qrt_status qrt_fixed_maximum(struct qrt_context *context, const struct qrt_fixed *a,
					  const struct qrt_fixed *b, struct qrt_fixed **result);
QRT_API enum qrt_status qrt_fixed_minimum(struct qrt_context *context, const struct qrt_fixed *a,
					  const struct qrt_fixed *b, struct qrt_fixed **result);

/* a where @condition, a QRT_BOOL tensor, is true, and b elsewhere. */
QRT_API enum qrt_status qrt_fixed_where(struct qrt_context *context,
					const struct qrt_tensor *condition,
					const struct qrt_fixed *a, const struct qrt_fixed *b,
					struct qrt_fixed **result);

#define QRT_FIXED_LESS (1u << 0)
#define QRT_FIXED_EQUAL (1u << 1)
#define QRT_FIXED_GREATER (1u << 2)

/* A QRT_BOOL tensor: whether a stands to b in one of @relations. <qrt/tensor.h> describes `out`. */
QRT_API enum qrt_status qrt_fixed_compare(const struct qrt_fixed *a, const struct qrt_fixed *b,
					  uint32_t relations, struct qrt_tensor **out);

#endif /* QRT_FIXED_H */
