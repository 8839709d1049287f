# SPDX-License-Identifier: MIT
# The soak: many clients on two cards, under kills, hangs and unplugs.

SOAK_PROGRAM := $(BUILD)/tests/soak
SOAK_OBJECTS := $(call objects,$(wildcard tests/soak/*.c))

$(BUILD)/obj/tests/soak/%: private LOCAL_CFLAGS += -Itests/kselftest -Itools/sim \
	$(call pkg_cflags,libdrm)
TIDY_OBJECTS += $(SOAK_OBJECTS)

$(SOAK_PROGRAM): $(SOAK_OBJECTS) $(call objects,$(KSELFTEST_LIB)) $(LIBQRT_A)
	$(call link,$(LIBQRT_LIBS))

# $(call soak,JOBS HANGS UNPLUGS [SEED],SECONDS ALLOWED)
soak = tools/vm/run --build $(BUILD) --cards 2 --cpus 2 --standalone --timeout $2 -- \
	$(SOAK_PROGRAM) $1

GUEST_NEEDS += $(SOAK_PROGRAM)
GUEST_SUITES += 'short soak: $(call soak,3000 4 6,900)'

SOAK ?= 100000 100 20

.PHONY: soak
soak: ## Run the full soak in a guest; takes SOAK='JOBS HANGS UNPLUGS [SEED]'
	$(Q)tools/setup card vm
	$(Q)+$(SUBMAKE) $(SOAK_PROGRAM) $(VM_NEEDS)
	$(Q)$(call soak,$(SOAK),86400)
