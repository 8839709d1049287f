# SPDX-License-Identifier: MIT
# Compiling and linking for the host. `make V=1` shows whole commands.

Q := $(if $(V),,@)
say = $(if $(V),,@printf '  %-7s %s\n' $1 $2)

# For targets that first install what is missing, and so must build in a second make.
SUBMAKE = $(MAKE) $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

# Quiet, so that a missing library is reported once, by `need`.
pkg_cflags = $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $1 2>/dev/null))
pkg_libs = $(shell pkg-config --libs $1 2>/dev/null)

# A prerequisite that names the missing packages of some groups in tools/setup. An object needs its
# own group. A target that users ask for needs all of its groups first, so that they are told once.
need = $(BUILD)/have/$(subst $() ,+,$(sort $1))
$(BUILD)/have/%:
	$(Q)tools/setup --check $(subst +, ,$*)
	$(Q)mkdir -p $(@D) && touch $@

WARNINGS := -Wall -Wextra -Wshadow -Wmissing-prototypes -Wstrict-prototypes -Wvla \
	$(if $(WERROR),-Werror)
SANITIZE_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all \
	-fno-omit-frame-pointer)

# No contraction: whether a product is rounded before it is added is part of each result.
HOST_CFLAGS = -std=gnu11 -D_GNU_SOURCE -DQRT_VERSION='"$(VERSION)"' -pthread -ffp-contract=off \
	-Iuapi -Ilibqrt/include -Ilibqrt $(WARNINGS) $(LOCAL_CFLAGS)

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$1)

define compile
	$(call say,CC,$@)
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) $(HOST_CFLAGS) $(CPPFLAGS) $(CFLAGS) $(SANITIZE_FLAGS) -MMD -MP -c $< -o $@
endef

# $(call link,LIBRARIES)
define link
	$(call say,LD,$@)
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) $(CFLAGS) $(SANITIZE_FLAGS) $(LDFLAGS) -pthread -o $@ $(filter %.o %.a,$^) $1
endef

all: $(call need,build)

$(BUILD)/obj/%.o: %.c
	$(compile)

# Each object in TIDY_OBJECTS has a twin that runs clang-tidy with the same flags. So set
# LOCAL_CFLAGS on a pattern that ends in %, which matches both.
# The analyzer's default of 225,000 nodes for each function takes about five times as long.
TIDY_FLAGS := -Xclang -analyzer-config -Xclang max-nodes=50000
define tidy
	$(call say,TIDY,$<)
	$(Q)mkdir -p $(@D)
	$(Q)clang-tidy --quiet $< -- $(HOST_CFLAGS) $(TIDY_FLAGS) 2>$@.log || \
		{ cat $@.log >&2; exit 1; }
	$(Q)touch $@
endef

$(BUILD)/obj/%.tidy: %.c $(BUILD)/obj/%.o .clang-tidy
	$(tidy)

# A prerequisite: the virtual environment $(BUILD)/venv/NAME, from tools/requirements/NAME.txt.
venv = $(BUILD)/venv/$1/ready
$(BUILD)/venv/%/ready: tools/requirements/%.txt
	$(call say,VENV,$(@D))
	$(Q)$(PYTHON) -m venv --clear $(@D)
	$(Q)$(@D)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	$(Q)touch $@
