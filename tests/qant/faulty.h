/* SPDX-License-Identifier: MIT */
#ifndef TESTS_QANT_FAULTY_H
#define TESTS_QANT_FAULTY_H

#include <stdint.h>

/* What the faulty driver has been asked to do. It exports one of these as faulty_counts. */
struct faulty_counts {
	int open, blocks; /* at present */
	int plain_products, weight_uploads;
	uint32_t last_id;
};

#endif /* TESTS_QANT_FAULTY_H */
