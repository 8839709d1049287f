/* SPDX-License-Identifier: MIT */
/* The links of the chain that `qrt doctor` walks. Each may rely on those before it. */
#ifndef QRT_TOOL_DOCTOR_H
#define QRT_TOOL_DOCTOR_H

#include "common/bus.h"

struct finding {
	const char *result; /* "passed", "warning" or "failed" */
	const char *cause; /* a word for scripts and for the manual, unless it passed */
	char detail[1024];
	char remedy[512];
};

void finding_pass(struct finding *f, const char *format, ...) PRINTF_LIKE(2, 3);
/* Both are followed by finding_advise(). */
void finding_warn(struct finding *f, const char *cause, const char *format, ...) PRINTF_LIKE(3, 4);
void finding_fail(struct finding *f, const char *cause, const char *format, ...) PRINTF_LIKE(3, 4);
void finding_advise(struct finding *f, const char *format, ...) PRINTF_LIKE(2, 3);

/* In doctor_bus.c. */
void examine_count(struct finding *f, size_t expected);
void examine_bus(struct finding *f, const struct card *card);
void examine_bar(struct finding *f, const struct card *card);
void examine_link(struct finding *f, const struct card *card);
void examine_iommu(struct finding *f, const struct card *card);

/* In doctor_module.c. */
void examine_module(struct finding *f, const struct card *card);

/* In doctor_driver.c. */
void examine_firmware(struct finding *f, const struct card *card);
void examine_driver(struct finding *f, const struct card *card);
void examine_thermal(struct finding *f, const struct card *card);
void examine_node(struct finding *f, const struct card *card);
void examine_memlock(struct finding *f, const struct card *card);
void examine_job(struct finding *f, const struct card *card);

#endif /* QRT_TOOL_DOCTOR_H */
