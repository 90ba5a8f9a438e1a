# What tests/cli/mobile.bats runs: libtch-mobile for aarch64, and a driver for it and for the host's.

CROSS_CC ?= aarch64-linux-gnu-gcc

.PHONY: mobile-tests
mobile-tests: $(BUILD)/tests/mobile-driver $(KEPT_KERNELS)
	@$(MAKE) $(QUIETLY) mobile CC='$(CROSS_CC)' MOBILE_CFLAGS='-O2 $(filter -Werror,$(CFLAGS))'

# To save time, the host's library is linked from the objects that tch itself is made of.
$(BUILD)/tests/mobile-driver: $(BUILD)/objects/tests/mobile/driver.o $(BUILD)/libtch-mobile.so
	@mkdir -p $(@D)
	$(LINK) -o $@ $< -L$(BUILD) -ltch-mobile -lm '-Wl,-rpath,$$ORIGIN/..'

tidy: $(MOBILE_OWN:.o=.tidy) $(addprefix $(BUILD)/objects/,scripts/kept_kernels.tidy tests/mobile/driver.tidy)

# ---- The op table on the mobile kernels, which is too slow for `make test` when emulated ----

OP_TABLES := $(addprefix $(MOBILE)/tests/mobile/,integer_products ops)

.PHONY: mobile-ops
mobile-ops: mobile
	@$(MAKE) $(QUIETLY) $(OP_TABLES) $(AS_MOBILE)
	for test in $(OP_TABLES); do $(EMULATOR) $$test || exit; done

OPS_PARTS := $(addprefix tests/support/,unit trial trial_devices compare sample) \
             $(basename $(wildcard tests/support/reference*.c lib/autograd/*.c lib/autograd/*/*.c)) \
             lib/passes/rounding lib/tensor/device lib/base/library lib/graph/matrix lib/graph/solvers

$(BUILD)/tests/mobile/%: $(BUILD)/objects/tests/unit/%.o $(OPS_PARTS:%=$(BUILD)/objects/%.o) \
                         $(MOBILE_OBJECTS)
	@mkdir -p $(@D)
	$(LINK) -Wl,--gc-sections -o $@ $^ -lcmocka -ldl -lm
