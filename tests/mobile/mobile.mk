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
