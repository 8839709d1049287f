# SPDX-License-Identifier: MIT
# The qrt command.

QRT := $(BUILD)/bin/qrt
QRT_PACKAGES := json-c libkmod libpci
QRT_OBJECTS := $(call objects,$(wildcard tools/qrt/*.c tools/qrt/*/*.c))

$(BUILD)/obj/tools/qrt/%: private LOCAL_CFLAGS += -Itools/qrt $(call pkg_cflags,$(QRT_PACKAGES) libdrm)
$(QRT_OBJECTS): | $(call need,build)
TIDY_OBJECTS += $(QRT_OBJECTS)

# libqrt.so does not export these.
QRT_SHARED := $(call objects,uapi/qnpu_fw.c uapi/qnpu_validate.c libqrt/io/posix_file.c)

$(QRT): $(QRT_OBJECTS) $(QRT_SHARED) $(LIBQRT_SO)
	$(call link,$(LINK_LIBQRT_SO) $(call pkg_libs,$(QRT_PACKAGES)) -lm)

all: $(QRT)

# Its tests on a card run on the host, and boot their own guests. tools/mk/python.mk defines PYTEST.
GUEST_SUITES += 'the qrt command on cards: $(PYTEST) tests/python/guest'

.PHONY: check-tool-vm check-metrics check-sweep
check-tool-vm: ## Test the qrt command in guests; takes ARGS='-k NAME'
	$(Q)tools/setup build python card vm
	$(Q)+$(SUBMAKE) all python-tests $(VM_NEEDS)
	$(Q)$(PYTEST) tests/python/guest $(ARGS)

check-metrics: ## Fetch promtool, and have it check what `qrt metrics` prints in a guest
	$(Q)+bin=$$(tools/promtool) && PATH=$$bin:$$PATH $(SUBMAKE) check-tool-vm ARGS='-k promtool'

check-sweep: ## Strike each job of `qrt selftest` with each fault, in guests; takes STAGES=NAME,...
	$(Q)tools/setup build python card vm
	$(Q)+$(SUBMAKE) all python-tests $(VM_NEEDS)
	$(Q)tests/tally 'even jobs: HALF=0 $(PYTEST) tests/python/guest/sweep.py' \
		'odd jobs: HALF=1 $(PYTEST) tests/python/guest/sweep.py'
