# SPDX-License-Identifier: MIT
# Checks that are too slow for `make check`. Each file in tests/exhaustive is a program.

EXHAUSTIVE_SOURCES := $(wildcard tests/exhaustive/*.c)
EXHAUSTIVE := $(BUILD)/tests/exhaustive-
TIDY_OBJECTS += $(call objects,$(EXHAUSTIVE_SOURCES))

$(patsubst tests/exhaustive/%.c,$(EXHAUSTIVE)%,$(EXHAUSTIVE_SOURCES)): $(EXHAUSTIVE)%: \
		$(BUILD)/obj/tests/exhaustive/%.o $(LIBQRT_A)
	$(call link,$(LIBQRT_LIBS))

.PHONY: check-exhaustive check-exhaustive-casts check-exhaustive-sf16
check-exhaustive: check-exhaustive-casts check-exhaustive-sf16 ## Run the two slow checks below

check-exhaustive-casts: $(EXHAUSTIVE)casts ## Cast every float32 value on each instruction set; takes TYPES=...
	$(Q)$< $(TYPES)

check-exhaustive-sf16: $(EXHAUSTIVE)sf16 ## Check sf16's add, sub, mul and div on all 2^32 pairs
	$(Q)$<
