// SPDX-License-Identifier: MIT
/*
 * The encodings as card commands. Every product is in bf16x3.
 *
 * The host does what is small (sines, cosines and the halves of a product state) and what has no
 * command (norms, and iqp's phases, which need elementwise products in float32).
 */
#include <math.h>

#include "kernels/bf16.h"
#include "ops/bf16x3.h"
#include "ops/encode/call.h"

/* The Hadamard transform takes at most this many qubits in one product. */
#define BLOCK_BITS 6
#define BLOCK (1 << BLOCK_BITS)
/* iqp works on groups of states with about this many amplitudes. */
#define GROUP ((size_t)1 << 20)

struct qrt_lowering {
	struct qrt_encode_call *call;
	struct qrt_recording rec;
	struct qrt_bf16x3 x3;
	struct qrt_matrix states;
	size_t length; /* of a state */
	struct {
		float values[2 * CHUNK];
		union {
			struct qrt_halves halves;
			char scratch[AMPLITUDE_SCRATCH];
		};
	} * host;
};

/* The complex numbers of @base from number @first on, as dense rows of @cols. */
static struct qrt_matrix complex_rows(struct qrt_matrix base, size_t first, size_t cols)
{
	return qrt_matrix_at(base, 2 * first, 2 * cols, 2);
}

/* Fills @cols floats of each of @rows states, from float @first of the result. */
static void fill(struct qrt_lowering *l, size_t first, size_t rows, size_t cols, float value)
{
	struct qrt_work work = { QNPU_OP_FILL, .rows = rows, .cols = cols };

	work.operand[QNPU_OUT] = qrt_matrix_at(l->states, first, 2 * l->length, 1);
	work.param.fill.bits = f32_to_bits(value);
	qrt_record_work(&l->rec, &work);
}

void qrt_lower_basis(struct qrt_lowering *l)
{
	fill(l, 0, l->call->rows, 2 * l->length, 0);
	for (size_t row = 0; row < l->call->rows && !l->rec.status; row++)
		fill(l, 2 * (row * l->length + (size_t)*qrt_encode_row(l->call, row)), 1, 1, 1);
}

/* For each chunk with any of the first @count amplitudes, emits the outer product that @fn gives. */
static void emit_chunks(struct qrt_lowering *l, size_t count,
			void (*fn)(struct qrt_lowering *l, const struct qrt_chunk *chunk,
				   struct qrt_bf16x3_product *product))
{
	struct qrt_chunk chunk = {
		.bits = MIN(l->call->encoder.qubits, CHUNK_BITS),
		.dst.data = (char *)l->host->values,
		.scratch = l->host->scratch,
	};

	for (; chunk.row < l->call->rows; chunk.row++) {
		for (chunk.first = 0; chunk.first < count; chunk.first += CHUNK) {
			struct qrt_bf16x3_product p = { .depth = 1,
							.scale = 1,
							.complex_out = true };

			if (l->rec.status)
				return;
			fn(l, &chunk, &p);
			p.out = complex_rows(l->states, chunk.row * l->length + chunk.first,
					     p.cols);
			qrt_bf16x3_multiply(&l->x3, &p);
		}
	}
}

/* The host takes only a power of two out of the values, which brings them into float32's range. */
static void amplitude_factors(struct qrt_lowering *l, const struct qrt_chunk *chunk,
			      struct qrt_bf16x3_product *product)
{
	struct qrt_norm norm = l->call->norms[chunk->row];
	float *fraction = (float *)l->host->scratch;
	double power = ldexp(1, ilogb(norm.factor));

	product->rows = 1;
	product->cols = qrt_scale_chunk(l->call, chunk, (struct qrt_norm){ norm.prescale, power });
	*fraction = (float)(norm.factor / power);
	product->a.plane = qrt_plane_dense(fraction, 1);
	product->b.plane = qrt_plane_dense(l->host->values, 2);
}

void qrt_lower_amplitude(struct qrt_lowering *l)
{
	size_t width = l->call->width;

	fill(l, 2 * width, l->call->rows, 2 * (l->length - width), 0);
	emit_chunks(l, width, amplitude_factors);
}

static struct qrt_factor narrow(struct qrt_amplitudes to, const struct qrt_complex *half,
				size_t count)
{
	for (size_t i = 0; i < count; i++)
		qrt_amplitude_set(to, i, half[i]);
	return (struct qrt_factor){ qrt_plane_dense(to.data, 1), .is_complex = true };
}

