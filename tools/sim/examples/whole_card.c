// SPDX-License-Identifier: MIT
/*
 * A plug-in that is a whole card, to show the least that the driver needs. It has no CPU: it reads
 * only the firmware's header, serves the ring itself, and leaves arithmetic to libqrt's emulator.
 * Its argument is the number of milliseconds that each reset, boot and job takes.
 */
#include <core/util.h>
#include <qnpu_fw.h>
#include <qnpu_sim.h>
#include <qnpu_validate.h>
#include <qrt/qrt.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REG(card, name) ((card)->regs[QNPU_REG_##name / 4])
#define REG64(card, name) ((uint64_t)REG(card, name##_HI) << 32 | REG(card, name##_LO))

#define ACCESS(name, offset, access, description) [(offset) / 4] = QNPU_ACCESS_##access,
static const uint8_t access_of[QNPU_MSIX_TABLE / 4] = { QNPU_REGISTERS(ACCESS) };

struct card {
	struct qnpu_sim_host *host;
	struct qrt_context *emulator;
	int64_t delay_ns, due_ns;
	uint32_t regs[QNPU_MSIX_TABLE / 4];
};

static void *card_open(struct qnpu_sim_host *host, const char *argument)
{
	struct card *card = calloc(1, sizeof(*card));

	if (!card || qrt_context_open("emu", NULL, &card->emulator)) {
		free(card);
		return NULL;
	}
	card->host = host;
	card->delay_ns = strtoll(argument, NULL, 10) * NSEC_PER_MSEC;
	return card;
}

static void card_close(void *self)
{
	qrt_context_close(((struct card *)self)->emulator);
	free(self);
}

static void card_reset(void *self)
{
	struct card *card = self;

	memset(card->regs, 0, sizeof(card->regs));
	REG(card, ID) = QNPU_ID;
	REG(card, HW_VERSION) = QNPU_VERSION(QNPU_HW_MAJOR, 0);
	REG(card, CAPS) = QNPU_CAP_DMA | QNPU_CAP_BF16 | QNPU_CAP_SF16 | QNPU_CAP_EVENTS |
			  QNPU_CAP_EXACT_COS;
	REG(card, STATE) = QNPU_STATE_READY;
}

static uint32_t card_read(void *self, uint32_t offset)
{
	struct card *card = self;

	REG(card, IDLE_LO) = qrt_now_ns() / 1000;
	return card->regs[offset / 4];
}

static void card_write(void *self, uint32_t offset, uint32_t value)
{
	struct card *card = self;

	card->due_ns = qrt_now_ns() + card->delay_ns;
	if (access_of[offset / 4] == QNPU_ACCESS_RW) {
		card->regs[offset / 4] = value;
	} else if (offset == QNPU_REG_IRQ_TEST) {
		card->host->interrupt(card->host);
	} else if (offset == QNPU_REG_CONTROL && value == QNPU_CONTROL_RESET) {
		card_reset(card);
		REG(card, STATE) = QNPU_STATE_RESETTING;
	} else if (offset == QNPU_REG_CONTROL && value == QNPU_CONTROL_BOOT &&
		   REG(card, STATE) == QNPU_STATE_READY) {
		REG(card, STATE) = QNPU_STATE_BOOTING;
	}
}

static bool fetch(struct card *card, uint64_t address, void *data, size_t size)
{
	return card->host->read_bus(card->host, address, data, size);
}

static bool send(struct card *card, uint64_t address, const void *data, size_t size)
{
	return card->host->write_bus(card->host, address, data, size);
}

static bool boot(struct card *card)
{
	struct qnpu_fw_header header;

	if (!fetch(card, REG64(card, IMAGE), &header, sizeof(header)))
		return false;
	REG(card, FW_INTERFACE) = QNPU_VERSION(QNPU_INTERFACE_MAJOR, 0);
	REG(card, FW_VERSION) = header.version;
	REG(card, MAX_COMMANDS) = QNPU_REF_MAX_COMMANDS;
	REG(card, MAX_SLOTS) = QNPU_REF_MAX_SLOTS;
	REG(card, MAX_WORK_LO) = QNPU_REF_MAX_WORK;
	REG(card, STATE) = QNPU_STATE_RUNNING;
	return true;
}

