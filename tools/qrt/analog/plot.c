// SPDX-License-Identifier: MIT
/* Draws a measurement: three charts, side by side. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/cli.h"
#include "common/file.h"
#include "measure.h"

#define WIDTH 300
#define HEIGHT 220
#define LEFT 75
#define TOP 70
#define PITCH (LEFT + WIDTH + 15)
#define BINS 41

struct axis {
	const char *label;
	double low, high;
};

struct chart {
	FILE *file;
	struct axis x, y;
};

static void put_text(FILE *file, double x, double y, const char *class, const char *text)
{
	fprintf(file, "<text x='%.1f' y='%.1f' class='%s'>", x, y, class);
	for (; *text; text++) {
		if (*text == '<' || *text == '>' || *text == '&')
			fprintf(file, "&#%d;", *text);
		else
			fputc(*text < ' ' || *text > '~' ? '?' : *text, file);
	}
	fputs("</text>\n", file);
}

static double position(const struct axis *axis, double value, int length)
{
	return length * (value - axis->low) / (axis->high - axis->low);
}

static void begin_chart(const struct chart *c, int index, const char *id, const char *title)
{
	char number[32];

	fprintf(c->file, "<g id='%s' transform='translate(%d %d)'>\n", id, LEFT + index * PITCH,
		TOP);
	for (int i = 0; i <= 4; i++) {
		double x = WIDTH * i / 4.0, y = HEIGHT * (4 - i) / 4.0;

		fprintf(c->file, "<path class='grid' d='M%g 0V%dM0 %gH%d'/>\n", x, HEIGHT, y,
			WIDTH);
		snprintf(number, sizeof(number), "%.3g", (c->x.low * (4 - i) + c->x.high * i) / 4);
		put_text(c->file, x, HEIGHT + 16, "middle", number);
		snprintf(number, sizeof(number), "%.3g", (c->y.low * (4 - i) + c->y.high * i) / 4);
		put_text(c->file, -6, y + 4, "end", number);
	}
	put_text(c->file, WIDTH / 2.0, -12, "title middle", title);
	put_text(c->file, WIDTH / 2.0, HEIGHT + 36, "middle", c->x.label);
	fputs("<g transform='rotate(-90)'>", c->file);
	put_text(c->file, -HEIGHT / 2.0, 16 - LEFT, "middle", c->y.label);
	fputs("</g>\n", c->file);
}

static void begin_path(const struct chart *c, const char *class)
{
	fprintf(c->file, "<path class='%s' d='", class);
}

static void put_point(const struct chart *c, bool joined, double x, double y)
{
	fprintf(c->file, "%c%.1f %.1f", joined ? 'L' : 'M', position(&c->x, x, WIDTH),
		HEIGHT - position(&c->y, y, HEIGHT));
}

static void end_path(const struct chart *c)
{
	fputs("'/>\n", c->file);
}

/* The next of 1, 2, 4, 6, 8 times a power of ten, which gives the grid short numbers. */
static double round_up(double value)
{
	double power = value > 0 ? pow(10, floor(log10(value))) : 1;

	return value <= power ? power : 2 * power * ceil(value / power / 2);
}

static void draw_curve(FILE *file, const struct measurement *m)
{
	struct chart c = { file, { "angle / pi", 0, 2 }, { "tcos", 0, 1 } };

	for (int i = 0; i < TCOS_POINTS; i++)
		c.y.high = fmax(c.y.high, fabsf(m->tcos[i]));
	c.y.high = ceil(c.y.high * 5.1) / 5;
	c.y.low = -c.y.high;
	begin_chart(&c, 0, "tcos", "Periodic function, and the cosine (dashed)");
	for (int ideal = 0; ideal < 2; ideal++) {
		begin_path(&c, ideal ? "ideal" : "measured");
		for (int i = 0; i <= TCOS_POINTS; i++) {
			double x = 2.0 * i / TCOS_POINTS;

			put_point(&c, i, x, ideal ? cos(M_PI * x) : m->tcos[i % TCOS_POINTS]);
		}
		end_path(&c);
	}
	fputs("</g>\n", file);
}

