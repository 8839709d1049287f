// SPDX-License-Identifier: MIT
/* The encodings on a GPU, as launches of the kernels in gpu/kernels/encode.cl. */
#include "gpu/gpu.h"

#include "core/error.h"
#include "core/result.h"
#include "device/context.h"
#include "ops/cast.h"
#include "ops/encode/call.h"

/* A thread sums at least this many values, if its row has them. */
#define LANE_VALUES 8
/* Threads that write side by side, as a power of 2, before any writes several amplitudes. */
#define NEIGHBOUR_BITS 5
/* With 30 qubits a row's sums take three passes. */
#define MAX_TEMPORARIES 3

struct job {
	const struct qrt_encoder *encoder;
	struct qrt_gpu *gpu;
	struct gpu_rows p;
	struct qrt_tensor *features, *states, *flag;
	struct qrt_tensor *temporaries[MAX_TEMPORARIES];
	size_t temporary_count;
	enum qrt_status status; /* the first failure */
};

/* Room for @count numbers of 8 bytes, until the job ends. */
static void *borrow(struct job *job, int64_t count)
{
	struct qrt_tensor **t = &job->temporaries[job->temporary_count++];

	if (!job->status)
		job->status = qrt_gpu_alloc(job->gpu, QRT_FLOAT64, 1, &count, t);
	return job->status ? NULL : (*t)->data;
}

static void launch(struct job *job, enum qrt_kernel kernel, const struct gpu_rows *p,
		   size_t threads, void *out, void *in, void *third)
{
	struct qrt_launch call = { kernel, job->states->dtype, threads, { out, in, third },
				   p,	   sizeof(*p) };

	if (!job->status)
		job->status = qrt_gpu_launch(job->gpu, &call);
}

static void encode_amplitude(struct job *job)
{
	struct gpu_rows p = job->p;
	void *in = job->features->data, *out;

	do {
		p.pieces = howmany(p.width, GPU_PIECE);
		p.lane_bits = 0;
		while (p.lane_bits < GPU_GROUP_BITS && LANE_VALUES << p.lane_bits < p.width)
			p.lane_bits++;
		out = borrow(job, 3 * p.rows * p.pieces);
		launch(job, QRT_KERNEL_MEASURE, &p, p.rows * p.pieces << p.lane_bits, out, in,
		       job->flag->data);
		in = out;
		p.reads_sums = true;
		p.width = p.pieces;
		p.row_stride = p.pieces;
		p.col_stride = 1;
	} while (p.pieces > 1);
	launch(job, QRT_KERNEL_SCALE, &job->p,
	       howmany(p.rows << p.qubits, (gpu_int)GPU_GROUP * GPU_SCALED) * GPU_GROUP,
	       job->states->data, job->features->data, out);
}

static void *prepare(struct job *job, void *out)
{
	launch(job, QRT_KERNEL_PREPARE, &job->p, job->p.rows * job->p.width, out,
	       job->features->data, job->flag->data);
	return out;
}

static void encode_basis(struct job *job)
{
	job->status = qrt_gpu_zero(job->gpu, job->states);
	prepare(job, job->states->data);
}

static void encode_product(struct job *job)
{
	struct gpu_rows p = job->p;
	void *qubits = prepare(job, borrow(job, 4 * p.rows * p.width));

	p.bits = MIN(MAX(p.qubits - NEIGHBOUR_BITS, 0), GPU_HELD_BITS);
	p.first_bit = MIN(p.qubits - p.bits, GPU_GROUP_BITS);
	launch(job, QRT_KERNEL_EXPAND, &p, p.rows << (p.qubits - p.bits), job->states->data, qubits,
	       NULL);
}

static void encode_iqp(struct job *job)
{
	struct gpu_rows p = job->p;
	void *angles = prepare(job, borrow(job, p.rows * p.width));
	size_t threads = p.rows << MAX(p.qubits - GPU_HELD_BITS, 0);

	p.bits = MIN(p.qubits, GPU_TILE_BITS);
	launch(job, QRT_KERNEL_ENTANGLE, &p, threads, job->states->data, angles, NULL);
	for (p.first_bit = p.bits; p.first_bit < p.qubits; p.first_bit += p.bits) {
		p.bits = MIN(p.qubits - p.first_bit, GPU_TILE_BITS - GPU_HELD_BITS);
		launch(job, QRT_KERNEL_TRANSFORM, &p, threads, job->states->data, NULL, NULL);
	}
}

