// SPDX-License-Identifier: MIT
/* `qrt run`: a whole model, from .npy files to .npy files. */
#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <qrt/model.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "commands.h"
#include "common/file.h"
#include "common/report.h"
#include "op.h"

#define MAX_REPEAT 1000000
#define MAX_FILE_NAME 200

struct run {
	struct qrt_context *context;
	struct qrt_model *model;
	size_t input_count, output_count;
	struct qrt_tensor **inputs, **outputs;
	bool stateful; /* the model has a past, and none was given */
	const char *target; /* what -o names */
	bool folder;
	int64_t repeat, *times;
};

static struct qrt_model_port port_of(const struct run *run, bool output, size_t index)
{
	struct qrt_model_port port = { .size = sizeof(port) };

	(output ? qrt_model_get_output : qrt_model_get_input)(run->model, index, &port);
	return port;
}

static int fail_inputs(const struct run *run, const char *problem, const char *word)
{
	char names[512] = "";
	size_t length = 0;

	for (size_t i = 0; i < run->input_count && length < sizeof(names); i++)
		if (!(port_of(run, false, i).flags & QRT_PORT_STATE))
			length += snprintf(names + length, sizeof(names) - length, "%s%s",
					   length ? ", " : "", port_of(run, false, i).name);
	return cli_fail(EXIT_USAGE, "%s '%s'; the model takes %s", problem, word,
			length ? names : "none");
}

/* The number of the input that @word names as NAME=FILE, or else the count of inputs. */
static size_t find_named(const struct run *run, const char *word)
{
	for (size_t i = 0; i < run->input_count; i++) {
		const char *name = port_of(run, false, i).name;

		if (!strncmp(word, name, strlen(name)) && word[strlen(name)] == '=')
			return i;
	}
	return run->input_count;
}

/* Files without a name go, in order, to the inputs that the named ones leave. */
static int load_inputs(struct run *run, char **words, int count)
{
	size_t next = 0;
	int status = 0;

	for (int i = 0; i < count && !status; i++) {
		size_t index = find_named(run, words[i]);
		const char *name = index < run->input_count ? port_of(run, false, index).name :
							      NULL;

		if (name && run->inputs[index])
			return cli_fail(EXIT_USAGE, "the input '%s' is given twice", name);
		if (name)
			status = cli_check(
				qrt_npy_load(words[i] + strlen(name) + 1, &run->inputs[index]));
	}
	for (int i = 0; i < count && !status; i++) {
		if (find_named(run, words[i]) < run->input_count)
			continue;
		while (next < run->input_count && run->inputs[next])
			next++;
		if (next == run->input_count || (strchr(words[i], '=') && access(words[i], F_OK)))
			return fail_inputs(run, "there is no input for", words[i]);
		status = cli_check(qrt_npy_load(words[i], &run->inputs[next]));
	}
	return status;
}

static int check_inputs(struct run *run)
{
	size_t pasts = 0, given = 0;

	for (size_t i = 0; i < run->input_count; i++) {
		struct qrt_model_port port = port_of(run, false, i);

		if (port.flags & QRT_PORT_STATE) {
			pasts++;
			given += !!run->inputs[i];
		} else if (!run->inputs[i]) {
			return fail_inputs(run, "no file is given for the input", port.name);
		}
	}
	run->stateful = pasts && !given;
	return EXIT_SUCCESS;
}

static int check_target(struct run *run)
{
	const char *suffix = strrchr(run->target, '.');
	size_t count = 0;
	struct stat info;

	for (size_t i = 0; i < run->output_count; i++)
		count += !run->stateful || !(port_of(run, true, i).flags & QRT_PORT_STATE);
	run->folder = !stat(run->target, &info) && S_ISDIR(info.st_mode);
	if (!run->folder && count > 1 && suffix && !strcmp(suffix, ".npy"))
		return cli_fail(EXIT_USAGE, "the model has %zu outputs, so -o must name a folder",
				count);
	run->folder |= count > 1 || (*run->target && run->target[strlen(run->target) - 1] == '/');
	return EXIT_SUCCESS;
}

