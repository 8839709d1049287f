/* SPDX-License-Identifier: MIT */
/* Long sums in float32, kept from drifting. */
#ifndef QRT_OPS_SUMS_H
#define QRT_OPS_SUMS_H

#include "device/recording.h"

/* Like terms all round the same way, so a float32 sum of more could drift by 2^-10 or over. */
#define QRT_LONGEST_SUM 16384

/* As qrt_record_work(), but a longer sum of MATVEC, LINEAR, CONV or DEPTHWISE goes in parts. */
void qrt_record_sums(struct qrt_recording *rec, const struct qrt_work *work);

#endif /* QRT_OPS_SUMS_H */
