# SPDX-License-Identifier: MIT
# Usage: awk -f man-page.awk [-v name=FUNCTION -v version=VERSION] HEADER
# Prints the manual page of one function of a public header, or with no name, lists the functions.
# It is POSIX awk, so that installing needs no Python.
#
# The comment above a function is its description, and the first sentence of that is its summary.
# A function that directly follows another shares its comment. A comment that stands alone applies
# to the functions after it, up to the next such comment. The header's first comment applies to all.

# Sets each match of the pattern in a font, and drops that many characters from its two ends.
function mark(text, pattern, font, trim_left, trim_right,    done, word) {
	while (match(text, pattern)) {
		word = substr(text, RSTART + trim_left, RLENGTH - trim_left - trim_right)
		done = done substr(text, 1, RSTART - 1) "\\f" font word "\\fR"
		text = substr(text, RSTART + RLENGTH)
	}
	return done text
}

# One line, with nothing left in it that roff would act on.
function escape(line) {
	gsub(/\\/, "&e", line)
	gsub(/-/, "\\-", line)
	gsub(/\t/, "    ", line)
	return (line ~ /^[.']/ ? "\\&" : "") line
}

# A comment as paragraphs. A line that begins with a tab is a formula, and keeps its layout.
function prose(comment,    count, lines, i, line) {
	count = split(comment, lines, "\n")
	if (count)
		print ".PP"
	for (i = 1; i < count; i++) {
		line = mark(escape(lines[i]), "@[a-z_0-9]+", "I", 1, 0)
		line = mark(mark(line, "`[^`]+`", "I", 1, 1), "(qrt|QRT)_[A-Za-z_0-9]+", "B", 0, 0)
		print line == "" ? ".PP" : lines[i] ~ /^\t/ ? ".EX\n" line "\n.EE" : line
	}
}

function verbatim(code,    count, lines, i) {
	print ".EX"
	count = split(code, lines, "\n")
	for (i = 1; i < count; i++)
		print escape(lines[i])
	print ".EE"
}

function summary(comment) {
	gsub(/[\n\t]+/, " ", comment)
	gsub(/[@`]/, "", comment)
	sub(/[.:;] .*/, "", comment)
	if (comment ~ /^[A-Z][a-z ]/)
		comment = tolower(substr(comment, 1, 1)) substr(comment, 2)
	return escape(comment)
}

# Prints the prototype on one line, which roff may break only between parameters.
function synopsis(code) {
	sub(/^QRT_API[ \n]/, "", code)
	gsub(/[ \t\n]+/, "~", code)
	sub(/~$/, "", code)
	gsub(/,~/, ", ", code)
	gsub(/~/, "\\ ", code)
	print ".in +4n\n.ti -4n\n" mark(code, name "\\(", "B", 0, 0) "\n.in"
}

# Whether the text names what an item defines, in full or as a prefix, such as QRT_CAP_*.
function mentions(text, item,    count, words, i, word) {
	count = split(text, words, /[^A-Za-z_0-9*]+/)
	for (i = 1; i <= count; i++) {
		word = words[i] ~ /^QRT_.*_\*$/ ? substr(words[i], 1, length(words[i]) - 1) : words[i] " "
		if (index(defines[item] " ", " " word))
			return 1
	}
	return 0
}

# The types and macros of this header that the text mentions, and those that they mention.
function definitions(text,    item, shown, more, heading) {
	do {
		more = 0
		for (item = 1; item <= items; item++) {
			if (defines[item] != "" && !(item in shown) && mentions(text, item)) {
				shown[item] = more = 1
				text = text " " comments[item] " " codes[item]
			}
		}
	} while (more)
	for (item = 1; item <= items; item++) {
		if (item in shown && (comments[item] != "" || codes[item] !~ /^struct [a-z_]+;\n$/)) {
			if (!heading++)
				print ".SH DEFINITIONS"
			prose(comments[item])
			if (comments[item] != "" || codes[item] !~ /^#/ || codes[item - 1] !~ /^#/)
				print ".PP"
			verbatim(codes[item])
		}
	}
}

function see_also(text,    word, seen) {
	print ".SH SEE ALSO"
	seen[name]
	while (match(text, /qrt_[a-z_0-9]+\(\)/)) {
		word = substr(text, RSTART, RLENGTH - 2)
		text = substr(text, RSTART + RLENGTH)
		if (!(word in seen))
			print ".BR " word " (3),"
		seen[word]
	}
	print ".BR libqrt (3)"
}

function page(item,    header, text) {
	header = FILENAME
	sub(/.*\//, "", header)
	text = comments[item] " " groups[item]
	print ".\\\" Generated from <qrt/" header ">."
	print ".TH " toupper(name) " 3 \"\" \"qrt " version "\"\n.nr HY 0\n.nh\n.ad l"
	print ".SH NAME\n" name " \\- " summary(comments[item])
	print ".SH SYNOPSIS\n.B #include <qrt/" header ">\n.PP"
	synopsis(codes[item])
	print ".SH DESCRIPTION"
	prose(comments[item])
	prose(groups[item])
	definitions(text " " codes[item])
	if (codes[item] ~ /^QRT_API enum qrt_status[ \n]/) {
		print ".SH RETURN VALUE"
		prose("QRT_OK, or another status if it fails, which qrt_error_message() explains.\n")
		text = text " qrt_error_message()"
	}
	print ".SH NOTES"
	prose(introduction)
	see_also(text)
}

# Ends a declaration or a macro: an item.
function end_item(    words) {
	codes[++items] = code
	comments[items] = comment
	groups[items] = group
	if (code ~ /^QRT_API/ && match(code, /[a-z_0-9]+\(/)) {
		functions[substr(code, RSTART, RLENGTH - 1)] = items
		if (name == "")
			print substr(code, RSTART, RLENGTH - 1)
	} else {
		split(code, words, /[^A-Za-z_0-9]+/)
		defines[items] = " " words[code ~ /^#/ ? 3 : 2]
		comment = ""
	}
	code = ""
}

/SPDX-License-Identifier/ {
	next
}

code == "" && /^\/\*/ {
	in_comment = 1
	comment = ""
}

in_comment {
	in_comment = !/\*\/$/
	if (!/^(\/\*| \*\/)$/) {
		sub(/ \*\/$/, "")
		sub(/^(\/\*| \*) ?/, "")
		comment = comment $0 "\n"
	}
	if (!in_comment && introduction == "") {
		introduction = comment
		comment = ""
	}
	stands_alone = 1
	next
}

code == "" && (!NF || /^#/ && !/^#define [A-Z_0-9]+[ (]/) {
	if (stands_alone)
		group = comment
	comment = ""
	stands_alone = 0
	next
}

{
	stands_alone = 0
	code = code $0 "\n"
	depth += gsub(/[{]/, "") - gsub(/[}]/, "")
	if (code ~ /^#/ ? !/\\$/ : !depth && /;/)
		end_item()
}

END {
	if (name in functions)
		page(functions[name])
	else if (name != "")
		exit 1
}