static int run_once(struct run *run, int64_t *time)
{
	struct qrt_model_state *state = NULL;
	enum qrt_status status = run->stateful ? qrt_model_state_create(run->model, &state) :
						 QRT_OK;

	*time = -qrt_now_ns();
	if (!status)
		status = qrt_model_run(run->model, (const struct qrt_tensor *const *)run->inputs,
				       state, run->outputs);
	*time += qrt_now_ns();
	qrt_model_state_release(state);
	return cli_check(status);
}

/* An output's name may hold anything, such as "../", so only plain characters are kept. */
static void plain_name(const struct run *run, size_t index, char name[MAX_FILE_NAME])
{
	snprintf(name, MAX_FILE_NAME, "%s", port_of(run, true, index).name);
	for (char *c = name; *c; c++)
		if (!isalnum((unsigned char)*c) && (c == name || !strchr(".-", *c)))
			*c = '_';
}

/* An output whose plain name an earlier one has gets its number too. */
static void output_path(const struct run *run, size_t index, char *path, size_t size)
{
	char name[MAX_FILE_NAME], other[MAX_FILE_NAME];
	bool taken = false;

	plain_name(run, index, name);
	for (size_t i = 0; i < index && !taken; i++) {
		plain_name(run, i, other);
		taken = !strcmp(name, other);
	}
	if (!run->folder)
		snprintf(path, size, "%s", run->target);
	else if (taken)
		snprintf(path, size, "%s/%s+%zu.npy", run->target, name, index);
	else
		snprintf(path, size, "%s/%s.npy", run->target, name);
}

static int save_outputs(struct run *run, struct json_object *rows)
{
	char path[PATH_MAX + 2 * MAX_FILE_NAME];
	int status = 0;

	if (run->folder && mkdir(run->target, 0777) && errno != EEXIST)
		return cli_fail(EXIT_FAILURE, "cannot make the folder %s: %m", run->target);
	for (size_t i = 0; i < run->output_count && !status; i++) {
		struct qrt_tensor *wide = NULL, *tensor = run->outputs[i];
		struct json_object *row;

		if (!tensor)
			continue;
		/* A .npy file has no bfloat16, nor any of the narrower floats that follow it. */
		if (qrt_tensor_get_dtype(tensor) >= QRT_BFLOAT16)
			status = cli_check(qrt_tensor_cast(tensor, QRT_FLOAT32, NULL, NULL, &wide));
		output_path(run, i, path, sizeof(path));
		if (!status)
			status = file_save_npy(path, wide ?: tensor);
		qrt_tensor_release(wide);
		row = report_row(rows);
		report_text(row, "name", port_of(run, true, i).name);
		report_text(row, "file", path);
	}
	return status;
}

static void report_nodes(const struct run *run, size_t count, bool all, struct json_object *rows)
{
	struct qrt_node_report node = { .size = sizeof(node) };

	for (size_t i = 0; i < count && !qrt_model_get_node_report(run->model, i, &node); i++) {
		struct json_object *row;

		if (!all && (!strcmp(node.place, "view") || !strcmp(node.place, "folded")))
			continue;
		row = report_row(rows);
		report_text(row, "name", node.name);
		report_text(row, "type", node.type);
		report_text(row, "place", node.place);
		report_number(row, "multiply_adds", node.multiply_adds);
		report_real(row, "time_ms", (double)node.time_ns / NSEC_PER_MSEC);
		report_text(row, "reason", node.reason);
	}
}

static int compare_times(const void *a, const void *b)
{
	int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;

	return (x > y) - (x < y);
}

