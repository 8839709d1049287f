// SPDX-License-Identifier: MIT
/*
 * Matrix products on a Q.ANT card. A factor that comes a second time, from the same address and
 * with the same values, is taken for weights, and stays in the card's memory. Its values are
 * compared at each use, since the owner of a tensor may change it at any time.
 */
#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "device/qant.h"

/* For the host's copies of the factors. Each counts as at least a share, which keeps the list short. */
#define MAX_BYTES ((size_t)256 << 20)
#define MIN_SHARE (MAX_BYTES / 4096)

struct qrt_qant_factor {
	TAILQ_ENTRY(qrt_qant_factor) link;
	struct qrt_qant_matrix matrix;
	bool on_card;
	struct qant_handle block;
	uint16_t values[];
};

static size_t bytes_of(const struct qrt_qant_matrix *m)
{
	return m->rows * m->cols * sizeof(uint16_t);
}

static enum qrt_status forget(struct qrt_qant *card, struct qrt_qant_factor *f)
{
	enum qrt_status status = f->on_card ? qrt_qant_call(card->library, free, f->block) : QRT_OK;

	TAILQ_REMOVE(&card->factors, f, link);
	card->factor_bytes -= MAX(bytes_of(&f->matrix), MIN_SHARE);
	free(f);
	return status;
}

/* Forgets the least recently used, until at most @bytes are left. */
static enum qrt_status trim(struct qrt_qant *card, size_t bytes)
{
	struct qrt_qant_factor *f = TAILQ_LAST(&card->factors, qrt_qant_factors), *newer;
	enum qrt_status status = QRT_OK;

	for (; f && card->factor_bytes > bytes; f = newer) {
		newer = TAILQ_PREV(f, qrt_qant_factors, link);
		status = forget(card, f) ?: status;
	}
	return status;
}

enum qrt_status qrt_qant_forget_factors(struct qrt_qant *card)
{
	return trim(card, 0);
}

/* Sets @known if @m has come before. If not, it is noted, where there is room. */
static enum qrt_status recognize(struct qrt_qant *card, const struct qrt_qant_matrix *m,
				 struct qrt_qant_factor **known)
{
	size_t bytes = bytes_of(m), share = MAX(bytes, MIN_SHARE);
	struct qrt_qant_factor *f;

	TAILQ_FOREACH(f, &card->factors, link)
		if (f->matrix.origin == m->origin && f->matrix.rows == m->rows &&
		    f->matrix.cols == m->cols)
			break;
	if (f && !memcmp(f->values, m->data, bytes)) {
		TAILQ_REMOVE(&card->factors, f, link);
		TAILQ_INSERT_HEAD(&card->factors, f, link);
		*known = f;
		return QRT_OK;
	}
	if (share > MAX_BYTES)
		return QRT_OK;
	if ((f && forget(card, f)) || trim(card, MAX_BYTES - share))
		return QRT_ERR_DEVICE;
	f = malloc(sizeof(*f) + bytes);
	if (!f)
		return QRT_OK;
	*f = (struct qrt_qant_factor){ .matrix = *m };
	f->matrix.data = memcpy(f->values, m->data, bytes);
	TAILQ_INSERT_HEAD(&card->factors, f, link);
	card->factor_bytes += share;
	return QRT_OK;
}

/* The driver's codes are unknown, so any failure is taken for a full memory, and ends its use. */
static bool allocate(struct qrt_qant *card, size_t rows, size_t cols, enum qant_role role,
		     struct qant_handle *block)
{
	card->has_memory =
		!qrt_qant_call(card->library, allocate, card->id, rows, cols, role, block);
	if (!card->has_memory)
		qrt_log(QRT_LOG_WARN, "%s keeps no more weights: %s", card->context.name,
			qrt_error_message());
	return card->has_memory;
}

/* Frees a block, and gives the first failure so far. */
static enum qrt_status release(struct qrt_qant *card, struct qant_handle block,
			       enum qrt_status status)
{
	struct qant_error error = card->library->free(block);

	return status ? status : qrt_qant_check("free", &error);
}

static enum qrt_status send_weights(struct qrt_qant *card, struct qrt_qant_factor *f)
{
	enum qrt_status status;

	if (f->on_card || !allocate(card, f->matrix.rows, f->matrix.cols, QANT_WEIGHTS, &f->block))
		return QRT_OK;
	status = qrt_qant_call(card->library, upload, f->block, f->values);
	f->on_card = !status;
	return status ? release(card, f->block, status) : QRT_OK;
}

/* Computes nothing if it finds the card's memory full. */
static enum qrt_status multiply_kept(struct qrt_qant *card, struct qrt_qant_factor *weights,
				     const struct qrt_qant_matrix *x, uint16_t *out)
{
	enum qrt_status status = send_weights(card, weights);
	struct qant_handle features, result;

	if (status || !card->has_memory ||
	    !allocate(card, x->rows, x->cols, QANT_FEATURES, &features))
		return status;
	if (allocate(card, x->rows, weights->matrix.rows, QANT_FEATURES, &result)) {
		if (qrt_qant_call(card->library, upload, features, x->data) ||
		    qrt_qant_call(card->library, mul_matrix_vec_batched_mem, weights->block,
				  features, result) ||
		    qrt_qant_call(card->library, download, result, out))
			status = QRT_ERR_DEVICE;
		status = release(card, result, status);
	}
	return release(card, features, status);
}

enum qrt_status qrt_qant_multiply(struct qrt_qant *card, const struct qrt_qant_matrix *x,
				  const struct qrt_qant_matrix *m, uint16_t *out, bool *transposed)
{
	struct qrt_qant_factor *weights = NULL;
	enum qrt_status status = card->has_memory ? recognize(card, m, &weights) : QRT_OK;

	/* A convolution layer has its filters first. */
	*transposed = !weights;
	if (!status && card->has_memory && !weights && x->origin != m->origin)
		status = recognize(card, x, &weights);
	if (!status && weights) {
		status = multiply_kept(card, weights, *transposed ? m : x, out);
		if (status || card->has_memory)
			return status;
		status = qrt_qant_forget_factors(card);
	}
	*transposed = false;
	return status ? status :
			qrt_qant_call(card->library, mul_matrix_vec_batched, card->id, m->data,
				      x->data, out, m->rows, m->cols, x->rows);
}
