// SPDX-License-Identifier: MIT
/* qrt encode: a file of features to a file of state vectors. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "commands.h"
#include "common/file.h"

/* A batch holds about this many amplitudes, and at most this many rows. */
#define BATCH_AMPLITUDES (1 << 22)
#define BATCH_ROWS 65536

#define INSTALL_PACKAGE \
	"this input needs qrt's Python package: pip install 'qrt[arrow]', or 'qrt[torch]' for .pt"

/* As python3 -m qrt.qdp, but it imports nothing from the current folder. */
static const char launcher[] = "import sys\n"
			       "sys.path = [folder for folder in sys.path if folder]\n"
			       "try: from qrt.qdp.__main__ import _main\n"
			       "except ImportError as e: sys.exit(f\"qrt: " INSTALL_PACKAGE
			       " ({e})\")\n"
			       "sys.exit(_main())\n";

struct request {
	const char *input, *output, *backend;
	char gpu[QRT_NAME_SIZE]; /* empty unless the backend is a GPU's */
	int64_t qubits;
	struct qrt_loader_options options;
};

static bool is_one_of(const char *word, const char *a, const char *b, const char *c)
{
	return !strcmp(word, a) || !strcmp(word, b) || !strcmp(word, c);
}

static bool same_file(const char *a, const char *b)
{
	struct stat first, second;

	return !stat(a, &first) && !stat(b, &second) && first.st_dev == second.st_dev &&
	       first.st_ino == second.st_ino;
}

static int choose_gpu(const char *device, struct request *r)
{
	if (device && strncmp(device, r->backend, strlen(r->backend)))
		return cli_fail(EXIT_USAGE, "--backend %s does not go with --device %s", r->backend,
				device);
	snprintf(r->gpu, sizeof(r->gpu), "%s%s", device ?: r->backend, device ? "" : "0");
	return EXIT_SUCCESS;
}

static int parse(const struct cli_args *args, struct request *r)
{
	const char *precision = cli_get(args, "precision") ?: "float32";
	enum qrt_encoding encoding;

	r->input = args->operands[0];
	r->output = cli_get(args, "output");
	r->backend = cli_get(args, "backend") ?: "auto";
	if (!r->output)
		return cli_fail(EXIT_USAGE, "no output file is named; add -o FILE");
	if (same_file(r->input, r->output))
		return cli_fail(EXIT_USAGE, "%s is the input; name another output", r->output);
	if (!cli_get(args, "qubits"))
		return cli_fail(EXIT_USAGE, "the number of qubits is needed; add --qubits N");
	if (cli_get_number(args, "qubits", 1, QRT_MAX_QUBITS, &r->qubits))
		return EXIT_USAGE;
	if (qrt_encoding_parse(cli_get(args, "method") ?: "amplitude", &encoding))
		return cli_fail(EXIT_USAGE, "%s", qrt_error_message());
	if (is_one_of(r->backend, "cuda", "amd", "opencl") &&
	    choose_gpu(cli_get(args, "device"), r))
		return EXIT_USAGE;
	if (!*r->gpu && !is_one_of(r->backend, "auto", "host", "npu"))
		return cli_fail(
			EXIT_USAGE,
			"--backend is '%s'; it must be auto, host, npu, cuda, amd or opencl",
			r->backend);
	if (!strcmp(r->backend, "host") && strcmp(cli_get(args, "device") ?: "host", "host"))
		return cli_fail(EXIT_USAGE,
				"--backend host runs on no device; drop it, or --device");

	r->options = (struct qrt_loader_options){
		.size = sizeof(r->options),
		.encoding = encoding,
		.dtype = QRT_COMPLEX64,
		.batch_size = MIN(MAX(BATCH_AMPLITUDES >> r->qubits, 1), BATCH_ROWS),
	};
	if (is_one_of(precision, "float64", "f64", "double"))
		r->options.dtype = QRT_COMPLEX128;
	else if (!is_one_of(precision, "float32", "f32", "float"))
		return cli_fail(EXIT_USAGE, "--precision is '%s'; it must be float32 or float64",
				precision);
	return EXIT_SUCCESS;
}

static int open_backend(const struct cli_args *args, const struct request *r,
			struct qrt_context **context)
{
	const char *device = cli_get(args, "device");
	/* A device that is asked for by name is never replaced. */
	bool automatic = !strcmp(r->backend, "auto") && !strcmp(device ?: "auto", "auto");

	if (*r->gpu)
		return cli_check(qrt_context_open(r->gpu, NULL, context));
	if (strcmp(r->backend, "host") && !(automatic && r->options.dtype == QRT_COMPLEX128)) {
		struct qrt_device_info info = { .size = sizeof(info) };
		int status = cli_open(args, context);

		if (!status)
			status = cli_check(qrt_context_get_info(*context, &info));
		if (status || !automatic || device || info.pci_address[0])
			return status;
		qrt_context_close(*context);
		*context = NULL;
	}
	return cli_check(qrt_context_open("host", NULL, context));
}

