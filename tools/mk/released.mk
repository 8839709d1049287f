# SPDX-License-Identifier: MIT
# The last release and this tree, mixed in a guest. The release is built from the repository's history.

RELEASE := 3389bd0
RELEASED := $(BUILD)/released

# `mixed` stands in for a build folder: this tree's simulator, with the released firmware.
$(RELEASED)/mixed:
	$(Q)rm -rf $(RELEASED) && mkdir -p $(RELEASED)
	$(Q)git archive -o $(RELEASED)/source.tar $(RELEASE) && tar -C $(RELEASED) -xf $(RELEASED)/source.tar
	$(Q)mkdir $@ && ln -s ../../bin ../../vm ../build/firmware $@

# $(call mixed,LABEL,OPTIONS OF THE RUNNER,UNIT TESTS)
mixed = '$1: tools/vm/run --cards 2 --timeout 1500 --env QRT_TEST_DEVICE=npu0 \
	--env CK_INCLUDE_TAGS=device $2 -- $3'

.PHONY: check-released
check-released: $(RELEASED)/mixed ## Test the released library and firmware on this module, and the reverse
	$(Q)tools/setup build test card vm
	$(Q)+$(SUBMAKE) vm-needs $(UNIT)
	$(Q)+$(SUBMAKE) -C $(RELEASED) BUILD=build module firmware build/tests/unit
	$(Q)tests/tally \
		$(call mixed,released library and firmware,--build $(RELEASED)/mixed --module $(MODULE),\
			$(RELEASED)/build/tests/unit) \
		$(call mixed,released module,--build $(BUILD) --module $(RELEASED)/build/kmod/qnpu.ko,\
			$(UNIT))
