/* SPDX-License-Identifier: MIT */
/* The headers whose contents must never break. */
#include <qnpu_accel.h>
#include <qnpu_cmd.h>
#include <qnpu_dump.h>
#include <qnpu_fw.h>
#include <qnpu_hw.h>
#include <qrt/qrt.h>
#include <stddef.h>
