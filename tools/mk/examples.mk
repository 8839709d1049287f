# SPDX-License-Identifier: MIT
# The C examples, and the demo that runs one of them.

EXAMPLE_SOURCES := $(wildcard libqrt/examples/*.c)
EXAMPLES := $(patsubst libqrt/examples/%.c,$(BUILD)/examples/%,$(EXAMPLE_SOURCES))
TIDY_OBJECTS += $(call objects,$(EXAMPLE_SOURCES))

$(EXAMPLES): $(BUILD)/examples/%: $(BUILD)/obj/libqrt/examples/%.o $(LIBQRT_SO)
	$(call link,$(LINK_LIBQRT_SO) -lm)

all: $(EXAMPLES)

DEMO := $(BUILD)/examples/classify \
	$(addprefix libqrt/examples/digits/,digits.onnx images.npy labels.npy)

.PHONY: demo vm-demo
demo: ## Install what is missing, build, and classify handwritten digits
	$(Q)tools/setup build examples
	$(Q)+$(SUBMAKE) all
	$(Q)$(DEMO)

vm-demo: ## The same in a guest, through the driver and a simulated card
	$(Q)tools/setup build card vm
	$(Q)+$(SUBMAKE) all vm-needs
	$(Q)tools/vm/run --build $(BUILD) -- $(DEMO)
