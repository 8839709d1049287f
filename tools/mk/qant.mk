# SPDX-License-Identifier: MIT
# The optional libraries with Q.ANT's interfaces, and their tests. See docs/qant.md.

# A folder of their own, in which no loader looks unless it is asked to.
QANT := $(BUILD)/lib/qrt-qant/libqant_native_computing
QANT_LIBS := $(QANT)_driver.so $(QANT)_driver_gen2plus.so $(QANT)_toolkit.so
qant_objects = $(call objects,$(wildcard $(patsubst %,libqrt/qant/%.c,$1)))
TIDY_OBJECTS += $(call qant_objects,*)

$(QANT)_driver.so: $(call qant_objects,driver)
$(QANT)_driver_gen2plus.so: $(call qant_objects,gen2plus dft)
$(QANT)_toolkit.so: $(call qant_objects,toolkit_* dft)

# They find libqrt in the folder above. Their fork handlers must not be unloaded.
QANT_LDFLAGS = -shared -Wl,-soname,$(@F),-z,nodelete,-Bsymbolic,-rpath,'$$ORIGIN/..' $(LIBQRT_SO)
$(QANT_LIBS): $(call qant_objects,devices info arrays) $(LIBQRT_SO)
	$(call link,$(QANT_LDFLAGS))

.PHONY: qant
qant: $(call need,library) $(QANT_LIBS) ## Build the libraries with Q.ANT's interfaces, in build/lib/qrt-qant

# A driver that fails as it is told to, with the symbols of each version, and with too few.
QANT_FAULTY := $(patsubst %,$(BUILD)/tests/faulty/%.so,22 23 24 25 no-download)
$(QANT_FAULTY): $(BUILD)/tests/faulty/%.so: $(BUILD)/obj/tests/qant/faulty.o tools/mk/qant.mk
	$(Q)mkdir -p $(@D) && echo '{ local: none; $(FAULTY_LACKS_$*:%=qant_driver_%;) };' >$@.map
	$(call link,-shared -Xlinker --version-script=$@.map -lm)
FAULTY_LACKS_no-download := download
FAULTY_LACKS_24 := get_device_capabilities
FAULTY_LACKS_23 := $(FAULTY_LACKS_24) allocate free upload download mul_matrix_vec_batched_mem
FAULTY_LACKS_22 := $(FAULTY_LACKS_23) mul_npu

QANT_TEST_OBJECTS := $(call objects,$(wildcard tests/qant/*.c))
$(BUILD)/obj/tests/qant/%: private LOCAL_CFLAGS += -fPIC -Itests/unit $(call pkg_cflags,check)
$(QANT_TEST_OBJECTS): | $(call need,unit)
TIDY_OBJECTS += $(QANT_TEST_OBJECTS)

$(BUILD)/tests/qant: $(filter-out %/faulty.o,$(QANT_TEST_OBJECTS)) \
		$(call objects,tests/unit/runner.c tests/unit/support.c) $(LIBQRT_A) | \
		$(QANT_LIBS) $(QANT_FAULTY)
	$(call link,$(call pkg_libs,check) $(LIBQRT_LIBS))
CHECK_PROGRAMS += tests/qant
python-tests: $(QANT_LIBS) $(QANT_FAULTY)

HOST_SUITES += 'the layers on qant0: env QRT_TEST_DEVICE=qant0 QRT_QANT_BACKEND=emu \
	QRT_QANT_LIBRARY=$(QANT)_driver.so CK_RUN_SUITE=layers $(BUILD)/tests/unit'
