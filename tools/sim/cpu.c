// SPDX-License-Identifier: MIT
/* The boot ROM, and the firmware's RV32 CPU under Unicorn. */
#include <err.h>
#include <qnpu_fw.h>
#include <stdlib.h>
#include <string.h>
#include <unicorn/unicorn.h>

#include "model.h"

/* Basic blocks without a sleep or a new job. The largest job takes under a tenth of this. */
#define WATCHDOG_BLOCKS 4000000

/* An address at which Unicorn would stop, and which no instruction can have. */
#define NOWHERE 1

struct cpu {
	struct card *card;
	uc_engine *uc;
	uint32_t block; /* where the running basic block starts */
	uint32_t blocks; /* since the watchdog was fed */
};

static void on_block(uc_engine *uc, uint64_t address, uint32_t size, void *arg)
{
	struct cpu *cpu = arg;

	(void)size;
	cpu->block = address;
	if (++cpu->blocks >= WATCHDOG_BLOCKS || cpu->card->halted)
		uc_emu_stop(uc);
}

static uint64_t on_read(uc_engine *uc, uint64_t offset, unsigned int size, void *arg)
{
	struct card *card = ((struct cpu *)arg)->card;
	uint32_t value;

	(void)uc;
	(void)size;
	card_lock(card);
	value = local_read(card, offset & ~3u);
	card_unlock(card);
	return value;
}

static void on_write(uc_engine *uc, uint64_t offset, unsigned int size, uint64_t value, void *arg)
{
	struct cpu *cpu = arg;

	(void)uc;
	(void)size;
	if (offset == QNPU_REG_FW_JOB)
		cpu->blocks = 0;
	card_lock(cpu->card);
	if (!cpu->card->halted)
		local_write(cpu->card, offset & ~3u, value, cpu->block);
	card_unlock(cpu->card);
}

static bool load_image(struct card *card)
{
	uint8_t file[sizeof(struct qnpu_fw_header) + QNPU_FW_MAX_PAYLOAD];
	uint32_t size = REG(card, QNPU_REG_IMAGE_SIZE);
	enum qnpu_fw_error error = QNPU_FW_BAD_SIZE;
	struct qnpu_fw_header header;

	if (size <= sizeof(file)) {
		if (!dma_copy(card, file, REG64(card, QNPU_REG_IMAGE_LO), size, false)) {
			card_crash(card, QNPU_CRASH_BUS, 0, 0);
			return false;
		}
		error = qnpu_fw_parse(file, size, &header);
	}
	if (error) {
		card_crash(card, QNPU_CRASH_IMAGE, 0, error);
		return false;
	}
	memcpy(card->core.sram, file + sizeof(header), header.payload_size);
	return true;
}

static void must(uc_err error)
{
	if (error)
		errx(EXIT_FAILURE, "cannot set up the firmware's CPU: %s", uc_strerror(error));
}

static void open_cpu(struct cpu *cpu)
{
	uc_hook hook;

	must(uc_open(UC_ARCH_RISCV, UC_MODE_RISCV32, &cpu->uc));
	must(uc_mem_map_ptr(cpu->uc, 0, BOARD_SRAM_SIZE, UC_PROT_ALL, cpu->card->core.sram));
	must(uc_mmio_map(cpu->uc, BOARD_REGISTERS, BOARD_REGISTERS_SIZE, on_read, cpu, on_write,
			 cpu));
	must(uc_hook_add(cpu->uc, &hook, UC_HOOK_BLOCK, on_block, cpu, 1, 0));
}

/* Unicorn returns at each wfi, with the program counter after it. */
static void run(struct cpu *cpu)
{
	struct card *card = cpu->card;
	uint32_t pc = 0;

	while (!card->halted) {
		uc_err error;

		card_unlock(card);
		cpu->blocks = 0;
		error = uc_emu_start(cpu->uc, pc, NOWHERE, 0, 0);
		uc_reg_read(cpu->uc, UC_RISCV_REG_PC, &pc);
		card_lock(card);

		if (error)
			card_crash(card, QNPU_CRASH_EXCEPTION, cpu->block, error);
		else if (cpu->blocks >= WATCHDOG_BLOCKS)
			card_crash(card, QNPU_CRASH_WATCHDOG, cpu->block, 0);

		/* Firmware that sleeps before it is ready must not keep a reader of STATE waiting. */
		if (REG(card, QNPU_REG_STATE) == QNPU_STATE_BOOTING) {
			card->core.stuck = true;
			pthread_cond_broadcast(&card->changed);
		}
		while (!card->halted && !card->core.doorbell_rang)
			card_wait(card);
	}
}

void *cpu_main(void *arg)
{
	struct cpu cpu = { .card = arg };

	open_cpu(&cpu);
	card_lock(cpu.card);
	if (load_image(cpu.card))
		run(&cpu);
	card_unlock(cpu.card);
	uc_close(cpu.uc);
	return NULL;
}
