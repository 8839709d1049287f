// SPDX-License-Identifier: MIT
/*
 * A step on a GPU. Its BLAS multiplies general matrices, into which other factors are first
 * gathered. One kernel of our own does the endings, and the products that are too thin for BLAS.
 */
#include "gpu/gpu.h"

#include <string.h>

#include "ops/linalg/step.h"

/* BLAS needs more depth than this to pay, and matrices with more elements than this. */
#define THIN_DEPTH 4
#define TINY_MATRIX 16
/* Our kernel makes a longer sum in parts, which share the work and keep the rounding small. */
#define LONGEST_SUM 64
/* Both factors, the addend, the sums, and the parts of a sum as long as any. */
#define MAX_TEMPORARIES 16

/* A dense batch of matrices. */
struct temporary {
	struct qrt_tensor *tensor;
	struct qrt_axes batch, rows, cols;
};

struct job {
	struct qrt_step step;
	enum qrt_dtype dtype; /* that is computed in */
	bool measuring; /* nothing is allocated or run */
	size_t bytes;
	enum qrt_status status; /* the first failure */
	size_t count;
	struct temporary temporaries[MAX_TEMPORARIES];
};

static void set_axis(struct qrt_axes *axes, int64_t extent, int64_t stride)
{
	qrt_axes_init(axes);
	qrt_axes_append(axes, extent, stride);
}

/* Matrices like @like's. Each element is @parts neighbours, and if @shared all matrices are one. */
static struct qrt_view borrow(struct job *job, const struct qrt_view *like, enum qrt_dtype dtype,
			      int64_t parts, bool shared)
{
	struct temporary *t = &job->temporaries[job->count++];
	int64_t rows = like->rows->count, cols = like->cols->count, matrix = rows * cols * parts;
	int64_t shape[] = { shared ? 1 : like->batch->count, matrix };

	set_axis(&t->batch, like->batch->count, shared ? 0 : matrix);
	set_axis(&t->rows, rows, cols * parts);
	set_axis(&t->cols, cols, parts);
	t->tensor = NULL;
	job->bytes += shape[0] * shape[1] * qrt_size_of(dtype);
	if (!job->measuring && !job->status)
		job->status = qrt_gpu_alloc(job->step.gpu, dtype, 2, shape, &t->tensor);
	return (struct qrt_view){ .tensor = t->tensor ?: qrt_one(dtype),
				  .data = t->tensor ? t->tensor->data : NULL,
				  .dtype = dtype,
				  .batch = &t->batch,
				  .rows = &t->rows,
				  .cols = &t->cols };
}

static void set_buffer(struct qrt_gpu_walk *walk, int n, const struct qrt_view *view)
{
	if (!view->tensor)
		return;
	walk->data[n] = view->data;
	walk->size[n] = qrt_size_of(view->dtype);
	walk->params.narrow |= (view->dtype == QRT_BFLOAT16) << n;
	walk->params.conjugate |= view->form.conjugate << n;
}

#define ADD_INDEX(walk, ...) \
	qrt_gpu_walk_add(walk, (const struct qrt_axes *[GPU_BUFFERS]){ __VA_ARGS__ })

static void run_walk(struct job *job, struct qrt_gpu_walk *walk)
{
	walk->dtype = job->dtype;
	if (!job->measuring && !job->status)
		job->status = qrt_gpu_walk_run(job->step.gpu, walk);
}

/*
 * A general, dense copy of the matrices that @view stands for. It keeps the order of the memory.
 * If @may_share, one matrix that is broadcast over the batch is copied once.
 */
static struct qrt_view gather(struct job *job, struct qrt_view view, enum qrt_dtype dtype,
			      bool may_share)
{
	bool down = qrt_view_runs_down(&view);
	bool shared = may_share && view.batch->rank <= 1 && !qrt_axes_step(view.batch);
	struct qrt_view src = down ? qrt_view_transpose(view) : view;
	struct qrt_view copy = borrow(job, &src, dtype, 1, shared);
	struct qrt_gpu_walk walk = {
		QRT_KERNEL_GATHER,
		.params = { .structure = src.form.structure,
			    .upper = src.form.upper,
			    .unit = src.form.unit },
	};

	set_buffer(&walk, 0, &copy);
	set_buffer(&walk, 1, &src);
	ADD_INDEX(&walk, copy.cols, src.cols);
	ADD_INDEX(&walk, copy.rows, src.rows);
	if (!shared)
		ADD_INDEX(&walk, copy.batch, src.batch);
	run_walk(job, &walk);
	return down ? qrt_view_transpose(copy) : copy;
}

