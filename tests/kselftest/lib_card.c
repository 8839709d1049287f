// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>

#include "lib.h"

/* So long that no job times out unless a test wants it to. */
#define PATIENT_MS 600000

const char *card_address(int card)
{
	return text("0000:%02x:00.0", SIM_BUS(card));
}

const char *card_file(int card, const char *name)
{
	return text("/sys/bus/pci/devices/%s/%s", card_address(card), name);
}

const char *card_debug_file(int card, const char *name)
{
	return text(DEBUGFS "accel/%s/%s", card_address(card), name);
}

const char *card_node(int card)
{
	const char *path = first_match(card_file(card, "accel/accel*"));

	return path ? text("/dev/accel%s", strrchr(path, '/')) : NULL;
}

int card_open(int card)
{
	const char *node = card_node(card);
	int fd = node ? open(node, O_RDWR | O_CLOEXEC) : -1;

	require(fd >= 0);
	return fd;
}

/* The driver goes by the effective user, and the node's permissions by the file system's. */
int card_open_as(int card, uid_t user)
{
	int fd;

	require(!seteuid(user));
	setfsuid(0);
	fd = card_open(card);
	require(!seteuid(0));
	return fd;
}

int card_bind(int card)
{
	return write_text(DRIVER "bind", card_address(card));
}

int card_bind_with(int card, const void *firmware, size_t size)
{
	int error;

	require(!rename(FIRMWARE, FIRMWARE ".away"));
	write_bytes(FIRMWARE, firmware, size);
	error = card_bind(card);
	require(!rename(FIRMWARE ".away", FIRMWARE));
	return error;
}

void card_unbind(int card)
{
	require(!write_text(DRIVER "unbind", card_address(card)));
}

void card_slot(int card, const char *verb)
{
	pid_t child = spawn();

	if (!child) {
		execlp("qnpu-vm", "qnpu-vm", verb, text("%d", card), NULL);
		_exit(1);
	}
	require(succeeded(child));
}

long long card_buffers(int card)
{
	return read_number(card_debug_file(card, "buffers"));
}

static int open_config(int card)
{
	int config = open(card_file(card, "config"), O_RDWR);

	require(config >= 0);
	return config;
}

void card_set(int card, enum sim_control control, uint64_t value)
{
	int config = open_config(card);

	require(sim_set(config, control, value));
	close(config);
}

uint64_t card_get(int card, enum sim_control control)
{
	int config = open_config(card);
	uint64_t value = 0;

	require(sim_get(config, control, &value));
	close(config);
	return value;
}

/* Once; @where is SIM_FALSE_COMPLETION, SIM_FALSE_REGISTER or SIM_POKE. */
void card_lie(int card, enum sim_control where, size_t offset, uint32_t value)
{
	card_set(card, SIM_FALSE_OFFSET, offset);
	card_set(card, SIM_FALSE_VALUE, value);
	card_set(card, where, 1);
}

const char *card_sensor(int card, const char *name)
{
	const char *path = first_match(card_file(card, text("hwmon/hwmon*/%s", name)));

	require(path);
	return path;
}

uint32_t card_register(int card, uint32_t offset)
{
	int fd = open(card_debug_file(card, "registers"), O_RDONLY);
	uint32_t value;

	require(pread(fd, &value, sizeof(value), offset) == sizeof(value));
	close(fd);
	return value;
}

bool card_says(int card, const char *name, const char *start)
{
	return !strncmp(read_text(card_file(card, name)), start, strlen(start));
}

/* An older module, which some tests are also run against, lacks some of them. */
void set_parameter(const char *name, int value)
{
	int error = write_text(text(PARAMETERS "%s", name), text("%d", value));

	require(!error || error == ENOENT);
}

/* Zero restores the tests' default. */
void set_job_timeout(int ms)
{
	set_parameter("job_timeout_ms", ms ?: PATIENT_MS);
}

void be_patient(void)
{
	set_job_timeout(0);
	/* The simulator answers a poll only when it knows the outcome, so these can be short. */
	set_parameter("reset_timeout_ms", 50);
	set_parameter("boot_timeout_ms", 50);
	for (int card = 0; card < CARDS; card++)
		require(!write_text(card_file(card, "power/autosuspend_delay_ms"),
				    text("%d", PATIENT_MS)));
}

void module_load(void)
{
	const char *path = getenv("QNPU_MODULE");
	int fd = path ? open(path, O_RDONLY) : -1;

	require(fd >= 0 && !syscall(SYS_finit_module, fd, "", 0));
	close(fd);
}

/* The last job may hold the module for a moment after its file has closed. */
void module_unload(void)
{
	await(read_number("/sys/module/qnpu/refcnt") == 0);
	require(!syscall(SYS_delete_module, "qnpu", O_NONBLOCK));
}

static void restore_card(int card)
{
	static const enum sim_control faults[] = {
		SIM_SKIP,
		SIM_HANG,
		SIM_CRASH,
		SIM_BUS_ERROR,
		SIM_FALSE_REGISTER,
		SIM_ONES_FROM,
		SIM_FALSE_COMPLETION,
		SIM_INVENT_COMPLETION,
		SIM_LOSE_IRQ,
		SIM_REPEAT_IRQ,
		SIM_LOSE_COMPLETION,
		SIM_REPEAT_COMPLETION,
		SIM_FAIL_RESET,
		SIM_FAIL_BOOT,
		SIM_HANG_BOOT,
		SIM_NO_EVENTS,
		SIM_LOSE_MEMORY,
		SIM_HOLD,
	};
	const char *critical;
	int config;

	if (!exists(card_file(card, "config")))
		card_slot(card, "plug");
	config = open_config(card);
	for (size_t i = 0; i < sizeof(faults) / sizeof(*faults); i++)
		require(sim_set(config, faults[i], 0));
	close(config);

	if (!exists(card_file(card, "driver")))
		require(!card_bind(card));
	if (card_says(card, "state", "failed"))
		require(!write_text(card_file(card, "reset_card"), "1"));
	critical = first_match(card_file(card, "hwmon/*/temp1_crit"));
	require(!critical || !write_text(critical, "100000"));
}

void restore_machine(void)
{
	if (!exists(DRIVER))
		module_load();
	set_job_timeout(0);
	set_parameter("client_memory_mb", 0);
	set_parameter("user_memory_mb", 0);
	set_parameter("hang_limit", 0);
	for (int card = 0; card < CARDS; card++)
		restore_card(card);
}
