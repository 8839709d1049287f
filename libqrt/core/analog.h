/* SPDX-License-Identifier: MIT */
#ifndef QRT_CORE_ANALOG_H
#define QRT_CORE_ANALOG_H

#include <qrt/analog.h>
#include <stdatomic.h>

struct qrt_analog {
	struct qrt_analog_params params;
	float tcos_peak; /* its largest magnitude */
	atomic_uint refs;
	_Atomic uint64_t commands; /* begun so far */
	float tcos[];
};

/* Takes NULL too. */
struct qrt_analog *qrt_analog_hold(struct qrt_analog *model);

/* Makes @model, or none, the one that the calling thread keeps alive until it ends. */
enum qrt_status qrt_analog_keep(struct qrt_analog *model);

#endif /* QRT_CORE_ANALOG_H */
