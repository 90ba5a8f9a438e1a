# Builds the CUDA module, libtch-cuda.so. The Makefile includes this when it finds nvcc.

CUDA_HOME    ?= $(abspath $(dir $(realpath $(shell command -v $(NVCC))))..)
# Machine code for Ampere and Hopper, and PTX for the driver to compile on anything newer.
CUDA_TARGETS ?= '-gencode=arch=compute_80,code=[sm_80,sm_90,compute_80]'
# They do not depend on CFLAGS, so the builds for the tests and for lint share them.
IMAGES       ?= $(BUILD)/images

CUDA_SOURCES := $(sort $(wildcard lib/tensor/cuda/*.c lib/tensor/cuda/*/*.c))
CUDA_KERNELS := $(sort $(wildcard lib/tensor/cuda/*/*.cu))
CUDA_OBJECTS := $(CUDA_SOURCES:%.c=$(BUILD)/objects/%.o)
FATBINS      := $(CUDA_KERNELS:lib/tensor/cuda/%.cu=$(IMAGES)/%.fatbin)
CUDA_INCLUDE := -isystem $(CUDA_HOME)/include

all: $(BUILD)/libtch-cuda.so

$(BUILD)/libtch-cuda.so: $(CUDA_OBJECTS) $(BUILD)/generated/images.o $(BUILD)/internal.a
	$(LINK) -shared -o $@ $^ -ldl -lm

$(CUDA_OBJECTS) $(CUDA_OBJECTS:.o=.tidy): INCLUDES += $(CUDA_INCLUDE)

# No contraction here either: kernels call fma() where they want it.
$(IMAGES)/%.fatbin: lib/tensor/cuda/%.cu
	@mkdir -p $(@D)
	$(NVCC) --fatbin $(CUDA_TARGETS) -std=c++17 -fmad=false -Werror=all-warnings -Ilib \
	    -MMD -MP -MF $(@:.fatbin=.d) -o $@ $<

# gpu_images[] points at each fatbin, in the section where NVIDIA's tools look for them.
$(BUILD)/generated/images.s: $(FATBINS)
	@mkdir -p $(@D)
	@{ for image in $^; do \
	       printf '.section .nv_fatbin,"a"\n.balign 8\n.L%s: .incbin "%s"\n' $$((n += 1)) $$image; \
	   done; \
	   printf '.section .data.rel.ro,"aw"\n.balign 8\n.globl gpu_images\n.hidden gpu_images\n'; \
	   printf 'gpu_images: .quad %s0\n' "$$(seq -f '.L%g, ' $${n:-0} | tr -d '\n')"; \
	   printf '.section .note.GNU-stack,""\n'; } >$@

$(BUILD)/generated/images.o: $(BUILD)/generated/images.s
	$(CC) -c -o $@ $<

# The headers that generated kernels include, as the items {name, text} of an array.
$(addprefix $(BUILD)/objects/lib/tensor/cuda/chains/compiler.,o tidy): $(BUILD)/generated/embedded.h
$(BUILD)/generated/embedded.h: $(wildcard lib/base/*.h lib/tensor/*.h lib/tensor/cuda/*h lib/tensor/cuda/chains/*h)
	@mkdir -p $(@D)
	@for header in $$($(CXX) -MM -Ilib -x c++ lib/tensor/cuda/chains/generated.cuh | grep -o 'lib/[^ ]*'); do \
	     printf '{"%s",\n' $${header#lib/}; sed 's/[\\"]/\\&/g; s/.*/"&\\n"/' $$header; echo '},'; \
	 done >$@

$(CUDA_OBJECTS): | $(BUILD)/generated/gpu_list.h $(BUILD)/generated/interface.h $(BUILD)/equipped
$(BUILD)/generated/gpu_list.h: $(CUDA_SOURCES)
	@mkdir -p $(@D)
	@{ echo '#define GPU_FAMILIES(X)' $(call listed,GpuKernel,gpu_kernels); \
	   echo '#define GPU_LIBRARIES(X)' $(call listed,GpuLibrary,gpu_library); } >$@

-include $(FATBINS:.fatbin=.d)
