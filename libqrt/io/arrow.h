/* SPDX-License-Identifier: MIT */
/* Arrow's C data and stream interfaces, whose structs are frozen, and the features in a schema. */
#ifndef QRT_IO_ARROW_H
#define QRT_IO_ARROW_H

#include <qrt/dtype.h>

struct ArrowSchema {
	const char *format, *name, *metadata;
	int64_t flags;
	int64_t n_children;
	struct ArrowSchema **children, *dictionary;
	void (*release)(struct ArrowSchema *schema);
	void *private_data;
};

struct ArrowArray {
	int64_t length, null_count, offset, n_buffers, n_children;
	const void **buffers;
	struct ArrowArray **children, *dictionary;
	void (*release)(struct ArrowArray *array);
	void *private_data;
};

struct ArrowArrayStream {
	int (*get_schema)(struct ArrowArrayStream *stream, struct ArrowSchema *out);
	int (*get_next)(struct ArrowArrayStream *stream, struct ArrowArray *out);
	const char *(*get_last_error)(struct ArrowArrayStream *stream);
	void (*release)(struct ArrowArrayStream *stream);
	void *private_data;
};

enum qrt_column_kind {
	QRT_COLUMN_NUMBER,
	QRT_COLUMN_LIST,
	QRT_COLUMN_LARGE_LIST,
	QRT_COLUMN_FIXED_LIST,
};

struct qrt_column {
	const char *name;
	int64_t child; /* of the stream's arrays; -1 if they are themselves the column */
	enum qrt_column_kind kind;
	enum qrt_dtype dtype; /* of its numbers; 0 for Arrow's null type */
	int64_t list_size; /* of a fixed list */
};

/*
 * Chooses the features: one list, or any number of numbers. @names ends with NULL, or is NULL for
 * all but a pandas index. The caller frees *@columns, whose names point into @schema.
 */
enum qrt_status qrt_arrow_choose(const struct ArrowSchema *schema, const char *const *names,
				 struct qrt_column **columns, size_t *count);

struct qrt_arrow_text {
	const char *at, *end;
};

/* The value of @key in a schema's or a field's @metadata. It is empty if there is none. */
struct qrt_arrow_text qrt_arrow_find_value(const char *metadata, const char *key);

/* What follows the first @word in @text. It is empty if there is none. */
struct qrt_arrow_text qrt_arrow_text_after(struct qrt_arrow_text text, const char *word);

/* Where pandas has listed a table's index columns, in its schema's @metadata. */
struct qrt_arrow_text qrt_arrow_find_indexes(const char *metadata);

/* Whether the column called @name is a pandas index. */
bool qrt_arrow_is_index(struct qrt_arrow_text indexes, const char *name);

#endif /* QRT_IO_ARROW_H */
