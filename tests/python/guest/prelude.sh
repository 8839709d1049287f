# shellcheck shell=dash disable=SC2034 # the tests use the variables
# SPDX-License-Identifier: MIT
# What the tests' scripts may use in the guest. conftest.py sets FILES, and reads the @@ marks.
ADDRESS=0000:01:00.0
CARD=/sys/bus/pci/devices/$ADDRESS
DRIVER=/sys/bus/pci/drivers/qnpu
FIRMWARE=/lib/firmware/qnpu/qnpu.bin
MODULES=/lib/modules/$(uname -r)
PARAMETERS=/sys/module/qnpu/parameters
JOB_TIMEOUT=$PARAMETERS/job_timeout_ms

mark() {
	printf '\0@@%s\0' "$*"
	printf '\0@@%s\0' "$*" >&2
}

# Hands the command's output and exit status to the test.
run() {
	mark run
	status=0
	"$@" || status=$?
	mark "end $status"
}

as() {
	user=$1
	shift
	su -p -s /.vm/busybox/sh "$user" -c "$*"
}

# Remembers what it sets, for restore.
fault() {
	qnpu-simctl 0 "$@"
	for setting; do
		case $setting in
		serial=*) echo serial=0x514e505500000001 ;;
		*) echo "${setting%=*}=0" ;;
		esac >>"$TMPDIR/undo"
	done
}

await() {
	for _ in $(seq 600); do
		! test "$@" || return 0
		usleep 50000
	done
	echo "in vain: test $*" >&2
	return 1
}

unbind() {
	echo $ADDRESS >$DRIVER/unbind
}

# The probe may fail.
rebind() {
	[ ! -e $CARD/driver ] || unbind
	echo $ADDRESS 2>/dev/null >$DRIVER/bind || true
	qnpu-vm permit
}

replug() {
	rm -f "$TMPDIR/undo"
	qnpu-vm unplug 0
	qnpu-vm plug 0
}

# Keeps a context open with a job on the card, as the user render, until let_go. Sets $tenant.
hold_a_job() {
	fault hold=1
	su -p -s /.vm/busybox/sh render -c 'exec qrt bench --time 60000 latency' >/dev/null 2>&1 &
	tenant=$!
	until [ "$(qnpu-simctl 0 stalled)" = 1 ]; do usleep 20000; done
}

let_go() {
	qnpu-simctl 0 hold=0
	kill "$tenant" 2>/dev/null || true
	wait
}

# install_module FILE [RELEASE], as DKMS and depmod would.
install_module() {
	folder=/lib/modules/${2:-$(uname -r)}
	mkdir -p "$folder/updates"
	cp "$1" "$folder/updates/qnpu.ko${1##*.ko}"
	echo "updates/qnpu.ko${1##*.ko}: kernel/drm.ko" >"$folder/modules.dep"
}

# Gives the next test one healthy card that stays awake.
restore() {
	if [ -e "$TMPDIR/undo" ]; then
		xargs qnpu-simctl 0 <"$TMPDIR/undo"
		rm "$TMPDIR/undo"
	fi
	rm -rf /lib/modules/* /etc/modprobe.d/* /lib/firmware/updates
	cp /.vm/qnpu.bin $FIRMWARE
	[ -e $DRIVER ] || { insmod "$QNPU_MODULE" && qnpu-vm permit; }
	echo 10000 >$JOB_TIMEOUT
	for other in 1 2 3; do
		[ ! -e "/sys/bus/pci/devices/0000:0$((other + 1)):00.0" ] || qnpu-vm unplug $other
	done
	[ -e $CARD ] || qnpu-vm plug 0
	echo on >$CARD/power/control
	if ! [ -e $CARD/state ] || ! grep -q running $CARD/state; then
		rebind
		echo on >$CARD/power/control
	fi
	if [ -e $CARD/devcoredump ]; then
		echo 1 >$CARD/devcoredump/data
		await ! -e $CARD/devcoredump
	fi
}

# Whatever the host has there stays out of sight.
for folder in /lib/modules /etc/modprobe.d; do
	mkdir -p $folder
	mount -t tmpfs -o mode=755 empty $folder
done
