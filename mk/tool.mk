# SPDX-License-Identifier: MIT
# The qrt command.

QRT := $(BUILD)/bin/qrt
QRT_OBJECTS := $(call objects,$(wildcard tools/qrt/*.c))

$(BUILD)/obj/tools/qrt/%: private LOCAL_CFLAGS += $(call pkg_cflags,json-c libpci)
TIDY_OBJECTS += $(QRT_OBJECTS)

$(QRT): $(QRT_OBJECTS) $(LIBQRT_SO)
	$(call link,$(LINK_LIBQRT_SO) $(call pkg_libs,json-c libpci) -lm)

all: $(QRT)