static void product_factors(struct qrt_lowering *l, const struct qrt_chunk *chunk,
			    struct qrt_bf16x3_product *product)
{
	struct qrt_halves *halves = &l->host->halves;

	qrt_product_split(l->call, chunk, halves);
	product->rows = (size_t)1 << halves->high_bits;
	product->cols = (size_t)1 << halves->low_bits;
	product->a = narrow(chunk->dst, halves->high, product->rows);
	product->b =
		narrow(qrt_amplitudes_at(chunk->dst, product->rows), halves->low, product->cols);
}

void qrt_lower_product(struct qrt_lowering *l)
{
	emit_chunks(l, l->length, product_factors);
}

/* Transforms @count numbers along @bits bits of their index, from bit @done up. */
static void emit_hadamard(struct qrt_lowering *l, struct qrt_matrix to, float *from, size_t count,
			  unsigned int done, unsigned int bits)
{
	const struct qrt_factor block = { qrt_plane_dense(l->host->values, BLOCK),
					  .rounded = true };
	size_t size = (size_t)1 << bits, stride = (size_t)1 << done;
	struct qrt_bf16x3_product p = { .depth = size, .scale = 1, .complex_out = true };

	if (!done) {
		p.rows = count / size;
		p.cols = size;
		p.a = (struct qrt_factor){ qrt_plane_dense(from, size), .is_complex = true };
		p.b = block;
		p.out = complex_rows(to, 0, size);
		qrt_bf16x3_multiply(&l->x3, &p);
		return;
	}
	for (size_t at = 0; at < count && !l->rec.status; at += size * stride) {
		p.rows = size;
		p.cols = stride;
		p.a = block;
		p.b = (struct qrt_factor){ { from + 2 * at, { 1, stride } }, .is_complex = true };
		p.out = complex_rows(to, at, stride);
		qrt_bf16x3_multiply(&l->x3, &p);
	}
}

/* @group's states are the first of two @buffers, between which the stages go back and forth. */
static void lower_iqp_group(struct qrt_lowering *l, struct qrt_encode_call *group,
			    const struct qrt_matrix buffers[2], struct qrt_matrix result)
{
	unsigned int qubits = group->encoder.qubits, stages = howmany(qubits, BLOCK_BITS);

	if (qrt_recording_flush(&l->rec))
		return;
	l->rec.status = qrt_each_chunk(group, qrt_iqp_phases);
	for (unsigned int i = 0; i < stages && !qrt_recording_flush(&l->rec); i++) {
		unsigned int done = i * qubits / stages;

		emit_hadamard(l, i + 1 < stages ? buffers[(i + 1) % 2] : result,
			      buffers[i % 2].plane.data, group->rows << qubits, done,
			      (i + 1) * qubits / stages - done);
	}
}

void qrt_lower_iqp(struct qrt_lowering *l)
{
	size_t rows = MIN(howmany(GROUP, l->length), l->call->rows);
	struct qrt_encode_call group = { l->call->encoder, .width = l->call->width,
					 .kernels = l->call->kernels };
	struct qrt_matrix buffers[2];

	for (unsigned int i = 0; i < BLOCK * BLOCK; i++)
		l->host->values[i] = __builtin_parity(i / BLOCK & i % BLOCK) ? -1 : 1;
	for (size_t i = 0; i < ARRAY_SIZE(buffers); i++)
		buffers[i] = qrt_record_scratch(&l->rec, QNPU_DTYPE_F32, rows, 2 * l->length);

	group.states.data = buffers[0].plane.data;
	for (size_t row = 0; row < l->call->rows && !l->rec.status; row += rows) {
		group.rows = MIN(rows, l->call->rows - row);
		group.features.data = (double *)qrt_encode_row(l->call, row);
		lower_iqp_group(l, &group, buffers, complex_rows(l->states, row * l->length, 0));
	}
}

enum qrt_status qrt_encode_lowered(struct qrt_encode_call *call, const struct qrt_tensor *states,
				   void (*lower)(struct qrt_lowering *l))
{
	struct qrt_lowering l = { .call = call, .length = (size_t)1 << call->encoder.qubits };
	struct qrt_block *block;
	enum qrt_status status = qrt_pool_get(qrt_host_pool(), sizeof(*l.host), &block);

	if (status)
		return status;
	l.host = block->data;
	qrt_recording_begin(&l.rec, call->encoder.context);
	l.states = qrt_record_write(&l.rec, states);
	qrt_bf16x3_begin(&l.x3, &l.rec);
	lower(&l);
	qrt_pool_put(block);
	return qrt_recording_end(&l.rec);
}
