# SPDX-License-Identifier: MIT
# libFuzzer targets. To add one, write tests/fuzz/NAME.c and list NAME here. It is linked with
# libqrt and with fuzz.h's helpers; name any other objects as prerequisites, as below.

FUZZERS := validator ring image einsum npy pb onnx profile dump pandas
FUZZ_SECONDS ?= 10

$(BUILD)/fuzzers/ring: $(call objects,$(FIRMWARE_PORTABLE) tests/card/mock_board.c)
$(BUILD)/fuzzers/image: $(call objects,uapi/qnpu_fw.c)
$(BUILD)/fuzzers/npy $(BUILD)/fuzzers/pb: $(call objects,tests/fuzz/rows.c)
$(BUILD)/fuzzers/onnx: private FUZZ_LDFLAGS := -Wl,--wrap=qrt_pool_get
$(BUILD)/fuzzers/dump: $(call objects,tools/qrt/board/dump.c $(wildcard tools/qrt/common/*.c) \
	uapi/qnpu_fw.c)
$(BUILD)/fuzzers/dump $(BUILD)/fuzzers/pandas: private FUZZ_LDFLAGS = $(call pkg_libs,$(QRT_PACKAGES))

$(BUILD)/obj/tests/fuzz/%: private LOCAL_CFLAGS += -Ifirmware -Itools/qrt $(call pkg_cflags,json-c)
TIDY_OBJECTS += $(call objects,$(wildcard tests/fuzz/*.c))

$(BUILD)/fuzzers/%: $(BUILD)/obj/tests/fuzz/%.o $(call objects,tests/fuzz/draw.c \
		tests/fuzz/oracle.c) $(LIBQRT_A)
	$(call link,$(LIBQRT_A) -fsanitize=fuzzer $(FUZZ_LDFLAGS) $(LIBQRT_LIBS))

# The vector kernels keep ASan, which guards the ends of their buffers. With UBSan they would take
# three times as long to compile, and the unit suites run them under it.
ifneq ($(findstring fuzzer,$(SANITIZE)),)
$(foreach isa,$(ISAS),$(BUILD)/obj/%_$(isa).o): private SANITIZE_FLAGS += \
	-fno-sanitize=undefined,fuzzer-no-link -gline-tables-only -D__SANITIZE_ADDRESS__
endif

FUZZ_PROGRAMS = $(addprefix $(BUILD)/fuzz/fuzzers/,$(FUZZERS))

.PHONY: fuzz
fuzz: ## Run each of FUZZERS for FUZZ_SECONDS, under the sanitizers
	$(Q)tools/setup build fuzz
	$(Q)+$(SUBMAKE) BUILD=$(BUILD)/fuzz CC=clang CFLAGS='-O1 -g -Wno-pass-failed' \
		SANITIZE=fuzzer-no-link,address,undefined $(FUZZ_PROGRAMS)
	$(Q)tests/fuzz/run $(FUZZ_SECONDS) $(FUZZ_PROGRAMS)
