# SPDX-License-Identifier: MIT
# The docs' instructions, each followed on an empty Debian system. See tests/install/fresh.

DEBIAN ?= bookworm trixie
FRESH ?= readme vm-demo make install install-home python pip

fresh_suites = $(foreach suite,$(DEBIAN),$(foreach case,$(FRESH),\
	'$(case) on $(suite): tests/install/fresh $(BUILD)/fresh $(suite) $(case)'))

.PHONY: check-fresh
check-fresh: ## Follow the README on an empty Debian 12 and 13; needs root, takes DEBIAN=... FRESH=...
	$(Q)tools/setup root
	$(Q)tests/tally $(fresh_suites)
