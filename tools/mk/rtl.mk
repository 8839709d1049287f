# SPDX-License-Identifier: MIT
# Plug-ins for the simulator, and the Verilog example. Only `rtl` and `check-rtl` need Verilator.

$(SIM) $(BUILD)/tests/card: $(call objects,tools/sim/log.c tools/sim/plugin.c)

EXAMPLES_RTL := tools/sim/examples
PLUGINS := $(BUILD)/plugins
PLUGIN_OBJECTS := $(call objects,$(EXAMPLES_RTL)/whole_card.c tests/card/plugins/unit.c)
$(PLUGIN_OBJECTS) $(PLUGIN_OBJECTS:.o=.tidy): private LOCAL_CFLAGS += -fPIC -Itools/sim
TIDY_OBJECTS += $(PLUGIN_OBJECTS)

$(PLUGINS)/whole_card.so: $(firstword $(PLUGIN_OBJECTS)) $(LIBQRT_SO)
	$(call link,-shared $(LINK_LIBQRT_SO))
$(PLUGINS)/test_unit.so: $(lastword $(PLUGIN_OBJECTS))
	$(call link,-shared)

$(BUILD)/obj/tests/card/plugin.%: private LOCAL_CFLAGS += -DPLUGIN_PATH='"$(PLUGINS)"'
$(BUILD)/tests/card: | $(PLUGINS)/whole_card.so $(PLUGINS)/test_unit.so
sim: $(PLUGINS)/whole_card.so

# The example is built twice: as it is, and with a planted bug that rounds a product's ties down.
$(BUILD)/rtl/good/sf16_unit.sv: $(EXAMPLES_RTL)/sf16_unit.sv
	$(Q)install -D -m 644 $< $@
$(BUILD)/rtl/buggy/sf16_unit.sv: $(EXAMPLES_RTL)/sf16_unit.sv
	$(Q)mkdir -p $(@D) && sed 's/(sum + HALF)/(sum + HALF - 1)/' $< >$@

# $(call verilate,FLAGS). Verilator runs a make of its own, whose chatter is shown if it fails.
define verilate
	$(call say,VERILATE,$@)
	$(Q)MAKEFLAGS= verilator --Mdir $(basename $@).obj -o $(abspath $@) $1 $(abspath $(filter %.sv %.cpp,$^)) \
		>$@.log 2>&1 || { cat $@.log >&2; exit 1; }
endef

$(BUILD)/rtl/%/sf16_unit.so: $(BUILD)/rtl/%/sf16_unit.sv $(EXAMPLES_RTL)/sf16_plugin.cpp \
		tools/sim/qnpu_sim.h | $(call need,rtl)
	$(call verilate,-Wall --cc --exe --build -LDFLAGS -shared \
		-CFLAGS '-fPIC -I$(abspath uapi) -I$(abspath tools/sim)')

$(BUILD)/rtl/%/sf16_bench: $(EXAMPLES_RTL)/sf16_bench.sv $(BUILD)/rtl/%/sf16_unit.sv | $(call need,rtl)
	$(call verilate,--binary --top-module sf16_bench)

rtl_programs = $(addprefix $(BUILD)/rtl/$1/,sf16_unit.so sf16_bench)

.PHONY: rtl check-rtl
rtl: $(call rtl_programs,good) ## Build the Verilog example, as a plug-in and as a testbench

check-rtl: ## Install what is missing, and test the Verilog example, on vectors and in a guest
	$(Q)tools/setup build python card vm rtl
	$(Q)+$(SUBMAKE) all python-tests $(VM_NEEDS) rtl $(call rtl_programs,buggy)
	$(Q)$(PYTEST) tests/python/rtl.py $(ARGS)
