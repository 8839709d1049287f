// SPDX-License-Identifier: MIT
#include "core/analog.h"

#include <float.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>

#include "core/error.h"

static pthread_once_t kept_once = PTHREAD_ONCE_INIT;
static pthread_key_t kept;
static int kept_error;

static enum qrt_status check_bits(const char *name, uint32_t bits)
{
	if (bits == 1 || bits > QRT_ANALOG_MAX_BITS)
		return qrt_fail(QRT_ERR_ARGUMENT, "%s is %u; it must be from 2 to %d", name, bits,
				QRT_ANALOG_MAX_BITS);
	return QRT_OK;
}

static enum qrt_status check_amount(const char *name, double value)
{
	if (!(value >= 0 && value <= FLT_MAX))
		return qrt_fail(QRT_ERR_ARGUMENT, "%s is %g; it must be a finite float32 >= 0",
				name, value);
	return QRT_OK;
}

static enum qrt_status check_range(const char *name, double value)
{
	if (value != 0 && !(value >= FLT_MIN && value <= FLT_MAX))
		return qrt_fail(QRT_ERR_ARGUMENT,
				"%s is %g; it must be a finite, normal float32 > 0", name, value);
	return QRT_OK;
}

static enum qrt_status check_drift(const struct qrt_analog_params *p)
{
	if (check_amount("drift", p->drift) || check_amount("drift_spread", p->drift_spread))
		return QRT_ERR_ARGUMENT;
	if (p->drift_time == 0 && (p->drift != 0 || p->drift_spread != 0))
		return qrt_fail(
			QRT_ERR_ARGUMENT,
			"drift needs drift_time, the weights' age t / t0, which is 1 at upload");
	if (p->drift_time != 0 && !(p->drift_time >= 1 && p->drift_time <= FLT_MAX))
		return qrt_fail(QRT_ERR_ARGUMENT,
				"drift_time is %g; it must be a finite float32 >= 1",
				p->drift_time);
	return QRT_OK;
}

static enum qrt_status check(const struct qrt_analog_params *p)
{
	if (check_bits("dac_bits", p->dac_bits) || check_bits("adc_bits", p->adc_bits) ||
	    check_bits("sum_adc_bits", p->sum_adc_bits) || check_amount("noise", p->noise) ||
	    check_amount("sum_noise", p->sum_noise) ||
	    check_amount("weight_noise", p->weight_noise) ||
	    check_range("full_scale", p->full_scale) ||
	    check_range("input_range", p->input_range) || check_range("sum_range", p->sum_range) ||
	    check_drift(p))
		return QRT_ERR_ARGUMENT;
	if (p->scaling > QRT_SCALING_ROW)
		return qrt_fail(QRT_ERR_ARGUMENT,
				"scaling is %u, which is no enum qrt_analog_scaling", p->scaling);
	if (p->tcos_count == 1 || p->tcos_count > QRT_ANALOG_MAX_TCOS ||
	    (p->tcos && !p->tcos_count))
		return qrt_fail(QRT_ERR_ARGUMENT, "tcos has %zu values; it must have from 2 to %d",
				p->tcos_count, QRT_ANALOG_MAX_TCOS);
	if (p->tcos_count && !p->tcos)
		return qrt_fail_null("tcos");
	for (size_t i = 0; i < p->tcos_count; i++)
		if (!isfinite(p->tcos[i]))
			return qrt_fail(QRT_ERR_ARGUMENT, "tcos[%zu] is %g; it must be finite", i,
					p->tcos[i]);
	return QRT_OK;
}

static unsigned int version_of(const struct qrt_analog_params *p)
{
	double largest = fmax(fmax(p->input_range, p->sum_range), p->drift_time);

	largest = fmax(largest, fmax(p->sum_noise, p->weight_noise));
	return p->scaling || p->sum_adc_bits || p->tile || largest > 0 ? 2 : 1;
}

enum qrt_status qrt_analog_create(const struct qrt_analog_params *params, struct qrt_analog **model)
{
	struct qrt_analog_params p;
	struct qrt_analog *made;
	enum qrt_status status;
	size_t size;

	if (!model)
		return qrt_fail_null("model");
	status = qrt_struct_read(&p, sizeof(p), params, "params");
	if (!status)
		status = check(&p);
	if (status)
		return status;

	size = sizeof(*made) + p.tcos_count * sizeof(float);
	made = calloc(1, size);
	if (!made)
		return qrt_fail_memory(size);
	made->tcos_peak = p.tcos ? 0 : 1;
	for (size_t i = 0; p.tcos && i < p.tcos_count; i++) {
		made->tcos[i] = p.tcos[i];
		made->tcos_peak = fmaxf(made->tcos_peak, fabsf(p.tcos[i]));
	}
	made->params = p;
	made->params.tcos = p.tcos ? made->tcos : NULL;
	made->version = version_of(&p);
	made->refs = 1;
	*model = made;
	return QRT_OK;
}

struct qrt_analog *qrt_analog_hold(struct qrt_analog *model)
{
	if (model)
		model->refs++;
	return model;
}

void qrt_analog_release(struct qrt_analog *model)
{
	while (model && !--model->refs) {
		struct qrt_analog *subject = model->seen ? model->seen->subject : NULL;

		free(model->seen);
		free(model);
		model = subject;
	}
}

enum qrt_status qrt_analog_get_params(const struct qrt_analog *model,
				      struct qrt_analog_params *params)
{
	if (!model)
		return qrt_fail_null("model");
	return qrt_struct_write(params, &model->params, sizeof(*params), "params");
}

static void let_go(void *model)
{
	qrt_analog_release(model);
}

static void create_key(void)
{
	kept_error = pthread_key_create(&kept, let_go);
}

enum qrt_status qrt_analog_keep(struct qrt_analog *model)
{
	struct qrt_analog *before;

	pthread_once(&kept_once, create_key);
	before = kept_error ? NULL : pthread_getspecific(kept);
	if (model == before)
		return QRT_OK;
	if (kept_error || pthread_setspecific(kept, model))
		return qrt_fail(QRT_ERR_MEMORY, "cannot store the thread's analog model");
	qrt_analog_hold(model);
	qrt_analog_release(before);
	return QRT_OK;
}
