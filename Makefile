# SPDX-License-Identifier: MIT
# Each part of the tree has its rules in tools/mk/. `make help` lists the targets.

VERSION := 0.1.0
BUILD ?= build
CFLAGS ?= -O2 -g
PYTHON ?= python3

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
MAKEFLAGS += --no-builtin-rules --no-print-directory

FIRST_RULES := tools/mk/common.mk tools/mk/libqrt.mk
LAST_RULES := tools/mk/check.mk
include $(FIRST_RULES)
include $(filter-out $(FIRST_RULES) $(LAST_RULES),$(sort $(wildcard tools/mk/*.mk)))
include $(LAST_RULES)

.PHONY: all clean help
all: ## Build the library, the tools and the examples; installs nothing

clean: ## Remove build/
	rm -rf $(BUILD)

help: ## Show this list
	@sed -n 's/^\([a-z0-9-]*\):.*## /\1\t/p' $(filter-out %.d,$(MAKEFILE_LIST)) | sort | expand -t 24

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
