# SPDX-License-Identifier: MIT
# The Check suites: every file in tests/unit is linked into one program.

UNIT := $(BUILD)/tests/unit
UNIT_OBJECTS := $(call objects,$(wildcard tests/unit/*.c))

$(BUILD)/obj/tests/unit/%: private LOCAL_CFLAGS += $(call pkg_cflags,check)
$(UNIT_OBJECTS): | $(call need,unit)
TIDY_OBJECTS += $(UNIT_OBJECTS)

# tests/unit/allocations.c counts the calls of these.
UNIT_WRAPPED := $(addprefix -Xlinker --wrap=,malloc calloc realloc aligned_alloc mmap)
$(UNIT): $(UNIT_OBJECTS) $(LIBQRT_A)
	$(call link,$(UNIT_WRAPPED) $(call pkg_libs,check) $(LIBQRT_LIBS))

# Programs that hold Check suites, relative to $(BUILD). Each runs plain and under the sanitizers.
CHECK_PROGRAMS += tests/unit

# The tests that take a backend run again on a card; see tests/unit/support.h.
GUEST_SUITES += 'C on a card: tools/vm/run --build $(BUILD) --cards 2 --timeout 1500 \
	--env QRT_TEST_DEVICE=npu0 --env CK_INCLUDE_TAGS=device -- $(UNIT)'
GUEST_NEEDS += $(UNIT) vm-needs

# sf16's gate runs once more, on a card that has no event counters.
GUEST_SUITES += 'C on a card with no counters: tools/vm/run --build $(BUILD) --set no-events=1 \
	--env QRT_TEST_DEVICE=npu0 --env CK_INCLUDE_TAGS=device --env CK_RUN_SUITE=fixed_gate -- $(UNIT)'
