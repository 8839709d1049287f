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
	$(call link,$(KSELFTEST_LIBS))

$(KSELFTEST_DIR)/library: $(LIBQRT_A)
$(KSELFTEST_DIR)/library: private KSELFTEST_LIBS = $(LIBQRT_LIBS)

.PHONY: kselftests check-driver driver-needs check-debug debug-needs
kselftests: $(KSELFTESTS)
GUEST_NEEDS += kselftests

# $(call kselftest,LABEL,OPTIONS OF THE RUNNER,SUITES). Only a standalone guest can suspend.
kselftest = 'driver, $1: tools/vm/run --build $(BUILD) --cards 2 --cpus 2 --timeout 3000 \
	--standalone $(addprefix --copy ,$(KSELFTESTS) tests/kmod/firmware-3389bd0.bin) $2 \
	-- tests/kselftest/run $(KSELFTEST_DIR) $3'
KSELFTEST_IOCTLS := refusals arguments buffers dmabuf jobs sharing
KSELFTEST_ALL := $(KSELFTEST_IOCTLS) memory library ring recovery dumps link removal probe admin suspend/idle

# Two tests load a module of Debian's kernel. The errors that one injects are logged by the port.
# $(call lend,VARIABLE,MODULE)
lend = --copy $$(tools/vm/kernel modules)/kernel/drivers/$2.ko.xz \
	--env $1=$$(tools/vm/kernel modules)/kernel/drivers/$2.ko.xz
DEBIAN_GUEST := $(call lend,QNPU_AER_INJECT,pci/pcie/aer_inject) \
	$(call lend,QNPU_VGEM,gpu/drm/vgem/vgem) --allow-log ^pcieport

# QEMU's IOMMU does not survive deep sleep, and bounce buffers cannot hold a huge buffer.
QUICK_DRIVER_SUITES := tests/kmod/layout tests/kmod/probes tests/kmod/packaging \
	$(call kselftest,strict IOMMU,$(DEBIAN_GUEST) --iommu strict,\
		$(KSELFTEST_ALL) $(KSELFTEST_IOCTLS:%=signals:%) huge)
SLOW_DRIVER_SUITES := \
	$(call kselftest,no IOMMU,$(DEBIAN_GUEST) --iommu off,$(KSELFTEST_ALL) suspend/deep) \
	$(call kselftest,bounce buffers,$(DEBIAN_GUEST) --iommu swiotlb,$(KSELFTEST_ALL))
DRIVER_SUITES := $(QUICK_DRIVER_SUITES) $(SLOW_DRIVER_SUITES)
GUEST_SUITES += $(QUICK_DRIVER_SUITES)
SLOW_SUITES += $(SLOW_DRIVER_SUITES)

driver-needs: vm-needs kselftests
check-driver: ## Test the driver in each IOMMU mode
	$(Q)tools/setup card vm
	$(Q)+$(SUBMAKE) driver-needs
	$(Q)tests/tally $(DRIVER_SUITES)

DEBUG_MODULE := $(BUILD)/kmod-debug/qnpu.ko
# Under an IOMMU this kernel asks for syncs, so only without one are several jobs in flight.
IOMMU ?= off
DEBUG_SUITES += $(foreach mode,$(IOMMU),$(call kselftest,debug kernel and IOMMU $(mode),\
	--kernel debug --module $(DEBUG_MODULE) --iommu $(mode),\
	$(or $(SUITES),$(KSELFTEST_ALL) injection leaks)))

debug-needs: firmware sim kselftests $(DEBUG_MODULE)
check-debug: ## Run the driver's tests on a kernel with KASAN, lockdep and more; takes SUITES and IOMMU
	$(Q)tools/setup card vm debug
	$(Q)+$(SUBMAKE) debug-needs
	$(Q)tests/tally $(DEBUG_SUITES)