static void set_scalar(gpu_int bits[2], struct qrt_scalar value, enum qrt_dtype dtype)
{
	const double wide[] = { value.real, value.imag };
	const float narrow[] = { (float)value.real, (float)value.imag };
	uint32_t words[2];

	memcpy(words, narrow, sizeof(words));
	if (dtype == QRT_FLOAT64 || dtype == QRT_COMPLEX128) {
		memcpy(bits, wide, sizeof(wide));
	} else {
		bits[0] = words[0];
		bits[1] = words[1];
	}
}

/* A factor of a sum: where its terms are, for each element of the result. */
struct terms {
	struct qrt_view view; /* with a NULL side along which it does not vary */
	int64_t step;
};

static void combine(struct job *job, const struct qrt_ending *end, const struct terms terms[2],
		    int64_t depth, int64_t parts)
{
	const struct qrt_view *x = &terms[0].view, *y = &terms[1].view;
	struct qrt_gpu_walk walk = {
		QRT_KERNEL_COMBINE,
		.params = { .depth = depth,
			    .step = { terms[0].step, terms[1].step },
			    .parts = parts,
			    .scales = end->alpha.real != 1 || end->alpha.imag },
	};
	struct qrt_axes part;

	set_scalar(walk.params.alpha, end->alpha, job->dtype);
	set_scalar(walk.params.beta, end->beta, job->dtype);
	set_buffer(&walk, 0, &end->out);
	set_buffer(&walk, 1, x);
	set_buffer(&walk, 2, y);
	set_buffer(&walk, 3, &end->addend);
	set_axis(&part, parts, 1);
	if (parts > 1)
		ADD_INDEX(&walk, &part);
	ADD_INDEX(&walk, end->out.cols, x->cols, y->cols, end->addend.cols);
	ADD_INDEX(&walk, end->out.rows, x->rows, y->rows, end->addend.rows);
	ADD_INDEX(&walk, end->out.batch, x->batch, y->batch, end->addend.batch);
	run_walk(job, &walk);
}

/* Whether a factor is the planner's ones, which are in host memory and need not be read. */
static bool is_ones(const struct qrt_view *factor)
{
	return factor->tensor == qrt_one(factor->dtype) && !qrt_axes_step(factor->cols);
}

static void multiply_by_kernel(struct job *job)
{
	struct terms terms[2] = { 0 };
	int64_t depth = job->step.depth;

	for (int i = 0; i < 2; i++) {
		struct qrt_view factor = job->step.factor[i];

		if (is_ones(&factor))
			continue;
		if (factor.form.structure || factor.cols->rank > 1)
			factor = gather(job, factor, job->dtype, true);
		terms[i] = (struct terms){ factor, qrt_axes_step(factor.cols) };
		terms[i].view.cols = NULL;
	}
	terms[1].view = qrt_view_transpose(terms[1].view);

	while (depth > LONGEST_SUM) {
		int64_t parts = howmany(depth, LONGEST_SUM);
		struct qrt_ending partial = {
			borrow(job, &job->step.end.out, job->dtype, parts, false), .alpha.real = 1
		};

		combine(job, &partial, terms, depth, parts);
		terms[0] = (struct terms){ partial.out, 1 };
		terms[1] = (struct terms){ 0 };
		depth = parts;
	}
	combine(job, &job->step.end, terms, depth, 1);
}

static bool describe_rows(const struct job *job, const struct qrt_view *view,
			  struct qrt_gpu_matrices *m)
{
	int64_t cols = view->cols->count;
	int64_t stride = view->rows->rank ? qrt_axes_step(view->rows) : cols;

