// SPDX-License-Identifier: MIT
/* Analog profiles: a line "qrt-analog-profile VERSION", lines "KEY VALUE", and a line "end". */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/analog.h"
#include "core/error.h"
#include "io/file.h"

#define MAGIC "qrt-analog-profile"
#define VERSION 1
#define MAX_LINE 256
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum key {
	DAC_BITS,
	ADC_BITS,
	SEED,
	NOISE,
	FULL_SCALE,
	TCOS,
	KEY_COUNT
};

static const char *const keys[] = { "dac_bits", "adc_bits", "seed", "noise", "full_scale", "tcos" };

struct reader {
	const char *next, *end;
	size_t line;
	char text[MAX_LINE];
	char *key, *value; /* NULL where the line has none */
	unsigned int seen; /* a bit for each key */
	struct qrt_analog_params params;
	float tcos[QRT_ANALOG_MAX_TCOS];
};

/* Moves to the next line that holds more than a comment. There is no key past the last. */
static enum qrt_status next_line(struct reader *r)
{
	for (r->key = NULL; !r->key && r->next < r->end;) {
		size_t length = 0;
		bool comment = false;
		char *rest;

		r->line++;
		for (; r->next < r->end && *r->next != '\n' && *r->next != '\r'; r->next++) {
			comment |= *r->next == '#';
			if (comment)
				continue;
			if (!(isprint((unsigned char)*r->next) || *r->next == '\t'))
				return qrt_fail(QRT_ERR_FORMAT, "it is not ASCII text");
			if (length == MAX_LINE - 1)
				return qrt_fail(QRT_ERR_FORMAT, "it is too long");
			r->text[length++] = *r->next;
		}
		r->next += r->end - r->next > 1 && !memcmp(r->next, "\r\n", 2);
		r->next += r->next < r->end;
		r->text[length] = '\0';
		r->key = strtok_r(r->text, " \t", &rest);
		r->value = strtok_r(NULL, " \t", &rest);
		if (strtok_r(NULL, " \t", &rest))
			return qrt_fail(QRT_ERR_FORMAT, "it holds more than a key and a value");
	}
	return QRT_OK;
}

static enum qrt_status read_whole(const struct reader *r, uint64_t most, uint64_t *value)
{
	char *end;

	errno = 0;
	*value = strtoull(r->value, &end, 10);
	if (!isdigit((unsigned char)*r->value) || *end || errno || *value > most)
		return qrt_fail(QRT_ERR_FORMAT, "%s is '%s', not a whole number up to %" PRIu64,
				r->key, r->value, most);
	return QRT_OK;
}

static enum qrt_status read_real(const struct reader *r, double *value)
{
	char *end;

	*value = strtod(r->value, &end);
	if (*end)
		return qrt_fail(QRT_ERR_FORMAT, "%s is '%s', not a number", r->key, r->value);
	return QRT_OK;
}

static enum qrt_status read_entry(struct reader *r)
{
	struct qrt_analog_params *p = &r->params;
	enum qrt_status status;
	enum key key = 0;
	uint64_t whole;
	double real;

	while (key < KEY_COUNT && strcmp(r->key, keys[key]))
		key++;
	if (key == KEY_COUNT)
		return qrt_fail(QRT_ERR_FORMAT, "the key '%s' is unknown", r->key);
	if (!r->value)
		return qrt_fail(QRT_ERR_FORMAT, "%s has no value", r->key);
	if (key != TCOS && r->seen & 1u << key)
		return qrt_fail(QRT_ERR_FORMAT, "%s is given twice", r->key);
	r->seen |= 1u << key;

	switch (key) {
	case SEED:
		return read_whole(r, UINT64_MAX, &p->seed);
	case NOISE:
		return read_real(r, &p->noise);
	case FULL_SCALE:
		return read_real(r, &p->full_scale);
	case TCOS:
		if (p->tcos_count == QRT_ANALOG_MAX_TCOS)
			return qrt_fail(QRT_ERR_FORMAT, "tcos has over %d values",
					QRT_ANALOG_MAX_TCOS);
		status = read_real(r, &real);
		p->tcos = r->tcos;
		r->tcos[p->tcos_count++] = (float)real;
		return status;
	default:
		status = read_whole(r, QRT_ANALOG_MAX_BITS, &whole);
		*(key == DAC_BITS ? &p->dac_bits : &p->adc_bits) = whole;
		return status;
	}
}

static enum qrt_status read_lines(struct reader *r)
{
	enum qrt_status status = next_line(r);
	uint64_t version;

