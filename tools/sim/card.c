// SPDX-License-Identifier: MIT
/* The card's life cycle, and the registers on the host's side. */
#include <linux/pci_regs.h>
#include <stdlib.h>
#include <string.h>

#include "model.h"

#define ALL_ONES 0xffffffffu

#define ACCESS(name, offset, access, description) [(offset) / 4] = QNPU_ACCESS_##access,
static const uint8_t access_of[QNPU_REGISTERS_END / 4] = { QNPU_REGISTERS(ACCESS) };

void card_lock(struct card *card)
{
	card->lock_waiters++;
	pthread_mutex_lock(&card->lock);
	card->lock_waiters--;
}

void card_unlock(struct card *card)
{
	pthread_mutex_unlock(&card->lock);
}

void card_wait(struct card *card)
{
	pthread_cond_wait(&card->changed, &card->lock);
}

bool card_link_up(const struct card *card)
{
	return card->controls[SIM_ONES_FROM] != 1 && !card->controls[SIM_POWER_OFF];
}

/* Ends DMA at once. The CPU's thread may still be inside a command. */
void card_halt(struct card *card)
{
	card->halted = true;
	pthread_cond_broadcast(&card->changed);
}

static void stop_cpu(struct card *card)
{
	card_halt(card);
	if (!card->cpu_started)
		return;
	card_unlock(card);
	pthread_join(card->cpu, NULL);
	card_lock(card);
	card->cpu_started = false;
}

static void clear_core(struct card *card)
{
	memset(&card->core, 0, sizeof(card->core));
	REG(card, QNPU_REG_ID) = QNPU_ID;
	REG(card, QNPU_REG_HW_VERSION) = QNPU_VERSION(QNPU_HW_MAJOR, QNPU_HW_MINOR);
	REG(card, QNPU_REG_CAPS) = datapath_caps() | QNPU_CAP_MEMORY;
	if (card->controls[SIM_NO_EVENTS])
		REG(card, QNPU_REG_CAPS) &= ~QNPU_CAP_EVENTS;
	REG(card, QNPU_REG_CAPS) &= ~card->controls[SIM_NO_CAPS];
	if (REG(card, QNPU_REG_CAPS) & QNPU_CAP_MEMORY)
		REG(card, QNPU_REG_MEMORY_PAGES) = card->dram_size / QNPU_PAGE_SIZE;
	if (!card->parked)
		dram_lose(card);
	REG(card, QNPU_REG_MEMORY_KEPT) = card->parked;
	REG(card, QNPU_REG_STATE) = QNPU_STATE_READY;
	card->core.state_seen = true;

	plugins_reset(card);
	if (plugin_find(card, QNPU_SIM_WHOLE_CARD)) {
		card->halted = false;
		card->cpu_started = !pthread_create(&card->cpu, NULL, plugin_main, card);
	}
}

void card_reset(struct card *card)
{
	stop_cpu(card);
	clear_core(card);
	card->controls[SIM_RESETS]++;
	if (fault_strikes(card, SIM_FAIL_RESET)) {
		REG(card, QNPU_REG_STATE) = QNPU_STATE_RESETTING;
		card->core.stuck = true;
	}
}

static void boot(struct card *card)
{
	card->controls[SIM_BOOTS]++;
	card->parked = false;
	REG(card, QNPU_REG_MEMORY_KEPT) = 0;
	REG(card, QNPU_REG_STATE) = QNPU_STATE_BOOTING;
	card->halted = false;
	card->core.stuck = fault_strikes(card, SIM_HANG_BOOT);
	if (card->core.stuck)
		return;

	if (!fault_strikes(card, SIM_FAIL_BOOT))
		card->cpu_started = !pthread_create(&card->cpu, NULL, cpu_main, card);
	if (!card->cpu_started)
		card_crash(card, QNPU_CRASH_EXCEPTION, 0, 0);
}

void card_interrupt(struct card *card)
{
	if (fault_strikes(card, SIM_LOSE_IRQ))
		return;
	pci_msix_send(card);
	if (fault_strikes(card, SIM_REPEAT_IRQ))
		pci_msix_send(card);
}

void card_crash(struct card *card, enum qnpu_crash_cause cause, uint32_t pc, uint32_t detail)
{
	if (card->halted)
		return;
	REG(card, QNPU_REG_STATE) = QNPU_STATE_CRASHED;
	REG(card, QNPU_REG_CRASH_CAUSE) = cause;
	REG(card, QNPU_REG_CRASH_PC) = pc;
	REG(card, QNPU_REG_CRASH_DETAIL) = detail;
	dma_write_shared(card, offsetof(struct qnpu_shared, crash_cause),
			 &REG(card, QNPU_REG_CRASH_CAUSE), sizeof(uint32_t));
	card_interrupt(card);
	card_halt(card);
}

/*
 * The first read after a reset or a boot shows it under way, so that a driver has to poll. The
 * next waits for the outcome, so that a busy machine cannot make the driver time out.
 */
static uint32_t read_state(struct card *card)
{
	struct core *core = &card->core;
	uint32_t *state = &REG(card, QNPU_REG_STATE);

	if (!core->state_seen) {
		core->state_seen = true;
		return *state <= QNPU_STATE_READY ? QNPU_STATE_RESETTING : QNPU_STATE_BOOTING;
	}
	while (*state == QNPU_STATE_BOOTING && !core->stuck && !card->halted)
		card_wait(card);
	return *state;
}

