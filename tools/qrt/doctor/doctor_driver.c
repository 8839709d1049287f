// SPDX-License-Identifier: MIT
/* The links from the loaded module to a program's first job. */
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/firmware.h"
#include "common/job.h"
#include "doctor.h"

/* The kernel's own default. */
#define ENOUGH_MEMLOCK (8 << 20)

/* For a driver that shows no limits of its own. */
#define WARM_CELSIUS 85
#define HOT_CELSIUS 100

static bool has_cause(const char *failure, const char *cause)
{
	return !strncmp(failure, cause, strlen(cause));
}

static void compare_versions(struct finding *f, const struct card *card, const char *path,
			     uint32_t version)
{
	char on_disk[32], running[32];
	int order = 0;

	snprintf(on_disk, sizeof(on_disk), FW_VERSION_FORMAT, FW_VERSION_PARTS(version));
	if (card_is_bound(card) &&
	    !sysfs_read(running, sizeof(running), "%s/firmware_version", card->path))
		order = strverscmp(on_disk, running);
	if (order > 0)
		finding_warn(f, "firmware-newer", "%s is %s, but the card still runs %s", path,
			     on_disk, running);
	else if (order < 0)
		finding_warn(f, "firmware-older", "%s is only %s, and the card runs %s", path,
			     on_disk, running);
	else
		finding_pass(f, "%s, version %s", path, on_disk);
	if (order)
		finding_advise(f, "'qrt reset --reload --if-idle -d %s' loads the file",
			       card->address);
}

/* A running card has its own copy, so a bad file is only trouble to come. */
void examine_firmware(struct finding *f, const struct card *card)
{
	__typeof__(finding_fail) *blame = card_is_bound(card) ? finding_warn : finding_fail;
	char path[PATH_MAX], failure[FAILURE_SIZE];
	struct qnpu_fw_header header;
	enum qnpu_fw_error error;
	struct qrt_input file;

	card_failure(card, failure);
	if (!firmware_find(path)) {
		blame(f, "firmware-missing", QNPU_FW_NAME " is not under /lib/firmware");
	} else if (firmware_is_compressed(path) || qrt_file_load(&file, path)) {
		if (has_cause(failure, "firmware-invalid"))
			blame(f, "firmware-invalid", "the driver says: %s", failure);
		else
			finding_pass(f, "%s, which is left to the driver to check", path);
	} else {
		error = qnpu_fw_parse(file.data, file.size, &header);
		qrt_input_close(&file);
		if (error == QNPU_FW_BAD_FORMAT || error == QNPU_FW_BAD_HARDWARE ||
		    error == QNPU_FW_BAD_INTERFACE)
			blame(f, "firmware-incompatible", "%s: %s", path,
			      qnpu_fw_error_text(error));
		else if (error)
			blame(f, "firmware-invalid", "%s: %s", path, qnpu_fw_error_text(error));
		else
			compare_versions(f, card, path, header.version);
	}
	if (f->cause && !*f->remedy)
		finding_advise(f, "install the firmware that goes with this driver%s",
			       card_is_bound(card) ? " before the next boot" :
						     ", then 'qrt reset --reload'");
}

static void explain_failure(struct finding *f, const struct card *card, const char *failure)
{
	static const struct {
		const char *prefix, *cause, *remedy;
	} causes[] = {
		{ "firmware-", "firmware-not-loaded",
		  "the file has changed since, or the initramfs lacks it: update the initramfs" },
		{ "no-response", "no-response", "power-cycle the slot" },
		/* Hardware of another kind or version would give some other number than 0. */
		{ "unsupported: identity 0x0,", "bar-decoding",
		  "ID reads 0, so suspect the board's BAR decoding, its clock or its reset; try 'qrt regs ID SCRATCH=1 SCRATCH'" },
		{ "unsupported", "card-unsupported",
		  "install a driver for this version of the card" },
		{ "reset", "reset-failed", "try 'qrt reset --pci', or power-cycle the slot" },
		{ "boot", "boot-failed",
		  "'qrt dump' has the registers and the log; check that the firmware was built for this board" },
		{ "", "probe-failed", "mend what the kernel's log shows" },
	};
	size_t i = 0;

	while (!has_cause(failure, causes[i].prefix))
		i++;
	finding_fail(f, causes[i].cause, "the driver %s: %s",
		     card_is_bound(card) ? "has given the card up" : "could not start the card",
		     failure);
	finding_advise(f, "%s; then 'qrt reset --reload -d %s'", causes[i].remedy, card->name);
}

void examine_driver(struct finding *f, const struct card *card)
{
	char failure[FAILURE_SIZE], version[32], dump[PATH_MAX];

	card_failure(card, failure);
	sysfs_read(version, sizeof(version), "%s/firmware_version", card->path);
	if (*card->driver && !card_is_bound(card)) {
		finding_fail(f, "other-driver", "the card is bound to %s", card->driver);
		finding_advise(
			f,
			"unbind it, clear %s/driver_override, and run 'qrt reset --reload -d %s'",
			card->path, card->name);
	} else if (*failure) {
		explain_failure(f, card, failure);
	} else if (!card_is_bound(card)) {
		finding_fail(f, "unbound", "the driver is not bound to the card");
		finding_advise(f, "run 'qrt reset --reload -d %s'", card->name);
	} else if (card_find_dump(card, dump)) {
		finding_warn(f, "recent-fault", "the card hung or crashed lately, and was reset");
		finding_advise(f, "as root, 'qrt dump -d %s' shows what it was doing", card->name);
	} else {
		finding_pass(f, "bound, with firmware %s %s", version, card_state(card));
	}
}

