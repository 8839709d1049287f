# SPDX-License-Identifier: MIT
# libqrt, shared and static.

LIBQRT_SO := $(BUILD)/lib/libqrt.so.1
LIBQRT_A := $(BUILD)/lib/libqrt.a
LIBQRT_LIBS = $(call pkg_libs,libdrm) -lm
# For programs in $(BUILD)/bin and its siblings. A distribution builds with RPATH= instead.
RPATH := -Wl,-rpath,'$$ORIGIN/../lib'
LINK_LIBQRT_SO = $(LIBQRT_SO) $(RPATH)

LIBQRT_SOURCES := uapi/qnpu_validate.c \
	$(wildcard $(patsubst %,libqrt/%/*.c,core kernels engine gpu device ops ops/* io graph graph/*))
SIMD_SOURCES := $(filter %_simd.c,$(LIBQRT_SOURCES))
LIBQRT_OBJECTS := $(call objects,$(filter-out $(SIMD_SOURCES),$(LIBQRT_SOURCES)))

# Each *_simd.c is compiled once for each instruction set; see libqrt/kernels/simd.h.
ISAS_x86_64 := avx2 avx512
ISAS_aarch64 := neon
ISAS := $(ISAS_$(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null))))
ISA_CFLAGS_avx2 := -mavx2 -mfma -mf16c
ISA_CFLAGS_avx512 := $(ISA_CFLAGS_avx2) -mavx512f -mavx512bw -mavx512dq -mavx512vl

define isa_rules
LIBQRT_OBJECTS += $(patsubst %_simd.c,$(BUILD)/obj/%_$1.o,$(SIMD_SOURCES))
$(BUILD)/obj/%_$1.o $(BUILD)/obj/%_$1.tidy: private LOCAL_CFLAGS += $(ISA_CFLAGS_$1)
$(BUILD)/obj/%_$1.o: %_simd.c
	$$(compile)
$(BUILD)/obj/%_$1.tidy: %_simd.c $(BUILD)/obj/%_$1.o .clang-tidy
	$$(tidy)
endef
$(foreach isa,$(ISAS),$(eval $(call isa_rules,$(isa))))
$(LIBQRT_OBJECTS): | $(call need,library)

$(BUILD)/obj/libqrt/% $(BUILD)/obj/uapi/%: private LOCAL_CFLAGS += -fPIC -fvisibility=hidden
$(BUILD)/obj/libqrt/kernels/%: private LOCAL_CFLAGS += -fopenmp-simd -fno-trapping-math -fno-math-errno
$(addprefix $(BUILD)/obj/libqrt/,ops/fixed/% ops/net/% graph/operators/%): private LOCAL_CFLAGS += -fopenmp-simd
$(BUILD)/obj/libqrt/device/%: private LOCAL_CFLAGS += $(call pkg_cflags,libdrm)
$(call objects,libqrt/gpu/programs.c): $(wildcard libqrt/gpu/kernels/*)
TIDY_OBJECTS += $(LIBQRT_OBJECTS)

$(LIBQRT_A): $(LIBQRT_OBJECTS)
	$(call say,AR,$@)
	$(Q)mkdir -p $(@D) && rm -f $@
	$(Q)$(AR) rcs $@ $^

# Never unloaded: its worker threads and fork handlers outlive any one user.
LIBQRT_LDFLAGS := -shared -Wl,-soname,libqrt.so.1,--version-script=libqrt/libqrt.map,-z,nodelete
$(LIBQRT_SO): $(LIBQRT_OBJECTS) libqrt/libqrt.map
	$(call link,$(LIBQRT_LDFLAGS) $(LIBQRT_LIBS))
	$(Q)ln -sf $(@F) $(@D)/libqrt.so

all: $(LIBQRT_A) $(LIBQRT_SO)
