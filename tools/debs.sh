# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Unpacks Debian packages into a cache, with no root and no installation. Sourced with one
# argument: the name of the caller's part of the cache.

cache=$(realpath -m "${QRT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/qrt}/$1")
apt_options=()

fail() {
	echo "${0##*/}: $*" >&2
	exit 1
}

# cached NAME COMMAND...: unless $cache/NAME is complete, runs COMMAND in it, empty, under a lock.
cached() {
	local dir=$cache/$1
	shift
	[[ ! -e $dir/.complete ]] || return 0
	mkdir -p "$cache"
	(
		flock 9
		[[ ! -e $dir/.complete ]] || exit 0
		rm -rf "$dir"
		mkdir "$dir"
		cd "$dir" || exit
		"$@"
		touch .complete
	) 9>"$dir.lock" >&2 </dev/null
}

# The system's package lists may be stale and only root can refresh them, so apt gets its own.
own_apt() {
	"$1" -o Dir::State::Lists="$PWD/apt/lists" -o Dir::Cache="$PWD/apt" \
		-o APT::Sandbox::User="$(id -un)" "${apt_options[@]}" "${@:2}"
}

refresh_lists() {
	command -v apt-get >/dev/null || fail "fetching Debian's packages needs apt-get"
	mkdir -p apt/lists/partial
	own_apt apt-get -qq update || echo "${0##*/}: some package lists could not be fetched"
}

unpack() {
	echo "${0##*/}: fetching $*"
	own_apt apt-get -qq download "$@" || fail "cannot download $*"
	for deb in ./*.deb; do
		dpkg-deb -x "$deb" .
	done
	rm -rf ./*.deb apt
}