static void report_run(const struct cli_args *args, struct run *run, struct json_object *report)
{
	struct qrt_model_report last = { .size = sizeof(last) };
	int64_t median;

	qrt_model_get_report(run->model, &last);
	if (cli_get(args, "report"))
		report_nodes(run, last.nodes, cli_get(args, "json"), report_array(report, "nodes"));
	report_text(report, "device", qrt_context_get_name(run->context));
	report_number(report, "multiply_adds", last.multiply_adds);
	report_real(report, "device_share",
		    (double)last.device_multiply_adds / MAX(last.multiply_adds, 1));
	report_number(report, "jobs", last.jobs);
	report_number(report, "runs", run->repeat);
	report_real(report, "first_ms", (double)run->times[0] / NSEC_PER_MSEC);
	if (run->repeat == 1)
		return;
	qsort(run->times + 1, run->repeat - 1, sizeof(*run->times), compare_times);
	median = run->times[1 + (run->repeat - 1) / 2];
	report_real(report, "median_ms", (double)median / NSEC_PER_MSEC);
}

static int run_loaded(const struct cli_args *args, struct run *run, bool prints)
{
	int status = load_inputs(run, args->operands + 1, args->operand_count - 1) ?:
			     check_inputs(run);
	struct json_object *report = json_object_new_object();

	if (!status && run->target)
		status = check_target(run);
	for (int64_t i = 0; i < run->repeat && !status; i++)
		status = run_once(run, &run->times[i]);
	if (!status)
		report_run(args, run, report);
	if (!status && run->target)
		status = save_outputs(run, report_array(report, "outputs"));
	if (!status && prints)
		report_print(args, report);
	else
		json_object_put(report);
	return status;
}

static int run_model(const struct cli_args *args)
{
	bool prints = cli_get(args, "report") || cli_get(args, "repeat") || cli_get(args, "json");
	struct run run = { .target = cli_get(args, "output"), .repeat = 1 };
	size_t ports;
	int status;

	if (!run.target && !prints)
		return cli_fail(EXIT_USAGE, "no output is named; add -o OUT, or --report");
	status = cli_get_number(args, "repeat", 1, MAX_REPEAT, &run.repeat) ?: op_configure(args);
	if (!status)
		status = cli_open(args, &run.context);
	if (!status)
		status =
			cli_check(qrt_model_load(run.context, args->operands[0], NULL, &run.model));
	if (status)
		goto close;

	run.input_count = qrt_model_get_input_count(run.model);
	run.output_count = qrt_model_get_output_count(run.model);
	ports = run.input_count + run.output_count;
	run.inputs = calloc(ports, sizeof(struct qrt_tensor *));
	run.times = calloc(run.repeat, sizeof(*run.times));
	if (run.inputs && run.times) {
		run.outputs = run.inputs + run.input_count;
		status = run_loaded(args, &run, prints);
		for (size_t i = 0; i < ports; i++)
			qrt_tensor_release(run.inputs[i]);
	} else {
		status = cli_fail(EXIT_FAILURE, "out of memory");
	}
	free(run.inputs);
	free(run.times);
	qrt_model_release(run.model);
close:
	qrt_context_close(run.context);
	return status;
}

const struct cli_command run_command = {
	.name = "run",
	.summary = "Run a model from its ONNX file",
	.operands = "MODEL.onnx [[NAME=]INPUT.npy...]",
	.min_operands = 1,
	.max_operands = INT_MAX,
	.options = {
		OP_OPTIONS,
		{ "report", 0, NULL, "show where each node ran, and its time" },
		{ "repeat", 0, "N", "run N times, and show the median time after the first" },
		OPTION_JSON,
	},
	.details =
		"Files without a name go to the model's inputs in order. -o names a .npy file, or, if\n"
		"the model has several outputs, a folder that gets a NAME.npy for each. A language\n"
		"model that is given no past starts with an empty one, and its present is not written.\n"
		"\n"
		"Examples:\n"
		"  qrt run resnet18.onnx image.npy -o logits.npy --report\n"
		"  qrt run bert.onnx input_ids=ids.npy attention_mask=mask.npy -o results\n",
	.run = run_model,
};
