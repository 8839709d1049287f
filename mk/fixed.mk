# SPDX-License-Identifier: MIT
# The tests of sf16 that go beyond the usual suites.

# The gate's suite runs again on a card that has no event counters.
GUEST_SUITES += 'tools/vm/run --set no-events=1 --env QRT_TEST_DEVICE=npu0 \
	--env CK_INCLUDE_TAGS=device --env CK_RUN_SUITE=fixed_gate -- $(UNIT)'

ALL_PAIRS := $(BUILD)/tests/sf16-pairs
TIDY_OBJECTS += $(call objects,tests/exhaustive/sf16.c)

$(ALL_PAIRS): $(call objects,tests/exhaustive/sf16.c) $(LIBQRT_A)
	$(call link,$(LIBQRT_LIBS))

.PHONY: check-sf16-pairs
check-sf16-pairs: $(ALL_PAIRS) ## Check sf16's add, sub, mul and div on all 2^32 pairs; slow
	$(Q)$<
