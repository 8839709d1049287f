// SPDX-License-Identifier: MIT
/* Finds the first row of angles or indices that has no state. */
#include <inttypes.h>
#include <math.h>

#include "core/error.h"
#include "ops/encode/call.h"

enum qrt_status qrt_fail_not_finite(const struct qrt_encode_call *call, size_t row, size_t column,
				    double value)
{
	return qrt_fail(QRT_ERR_ARGUMENT,
			"row %" PRIu64 " has %s in column %zu; values must be finite",
			call->first_row + row, isnan(value) ? "NaN" : "infinity", column);
}

static enum qrt_status check_index(const struct qrt_encode_call *call, size_t row, double index)
{
	unsigned int last = (1u << call->encoder.qubits) - 1;

	if (index < 0 || index > last)
		return qrt_fail(
			QRT_ERR_ARGUMENT,
			"row %" PRIu64
			" has basis index %.17g, which is out of range: with %u qubits it must be from 0 to %u",
			call->first_row + row, index, call->encoder.qubits, last);
	if (index != (unsigned int)index)
		return qrt_fail(QRT_ERR_ARGUMENT,
				"row %" PRIu64 " has basis index %.17g, which is not an integer",
				call->first_row + row, index);
	return QRT_OK;
}

enum qrt_status qrt_check_rows(const struct qrt_encode_call *call)
{
	for (size_t row = 0; row < call->rows; row++) {
		const double *x = qrt_encode_row(call, row);

		for (size_t i = 0; i < call->width; i++)
			if (!isfinite(x[i]))
				return qrt_fail_not_finite(call, row, i, x[i]);
		if (call->encoder.encoding == QRT_ENCODING_BASIS && check_index(call, row, x[0]))
			return QRT_ERR_ARGUMENT;
	}
	return QRT_OK;
}
