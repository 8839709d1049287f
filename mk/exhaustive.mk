# SPDX-License-Identifier: MIT
# Checks that are too slow for `make check`.

EXHAUSTIVE_CASTS := $(BUILD)/tests/exhaustive-casts
TIDY_OBJECTS += $(call objects,tests/exhaustive/casts.c)

$(EXHAUSTIVE_CASTS): $(call objects,tests/exhaustive/casts.c) $(LIBQRT_A)
	$(call link,$(LIBQRT_LIBS))

.PHONY: check-exhaustive
check-exhaustive: $(EXHAUSTIVE_CASTS) ## Cast every float32 value on each instruction set; takes TYPES=...
	$(Q)$< $(TYPES)
