# Builds the module of Fourier transforms, libtch-fft.so, which keeps C++ out of the program.

# The engines do not depend on CFLAGS, so the builds for the tests and for lint share them.
IMAGES ?= $(BUILD)/images

ENGINE_plain   := -DREAL=float -DLANES=1
ENGINE_float64 := -DREAL=double -DLANES=1
ENGINE_neon    := -DREAL=float -DLANES=4
ENGINE_avx2    := -DREAL=float -DLANES=8
ENGINE_avx512  := -DREAL=float -DLANES=16
ENGINE_avx_float64 := -DREAL=double -DLANES=4 -mavx
ENGINES_x86_64     := avx_float64

$(IMAGES)/fft.%.o: lib/base/pocketfft/engine.cc lib/base/pocketfft/engine.h | $(BUILD)/equipped
	@mkdir -p $(@D)
	$(CXX) -std=c++14 -O2 -Wall -Wextra -ffp-contract=off -fPIC -fvisibility=hidden -Ilib \
	    $(FLAGS_$*) $(ENGINE_$*) -DVARIANT=$* -c -o $@ $<

# The plain one is first, since the linker keeps the first copy of the standard library's templates.
$(BUILD)/libtch-fft.so: $(patsubst %,$(IMAGES)/fft.%.o,plain float64 $(VARIANTS_$(ARCH)) $(ENGINES_$(ARCH)))
	$(CXX) -shared -static-libstdc++ -static-libgcc -Wl,--exclude-libs=ALL,--gc-sections -o $@ $^

$(BUILD)/internal.a: | $(BUILD)/libtch-fft.so

# Tests do not lie beside it, and a sanitizer's dlopen forgets where the program does.
FIND_MODULES = -Wl,--disable-new-dtags,-rpath,$(abspath $(BUILD))
$(BUILD)/tests/%: private LINK += $(FIND_MODULES)
$(BUILD)/tch: private LINK += $(if $(findstring -fsanitize,$(CFLAGS)),$(FIND_MODULES))

.PHONY: install-fft
install-program install-library: install-fft
install-fft: $(BUILD)/libtch-fft.so
	install -D $< "$(ROOT)/lib/tch/libtch-fft.so"
