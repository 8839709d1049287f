// SPDX-License-Identifier: MIT
/* Apart from file.c, which the qrt command links without the rest of the library. */
#include "core/tensor.h"
#include "io/file.h"

enum qrt_status qrt_output_write_tensor(struct qrt_output *output, const struct qrt_tensor *tensor)
{
	struct qrt_tensor *dense;
	enum qrt_status status = qrt_tensor_densify(qrt_host_pool(), tensor, &dense);

	if (status)
		return status;
	status = qrt_output_write(output, dense->data, qrt_tensor_span(dense).size);
	qrt_tensor_release(dense);
	return status;
}
