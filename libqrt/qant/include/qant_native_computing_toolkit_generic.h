/* SPDX-License-Identifier: MIT */
/* Programs may name one part of the toolkit. One header holds them all. */
#include "qant_native_computing_toolkit.h"
