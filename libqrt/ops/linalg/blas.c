// SPDX-License-Identifier: MIT
#include "ops/linalg/blas.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/config.h"
#include "core/error.h"

#define DEFAULT_LIBRARY "libopenblas.so.0"
#define TYPES 4

/*
 * OpenBLAS maps a buffer of at most this size for each call that runs beside others, and keeps it.
 * If it cannot, it tries again for ever. So we have it map them beforehand, when they are seen to
 * fit, though not so many that its table of them overflows.
 */
#define BUFFER_SIZE ((size_t)129 << 20)
#define MAX_BUFFERS 48u

/* The values of <cblas.h>, which is not needed to build. */
enum {
	ROW_MAJOR = 101,
	NO_TRANS = 111,
	TRANS,
	CONJ_TRANS,
	CONJ_NO_TRANS,
	UPPER = 121,
	LOWER,
	NON_UNIT = 131,
	UNIT,
	LEFT = 141,
	RIGHT,
};

enum routine {
	GEMM,
	GEMV,
	TRMM,
	TRMV,
	SYMM,
	SYMV,
	HEMM,
	HEMV,
	ROUTINES
};

static struct {
	pthread_once_t once;
	char failure[QRT_MESSAGE_SIZE / 2]; /* empty if it loaded */
	void *routine[ROUTINES][TYPES]; /* in the order of enum qrt_dtype */
	int (*get_threads)(void); /* both NULL unless it is OpenBLAS */
	void (*set_threads)(int count);
	void *(*take_buffer)(int unused);
	void (*return_buffer)(void *buffer);
	atomic_bool tried; /* to load it */

	pthread_mutex_t lock; /* guards those below */
	unsigned int users; /* threads that may be in a call */
	unsigned int buffers; /* that OpenBLAS is known to have */
	int their_threads; /* the application's count, while there are users */
} blas = { .once = PTHREAD_ONCE_INIT, .lock = PTHREAD_MUTEX_INITIALIZER };

/* OpenBLAS picks kernels by the CPU's model, so gives poor ones to a CPU newer than itself. */
static char *core_setting(void)
{
#ifdef __x86_64__
	if (qrt_isa_best() >= QRT_ISA_AVX512)
		return "OPENBLAS_CORETYPE=SkylakeX";
	if (qrt_isa_best() >= QRT_ISA_AVX2)
		return "OPENBLAS_CORETYPE=Haswell";
#endif
	return NULL;
}

/*
 * OpenBLAS takes its kernels, and how many threads to start, only from the environment as it loads.
 * setenv() could free the array under another thread's getenv(), so it gets a longer copy that is
 * never freed. Our settings come last, where the user's own hide them.
 */
static void *open_library(const char *name)
{
	static char **extended;
	char **original = environ;
	size_t count = 0;
	void *library;

	while (original && original[count])
		count++;
	extended = calloc(count + 3, sizeof(*extended));
	if (extended) {
		for (size_t i = 0; i < count; i++)
			extended[i] = original[i];
		extended[count] = "OPENBLAS_NUM_THREADS=1";
		extended[count + 1] = core_setting();
		environ = extended;
	}
	library = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
	if (environ == extended)
		environ = original;
	return library;
}

static bool find_routines(void *library)
{
	static const char *const names[ROUTINES] = { "gemm", "gemv", "trmm", "trmv",
						     "symm", "symv", "hemm", "hemv" };

	for (int routine = 0; routine < ROUTINES; routine++) {
		/* Only real types have symv, and only complex ones are Hermitian. */
		for (int type = routine >= HEMM ? 2 : 0; type < (routine == SYMV ? 2 : TYPES);
		     type++) {
			char name[sizeof("cblas_sgemm")];

			snprintf(name, sizeof(name), "cblas_%c%s", "sdcz"[type], names[routine]);
			blas.routine[routine][type] = dlsym(library, name);
			if (!blas.routine[routine][type])
				return false;
		}
	}
	return true;
}

static void lock(void)
{
	pthread_mutex_lock(&blas.lock);
}

static void unlock(void)
{
	pthread_mutex_unlock(&blas.lock);
}

/* Any users were other threads, which the child lacks. Their buffers stay taken. */
static void unlock_in_child(void)
{
	blas.buffers -= MIN(blas.users, blas.buffers);
	blas.users = 0;
	unlock();
}

