// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "commands.h"
#include "common/job.h"
#include "common/report.h"

#define MIN_RUNS 3
#define MAX_RUNS 20000

struct workload {
	const char *name;
	uint32_t caps;
	enum qnpu_opcode opcode;
	enum qnpu_dtype dtype;
	int inputs;
	uint32_t rows, cols, depth;
	const char *unit;
	double per_step; /* units for each element of the output, or for each term of its sum */
};

#define DMA(op, inputs) QRT_CAP_DMA, QNPU_OP_##op, QNPU_DTYPE_BF16, inputs
#define BF16(op) QRT_CAP_BF16, QNPU_OP_##op, QNPU_DTYPE_BF16, 2
#define SF16(op) QRT_CAP_SF16, QNPU_OP_SF_##op, QNPU_DTYPE_SF16, 2

static const struct workload workloads[] = {
	{ "latency", DMA(FILL, 0), 1, 1, 0, "jobs/s", 1 },
	{ "dma-write", DMA(FILL, 0), 2048, 2048, 0, "GB/s", 2e-9 },
	{ "dma-copy-small", DMA(COPY, 1), 32, 1024, 0, "GB/s", 2e-9 },
	{ "dma-copy", DMA(COPY, 1), 2048, 2048, 0, "GB/s", 2e-9 },
	{ "mul", BF16(MUL), 1024, 1024, 0, "Gelement/s", 1e-9 },
	{ "periodic", BF16(PERIODIC), 1024, 1024, 0, "Gelement/s", 1e-9 },
	{ "matvec", BF16(MATVEC), 1, 2048, 2048, "Gop/s", 2e-9 },
	{ "matmul", BF16(MATVEC), 512, 512, 512, "Gop/s", 2e-9 },
	{ "sf16-mul", SF16(MUL), 1024, 1024, 0, "Gelement/s", 1e-9 },
	{ "sf16-matmul", SF16(MATVEC), 512, 512, 512, "Gop/s", 2e-9 },
};

static void prepare(struct job *job, struct qrt_context *context, const struct workload *w)
{
	job_begin(job, context, w->opcode, w->rows, w->cols);
	job->cmd.depth = w->depth;
	job_add(job, QNPU_OUT, w->dtype, w->rows, w->cols);
	for (int i = QNPU_IN0; i <= w->inputs; i++) {
		size_t rows = w->depth && i == QNPU_IN1 ? w->cols : w->rows;
		size_t cols = w->depth ? w->depth : w->cols;
		uint16_t *data = job_add(job, i, w->dtype, rows, cols);

		/* Ordinary values of both signs, whose sums in sf16 seldom saturate. */
		for (size_t n = 0; data && n < rows * cols; n++) {
			uint16_t bits = (uint32_t)(n * 2654435761u) >> 16;

			data[n] = w->dtype == QNPU_DTYPE_BF16 ? (bits & 0x81ff) + 0x3e00 :
								(bits & 0xfff) - 0x800;
		}
	}
}

static int by_value(const void *a, const void *b)
{
	return (*(const int64_t *)a > *(const int64_t *)b) -
	       (*(const int64_t *)a < *(const int64_t *)b);
}

/* Gives the number of runs, with their times in rising order. The first run is not timed. */
static size_t measure(struct job *job, int64_t budget_ns, int64_t times[MAX_RUNS])
{
	size_t runs = 0;

	job_run(job);
	while (!job->status && runs < MAX_RUNS && (runs < MIN_RUNS || budget_ns > 0)) {
		int64_t start = qrt_now_ns();

		job_run(job);
		times[runs] = qrt_now_ns() - start;
		budget_ns -= times[runs++];
	}
	qsort(times, runs, sizeof(*times), by_value);
	return runs;
}

static int add_row(struct json_object *rows, struct qrt_context *context, const struct workload *w,
		   int64_t budget_ns)
{
	static int64_t times[MAX_RUNS];
	double amount = w->per_step * w->rows * w->cols * MAX(w->depth, 1);
	struct json_object *row;
	size_t runs, middle, tail;
	struct job job;

	prepare(&job, context, w);
	runs = measure(&job, budget_ns, times);
	job_end(&job);
	if (job.status)
		return cli_fail(EXIT_FAILURE, "%s: %s", w->name, qrt_error_message());

	middle = runs / 2;
	tail = runs * 99 / 100;
	row = report_row(rows);
	report_text(row, "name", w->name);
	if (w->depth)
		report_format(row, "shape", "%ux%ux%u", w->rows, w->cols, w->depth);
	else
		report_format(row, "shape", "%ux%u", w->rows, w->cols);
	report_number(row, "runs", runs);
	report_real(row, "best_us", (double)times[0] / 1e3);
	report_real(row, "median_us", (double)times[middle] / 1e3);
	report_real(row, "p99_us", (double)times[tail] / 1e3);
	report_real(row, "rate", amount * 1e9 / (double)times[middle]);
	report_text(row, "unit", w->unit);
	return EXIT_SUCCESS;
}

static int choose(const struct cli_args *args, bool chosen[])
{
	for (size_t i = 0; i < ARRAY_SIZE(workloads); i++)
		chosen[i] = !args->operand_count;
	for (int n = 0; n < args->operand_count; n++) {
		size_t i = 0;

		while (i < ARRAY_SIZE(workloads) && strcmp(args->operands[n], workloads[i].name))
			i++;
		if (i == ARRAY_SIZE(workloads))
			return cli_fail(EXIT_USAGE, "unknown workload '%s'; see 'qrt bench --help'",
					args->operands[n]);
		chosen[i] = true;
	}
	return EXIT_SUCCESS;
}

static int run(const struct cli_args *args)
{
	struct qrt_device_info info = { .size = sizeof(info) };
	struct qrt_context *context = NULL;
	struct json_object *report, *rows;
	bool chosen[ARRAY_SIZE(workloads)];
	int64_t budget_ms = 300;
	int status;

	if (cli_get_number(args, "time", 0, 60000, &budget_ms) || choose(args, chosen))
		return EXIT_USAGE;
	status = cli_open_runner(args, &context, &info);
	if (status)
		return status;

	report = json_object_new_object();
	report_text(report, "device", qrt_context_get_name(context));
	rows = report_array(report, "workloads");
	/* A workload that was asked for by name is tried, so that the refusal is shown. */
	for (size_t i = 0; i < ARRAY_SIZE(workloads) && !status; i++)
		if (chosen[i] &&
		    (args->operand_count || qrt_caps_units(info.caps) & workloads[i].caps))
			status = add_row(rows, context, &workloads[i], budget_ms * NSEC_PER_MSEC);
	if (status)
		json_object_put(report);
	else
		report_print(args, report);
	qrt_context_close(context);
	return status;
}

const struct cli_command bench_command = {
	.name = "bench",
	.summary = "Measure a device's latency, DMA bandwidth and throughput",
	.operands = "[WORKLOAD]...",
	.max_operands = ARRAY_SIZE(workloads),
	.options = { OPTION_DEVICE,
		     { "time", 't', "MS", "how long to repeat each workload (default: 300)" },
		     OPTION_JSON },
	.details =
		"The workloads are latency, dma-write, dma-copy-small, dma-copy, mul, periodic,\n"
		"matvec, matmul, sf16-mul and sf16-matmul. Each is one command, timed from submit\n"
		"to the end of the wait; the rate is that of the median. A copy counts each byte\n"
		"once, and a sum of products two operations for each term.\n"
		"\n"
		"Example:\n"
		"  qrt bench -d npu0 latency dma-copy\n",
	.run = run,
};