static enum qrt_status transfer(struct qrt_loader *loader, struct qrt_npy_writer *writer)
{
	int64_t done = 0, total = qrt_loader_get_rows(loader);
	bool show = isatty(STDERR_FILENO);
	struct qrt_tensor *batch, *on_host;
	enum qrt_status status;

	do {
		if (show)
			fprintf(stderr, "\rencoded %" PRId64 " of %" PRId64 " rows", done, total);
		status = qrt_loader_next(loader, &batch);
		if (batch) {
			on_host = NULL;
			status = qrt_tensor_move(NULL, batch, &on_host) ?:
					 qrt_npy_writer_append(writer, on_host);
			done += qrt_tensor_get_shape(batch)[0];
			qrt_tensor_release(on_host);
			qrt_tensor_release(batch);
		}
	} while (batch && !status);
	if (show)
		fputc('\n', stderr);
	return status ? status : qrt_npy_writer_finish(writer);
}

static bool needs_python(const struct cli_args *args)
{
	const char *input = args->operands[0], *ending = strrchr(input, '.') ?: "";

	return (strcasecmp(ending, ".npy") && strcasecmp(ending, ".pb")) || strstr(input, "://") ||
	       cli_get(args, "columns") || cli_get(args, "nulls");
}

/* Returns only if it fails. */
static int run_python(const struct cli_args *args, const struct request *r)
{
	const char *words[MAX_OPTIONS + 6] = { "python3", "-c", launcher };
	char *options[MAX_OPTIONS] = { 0 };
	size_t count = 3;
	bool failed = false;
	int error;

	for (size_t i = 0; i < MAX_OPTIONS && !failed; i++) {
		if (!args->values[i])
			continue;
		failed = asprintf(&options[i], "--%s=%s", args->command->options[i].name,
				  args->values[i]) < 0;
		if (failed)
			options[i] = NULL;
		words[count++] = options[i];
	}
	words[count++] = "--";
	words[count] = r->input;
	if (!failed)
		execvp(words[0], (char *const *)words);
	error = errno;
	for (size_t i = 0; i < MAX_OPTIONS; i++)
		free(options[i]);
	return cli_fail(EXIT_FAILURE, INSTALL_PACKAGE " (cannot run python3: %s)", strerror(error));
}

static int run(const struct cli_args *args)
{
	struct qrt_npy_writer *writer = NULL;
	struct qrt_context *context = NULL;
	struct qrt_loader *loader = NULL;
	struct request r = { 0 };
	int status = parse(args, &r);

	if (!status && needs_python(args))
		return run_python(args, &r);
	if (!status)
		status = open_backend(args, &r, &context);
	if (!status)
		status = cli_check(
			qrt_loader_open_file(context, r.input, r.qubits, &r.options, &loader));
	if (!status)
		status = file_check_npy_name(r.output);
	if (!status)
		status = cli_check(qrt_npy_writer_open(r.output, r.options.dtype,
						       INT64_C(1) << r.qubits, &writer));
	if (!status)
		status = cli_check(transfer(loader, writer));

	qrt_npy_writer_close(writer);
	qrt_loader_close(loader);
	qrt_context_close(context);
	return status;
}

const struct cli_command encode_command = {
	.name = "encode",
	.summary = "Turn rows of features into quantum state vectors",
	.operands = "INPUT",
	.min_operands = 1,
	.max_operands = 1,
	.options = {
		OPTION_OUTPUT,
		{ "qubits", 'n', "N", "qubits in each state, from 1 to 30" },
		{ "method", 'm', "NAME", "amplitude (default), angle, basis, phase, iqp-z or iqp" },
		{ "precision", 0, "TYPE", "float32 (default) for complex64, or float64" },
		{ "backend", 0, "NAME", "auto (default), host, npu, cuda, amd or opencl" },
		{ "device", 'd', "NAME", "the device to run commands on (default: $QRT_DEVICE)" },
		{ "columns", 0, "A,B,...", "the columns that hold the features (default: all)" },
		{ "nulls", 0, "POLICY", "fill_zero (default) reads a missing value as 0; or reject" },
	},
	.details =
		"INPUT is a .npy file, or a TensorFlow TensorProto (.pb), with a row for each sample.\n"
		"The output is a .npy file of shape (rows, 2^N), which appears only once it is whole.\n"
		"CSV, TSV, Parquet, Arrow, .npz and PyTorch files are read too, if the python3 in PATH\n"
		"has qrt's Python package.\n"
		"The backend auto takes a card if there is one, and never a GPU. For a GPU other than the\n"
		"first, add --device, as in --backend cuda --device cuda1.\n"
		"\n"
		"Example:\n"
		"  qrt encode images.npy -o states.npy --qubits 6 --method amplitude\n",
	.run = run,
};
