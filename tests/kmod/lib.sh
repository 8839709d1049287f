# shellcheck shell=bash
# SPDX-License-Identifier: MIT
# What the scripts here share. They run from the top of the tree.
set -u -o pipefail

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
passed=0 failed=0

# expect NAME ok|fails TEXT COMMAND...: the command must end that way, and print the text.
expect() {
	local name=$1 wanted=$2 text=$3 outcome=ok output

	output=$("${@:4}" 2>&1) || outcome=fails
	if [[ $outcome == "$wanted" && $output == *"$text"* ]]; then
		passed=$((passed + 1))
	else
		printf '%s\n' "$output" "not ok: $name (wanted: $wanted, '$text')"
		failed=$((failed + 1))
	fi
}

finish() {
	echo "$passed passed, $failed failed"
	((failed == 0))
}
