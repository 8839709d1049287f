/* SPDX-License-Identifier: MIT */
/*
 * libqrt: the runtime for qnpu cards, with an emulator for machines that have none.
 *
 * Objects are opaque, and every _release and _close call accepts NULL. A call that can fail
 * returns a status and leaves a message for qrt_error_message(); the library never prints
 * unasked, exits or aborts. Structs begin with their size, which the caller sets, and zero is the
 * default of every field, so a program keeps working when fields are added.
 */
#ifndef QRT_QRT_H
#define QRT_QRT_H

#include <qrt/analog.h>
#include <qrt/buffer.h>
#include <qrt/cast.h>
#include <qrt/cmdlist.h>
#include <qrt/config.h>
#include <qrt/context.h>
#include <qrt/dlpack.h>
#include <qrt/dtype.h>
#include <qrt/encode.h>
#include <qrt/error.h>
#include <qrt/fft.h>
#include <qrt/fixed.h>
#include <qrt/gpu.h>
#include <qrt/linalg.h>
#include <qrt/loader.h>
#include <qrt/model.h>
#include <qrt/nn.h>
#include <qrt/npy.h>
#include <qrt/tensor.h>

#endif /* QRT_QRT_H */
