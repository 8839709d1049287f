/* SPDX-License-Identifier: MIT */
/* The fields of a float32. */
#ifndef QRT_KERNELS_F32_H
#define QRT_KERNELS_F32_H

#define F32_SIGN 0x80000000
#define F32_MAGNITUDE 0x7fffffff
#define F32_INFINITY 0x7f800000
#define F32_NAN 0x7fc00000
#define F32_FRACTION_BITS 23
#define F32_BIAS 127

#endif /* QRT_KERNELS_F32_H */
