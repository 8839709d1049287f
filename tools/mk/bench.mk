# SPDX-License-Identifier: MIT
# The benchmark from C. The one through Python is in python.mk.

BENCH_LINEAR := $(BUILD)/bench/linear
BENCH_OBJECTS := $(call objects,tools/bench/linear.c)

$(BUILD)/obj/tools/bench/%: private LOCAL_CFLAGS += $(call pkg_cflags,openblas)
$(BENCH_OBJECTS): | $(call need,bench)
TIDY_OBJECTS += $(BENCH_OBJECTS)

$(BENCH_LINEAR): $(BENCH_OBJECTS) $(LIBQRT_SO)
	$(call link,$(LINK_LIBQRT_SO) $(call pkg_libs,openblas) -lm)

# The Python benchmark's own loops.
BENCH_LOOPS := $(call objects,tools/bench/stepwise.c $(ISAS:%=tools/bench/limits_%.c))
$(BUILD)/obj/tools/bench/%: private LOCAL_CFLAGS += -fPIC
TIDY_OBJECTS += $(BENCH_LOOPS)

$(BUILD)/bench/loops.so: $(BENCH_LOOPS)
	$(call link,-shared)

.PHONY: bench-c
bench: bench-c
bench-c: ## The part of `bench` that times linear layers from C, beside OpenBLAS
	$(Q)tools/setup build bench
	$(Q)+$(SUBMAKE) $(BENCH_LINEAR)
	$(Q)$(BENCH_LINEAR)