	if (status)
		return status;
	if (!r->key || !r->value || strcmp(r->key, MAGIC))
		return qrt_fail(QRT_ERR_FORMAT, "a profile begins with '" MAGIC " %d'", VERSION);
	if (read_whole(r, UINT32_MAX, &version) || version != VERSION)
		return qrt_fail(QRT_ERR_FORMAT, "the version is %s; this libqrt reads version %d",
				r->value, VERSION);

	while (!status) {
		status = next_line(r);
		if (status)
			return status;
		if (!r->key)
			return qrt_fail(QRT_ERR_FORMAT, "the file is cut short: it has no 'end'");
		if (!strcmp(r->key, "end") && !r->value)
			return next_line(r) || r->key ?
				       qrt_fail(QRT_ERR_FORMAT, "it comes after 'end'") :
				       QRT_OK;
		status = read_entry(r);
	}
	return status;
}

/* The application's locale may write numbers with a comma. glibc allocates nothing for "C". */
static locale_t enter_c_locale(void)
{
	return uselocale(newlocale(LC_ALL_MASK, "C", NULL));
}

static void leave_c_locale(locale_t before)
{
	locale_t ours = uselocale(before);

	if (ours != before)
		freelocale(ours);
}

static enum qrt_status parse(struct reader *r, const char *path, struct qrt_analog **model)
{
	enum qrt_status status;
	locale_t before;

	if (r->end - r->next >= 3 && !memcmp(r->next, BYTE_ORDER_MARK, 3))
		r->next += 3;
	r->params.size = sizeof(r->params);
	before = enter_c_locale();
	status = read_lines(r);
	leave_c_locale(before);
	if (status)
		return qrt_fail(status, "%s, line %zu: %s", path, MAX(r->line, 1),
				qrt_error_message());

	status = qrt_analog_create(&r->params, model);
	if (status == QRT_ERR_ARGUMENT)
		return qrt_fail(QRT_ERR_FORMAT, "%s: %s", path, qrt_error_message());
	return status;
}

enum qrt_status qrt_analog_load(const char *path, struct qrt_analog **model)
{
	struct qrt_input input;
	enum qrt_status status;
	struct reader *r;

	if (!path || !model)
		return qrt_fail_null(path ? "model" : "path");
	status = qrt_input_load(&input, path);
	if (status)
		return status;
	r = calloc(1, sizeof(*r));
	if (r) {
		r->next = input.size ? input.data : "";
		r->end = r->next + input.size;
	}
	status = r ? parse(r, path, model) : qrt_fail_memory(sizeof(*r));
	free(r);
	qrt_input_close(&input);
	return status;
}

/* The fewest digits that read back as @value. */
static void print_real(FILE *out, enum key key, double value)
{
	char text[32];

	for (int digits = 6; digits <= 17; digits++) {
		snprintf(text, sizeof(text), "%.*g", digits, value);
		if ((key == TCOS ? (float)strtod(text, NULL) : strtod(text, NULL)) == value)
			break;
	}
	fprintf(out, "%s %s\n", keys[key], text);
}

static void print(FILE *out, const struct qrt_analog_params *p)
{
	fprintf(out, MAGIC " %d\n%s %u\n%s %u\n%s %" PRIu64 "\n", VERSION, keys[DAC_BITS],
		p->dac_bits, keys[ADC_BITS], p->adc_bits, keys[SEED], p->seed);
	print_real(out, NOISE, p->noise);
	print_real(out, FULL_SCALE, p->full_scale);
	for (size_t i = 0; i < p->tcos_count; i++)
		print_real(out, TCOS, p->tcos[i]);
	fputs("end\n", out);
}

enum qrt_status qrt_analog_save(const struct qrt_analog *model, const char *path)
{
	struct qrt_output output;
	enum qrt_status status;
	char *text = NULL;
	size_t size = 0;
	locale_t before;
	bool failed;
	FILE *out;

	if (!path || !model)
		return qrt_fail_null(path ? "model" : "path");
	out = open_memstream(&text, &size);
	if (!out)
		return qrt_fail_memory(BUFSIZ);
	before = enter_c_locale();
	print(out, &model->params);
	leave_c_locale(before);
	failed = ferror(out);

	status = fclose(out) || failed ? qrt_fail_memory(size) : qrt_output_open(&output, path);
	if (!status)
		status = qrt_output_close(&output, qrt_output_write(&output, text, size));
	free(text);
	return status;
}