static void sample_sensors(struct card *card)
{
	uint64_t now = qrt_now_ns();
	uint64_t busy = card->busy_ns + (card->busy_since_ns ? now - card->busy_since_ns : 0);
	bool loaded = card->busy_since_ns || card->controls[SIM_STALLED];

	REG64(card, QNPU_REG_SERIAL_LO) = card->controls[SIM_SERIAL];
	REG64(card, QNPU_REG_BUSY_LO) = busy / 1000;
	REG64(card, QNPU_REG_IDLE_LO) = (now - card->power_on_ns - busy) / 1000;
	REG(card, QNPU_REG_TEMPERATURE) = card->controls[SIM_TEMPERATURE] ?: loaded ? 58000 : 41000;
	REG(card, QNPU_REG_VOLTAGE) = loaded ? 835 : 850;
	REG(card, QNPU_REG_CURRENT) = loaded ? 14000 : 1800;
}

static bool responds(const struct card *card)
{
	return card_link_up(card) && pci_enabled(card, PCI_COMMAND_MEMORY);
}

static uint32_t read_register(struct card *card, uint32_t offset)
{
	struct plugin *whole = plugin_find(card, QNPU_SIM_WHOLE_CARD);
	bool alive = responds(card);

	card->controls[SIM_READS]++;
	if (card->controls[SIM_ONES_FROM] > 1)
		card->controls[SIM_ONES_FROM]--;
	if (!alive)
		return ALL_ONES;
	if (offset == card->controls[SIM_FALSE_OFFSET] && fault_strikes(card, SIM_FALSE_REGISTER))
		return card->controls[SIM_FALSE_VALUE];
	if (whole) {
		plugin_wake(card);
		return whole->ops->read(whole->self, offset);
	}
	if (offset >= QNPU_REGISTERS_END || !(access_of[offset / 4] & QNPU_ACCESS_RO))
		return 0;
	if (offset == QNPU_REG_STATE)
		return read_state(card);
	sample_sensors(card);
	return REG(card, offset);
}

static void write_control(struct card *card, uint32_t value)
{
	bool parks = value == QNPU_CONTROL_PARK && REG(card, QNPU_REG_CAPS) & QNPU_CAP_MEMORY;

	card->parked |= parks;
	if (value == QNPU_CONTROL_RESET || parks)
		card_reset(card);
	else if (value == QNPU_CONTROL_BOOT && REG(card, QNPU_REG_STATE) == QNPU_STATE_READY)
		boot(card);
	else
		return;
	card->core.state_seen = false;
}

static void write_register(struct card *card, uint32_t offset, uint32_t value)
{
	struct plugin *whole = plugin_find(card, QNPU_SIM_WHOLE_CARD);

	card->controls[SIM_WRITES]++;
	if (!responds(card))
		return;
	if (whole) {
		plugin_wake(card);
		whole->ops->write(whole->self, offset, value);
		return;
	}
	if (offset >= QNPU_REGISTERS_END || !(access_of[offset / 4] & QNPU_ACCESS_WO))
		return;

	switch (offset) {
	case QNPU_REG_CONTROL:
		write_control(card, value);
		break;
	case QNPU_REG_IRQ_TEST:
		card_interrupt(card);
		break;
	case QNPU_REG_DOORBELL:
		card->core.doorbell_rang = true;
		pthread_cond_broadcast(&card->changed);
		/* fallthrough */
	default:
		REG(card, offset) = value;
	}
}

uint32_t card_bar_read(struct card *card, uint32_t offset)
{
	uint32_t value = ALL_ONES;

	card_lock(card);
	if (offset < QNPU_MSIX_TABLE)
		value = read_register(card, offset);
	else if (responds(card))
		value = pci_msix_read(card, offset);
	log_access(card, LOG_BAR_READ, offset, value);
	card_unlock(card);
	return value;
}

void card_bar_write(struct card *card, uint32_t offset, uint32_t value)
{
	card_lock(card);
	log_access(card, LOG_BAR_WRITE, offset, value);
	if (offset < QNPU_MSIX_TABLE)
		write_register(card, offset, value);
	else if (responds(card))
		pci_msix_write(card, offset, value);
	card_unlock(card);
}

void card_bus_reset(struct card *card)
{
	card_lock(card);
	stop_cpu(card);
	card->parked = false;
	clear_core(card);
	pci_reset(card);
	card_unlock(card);
}

struct card *card_create(struct host *host, const uint64_t controls[SIM_CONTROL_COUNT])
{
	struct card *card = aligned_alloc(_Alignof(struct card), sizeof(*card));

	if (!card)
		return NULL;
	memset(card, 0, sizeof(*card));
	memcpy(card->controls, controls, sizeof(card->controls));
	if (!dram_create(card)) {
		free(card);
		return NULL;
	}
	card->host = host;
	pthread_mutex_init(&card->lock, NULL);
	pthread_cond_init(&card->changed, NULL);
	card->power_on_ns = qrt_now_ns();
	plugins_open(card);
	card_bus_reset(card);
	return card;
}

void card_destroy(struct card *card, uint64_t controls[SIM_CONTROL_COUNT])
{
	card_lock(card);
	stop_cpu(card);
	card_unlock(card);
	plugins_close(card);
	dram_destroy(card);
	memcpy(controls, card->controls, sizeof(card->controls));
	pthread_cond_destroy(&card->changed);
	pthread_mutex_destroy(&card->lock);
	free(card);
}