static void load(void)
{
	const char *chosen = secure_getenv("QRT_BLAS");
	const char *name = chosen && *chosen ? chosen : DEFAULT_LIBRARY;
	void *library = open_library(name);
	const char *(*describe)(void);

	if (!library || !find_routines(library)) {
		snprintf(blas.failure, sizeof(blas.failure), "%s", dlerror() ?: name);
		return;
	}
	blas.get_threads = dlsym(library, "openblas_get_num_threads");
	blas.set_threads = dlsym(library, "openblas_set_num_threads");
	blas.take_buffer = dlsym(library, "blas_memory_alloc");
	blas.return_buffer = dlsym(library, "blas_memory_free");
	describe = dlsym(library, "openblas_get_config");
	qrt_log(QRT_LOG_INFO, "CBLAS is %s: %s", name, describe ? describe() : "not OpenBLAS");
	pthread_atfork(lock, unlock, unlock_in_child);
}

static bool has_room(unsigned int buffers)
{
	void *room = mmap(NULL, buffers * BUFFER_SIZE, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	return room != MAP_FAILED && !munmap(room, buffers * BUFFER_SIZE);
}

static enum qrt_status fail_for_room(unsigned int buffers)
{
	return qrt_fail(
		QRT_ERR_MEMORY,
		"out of memory: a product on the host needs %zu MiB of address space for BLAS",
		buffers * BUFFER_SIZE >> 20);
}

/* Makes sure of a buffer for each present user, and for @more. */
static bool reserve_buffers(unsigned int more)
{
	void *held[MAX_BUFFERS];
	unsigned int count = MIN(blas.users + more, MAX_BUFFERS);

	if (count <= blas.buffers || !blas.take_buffer || !blas.return_buffer)
		return true;
	/* While these are held, each present user may need another. */
	if (!has_room(count + blas.users - blas.buffers))
		return false;
	for (unsigned int i = 0; i < count; i++)
		held[i] = blas.take_buffer(0);
	for (unsigned int i = 0; i < count; i++)
		if (held[i])
			blas.return_buffer(held[i]);
	blas.buffers = count;
	return true;
}

enum qrt_status qrt_blas_load(void)
{
	/*
	 * A failure to load is final, so it is not risked while memory is short. OpenBLAS 0.3.29
	 * maps a buffer as it loads, besides its own code.
	 */
	if (!blas.tried && !has_room(2))
		return fail_for_room(2);
	pthread_once(&blas.once, load);
	blas.tried = true;
	if (*blas.failure)
		return qrt_fail(
			QRT_ERR_UNSUPPORTED,
			"products on the host need CBLAS: install the package libopenblas0, or name a library in QRT_BLAS (%s)",
			blas.failure);
	return QRT_OK;
}

/* The count belongs to the whole process, so an application that set another gets it back. */
enum qrt_status qrt_blas_begin(unsigned int *threads)
{
	enum qrt_status status = qrt_blas_load();

	if (status || !blas.set_threads)
		return status;
	lock();
	while (*threads && !reserve_buffers(*threads))
		--*threads;
	if (*threads && !blas.users) {
		blas.their_threads = blas.get_threads();
		if (blas.their_threads != 1)
			blas.set_threads(1);
	}
	blas.users += *threads;
	unlock();
	return *threads ? QRT_OK : fail_for_room(1);
}

void qrt_blas_end(unsigned int threads)
{
	if (!blas.set_threads)
		return;
	lock();
	if (blas.users && blas.users <= threads && blas.their_threads != 1)
		blas.set_threads(blas.their_threads);
	blas.users -= MIN(threads, blas.users);
	unlock();
}

static int operation(const struct qrt_blas_matrix *m)
{
	if (m->conjugate)
		return m->transposed ? CONJ_TRANS : CONJ_NO_TRANS;
	return m->transposed ? TRANS : NO_TRANS;
}

bool qrt_blas_takes(const struct qrt_blas_matrix *matrix)
{
	return blas.set_threads || operation(matrix) != CONJ_NO_TRANS;
}

/*
 * A routine's four versions differ in how they take scalars. @invoke calls `fn`, given their type
 * and then alpha and beta as values of it.
 */
#define DISPATCH(invoke, which, call, beta)                                               \
	do {                                                                              \
		const struct qrt_scalar *alpha = &(call)->alpha;                          \
		const double wide[2][2] = { { alpha->real, alpha->imag }, { beta, 0 } };  \
		const float single[2][2] = { { alpha->real, alpha->imag }, { beta, 0 } }; \
		void *fn = blas.routine[which][(call)->dtype - QRT_FLOAT32];              \
                                                                                          \
		if ((call)->dtype == QRT_FLOAT32)                                         \
			invoke(float, single[0][0], single[1][0]);                        \
		else if ((call)->dtype == QRT_FLOAT64)                                    \
			invoke(double, wide[0][0], wide[1][0]);                           \
		else if ((call)->dtype == QRT_COMPLEX64)                                  \
			invoke(const void *, single[0], single[1]);                       \
		else                                                                      \
			invoke(const void *, wide[0], wide[1]);                           \
	} while (0)

#define CALL_GEMM(T, alpha, beta)                                                                  \
	((void (*)(int, int, int, int, int, int, T, const void *, int, const void *, int, T,       \
		   void *, int))fn)(ROW_MAJOR, operation(a), operation(b), call->rows, call->cols, \
				    depth, alpha, a->data, a->stride, b->data, b->stride, beta,    \
				    call->out.data, call->out.stride)

void qrt_blas_gemm(const struct qrt_blas_call *call, const struct qrt_blas_matrix *a,
		   const struct qrt_blas_matrix *b, int depth, bool add)
{
	DISPATCH(CALL_GEMM, GEMM, call, add);
}

#define CALL_GEMV(T, alpha, beta)                                                             \
	((void (*)(int, int, int, int, T, const void *, int, const void *, int, T, void *,    \
		   int))fn)(ROW_MAJOR, operation(b), b->transposed ? depth : call->cols,      \
			    b->transposed ? call->cols : depth, alpha, b->data, b->stride, x, \
			    step, beta, call->out.data, 1)

void qrt_blas_gemv(const struct qrt_blas_call *call, const struct qrt_blas_matrix *b, const void *x,
		   int step, int depth)
{
	DISPATCH(CALL_GEMV, GEMV, call, 1);
}

static int stored_triangle(const struct qrt_blas_square *square)
{
	return square->upper != square->matrix.transposed ? UPPER : LOWER;
}

#define CALL_TRMM(T, alpha, beta)                                                              \
	((void (*)(int, int, int, int, int, int, int, T, const void *, int, void *, int))fn)(  \
		ROW_MAJOR, square->left ? LEFT : RIGHT, stored_triangle(square),               \
		operation(&square->matrix), square->unit ? UNIT : NON_UNIT, call->rows,        \
		call->cols, alpha, square->matrix.data, square->matrix.stride, call->out.data, \
		call->out.stride)

void qrt_blas_trmm(const struct qrt_blas_call *call, const struct qrt_blas_square *square)
{
	void (*trmv)(int, int, int, int, int, const void *, int, void *, int) =
		blas.routine[TRMV][call->dtype - QRT_FLOAT32];

	if (square->vector)
		trmv(ROW_MAJOR, stored_triangle(square), operation(&square->matrix),
		     square->unit ? UNIT : NON_UNIT, call->cols, square->matrix.data,
		     square->matrix.stride, call->out.data, 1);
	else
		DISPATCH(CALL_TRMM, TRMM, call, 0);
}

#define CALL_SYMV(T, alpha, beta)                                                               \
	((void (*)(int, int, int, T, const void *, int, const void *, int, T, void *, int))fn)( \
		ROW_MAJOR, stored_triangle(square), call->cols, alpha, square->matrix.data,     \
		square->matrix.stride, other->data, 1, beta, call->out.data, 1)

#define CALL_SYMM(T, alpha, beta)                                                               \
	((void (*)(int, int, int, int, int, T, const void *, int, const void *, int, T, void *, \
		   int))fn)(ROW_MAJOR, square->left ? LEFT : RIGHT, stored_triangle(square),    \
			    call->rows, call->cols, alpha, square->matrix.data,                 \
			    square->matrix.stride, other->data, other->stride, beta,            \
			    call->out.data, call->out.stride)

void qrt_blas_symm(const struct qrt_blas_call *call, const struct qrt_blas_square *square,
		   const struct qrt_blas_matrix *other)
{
	if (square->vector)
		DISPATCH(CALL_SYMV, square->hermitian ? HEMV : SYMV, call, 1);
	else
		DISPATCH(CALL_SYMM, square->hermitian ? HEMM : SYMM, call, 0);
}