static double limit(const struct card *card, const char *name, double usual)
{
	double celsius = card_sensor(card, name);

	return isnan(celsius) ? usual : celsius;
}

void examine_thermal(struct finding *f, const struct card *card)
{
	double now = card_sensor(card, "temp1_input");
	double warm = limit(card, "temp1_max", WARM_CELSIUS);
	double hot = limit(card, "temp1_crit", HOT_CELSIUS);
	char path[PATH_MAX];

	if (sysfs_find(path, "%s/hwmon", card->path))
		finding_pass(f, "not checked, since this kernel has no hwmon");
	else if (isnan(now))
		finding_warn(f, "sensor-failed", "the temperature cannot be read");
	else if (now >= hot)
		finding_fail(f, "too-hot", "the die is at %g C, and the limit is %g C", now, hot);
	else if (now >= warm)
		finding_warn(f, "warm", "the die is at %g C, and should stay below %g C", now,
			     warm);
	else
		finding_pass(f, "%g C", now);
	if (f->cause)
		finding_advise(f, isnan(now) ? "as root, run 'qrt selftest'" :
					       "check the fans, the airflow and the heat sink");
}

static bool chooses_a_card(const char *name)
{
	struct bus bus;
	bool found;

	bus_scan(&bus);
	found = !strcmp(name, "auto") || bus_keep(&bus, name);
	bus_close(&bus);
	return found;
}

static void explain_denial(struct finding *f, const char *node, const struct stat *info)
{
	const struct group *group = getgrgid(info->st_gid);

	finding_fail(f, "no-permission", "this user may not open %s (group %s, mode %04o)", node,
		     group ? group->gr_name : "unknown", info->st_mode & 07777);
	if (group && info->st_gid && (info->st_mode & 060) == 060)
		finding_advise(f, "run 'usermod -aG %s USER' as root, and log in again",
			       group->gr_name);
	else
		finding_advise(
			f,
			"install the udev rule 60-qnpu.rules, and run 'udevadm trigger -s accel'");
}

void examine_node(struct finding *f, const struct card *card)
{
	char path[PATH_MAX], node[PATH_MAX];
	struct stat info;
	int fd, error;

	sysfs_find(path, "%s/accel/accel*", card->path);
	snprintf(node, sizeof(node), "/dev/accel/%.32s", *path ? basename(path) : "accelN");
	fd = open(node, O_RDWR | O_CLOEXEC);
	error = errno;
	if (fd >= 0) {
		finding_pass(f, "%s opens", node);
		close(fd);
	} else if (error == EACCES && !stat(node, &info)) {
		explain_denial(f, node, &info);
	} else {
		finding_fail(f, "no-node", "cannot open %s: %s", node, strerror(error));
		finding_advise(
			f,
			"give a container the device ('qrt cdi'); on a host, check that devtmpfs is mounted");
	}
}

static bool may_lock_any_amount(void)
{
	char status[8192];
	const char *caps;

	sysfs_read(status, sizeof(status), "/proc/self/status");
	caps = sysfs_field(status, "CapEff:");
	return caps && strtoull(caps, NULL, 16) >> CAP_IPC_LOCK & 1;
}

void examine_memlock(struct finding *f, const struct card *card)
{
	struct rlimit limit;

	(void)card;
	getrlimit(RLIMIT_MEMLOCK, &limit);
	if (limit.rlim_cur == RLIM_INFINITY || may_lock_any_amount()) {
		finding_pass(f, "no limit");
	} else if (limit.rlim_cur >= ENOUGH_MEMLOCK) {
		finding_pass(f, "%llu MiB; a program's own arrays are copied beyond that",
			     (unsigned long long)limit.rlim_cur >> 20);
	} else {
		finding_warn(f, "memlock-low",
			     "only %llu KiB may be locked, so a program's own arrays get copied",
			     (unsigned long long)limit.rlim_cur >> 10);
		finding_advise(
			f,
			"raise memlock in /etc/security/limits.conf, or LimitMEMLOCK= for a service");
	}
}

static void run_job(struct finding *f, struct qrt_context *context)
{
	const char *name = qrt_context_get_name(context), *chosen = getenv("QRT_DEVICE");
	struct job job;
	const uint16_t *result = job_begin_tiny(&job, context, 0x5aa5);

	if (job_run(&job) || *result != 0x5aa5) {
		finding_fail(f, "job-failed", "%s",
			     job.status ? qrt_error_message() : "a job gave the wrong result");
		finding_advise(f, "as root, 'qrt selftest -d %s' narrows it down", name);
	} else if (chosen && *chosen && !chooses_a_card(chosen)) {
		finding_warn(f, "card-not-chosen", "a job ran, but QRT_DEVICE is '%s'", chosen);
		finding_advise(f, "unset it, so that programs use the card");
	} else {
		finding_pass(f, "a job ran");
	}
	job_end(&job);
}

void examine_job(struct finding *f, const struct card *card)
{
	struct qrt_context *context = NULL;

	if (qrt_context_open(card->address, NULL, &context)) {
		finding_fail(f, "runtime", "%s", qrt_error_message());
		finding_advise(
			f, "every program that uses libqrt meets this error; mend what it names");
		return;
	}
	run_job(f, context);
	qrt_context_close(context);
}
