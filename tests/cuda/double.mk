# `make double` builds the false GPU: doubles of NVIDIA's libraries, the kernels compiled for the
# host, and the unit tests that need a GPU. tests/cuda/run runs a command on it.

DOUBLE := $(BUILD)/tests/cuda

double_objects  = $(patsubst %.c,$(BUILD)/objects/%.o,$(wildcard tests/cuda/$(1)*.c))
and_tidy        = $(1) $(1:.o=.tidy)
DOUBLE_OBJECTS := $(foreach part,driver/ cublas cudnn cufft cusolver nvrtc $(if $(MPI_OBJECTS),nccl),$(call double_objects,$(part)))
CUDA_UNITS     := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/cuda/unit/*.c))
HOST_KERNELS   := $(CUDA_KERNELS:lib/tensor/cuda/%.cu=$(DOUBLE)/kernels/%.so)
# What `make test` runs on it.
GPU_TESTS      := $(addprefix $(BUILD)/tests/unit/,ops runtime control random nn_vocabulary) \
                  $(addprefix $(BUILD)/tests/unit/,library library_trainer decoder) \
                  $(CUDA_UNITS) $(wildcard tests/cuda/*.bats)

.PHONY: double
double: $(BUILD)/libtch-cuda.so $(DOUBLE)/libcuda.so.1 $(HOST_KERNELS) $(CUDA_UNITS)

# ---- Kernels. A load that is not aligned stops a GPU, so every build checks for that. ----

KERNEL_FLAGS = -std=c++17 -march=native -ffp-contract=off -fno-math-errno -fno-strict-aliasing \
               -fno-exceptions -fPIC -fvisibility=hidden -Wno-psabi $(CFLAGS) -g1 \
               -fno-working-directory -fsanitize=alignment -fno-sanitize-recover=all
# What comes before a source's name, if the repository is at $(1).
kernel_input = -I$(1)tests/cuda/shim -I$(1)lib \
               -include $(1)tests/cuda/shim/tensor/cuda/intrinsics.cuh -x c++
LINK_KERNELS = $(CXX) $(KERNEL_FLAGS) -shared -Wl,--no-as-needed \
               $(abspath $(DOUBLE))/libcuda.so.1 -Wl,--as-needed

$(BUILD)/objects/%.host.o: %.cu
	@mkdir -p $(@D)
	$(CXX) $(KERNEL_FLAGS) -MMD -MP -c -o $@ $(call kernel_input,) $<

$(DOUBLE)/kernels/%.so: $(BUILD)/objects/lib/tensor/cuda/%.host.o | $(DOUBLE)/libcuda.so.1
	@mkdir -p $(@D)
	$(LINK_KERNELS) -o $@ $<

$(call and_tidy,$(call double_objects,nvrtc)): INCLUDES += \
    -DREAL_NVRTC='"$(CUDA_HOME)/lib64/libnvrtc.so"' \
    -DDOUBLE_COMPILER='"$(LINK_KERNELS) $(call kernel_input,$(CURDIR)/)"'

# The chains that tch has cached were compiled with the shim as it was.
double: $(DOUBLE)/cache/emptied
$(DOUBLE)/cache/emptied: $(shell find tests/cuda/shim -type f)
	@rm -rf $(@D) && mkdir -p $(@D) && touch $@

# ---- Libraries ----

$(call and_tidy,$(DOUBLE_OBJECTS) $(call double_objects,unit/)): INCLUDES += $(CUDA_INCLUDE)
$(filter-out $(call double_objects,driver/),$(DOUBLE_OBJECTS)): COMPILE += -fvisibility=default
$(BUILD)/objects/tests/cuda/driver/fibers.o: COMPILE += -O2 -fno-sanitize=all

LINK_DOUBLE = $(LINK) -shared -Wl,-soname,$(@F),-Bsymbolic-functions -o $@ $^ -ldl -lm

$(DOUBLE)/libcuda.so.1: $(call double_objects,driver/)
	@mkdir -p $(@D)
	$(LINK_DOUBLE)

define DOUBLE_RULE
double: $(if $(call double_objects,$(1)),$(DOUBLE)/$(2))
$(DOUBLE)/$(2): $(call double_objects,$(1)) $(DOUBLE)/libcuda.so.1 $(BUILD)/internal.a
	$$(LINK_DOUBLE)
endef
$(eval $(call DOUBLE_RULE,cublas,libcublasLt.so.13))
$(eval $(call DOUBLE_RULE,cudnn,libcudnn.so.9))
$(eval $(call DOUBLE_RULE,cufft,libcufft.so.12))
$(eval $(call DOUBLE_RULE,cusolver,libcusolver.so.12))
$(eval $(call DOUBLE_RULE,nvrtc,libnvrtc.so.13))
$(DOUBLE)/libcusolver.so.12: private LINK_DOUBLE += $(shell pkg-config --libs lapacke openblas)

ifneq ($(MPI_OBJECTS),)
$(eval $(call DOUBLE_RULE,nccl,libnccl.so.2))
$(DOUBLE)/libnccl.so.2: private LINK_DOUBLE += $(MPI_LIBS)
$(call and_tidy,$(call double_objects,nccl)): INCLUDES += $(MPI_INCLUDE)
double: $(BUILD)/libtch-mpi.so
endif

# ---- Unit tests ----

$(DOUBLE)/unit/%: $(BUILD)/objects/tests/cuda/unit/%.o $(BUILD)/tests/support.a $(BUILD)/internal.a
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(LIBS) -lcmocka

# The false GPU's own test calls it directly, with kernels of its own.
$(DOUBLE)/unit/strictness: $(DOUBLE)/libcuda.so.1 | $(DOUBLE)/flawed.so
$(call and_tidy,$(call double_objects,unit/strictness)): INCLUDES += \
    -DDOUBLE_FLAWED_KERNELS='"$(abspath $(DOUBLE))/flawed.so"'
$(DOUBLE)/flawed.so: $(BUILD)/objects/tests/cuda/unit/strictness.host.o | $(DOUBLE)/libcuda.so.1
	$(LINK_KERNELS) -o $@ $<
