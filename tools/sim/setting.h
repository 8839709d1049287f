/* SPDX-License-Identifier: MIT */
/* Controls on a command line. A mistake ends the program with EXIT_USAGE. */
#ifndef QNPU_SIM_SETTING_H
#define QNPU_SIM_SETTING_H

#include "control.h"

#define EXIT_USAGE 2

uint64_t parse_number(const char *text, uint64_t max);
enum sim_control parse_control(const char *name);
/* NAME=VALUE, where VALUE is a number or "always". Changes @text. */
enum sim_control parse_setting(char *text, uint64_t *value);
void list_controls(void);

#endif /* QNPU_SIM_SETTING_H */
