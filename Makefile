# SPDX-License-Identifier: MIT
# Each part of the tree has its rules in mk/. `make help` lists the targets.

VERSION := 0.1.0
BUILD ?= build
CFLAGS ?= -O2 -g
PYTHON ?= python3

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
MAKEFLAGS += --no-builtin-rules --no-print-directory

include mk/common.mk
include mk/libqrt.mk
include $(filter-out mk/common.mk mk/libqrt.mk mk/check.mk,$(sort $(wildcard mk/*.mk)))
include mk/check.mk

.PHONY: all clean help
all: ## Build the library, the tools and the examples; installs nothing

clean: ## Remove build/
	rm -rf $(BUILD)

help: ## Show this list
	@sed -n 's/^\([a-z0-9-]*\):.*## /\1\t/p' $(filter-out %.d,$(MAKEFILE_LIST)) | sort | expand -t 18

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
