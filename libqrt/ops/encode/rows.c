// SPDX-License-Identifier: MIT
/* Finds the first row of angles or indices that has no state. */
#include <inttypes.h>
#include <math.h>

#include "core/error.h"
#include "ops/encode/job.h"

enum qrt_status qrt_fail_not_finite(const struct qrt_encode_job *job, size_t row, size_t column,
				    double value)
{
	return qrt_fail(QRT_ERR_ARGUMENT,
			"row %" PRIu64 " has %s in column %zu; values must be finite",
			job->first_row + row, isnan(value) ? "NaN" : "infinity", column);
}

static enum qrt_status check_index(const struct qrt_encode_job *job, size_t row, double index)
{
	unsigned int last = (1u << job->encoder.qubits) - 1;

	if (index < 0 || index > last)
		return qrt_fail(
			QRT_ERR_ARGUMENT,
			"row %" PRIu64
			" has basis index %.17g, which is out of range: with %u qubits it must be from 0 to %u",
			job->first_row + row, index, job->encoder.qubits, last);
	if (index != (unsigned int)index)
		return qrt_fail(QRT_ERR_ARGUMENT,
				"row %" PRIu64 " has basis index %.17g, which is not an integer",
				job->first_row + row, index);
	return QRT_OK;
}

enum qrt_status qrt_check_rows(const struct qrt_encode_job *job)
{
	for (size_t row = 0; row < job->rows; row++) {
		const double *x = qrt_job_row(job, row);

		for (size_t i = 0; i < job->width; i++)
			if (!isfinite(x[i]))
				return qrt_fail_not_finite(job, row, i, x[i]);
		if (job->encoder.encoding == QRT_ENCODING_BASIS && check_index(job, row, x[0]))
			return QRT_ERR_ARGUMENT;
	}
	return QRT_OK;
}
