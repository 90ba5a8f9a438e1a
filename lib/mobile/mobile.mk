# libtch-mobile: tch.h for bytecode on the CPU, with no need but libc. See docs/mobile.md.
#
# A second make builds it by the usual rules, in a folder of its own for each architecture.

MOBILE        ?= $(BUILD)/mobile/$(ARCH)
MOBILE_CFLAGS ?= -O2
HOST_CC       ?= cc
MOBILE_SONAME := libtch-mobile.so.$(ABI)
KEPT_KERNELS  := $(BUILD)/scripts/kept_kernels

# What only training, other devices or the writing of files need is not even compiled. The linker
# drops whatever else goes unused.
MOBILE_WANTS := base/% tensor/% graph/% passes/% runtime/% io/bytecode/% io/json/json_strings.% \
                $(addprefix api/,dlpack.% door.% inputs.% model.% runner.%)
MOBILE_SHUNS := $(addprefix base/,braces.% fft.% library.%) io/bytecode/bytecode_write.% \
                $(addprefix tensor/,custom.% device.% team.% letter.% cpu/blas.% cpu/fourier.% cpu/collectives.%) \
                $(addprefix passes/,autocast.% cache.% classes.% overlap.% shards.% buffers.% quantize% \
                    rounding.%) \
                graph/complex_% graph/contents.% runtime/culprit.%
MOBILE_SHUNS += tensor/cpu/lapack.% tensor/cpu/linalg.% graph/matrix.% graph/solvers.%
# Every aarch64 has NEON, so there it stands in for the plain kernels.
MOBILE_SHUNS_aarch64 := %.plain.o
MOBILE_FLAGS_aarch64 := -Dvariant_plain=variant_neon

in_lib          = $(addprefix $(BUILD)/objects/lib/,$(1))
MOBILE_OWN     := $(patsubst %.c,$(BUILD)/objects/%.o,$(wildcard lib/mobile/*.c))
MOBILE_OBJECTS := $(filter-out $(call in_lib,$(MOBILE_SHUNS) $(MOBILE_SHUNS_$(ARCH))), \
                      $(filter $(call in_lib,$(MOBILE_WANTS)),$(OBJECTS))) $(MOBILE_OWN)

AS_MOBILE = BUILD=$(MOBILE) PROTOS= PACKAGES= OPENED= --assume-old=$(MOBILE)/equipped \
            CFLAGS='$(MOBILE_CFLAGS) -ffunction-sections -fdata-sections' \
            CPPFLAGS='$(CPPFLAGS) $(MOBILE_FLAGS_$(ARCH)) -DKEEPS_LISTED'

.PHONY: mobile mobile-libraries install-mobile uninstall-mobile

# The header is replaced only when it changes, since the kernels that include it are built again.
mobile:
	@mkdir -p $(MOBILE)/generated
	@$(if $(MODELS),$(MAKE) $(QUIETLY) CC='$(HOST_CC)' $(KEPT_KERNELS))
	@kept=$$($(if $(MODELS),$(KEPT_KERNELS) $(MODELS),echo '#define KEEPS_ALL 1')) && \
	    kept=$$(echo "$$kept" | sort -u) && header=$(MOBILE)/generated/kept_kernels.h && \
	    { [ -e $$header ] && [ "$$kept" = "$$(cat $$header)" ] || echo "$$kept" >$$header; }
	@$(MAKE) $(QUIETLY) mobile-libraries $(AS_MOBILE)

$(KEPT_KERNELS): $(BUILD)/objects/scripts/kept_kernels.o $(BUILD)/internal.a
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(LIBS)

mobile-libraries: $(BUILD)/libtch-mobile.a $(BUILD)/libtch-mobile.so

$(BUILD)/$(MOBILE_SONAME): $(MOBILE_OBJECTS)
	$(LINK) -shared -Wl,-soname,$(@F),--gc-sections,--no-undefined -o $@ $^ -lm

$(BUILD)/libtch-mobile.so: $(BUILD)/$(MOBILE_SONAME)
	@ln -sf $(<F) $@

# One object, in which only the names of tch.h are global.
$(BUILD)/libtch-mobile.a: $(MOBILE_OBJECTS)
	$(CC) -r -nostdlib -Wl,--gc-sections,--gc-keep-exported -o $(@:.a=.o) $^
	$$($(CC) -print-prog-name=objcopy) --localize-hidden --strip-unneeded $(@:.a=.o)
	@rm -f $@ && $$($(CC) -print-prog-name=ar) qcs $@ $(@:.a=.o)

install-mobile: mobile
	install -D -m 644 include/tch.h "$(ROOT)/include/tch.h"
	install -d "$(ROOT)/lib/pkgconfig"
	cp -P $(addprefix $(MOBILE)/,libtch-mobile.a libtch-mobile.so $(MOBILE_SONAME)) "$(ROOT)/lib"
	sed 's|@PREFIX@|$(PREFIX)|; s|@VERSION@|$(VERSION)|' lib/mobile/tch-mobile.pc.in \
	    >"$(ROOT)/lib/pkgconfig/tch-mobile.pc"

# The header stays, since libtch may be using it.
uninstall-mobile:
	rm -f "$(ROOT)"/lib/libtch-mobile.* "$(ROOT)/lib/pkgconfig/tch-mobile.pc"