/* Copies a whole buffer in, or with @write sends out the bytes that differ from the host's. */
static bool move_buffer(struct card *card, const struct qnpu_slot *slot, uint8_t *data, bool write)
{
	for (uint64_t at = 0; at < slot->size; at += QNPU_PAGE_SIZE) {
		size_t size = MIN(slot->size - at, QNPU_PAGE_SIZE);
		uint8_t old[QNPU_PAGE_SIZE];
		uint64_t page = slot->root;

		for (unsigned int level = slot->levels; level--; page &= QNPU_PTE_ADDRESS)
			if (!fetch(card, page + 8 * (at / QNPU_PT_REACH(level) % QNPU_PT_ENTRIES),
				   &page, sizeof(page)) ||
			    !(page & QNPU_PTE_VALID))
				return false;
		if (!fetch(card, page, write ? old : data + at, size))
			return false;
		for (size_t start = 0, end; write && start < size; start = end + 1) {
			for (end = start; end < size && old[end] != data[at + end];)
				end++;
			if (!send(card, page + start, data + at + start, end - start))
				return false;
		}
	}
	return true;
}

static bool compute(struct card *card, const struct qnpu_descriptor *job,
		    struct qnpu_completion *done)
{
	struct qrt_job_result result = { .size = sizeof(result) };
	struct qrt_buffer *buffers[QNPU_REF_MAX_SLOTS] = { 0 };
	struct qnpu_slot slots[QNPU_REF_MAX_SLOTS];
	struct qrt_cmdlist *list = NULL;
	struct qrt_job *running = NULL;
	struct qnpu_cmd cmd;
	uint16_t slot;
	bool ok = job->slot_count <= QNPU_REF_MAX_SLOTS &&
		  fetch(card, job->slots, slots, job->slot_count * sizeof(*slots)) &&
		  !qrt_cmdlist_create(card->emulator, &list);

	for (uint32_t i = 0; ok && i < job->slot_count; i++)
		ok = !qrt_buffer_create(card->emulator, slots[i].size, &buffers[i]) &&
		     !qrt_cmdlist_bind(list, buffers[i], &slot) &&
		     move_buffer(card, &slots[i], qrt_buffer_get_data(buffers[i]), false);
	for (uint32_t i = 0; ok && i < job->command_count; i++)
		ok = fetch(card, job->commands + i * sizeof(cmd), &cmd, sizeof(cmd)) &&
		     !qrt_cmdlist_append(list, &cmd);
	ok = ok && !qrt_cmdlist_submit(list, &running) &&
	     !qrt_job_wait(running, QRT_WAIT_FOREVER, &result);
	for (uint32_t i = 0; ok && i < job->slot_count; i++)
		if (slots[i].flags & QNPU_SLOT_WRITE)
			ok = move_buffer(card, &slots[i], qrt_buffer_get_data(buffers[i]), true);

	memcpy(done->events, result.events, sizeof(done->events));
	qrt_job_release(running);
	qrt_cmdlist_release(list);
	for (size_t i = 0; i < ARRAY_SIZE(buffers); i++)
		qrt_buffer_release(buffers[i]);
	return ok;
}

static bool run_job(struct card *card, uint32_t number)
{
	struct qnpu_completion done = { .command = QNPU_NO_COMMAND, .operand = -1 };
	uint64_t shared = REG64(card, SHARED), entry = number % QNPU_RING_ENTRIES;
	uint64_t to = shared + offsetof(struct qnpu_shared, completions) + entry * sizeof(done);
	size_t body = offsetof(struct qnpu_completion, sequence);
	struct qnpu_descriptor job;

	if (!fetch(card, shared + entry * sizeof(job), &job, sizeof(job)))
		return false;
	done.tag = job.tag;
	done.fault = compute(card, &job, &done) ? QNPU_FAULT_NONE : QNPU_FAULT_UNIT;
	if (!send(card, to, &done, body) || !send(card, to + body, &number, sizeof(number)))
		return false;
	card->host->interrupt(card->host);
	return true;
}

static bool card_step(void *self)
{
	struct card *card = self;
	uint32_t state = REG(card, STATE);

	if (state != QNPU_STATE_RESETTING && state != QNPU_STATE_BOOTING &&
	    (state != QNPU_STATE_RUNNING || REG(card, FW_JOB) == REG(card, DOORBELL)))
		return false;

	if (qrt_now_ns() < card->due_ns) {
		usleep(1000);
	} else if (state == QNPU_STATE_RESETTING) {
		REG(card, STATE) = QNPU_STATE_READY;
	} else if (state == QNPU_STATE_BOOTING ? !boot(card) :
						 !run_job(card, ++REG(card, FW_JOB))) {
		REG(card, STATE) = QNPU_STATE_CRASHED;
		REG(card, CRASH_CAUSE) = QNPU_CRASH_BUS;
	}
	return true;
}

const struct qnpu_sim_plugin qnpu_sim_plugin = {
	.version = QNPU_SIM_VERSION,
	.unit = QNPU_SIM_WHOLE_CARD,
	.open = card_open,
	.close = card_close,
	.reset = card_reset,
	.read = card_read,
	.write = card_write,
	.step = card_step,
};
