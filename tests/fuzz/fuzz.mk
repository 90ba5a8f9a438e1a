# The fuzz targets, in two programs: one for libFuzzer, and one for seeded chance in `make test`.
#
#   make fuzz [FUZZ_SECONDS=600] [TARGETS='torch csv']

FUZZ_SECONDS ?= 600
FUZZ_CC      ?= clang
TARGET_FILES := $(sort $(wildcard tests/fuzz/targets/*.c))
TARGETS      ?= $(basename $(notdir $(TARGET_FILES)))
# Only gcc says by itself that it sanitizes addresses.
FUZZ_FLAGS   := -O1 -gline-tables-only -fsanitize=address,undefined,fuzzer-no-link \
                -fno-sanitize-recover=all -D__SANITIZE_ADDRESS__
# Instrumented and optimised, the vector kernels take clang minutes, and their branches tell nothing.
ifeq ($(CFLAGS),$(FUZZ_FLAGS))
$(BUILD)/objects/lib/tensor/cpu/kernels/%.o: COMPILE += -O0 -fno-sanitize=fuzzer-no-link
endif

FUZZ_DRIVERS := tests/fuzz/libfuzzer.c tests/fuzz/seeded.c
FUZZ_OBJECTS := $(patsubst %.c,$(BUILD)/objects/%.o, \
                    $(filter-out $(FUZZ_DRIVERS),$(wildcard tests/fuzz/*.c)) $(TARGET_FILES))
FUZZ_PARTS   := $(FUZZ_OBJECTS) $(BUILD)/tests/support.a $(BUILD)/internal.a
# For allowance.c.
FUZZ_LIBS     = -Wl,--wrap=arena_buffer,--wrap=plan_run,--wrap=spend,--wrap=fsync $(LIBS) -lcmocka
UNITS        += $(BUILD)/tests/fuzz/seeded

$(BUILD)/objects/tests/fuzz/harness.o: $(BUILD)/generated/target_list.h
$(BUILD)/generated/target_list.h: $(TARGET_FILES)
	@mkdir -p $(@D)
	@echo '#define TARGETS(X)' $(call listed,FuzzTarget,target) >$@

$(BUILD)/tests/fuzz/seeded: $(BUILD)/objects/tests/fuzz/seeded.o $(FUZZ_PARTS)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(FUZZ_LIBS)

$(BUILD)/fuzzer: $(BUILD)/objects/tests/fuzz/libfuzzer.o $(FUZZ_PARTS)
	$(LINK) -fsanitize=fuzzer -o $@ $^ $(FUZZ_LIBS)

tidy: $(FUZZ_OBJECTS:.o=.tidy) $(BUILD)/objects/tests/fuzz/libfuzzer.tidy

.PHONY: fuzz
fuzz:
	@$(EQUIP) test fuzz
	@echo "Building $(BUILD)/fuzz/fuzzer"
	@$(MAKE) $(QUIETLY) $(BUILD)/fuzz/fuzzer BUILD=$(BUILD)/fuzz CC=$(FUZZ_CC) CFLAGS='$(FUZZ_FLAGS)'
	@scripts/fuzz.sh $(BUILD)/fuzz $(FUZZ_SECONDS) $(TARGETS)