static void draw_errors(FILE *file, const struct measurement *m)
{
	double limit = round_up(m->max_error);
	struct chart c = { file,
			   { "exact product / full scale", -1, 1 },
			   { "error / full scale", -limit, limit } };

	begin_chart(&c, 1, "error", "Product error");
	begin_path(&c, "dots");
	for (int n = 0; n < FACTORS * FACTORS; n += 37) {
		double exact = m->u[n / FACTORS] * m->v[n % FACTORS];

		put_point(&c, false, exact, m->products[0][n / FACTORS][n % FACTORS] - exact);
		fputs("h0", file);
	}
	end_path(&c);
	fputs("</g>\n", file);
}

/* The difference of two draws, over the root of 2, is distributed as one draw is. */
static void count_noise(const struct measurement *m, double limit, double shares[BINS])
{
	int count = 0;

	for (int n = 0; n < FACTORS * FACTORS; n++) {
		int row = n / FACTORS, col = n % FACTORS;
		double noise = (m->products[0][row][col] - m->products[1][row][col]) * M_SQRT1_2;

		if (is_noise_sample(m, row, col)) {
			shares[(int)fmin(fmax((noise / limit + 1) * BINS / 2, 0), BINS - 1)]++;
			count++;
		}
	}
	for (int i = 0; i < BINS; i++)
		shares[i] /= count;
}

static void draw_noise(FILE *file, const struct measurement *m)
{
	double sigma = m->params.noise, limit = round_up(4 * sigma), width = 2 * limit / BINS;
	struct chart c = { file, { "noise / full scale", -limit, limit }, { "share", 0, 0 } };
	double shares[BINS] = { 0 };

	count_noise(m, limit, shares);
	for (int i = 0; i < BINS; i++)
		c.y.high = fmax(c.y.high, shares[i]);
	c.y.high = round_up(c.y.high);
	begin_chart(&c, 2, "noise", "Noise, and the fitted normal curve (dashed)");
	begin_path(&c, "measured");
	for (int i = 0; i < 2 * BINS; i++)
		put_point(&c, i, (i + i % 2) * width / 2 - limit, shares[i / 2]);
	end_path(&c);

	begin_path(&c, "ideal");
	for (int i = 0; sigma > 0 && i <= 4 * BINS; i++) {
		double x = i * width / 4 - limit, z = x / sigma;

		put_point(&c, i, x,
			  fmin(exp(-z * z / 2) * width / sigma / sqrt(2 * M_PI), c.y.high));
	}
	end_path(&c);
	fputs("</g>\n", file);
}

int plot_save(const char *path, const char *title, const struct measurement *m)
{
	char *text = NULL;
	size_t size;
	FILE *file = open_memstream(&text, &size);
	int status;

	if (!file)
		return cli_fail(EXIT_FAILURE, "out of memory");
	fprintf(file,
		"<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 %d %d'>\n"
		"<style>\n"
		"text { font: 12px sans-serif; fill: #222 }\n"
		"path { fill: none }\n"
		".title { font-weight: bold } .middle { text-anchor: middle }\n"
		".end { text-anchor: end } .grid { stroke: #ddd }\n"
		".measured { stroke: #1565c0; stroke-width: 1.5 }\n"
		".ideal { stroke: #c62828; stroke-dasharray: 4 3 }\n"
		".dots { stroke: #1565c0; stroke-width: 2; stroke-linecap: round }\n"
		"</style>\n"
		"<rect width='100%%' height='100%%' fill='white'/>\n",
		3 * PITCH + 10, TOP + HEIGHT + 50);
	put_text(file, 3 * PITCH / 2.0, 24, "title middle", title);
	draw_curve(file, m);
	draw_errors(file, m);
	draw_noise(file, m);
	fputs("</svg>\n", file);

	status = fclose(file) ? cli_fail(EXIT_FAILURE, "out of memory") :
				file_save(path, text, size);
	free(text);
	return status;
}
