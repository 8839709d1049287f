# SPDX-License-Identifier: MIT
# The driver's tests. Each file in tests/kselftest that is not a lib_*.c is a program.

KSELFTEST_DIR := $(BUILD)/tests/kselftest
KSELFTEST_LIB := $(wildcard tests/kselftest/lib_*.c)
KSELFTEST_MAINS := $(filter-out $(KSELFTEST_LIB),$(wildcard tests/kselftest/*.c))
KSELFTESTS := $(patsubst %.c,$(BUILD)/%,$(KSELFTEST_MAINS))
KSELFTEST_OBJECTS := $(call objects,$(KSELFTEST_LIB) $(KSELFTEST_MAINS))

$(BUILD)/kselftest-harness:
	$(Q)mkdir -p $(@D)
	$(Q)scripts=$$(tools/vm/kernel scripts) && cp -r "$$scripts/tools/testing/selftests" $@

# The harness's macros compare values of any two types, and may leave a parameter unused.
$(BUILD)/obj/tests/kselftest/%: private LOCAL_CFLAGS += -isystem $(BUILD)/kselftest-harness \
	-Itools/sim $(call pkg_cflags,libdrm) -Wno-sign-compare -Wno-missing-prototypes
$(KSELFTEST_OBJECTS): | $(BUILD)/kselftest-harness
TIDY_OBJECTS += $(KSELFTEST_OBJECTS)

$(KSELFTESTS): $(BUILD)/%: $(BUILD)/obj/%.o $(call objects,$(KSELFTEST_LIB) uapi/qnpu_fw.c)
	$(call link)

.PHONY: kselftests check-driver driver-needs check-debug debug-needs
kselftests: $(KSELFTESTS)
GUEST_NEEDS += kselftests

# $(call kselftest,OPTIONS OF THE RUNNER,SUITES). Only a standalone guest can suspend.
kselftest = 'tools/vm/run --build $(BUILD) --cards 2 --cpus 2 --timeout 3000 --standalone \
	$(addprefix --copy ,$(KSELFTESTS)) $1 \
	-- tests/kselftest/run $(KSELFTEST_DIR) $2'
KSELFTEST_IOCTLS := refusals arguments buffers jobs
KSELFTEST_ALL := $(KSELFTEST_IOCTLS) recovery removal probe admin suspend/idle

# QEMU's IOMMU does not survive deep sleep, and bounce buffers cannot hold a huge buffer.
DRIVER_SUITES := tests/kmod/layout tests/kmod/probes \
	$(call kselftest,--iommu strict,$(KSELFTEST_ALL) $(KSELFTEST_IOCTLS:%=signals:%) huge) \
	$(call kselftest,--iommu off,$(KSELFTEST_ALL) suspend/deep) \
	$(call kselftest,--iommu swiotlb,$(KSELFTEST_ALL))
GUEST_SUITES += $(DRIVER_SUITES)

driver-needs: vm-needs kselftests
check-driver: ## The part of `check` that tests the driver
	$(Q)tools/setup build card vm
	$(Q)+$(SUBMAKE) driver-needs
	$(Q)tests/tally $(DRIVER_SUITES)

DEBUG_MODULE := $(BUILD)/kmod-debug/qnpu.ko
DEBUG_GUEST := --kernel debug --module $(DEBUG_MODULE)
DEBUG_SUITES += $(call kselftest,$(DEBUG_GUEST),$(or $(SUITES),$(KSELFTEST_ALL) injection leaks))

debug-needs: firmware sim kselftests $(DEBUG_MODULE)
check-debug: ## Run the driver's tests on a kernel with KASAN, lockdep and more; takes SUITES=...
	$(Q)tools/setup build card vm debug
	$(Q)+$(SUBMAKE) debug-needs
	$(Q)tests/tally $(DEBUG_SUITES)
