# Builds tch. Everything made goes under $(BUILD).

BUILD    ?= build
CFLAGS   ?= -O2 -g
PACKAGES := zlib jansson libprotobuf-c
# These are opened on first use, so only their headers are needed here.
OPENED   := libzip libpng libjpeg openblas

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla \
            -Wno-unused-parameter -Wno-missing-field-initializers
INCLUDES := -Ilib -I$(BUILD)/generated \
            $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(PACKAGES) $(OPENED)))
# No contraction: a result must not depend on where the compiler chose to fuse a multiply-add.
COMPILE   = $(CC) -std=c11 -D_GNU_SOURCE -pthread -ffp-contract=off -fno-math-errno \
            $(WARNINGS) $(INCLUDES) $(CPPFLAGS) $(CFLAGS) -MMD -MP
LINK      = $(CC) -pthread $(CFLAGS) $(LDFLAGS)
LIBS     := $(shell pkg-config --libs $(PACKAGES)) -ldl -lm

# The kernels are compiled once for each instruction set, and once more for float64.
ARCH             := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))
VARIANTS_x86_64  := avx512 avx2
VARIANTS_aarch64 := neon
VARIANTS         := $(VARIANTS_$(ARCH)) plain float64
FLAGS_avx512     := -mavx512f -mavx512dq -mavx512bw -mavx512vl -mfma
FLAGS_avx2       := -mavx2 -mfma

KERNELS  := $(wildcard lib/tensor/cpu/kernels/*.c)
SOURCES  := $(filter-out $(KERNELS),$(sort $(shell find lib -name '*.c')))
PROTOS   := $(patsubst lib/%.proto,$(BUILD)/generated/%.pb-c.c,$(wildcard lib/*/*.proto))
OBJECTS  := $(SOURCES:%.c=$(BUILD)/objects/%.o) $(PROTOS:.c=.o) \
            $(foreach variant,$(VARIANTS),$(KERNELS:%.c=$(BUILD)/objects/%.$(variant).o))
COMMANDS := $(patsubst %.c,$(BUILD)/objects/%.o,$(wildcard cmd/*.c))
SUPPORT  := $(patsubst %.c,$(BUILD)/objects/%.o,$(wildcard tests/support/*.c))
UNITS    := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*.c))

.PHONY: all units clean
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/tch

$(BUILD)/tch: $(COMMANDS) $(BUILD)/libtch.a
	$(LINK) -o $@ $^ $(LIBS)

$(BUILD)/libtch.a: $(OBJECTS)
	@rm -f $@
	@$(AR) qcs $@ $^

$(BUILD)/objects/%.o: %.c | $(PROTOS)
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

define KERNEL_RULE
$$(BUILD)/objects/%.$(1).o: %.c
	@mkdir -p $$(@D)
	$$(COMPILE) $$(FLAGS_$(1)) -DVARIANT=$(1) -c -o $$@ $$<
endef
$(foreach variant,$(VARIANTS),$(eval $(call KERNEL_RULE,$(variant))))

$(BUILD)/generated/%.pb-c.c: lib/%.proto
	@mkdir -p $(BUILD)/generated
	protoc-c --proto_path=lib --c_out=$(BUILD)/generated $<

$(BUILD)/generated/%.o: $(BUILD)/generated/%.c
	$(COMPILE) -c -o $@ $<

$(BUILD)/objects/tests/%.o: INCLUDES += -Itests

$(BUILD)/tests/support.a: $(SUPPORT)
	@mkdir -p $(@D)
	@rm -f $@
	@$(AR) qcs $@ $^

$(BUILD)/tests/unit/%: $(BUILD)/objects/tests/unit/%.o $(BUILD)/tests/support.a $(BUILD)/libtch.a
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(LIBS) -lcmocka

units: $(UNITS)

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)
