// SPDX-License-Identifier: MIT
/* Why the module is not loaded. */
#include <glob.h>
#include <libkmod.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "doctor.h"

#define MODULES "/lib/modules/"

struct module_file {
	char path[PATH_MAX];
	char release[256]; /* of the kernel that it was built for; "" if unreadable */
	char signer[256]; /* "" if unsigned */
	bool blacklisted;
};

/* Looks in depmod's list, as modprobe does; each line starts with a module's path and a colon. */
static bool find_listed(const char *release, char path[PATH_MAX])
{
	const char *wanted = QNPU_DRIVER_NAME ".ko";
	bool found = false;
	char *line = NULL;
	size_t size = 0;
	FILE *list;

	snprintf(path, PATH_MAX, MODULES "%s/modules.dep", release);
	list = fopen(path, "re");
	while (list && !found && getline(&line, &size, list) > 0) {
		line[strcspn(line, ":")] = '\0';
		found = !strncmp(basename(line), wanted, strlen(wanted));
	}
	if (found)
		snprintf(path, PATH_MAX, MODULES "%s/%s", release, line);
	free(line);
	if (list)
		fclose(list);
	return found;
}

static bool find_other_kernel(char release[NAME_MAX + 1])
{
	char path[PATH_MAX];
	bool found = false;
	glob_t kernels;

	if (glob(MODULES "*", 0, NULL, &kernels))
		return false;
	for (size_t i = 0; i < kernels.gl_pathc && !found; i++) {
		snprintf(release, NAME_MAX + 1, "%s", basename(kernels.gl_pathv[i]));
		found = find_listed(release, path);
	}
	globfree(&kernels);
	return found;
}

static bool is_blacklisted(const struct kmod_ctx *kmod)
{
	struct kmod_config_iter *entry = kmod_config_get_blacklists(kmod);
	bool found = false;

	while (entry && !found && kmod_config_iter_next(entry))
		found = !strcmp(kmod_config_iter_get_key(entry), QNPU_DRIVER_NAME);
	if (entry)
		kmod_config_iter_free_iter(entry);
	return found;
}

static void inspect(struct module_file *file)
{
	struct kmod_list *fields = NULL, *field;
	struct kmod_ctx *kmod = kmod_new(NULL, NULL);
	struct kmod_module *module = NULL;

	if (!kmod)
		return;
	kmod_set_log_priority(kmod, 0);
	file->blacklisted = is_blacklisted(kmod);
	if (!kmod_module_new_from_path(kmod, file->path, &module))
		kmod_module_get_info(module, &fields);
	for (field = fields; field; field = kmod_list_next(fields, field)) {
		const char *key = kmod_module_info_get_key(field);
		const char *value = kmod_module_info_get_value(field);

		if (!strcmp(key, "vermagic"))
			snprintf(file->release, sizeof(file->release), "%.*s",
				 (int)strcspn(value, " "), value);
		else if (!strcmp(key, "signer"))
			snprintf(file->signer, sizeof(file->signer), "%s", *value ? value : "?");
	}
	kmod_module_info_free_list(fields);
	kmod_module_unref(module);
	kmod_unref(kmod);
}

/* Secure Boot shows as one or the other, depending on the distribution. */
static bool signatures_are_enforced(void)
{
	char enforce[8], lockdown[128];

	sysfs_read(enforce, sizeof(enforce), "/sys/module/module/parameters/sig_enforce");
	sysfs_read(lockdown, sizeof(lockdown), "/sys/kernel/security/lockdown");
	return *enforce == 'Y' || (*lockdown && !strstr(lockdown, "[none]"));
}

/* Only root sees the kernel's keys; to others no key is known to be missing. */
static bool key_is_missing(const char *signer)
{
	static char keys[1 << 18];

	sysfs_read(keys, sizeof(keys), "/proc/keys");
	return strstr(keys, ".builtin_trusted_keys") && strcmp(signer, "?") &&
	       !strstr(keys, signer);
}

static void examine_file(struct finding *f, struct module_file *file, const char *release)
{
	bool enforced = signatures_are_enforced();

	inspect(file);
	if (!*file->release) {
		finding_fail(f, "module-damaged", "%s is not a readable module", file->path);
		finding_advise(f, "reinstall qnpu-dkms");
	} else if (strcmp(file->release, release)) {
		finding_fail(f, "module-other-kernel", "%s was built for Linux %s, not for %s",
			     file->path, file->release, release);
		finding_advise(f,
			       "remove it, install this kernel's headers, and 'dkms autoinstall'");
	} else if (enforced && !*file->signer) {
		finding_fail(f, "module-unsigned",
			     "%s is unsigned, and this kernel (Secure Boot) refuses such modules",
			     file->path);
		finding_advise(
			f,
			"sign it, as DKMS does, and enrol the key: 'mokutil --import /var/lib/dkms/mok.pub', then reboot");
	} else if (enforced && key_is_missing(file->signer)) {
		finding_fail(f, "module-untrusted",
			     "%s is signed by '%s', whom this kernel (Secure Boot) does not trust",
			     file->path, file->signer);
		finding_advise(
			f, "enrol the key: 'mokutil --import /var/lib/dkms/mok.pub', then reboot");
	} else if (file->blacklisted) {
		finding_fail(f, "module-blacklisted", "qnpu is blacklisted, and so was not loaded");
		finding_advise(
			f,
			"take it out of /etc/modprobe.d or the kernel's command line, and 'modprobe qnpu'");
	} else {
		finding_fail(f, "module-not-loaded", "%s is installed, but not loaded", file->path);
		finding_advise(f, "run 'modprobe qnpu'%s",
			       enforced && geteuid() ?
				       "; as root, 'qrt doctor' also checks its signature's key" :
				       "");
	}
}

void examine_module(struct finding *f, const struct card *card)
{
	struct module_file file = { 0 };
	char other[NAME_MAX + 1];
	struct utsname system;

	(void)card;
	uname(&system);
	if (!access(DRIVER_PATH, F_OK)) {
		finding_pass(f, "loaded in Linux %s", system.release);
	} else if (find_listed(system.release, file.path)) {
		examine_file(f, &file, system.release);
	} else if (find_other_kernel(other)) {
		finding_fail(f, "module-other-kernel", "qnpu is built for Linux %s, but not for %s",
			     other, system.release);
		finding_advise(f, "install this kernel's headers, and run 'dkms autoinstall'");
	} else {
		finding_fail(f, "module-missing", "qnpu is not installed for Linux %s",
			     system.release);
		finding_advise(
			f,
			"install qnpu-dkms, which needs Linux 6.12 or later; after copying the module by hand, run 'depmod'");
	}
}
