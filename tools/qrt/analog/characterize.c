// SPDX-License-Identifier: MIT
#include <math.h>
#include <stdlib.h>

#include "commands.h"
#include "common/report.h"
#include "measure.h"

/* Errors below this are those of float32. */
#define LEAST_SUM_ERROR 1e-4

/* The error of long sums on the device, and on the emulator under the fitted model. */
struct sum_errors {
	double device, profile;
};

/* Has the emulator follow the profile at @path, or else @params. */
static int replay(const char *path, const struct qrt_analog_params *params)
{
	struct qrt_config config = { .size = sizeof(config) };
	int status = cli_check(path ? qrt_analog_load(path, &config.analog) :
				      qrt_analog_create(params, &config.analog));

	if (!status)
		status = cli_check(qrt_config_set(&config));
	qrt_analog_release(config.analog);
	return status;
}

/* The model is fitted to single products, which hide the errors of weights and of partial sums. */
static int check_fit(struct qrt_context *context, const struct measurement *m, struct sum_errors *e)
{
	struct qrt_context *emulator = NULL;
	int status = measure_sums(context, m, &e->device);

	if (!status)
		status = replay(NULL, &m->params);
	if (!status)
		status = cli_check(qrt_context_open("emu", NULL, &emulator));
	if (!status)
		status = measure_sums(emulator, m, &e->profile);
	qrt_context_close(emulator);
	if (!status &&
	    fmax(e->device, e->profile) > 1.25 * fmin(e->device, e->profile) + LEAST_SUM_ERROR)
		cli_fail(
			EXIT_SUCCESS,
			"warning: the fit does not explain the device: its sums are off by %.3g, and the profile's by %.3g; scaling by rows, tiles, weight noise and drift are not measured",
			e->device, e->profile);
	return status;
}

static int save_profile(const char *path, const struct measurement *m)
{
	struct qrt_analog *model = NULL;
	int status = cli_check(qrt_analog_create(&m->params, &model));

	if (!status)
		status = cli_check(qrt_analog_save(model, path));
	qrt_analog_release(model);
	return status;
}

static void add_setting(struct json_object *report, const char *key, double value)
{
	report_real(report, key, value != 0 ? value : NAN);
}

static void print_results(const struct cli_args *args, const char *name, const char *serial,
			  const struct measurement *m, const struct sum_errors *sums)
{
	struct json_object *report = json_object_new_object(), *part;

	report_text(report, "device", name);
	report_text(report, "serial", serial);
	report_real(report, "noise", m->params.noise);
	add_setting(report, "dac_bits", m->params.dac_bits);
	add_setting(report, "adc_bits", m->params.adc_bits);
	add_setting(report, "full_scale", m->params.full_scale);
	part = report_object(report, "product_error");
	report_real(part, "rms", m->rms_error);
	report_real(part, "max", m->max_error);
	part = report_object(report, "sum_error");
	report_real(part, "device", sums->device);
	report_real(part, "profile", sums->profile);
	part = report_object(report, "tcos");
	report_flag(part, "is_cosine", !m->params.tcos);
	report_real(part, "max_deviation", m->tcos_deviation);
	report_print(args, report);
}

static int run(const struct cli_args *args)
{
	const char *profile = cli_get(args, "output"), *svg = cli_get(args, "svg");
	const char *model = cli_get(args, "analog");
	struct qrt_device_info info = { .size = sizeof(info) };
	struct qrt_context *context = NULL;
	static struct measurement m;
	int status = model ? replay(model, NULL) : EXIT_SUCCESS;
	struct sum_errors sums = { 0 };
	char title[256];

	if (!status)
		status = cli_open_runner(args, &context, &info);
	if (!status)
		status = measure_device(context, info.caps, &m);
	if (!status)
		status = check_fit(context, &m, &sums);
	if (!status && profile)
		status = save_profile(profile, &m);
	if (!status && svg) {
		snprintf(title, sizeof(title), "%s %s", qrt_context_get_name(context),
			 model ? model : info.serial);
		status = plot_save(svg, title, &m);
	}
	if (!status)
		print_results(args, qrt_context_get_name(context), info.serial, &m, &sums);
	qrt_context_close(context);
	return status;
}

const struct cli_command characterize_command = {
	.name = "characterize",
	.summary = "Measure a device's tcos curve, product error and noise",
	.options = { OPTION_DEVICE,
		     { "output", 'o', "FILE", "save a profile for the analog model" },
		     { "svg", 0, "FILE", "draw the three measurements" },
		     { "analog", 0, "FILE", "have the emulator follow this profile" },
		     OPTION_JSON },
	.details =
		"Noise and errors are fractions of full scale. A converter's bits are left out if\n"
		"no steps can be seen, and the full scale if nothing clips. With the profile, the\n"
		"emulator and the simulated card behave as the device did.\n"
		"\n"
		"Examples:\n"
		"  qrt characterize -d npu0 -o card.profile --svg card.svg\n"
		"  qrt characterize -d emu --analog card.profile\n",
	.run = run,
};