	m->stride = (int)stride;
	return (cols == 1 || qrt_axes_step(view->cols) == 1) && stride >= cols &&
	       stride <= INT_MAX &&
	       qrt_gpu_gemm_takes(job->step.gpu, m, view->batch->count, view->rows->count, cols);
}

/* Fills in @m, if BLAS can take @view as it is stored. */
static bool describe(const struct job *job, const struct qrt_view *view, enum qrt_dtype dtype,
		     struct qrt_gpu_matrices *m)
{
	struct qrt_view transpose = qrt_view_transpose(*view);

	*m = (struct qrt_gpu_matrices){ view->data, .batch_stride = qrt_axes_step(view->batch),
					.conjugate = view->form.conjugate };
	if (view->dtype != dtype || view->form.structure || !qrt_view_is_plane(view) ||
	    view->batch->rank > 1 || m->batch_stride < 0)
		return false;
	if (!m->conjugate && describe_rows(job, view, m))
		return true;
	m->transposed = true;
	return describe_rows(job, &transpose, m);
}

static void take_factor(struct job *job, struct qrt_view factor, enum qrt_dtype dtype,
			struct qrt_gpu_matrices *m)
{
	const struct qrt_gpu_matrices broadcast = { .stride = 1 };

	if (describe(job, &factor, dtype, m))
		return;
	factor = gather(job, factor, dtype, qrt_gpu_gemm_takes(job->step.gpu, &broadcast, 2, 1, 1));
	describe(job, &factor, dtype, m);
}

static void multiply_by_blas(struct job *job)
{
	const struct qrt_step *s = &job->step;
	bool narrow = s->factor[0].dtype == QRT_BFLOAT16 && s->factor[1].dtype == QRT_BFLOAT16 &&
		      qrt_gpu_multiplies_bf16(s->gpu);
	struct qrt_gemm gemm = { narrow ? QRT_BFLOAT16 : job->dtype, .batch = (int)s->batch,
				 .rows = (int)s->rows, .cols = (int)s->cols,
				 .depth = (int)s->depth };
	struct terms sums[2] = { { .view = s->end.out } };
	bool in_place = describe(job, &s->end.out, job->dtype, &gemm.out) && !gemm.out.transposed;

	take_factor(job, s->factor[0], gemm.dtype, &gemm.a);
	take_factor(job, qrt_view_transpose(s->factor[1]), gemm.dtype, &gemm.b);
	if (!in_place) {
		sums[0].view = borrow(job, &s->end.out, job->dtype, 1, false);
		describe(job, &sums[0].view, job->dtype, &gemm.out);
	}
	if (!job->measuring && !job->status)
		job->status = qrt_gpu_gemm(s->gpu, &gemm);
	if (!in_place || s->end.addend.tensor || s->end.alpha.real != 1 || s->end.alpha.imag)
		combine(job, &s->end, sums, 1, 1);
}

static bool suits_blas(const struct qrt_step *s)
{
	return s->depth > THIN_DEPTH && s->rows * s->cols > TINY_MATRIX &&
	       MAX(MAX(s->batch, s->depth), MAX(s->rows, s->cols)) <= INT_MAX &&
	       !is_ones(&s->factor[0]) && !is_ones(&s->factor[1]);
}

static void lower(struct job *job, const struct qrt_step *step, bool measuring)
{
	struct qrt_view *addend = &job->step.end.addend;

	job->step = *step;
	job->dtype = qrt_host_type(step->end.out.dtype);
	job->measuring = measuring;
	job->bytes = 0;
	job->status = QRT_OK;
	job->count = 0;
	if (addend->tensor && addend->form.structure)
		*addend = gather(job, *addend, job->dtype, true);
	if (suits_blas(step))
		multiply_by_blas(job);
	else
		multiply_by_kernel(job);
}

size_t qrt_gpu_workspace(const struct qrt_step *step)
{
	struct job job;

	lower(&job, step, true);
	return job.bytes;
}

enum qrt_status qrt_gpu_run(const struct qrt_step *step)
{
	enum qrt_status status;
	struct job job;

	lower(&job, step, false);
	status = qrt_gpu_finish(step->gpu, job.status);
	for (size_t i = 0; i < job.count; i++)
		qrt_tensor_release(job.temporaries[i].tensor);
	return status;
}
