// SPDX-License-Identifier: MIT
/* The stepwise linear rule as a plain scalar loop: the peer of its row. */
#include <stddef.h>

#include "kernels/bf16.h"

void bench_stepwise(uint16_t *y, const uint16_t *x, const uint16_t *w, size_t batch, size_t n_in,
		    size_t n_out);

void bench_stepwise(uint16_t *y, const uint16_t *x, const uint16_t *w, size_t batch, size_t n_in,
		    size_t n_out)
{
	for (size_t i = 0; i < batch; i++) {
		for (size_t j = 0; j < n_out; j++) {
			float sum = 0;

			for (size_t k = 0; k < n_in; k++)
				sum += bf16_round(bf16_to_f32(x[i * n_in + k]) *
						  bf16_to_f32(w[j * n_in + k]));
			y[i * n_out + j] = bf16_from_f32(sum);
		}
	}
}
