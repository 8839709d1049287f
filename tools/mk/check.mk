# SPDX-License-Identifier: MIT
# Running the tests. The other files in tools/mk/ add to these lists:
#
#   CHECK_PROGRAMS             Check programs
#   HOST_SUITES, HOST_NEEDS    quoted commands to run on the host, and the targets they need
#   GUEST_SUITES, GUEST_NEEDS  the same for commands that boot a guest
#   SLOW_SUITES, SLOW_NEEDS    those of either kind that would take `make check` past ten minutes
#
# A suite is 'LABEL: COMMAND'. It ends its output with "N passed, N failed", and tests/tally adds
# those lines up. Suites run side by side, so they must not write to the same file.

.PHONY: check check-host check-vm check-slow check-programs sanitized host-needs guest-needs

check-programs: $(addprefix $(BUILD)/,$(CHECK_PROGRAMS))
sanitized:
	$(Q)$(MAKE) BUILD=$(BUILD)/asan SANITIZE=address,undefined CFLAGS='-O1 -g' check-programs

host-needs: all check-programs sanitized $(HOST_NEEDS)
guest-needs: all $(GUEST_NEEDS)

ALL_HOST_SUITES = $(HOST_SUITES) \
	$(foreach dir,$(BUILD)/asan $(BUILD),$(addprefix $(dir)/,$(CHECK_PROGRAMS)))

check: ## Install what is missing, and run the tests on the host and in a guest
	$(Q)tools/setup build test card vm
	$(Q)+$(SUBMAKE) host-needs guest-needs
	$(Q)tests/tally $(GUEST_SUITES) $(ALL_HOST_SUITES)

check-host: ## The part of `check` that needs no guest
	$(Q)tools/setup build test card
	$(Q)+$(SUBMAKE) host-needs
	$(Q)tests/tally $(ALL_HOST_SUITES)

check-vm: ## The part of `check` that runs in a guest
	$(Q)tools/setup build test card vm
	$(Q)+$(SUBMAKE) guest-needs
	$(Q)tests/tally $(GUEST_SUITES)

check-slow: ## Run the suites that are too slow for `check`
	$(Q)tools/setup build test card vm
	$(Q)+$(SUBMAKE) guest-needs $(SLOW_NEEDS)
	$(Q)tests/tally $(SLOW_SUITES)
