# SPDX-License-Identifier: MIT
# The firmware, the simulated card, and all that a guest needs.

FIRMWARE := $(BUILD)/firmware/qnpu/qnpu.bin
SIM := $(BUILD)/bin/qnpu-sim
SIMCTL := $(BUILD)/bin/qnpu-simctl
NO_KVM := $(BUILD)/vm/no-kvm.so

RISCV ?= riscv64-unknown-elf-
# SRAM starts at address 0, so a null pointer is a valid one.
FIRMWARE_CFLAGS := -march=rv32imc -mabi=ilp32 -std=gnu11 -O2 -g -ffreestanding \
	-fno-delete-null-pointer-checks -ffunction-sections -fdata-sections \
	-Ifirmware/include -Iuapi $(WARNINGS)

# The part that also builds for the host, for tests.
FIRMWARE_PORTABLE := $(addprefix firmware/,job.c log.c ring.c shared.c)
FIRMWARE_OBJECTS := $(patsubst %,$(BUILD)/obj/rv32/%.o,\
	firmware/start.S firmware/board.c $(FIRMWARE_PORTABLE) uapi/qnpu_validate.c)

$(BUILD)/obj/rv32/%.o: % | $(call need,firmware)
	$(call say,RVCC,$@)
	$(Q)mkdir -p $(@D)
	$(Q)$(RISCV)gcc $(FIRMWARE_CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/firmware/qnpu.elf: $(FIRMWARE_OBJECTS) firmware/link.ld
	$(call say,RVLD,$@)
	$(Q)mkdir -p $(@D)
	$(Q)$(RISCV)gcc $(FIRMWARE_CFLAGS) -nostdlib -T firmware/link.ld -Wl,--gc-sections \
		-o $@ $(FIRMWARE_OBJECTS) -lgcc

$(BUILD)/firmware/pack: $(call objects,firmware/pack.c uapi/qnpu_fw.c)
	$(call link)

$(FIRMWARE): $(BUILD)/firmware/qnpu.elf $(BUILD)/firmware/pack
	$(call say,PACK,$@)
	$(Q)mkdir -p $(@D)
	$(Q)$(RISCV)objcopy -O binary $< $(<:.elf=.payload)
	$(Q)$(BUILD)/firmware/pack <$(<:.elf=.payload) >$@

# The card without QEMU, which tests drive directly.
MODEL_OBJECTS := $(call objects,$(patsubst %,tools/sim/%.c,board card cpu datapath dma dram faults pci stage))
CARD_OBJECTS := $(MODEL_OBJECTS) $(call objects,uapi/qnpu_fw.c)
CARD_LIBS = $(call pkg_libs,unicorn) $(LIBQRT_LIBS)

$(BUILD)/obj/tools/sim/%: private LOCAL_CFLAGS += -Ifirmware $(call pkg_cflags,unicorn)
$(MODEL_OBJECTS): | $(call need,card)
TIDY_OBJECTS += $(call objects,$(wildcard firmware/*.c tools/sim/*.c) uapi/qnpu_fw.c)

$(SIM): $(call objects,$(patsubst %,tools/sim/%.c,main memory proxy qtest setting)) \
		$(CARD_OBJECTS) $(LIBQRT_A)
	$(call link,$(CARD_LIBS))

$(SIMCTL): $(call objects,tools/sim/simctl.c tools/sim/setting.c)
	$(call link)

$(BUILD)/obj/tools/vm/%: private LOCAL_CFLAGS += -fPIC
TIDY_OBJECTS += $(call objects,tools/vm/no-kvm.c)

$(NO_KVM): $(call objects,tools/vm/no-kvm.c)
	$(call link,-shared)

.PHONY: firmware sim vm-needs
firmware: $(call need,firmware) $(FIRMWARE) ## Build the card's firmware image
sim: $(call need,card) $(SIM) $(SIMCTL) $(NO_KVM) ## Build the simulated card

VM_NEEDS := firmware sim module
vm-needs: $(VM_NEEDS) ## Build all that tools/vm/run needs

# Check suites for the validator, the image format, the firmware and the card without QEMU.
CARD_TEST_OBJECTS := $(call objects,$(wildcard tests/card/*.c))
$(BUILD)/obj/tests/card/%: private LOCAL_CFLAGS += -Ifirmware -Itools/sim \
	$(call pkg_cflags,check unicorn) -DFIRMWARE_PATH='"$(FIRMWARE)"'
$(CARD_TEST_OBJECTS): | $(call need,card unit)
TIDY_OBJECTS += $(CARD_TEST_OBJECTS)

$(BUILD)/tests/card: $(CARD_TEST_OBJECTS) $(CARD_OBJECTS) $(call objects,$(FIRMWARE_PORTABLE) \
		tests/fuzz/draw.c tests/fuzz/oracle.c tests/unit/runner.c) $(LIBQRT_A) $(FIRMWARE)
	$(call link,$(call pkg_libs,check) $(CARD_LIBS))
CHECK_PROGRAMS += tests/card