/* Kernels read float32 and float64. The host converts other types. */
enum qrt_status qrt_encoder_bring(const struct qrt_encoder *encoder,
				  const struct qrt_tensor *features, struct qrt_tensor **brought)
{
	enum qrt_dtype to = qrt_dtype_get_size(features->dtype) > 2 ? QRT_FLOAT64 : QRT_FLOAT32;
	struct qrt_gpu *gpu = encoder->context->gpu;
	struct qrt_tensor *on_host = NULL, *converted = NULL;
	enum qrt_status status;

	if (features->dtype == QRT_FLOAT32 || features->dtype == QRT_FLOAT64)
		return qrt_gpu_bring(gpu, features, brought);
	status = qrt_gpu_bring(NULL, features, &on_host);
	if (!status)
		status = qrt_cast_into_pool(qrt_host_pool(), on_host, to, NULL, NULL, &converted);
	if (!status)
		status = qrt_gpu_bring(gpu, converted, brought);
	qrt_tensor_release(converted);
	qrt_tensor_release(on_host);
	return status;
}

static enum qrt_status take_features(struct job *job, const struct qrt_tensor *features)
{
	struct qrt_tensor *brought = NULL, *t = NULL;
	enum qrt_status status = qrt_encoder_bring(job->encoder, features, &brought) ?:
					 qrt_flatten_samples(brought, &t);

	qrt_tensor_release(brought);
	if (status)
		return status;
	job->features = t;
	job->p.is_double = t->dtype == QRT_FLOAT64;
	job->p.row_stride = t->rank ? t->strides[0] : 0;
	job->p.col_stride = t->rank ? t->strides[t->rank - 1] : 0;
	return QRT_OK;
}

/* Sets *@has_bad_row, unless it fails. */
static enum qrt_status run(struct job *job, const struct qrt_tensor *features, bool *has_bad_row)
{
	static void (*const encoders[])(struct job * job) = {
		[QRT_ENCODING_AMPLITUDE] = encode_amplitude, [QRT_ENCODING_ANGLE] = encode_product,
		[QRT_ENCODING_BASIS] = encode_basis,	     [QRT_ENCODING_PHASE] = encode_product,
		[QRT_ENCODING_IQP_Z] = encode_product,	     [QRT_ENCODING_IQP] = encode_iqp,
	};
	enum qrt_status status = take_features(job, features);
	struct qrt_tensor *flag = NULL;

	if (!status)
		status = qrt_gpu_alloc(job->gpu, QRT_INT32, 0, NULL, &job->flag);
	if (!status)
		status = qrt_gpu_zero(job->gpu, job->flag);
	if (status)
		return status;
	encoders[job->p.encoding](job);
	status = qrt_gpu_finish(job->gpu, job->status) ?: qrt_gpu_bring(NULL, job->flag, &flag);
	if (!status)
		*has_bad_row = *(const int32_t *)flag->data;
	qrt_tensor_release(flag);
	return status;
}

enum qrt_status qrt_encode_on_gpu(struct qrt_encode_call *call, const struct qrt_tensor *features,
				  struct qrt_tensor **out)
{
	const struct qrt_encoder *encoder = &call->encoder;
	const int64_t shape[] = { call->rows, INT64_C(1) << encoder->qubits };
	struct job job = { encoder, encoder->context->gpu,
			   .p = { encoder->encoding, encoder->qubits, .rows = call->rows,
				  .width = call->width } };
	enum qrt_status status = qrt_result_check(out, encoder->dtype, 2, shape);
	bool has_bad_row = false;

	if (!status)
		status = qrt_gpu_alloc(job.gpu, encoder->dtype, 2, shape, &job.states);
	if (!status && call->rows)
		status = run(&job, features, &has_bad_row);
	if (has_bad_row)
		status = qrt_encode_diagnose(call, features) ?:
				 qrt_fail(QRT_ERR_DEVICE, "%s refused a row that the host accepts",
					  encoder->context->name);
	if (!status)
		status = qrt_gpu_deliver(job.states, job.gpu, out);
	for (size_t i = 0; i < MAX_TEMPORARIES; i++)
		qrt_tensor_release(job.temporaries[i]);
	qrt_tensor_release(job.flag);
	qrt_tensor_release(job.features);
	qrt_tensor_release(job.states);
	return status;
}
