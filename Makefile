# Builds tch. Everything made goes under $(BUILD).
#
#   make             build/tch and libtch, and their modules if nvcc or Open MPI is found
#   make demo        trains on Fashion-MNIST, classifies a few images and exports ONNX
#   make test        the unit tests, again under sanitizers, and the tests of the commands
#   make fuzz        gives each file reader to libFuzzer for ten minutes
#   make parity      holds tch against PyTorch and ONNX Runtime
#   make bench       times tch beside them and OpenVINO; SUITES chooses among those of scripts/bench.sh
#   make figures     copies the tables that `make bench` has left into docs/performance.md
#   make lint        layout, static analysis, warnings and the floors; `make format` mends layout
#   make mobile      libtch-mobile, for the processor of CC; MODELS keeps only the ops that they use
#   make install     under $(DESTDIR)$(PREFIX); `make uninstall` undoes it
#   make dist        a tree that runs from any folder, with the libraries it needs, in build/dist
#   make deb         a Debian package, in build/dist
#
# All of demo, test, fuzz, parity, bench, lint, dist and deb first install the packages that they lack.

BUILD    ?= build
PREFIX   ?= /usr/local
PEERS    ?= $(HOME)/.cache/tch/peers
JOBS     ?= $(shell nproc)
NVCC     ?= nvcc
CFLAGS   ?= -O2 -g
VERSION  := $(shell sed -n 's/^.define TCH_VERSION "\(.*\)"/\1/p' include/tch.h)
PACKAGES := zlib jansson libprotobuf-c
# These are opened on first use, so only their headers are needed here.
OPENED   := libzip libpng libjpeg libwebp sndfile libarchive openblas libmicrohttpd libcurl nettle
OPENED   += libpcre2-8 libutf8proc

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla \
            -Wno-unused-parameter -Wno-missing-field-initializers \
            -Werror=implicit-function-declaration
INCLUDES := -Iinclude -Ilib -I$(BUILD)/generated \
            $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(PACKAGES) $(OPENED) 2>/dev/null))
# No contraction: a result must not depend on where the compiler chose to fuse a multiply-add.
COMPILE   = $(CC) -std=c11 -D_GNU_SOURCE -pthread -ffp-contract=off -fno-math-errno \
            -fPIC -fvisibility=hidden $(WARNINGS) $(INCLUDES) $(CPPFLAGS) $(CFLAGS) -MMD -MP
LINK      = $(CC) -pthread $(CFLAGS) $(LDFLAGS)
LIBS     := $(shell pkg-config --libs $(PACKAGES) 2>/dev/null) -ldl -lm

# The kernels are compiled once for each instruction set, and once more for float64. The integer
# kernels exist only where there are vectors.
ARCH             := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null)))
VARIANTS_x86_64  := avx512 avx2
VARIANTS_aarch64 := neon
VARIANTS         := $(VARIANTS_$(ARCH)) plain float64
FLAGS_avx512     := -mavx512f -mavx512dq -mavx512bw -mavx512vl -mfma
FLAGS_avx2       := -mavx2 -mfma
$(BUILD)/objects/lib/tensor/cpu/integer/%: FLAGS_neon := -march=armv8.2-a+dotprod

KERNELS  := $(wildcard lib/tensor/cpu/kernels/*.c)
INTEGER  := $(wildcard lib/tensor/cpu/integer/*.c)
SOURCES  := $(filter-out $(KERNELS) $(INTEGER) lib/tensor/cuda/% lib/tensor/mpi/% lib/mobile/%, \
                $(sort $(shell find lib -name '*.c')))
PROTOS   := $(patsubst lib/%.proto,$(BUILD)/generated/%.pb-c.c,$(wildcard lib/*/*.proto))
OBJECTS  := $(SOURCES:%.c=$(BUILD)/objects/%.o) $(PROTOS:.c=.o) \
            $(foreach variant,$(VARIANTS),$(KERNELS:%.c=$(BUILD)/objects/%.$(variant).o)) \
            $(foreach variant,$(VARIANTS_$(ARCH)),$(INTEGER:%.c=$(BUILD)/objects/%.$(variant).o))
COMMANDS := $(patsubst %.c,$(BUILD)/objects/%.o,$(wildcard cmd/*.c))
SUPPORT  := $(patsubst %.c,$(BUILD)/objects/%.o,$(wildcard tests/support/*.c))
UNITS    := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*.c))

.PHONY: reference all units demo test parity bench lint format tidy install uninstall dist clean
.PHONY: install-program deb figures
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/tch

$(BUILD)/tch: $(COMMANDS) $(BUILD)/internal.a
	$(LINK) -o $@ $^ $(LIBS)

$(BUILD)/internal.a: $(OBJECTS)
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

# Names what is missing before the compiler stumbles on it.
$(OBJECTS) $(PROTOS): | $(BUILD)/equipped
$(BUILD)/equipped:
	@CC='$(CC)' scripts/packages.sh build
	@mkdir -p $(@D) && touch $@

$(BUILD)/generated/%.pb-c.c: lib/%.proto
	@mkdir -p $(BUILD)/generated
	protoc-c --proto_path=lib --c_out=$(BUILD)/generated $<

$(BUILD)/objects/lib/nn/nn.o: $(BUILD)/generated/family_list.h
$(BUILD)/generated/family_list.h: $(sort $(wildcard lib/nn/*/*.c))
	@mkdir -p $(@D)
	@echo '#define FAMILIES(X)' $(call listed,Table,tables) >$@

# $(call listed,TYPE,SUFFIX) is X(NAME) for each `const TYPE NAME_SUFFIX` in the prerequisites.
listed = $$(sed -n 's/^const $(1) \([a-z_0-9]*\)_$(2)\b.*/X(\1)/p' $^)

$(addprefix $(BUILD)/objects/lib/data/,schema.o spec.o transform.o): $(BUILD)/generated/data_list.h
$(BUILD)/generated/data_list.h: $(sort $(wildcard lib/data/*/*.c))
	@mkdir -p $(@D)
	@{ echo '#define MEDIA(X)' $(call listed,Medium,medium); \
	   echo '#define DATASET_TABLES(X)' $(call listed,Native,datasets); \
	   echo '#define TRANSFORM_TABLES(X)' $(call listed,Native,transforms); } >$@

$(addprefix $(BUILD)/objects/lib/graph/,catalog.o traits.o): $(BUILD)/generated/op_list.h
$(BUILD)/generated/op_list.h: $(sort $(wildcard lib/tensor/ops/*.c lib/graph/*_ops.c lib/graph/traits/*.c))
	@mkdir -p $(@D)
	@{ echo '#define OPS(X)' $$(sed -n 's/^const Op op_\([a-z_0-9]*\) .*/X(\1)/p' $^); \
	   echo '#define TRAIT_TABLES(X)' $(call listed,Traits,traits); } >$@

$(BUILD)/objects/lib/autograd/rules.o: $(BUILD)/generated/rule_list.h
$(BUILD)/generated/rule_list.h: $(sort $(wildcard lib/autograd/rules/*.c))
	@mkdir -p $(@D)
	@echo '#define RULE_TABLES(X)' $(call listed,Rule,rules) >$@

$(BUILD)/objects/lib/model/starters/starter.o: $(BUILD)/generated/starter_list.h
$(BUILD)/generated/starter_list.h: $(sort $(wildcard lib/model/starters/*.c))
	@mkdir -p $(@D)
	@echo '#define STARTERS(X)' $(call listed,Starter,starter) >$@

# ONNX's operators are functions of the model language, and their text is built into the program.
# A key must be on one line, so parameters that were too many for that are joined.
UNWRAP = sed -e :a -e '/^[A-Za-z][^)]*,$$/ { N; s/\n */ /; ba }'
$(BUILD)/objects/lib/onnx/import/operators.o: $(BUILD)/generated/operator_list.h
$(BUILD)/generated/operator_list.h: $(sort $(wildcard lib/onnx/operators/*.ini lib/onnx/import/*.c))
	@mkdir -p $(@D)
	@{ echo '#define OPERATOR_NATIVES(X)' $(call listed,Native,natives); \
	   echo '#define OPERATOR_TEXT' $$(echo '[args]' | $(UNWRAP) - $(filter %.ini,$^) | \
	       od -An -v -tu1 | sed 's/[0-9][0-9]*/&,/g'); } >$@

# So is a part of PyTorch's vocabulary.
$(BUILD)/objects/lib/nn/library.o: $(BUILD)/generated/library_texts.h
$(BUILD)/generated/library_texts.h: $(sort $(wildcard lib/nn/library/*.ini))
	@mkdir -p $(@D)
	@for file in $^; do echo "#define TEXT_$$(basename $$file .ini)" \
	    $$($(UNWRAP) $$file | od -An -v -tu1 | sed 's/[0-9][0-9]*/&,/g'); done >$@

# The modules and the program hand each other structs, so they must agree on these headers.
$(addprefix $(BUILD)/objects/lib/tensor/,device.o team.o): $(BUILD)/generated/interface.h
$(BUILD)/generated/interface.h: $(sort $(wildcard lib/base/*.[ch] lib/tensor/*.h lib/tensor/ops/*.h))
	@mkdir -p $(@D)
	@echo "#define INTERFACE_CHECKSUM $$(cat $^ | cksum | cut -d' ' -f1)u" >$@

# A file that was moved or removed leaves nothing newer behind it. So the lists above and in the
# .mk files, and the archives, also wait on a checksum of the sources' names.
ROSTER   := $(BUILD)/generated/roster
NAMES    := $(shell find cmd lib models tests -regex '.*\.\([ch]\|cuh?\|ini\)' | LC_ALL=C sort | cksum)
LISTS    := $(addsuffix _list.h,family data op rule starter operator architecture gpu target) \
            library_texts.h interface.h embedded.h images.s
$(LISTS:%=$(BUILD)/generated/%) $(BUILD)/internal.a $(BUILD)/tests/support.a: .EXTRA_PREREQS := $(ROSTER)
ifneq ($(NAMES),$(shell cat $(ROSTER) 2>/dev/null))
.PHONY: $(ROSTER)
endif
$(ROSTER):
	@mkdir -p $(@D) && echo '$(NAMES)' >$@

$(BUILD)/generated/%.o: $(BUILD)/generated/%.c
	$(COMPILE) -c -o $@ $<

$(BUILD)/objects/tests/%.o: INCLUDES += -Itests

$(BUILD)/tests/support.a: $(SUPPORT)
	@mkdir -p $(@D)
	@rm -f $@
	@$(AR) qcs $@ $^

$(BUILD)/tests/unit/%: $(BUILD)/objects/tests/unit/%.o $(BUILD)/tests/support.a $(BUILD)/internal.a
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(LIBS) -lcmocka

include lib/api/api.mk
include lib/base/pocketfft/pocketfft.mk
include lib/mobile/mobile.mk
include lib/model/hub/hub.mk
include tests/faults/faults.mk
include tests/fuzz/fuzz.mk
include tests/mobile/mobile.mk
include tests/pull/pull.mk

units: $(UNITS) $(INJECTOR)

ifneq ($(shell pkg-config --exists ompi-c 2>/dev/null && echo found),)
include lib/tensor/mpi/mpi.mk
endif
ifneq ($(shell command -v $(NVCC)),)
include lib/tensor/cuda/cuda.mk
include tests/cuda/double.mk
endif

# ---- Jobs. Each builds in a second make, which sees the packages that were just installed. ----

EQUIP      = CC='$(CC)' scripts/packages.sh --install build
QUIETLY    = --no-print-directory -s $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))
SANITIZE  := -O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all
# Another build, in a folder of its own but for the kernels that nvcc has compiled.
apart      = BUILD=$(BUILD)/$(1) IMAGES=$(IMAGES)
RUN_TESTS  = JOBS=$(JOBS) TCH=$(BUILD)/tch PYTHON=$(PEERS)/bin/python scripts/run-tests.sh
PYTHONS   := $(wildcard examples/*.py scripts/*.py tests/parity/*.py)

demo:
	@$(EQUIP) demo
	@echo "Building $(BUILD)/tch"
	@$(MAKE) $(QUIETLY) all
	@scripts/demo.sh $(BUILD)/tch

test:
	@$(EQUIP) test mpi
	@echo "Building the tests, plain and with sanitizers"
	@$(MAKE) $(QUIETLY) all units $(BUILD)/tests/tch-races $(BUILD)/tests/library-races mobile-tests
	@$(MAKE) $(QUIETLY) all units $(if $(GPU_TESTS),double) $(call apart,sanitized) CFLAGS='$(SANITIZE)'
	@$(if $(GPU_TESTS),,echo "There is no $(NVCC), so the CUDA module is neither built nor tested")
	@$(RUN_TESTS) $(UNITS) $(wildcard tests/cli/*.bats) $(UNITS:$(BUILD)/%=$(BUILD)/sanitized/%) \
	    $(if $(GPU_TESTS),--false-gpu $(BUILD)/sanitized $(GPU_TESTS:$(BUILD)/%=$(BUILD)/sanitized/%))

# A check is a script that can be run; the other files there are modules.
parity:
	@$(EQUIP) && scripts/peers.sh $(PEERS)
	@$(MAKE) $(QUIETLY) all $(INJECTOR)
	@$(RUN_TESTS) $$(grep -l __main__ tests/parity/*.py)

# Such as: make bench SUITES="train start" RACE_FLAGS="--without torch.compile"
bench:
	@$(EQUIP) test mpi demo bench && scripts/peers.sh --bench $(PEERS)
	@$(MAKE) $(QUIETLY) all
	@scripts/bench.sh $(PEERS)/bin/python $(BUILD)/tch $(SUITES)

figures:
	@scripts/figures.sh $(BUILD)/bench docs

reference: $(BUILD)/tests/unit/nn_reference $(BUILD)/tests/unit/onnx_reference
	for test in $^; do TCH_WRITE_REFERENCE=1 $$test || exit; done

# ---- Lint ----

C_FILES = $(sort $(shell find cmd examples include lib scripts tests -name '*.[ch]' -o -name '*.c[cu]' -o -name '*.cuh'))
SHELLS  = .ci/run scripts/check-floors tests/cuda/run tests/faults/sweep tests/cli/two-hosts \
          $(wildcard scripts/*.sh tests/releases/*.sh tests/*/*.bats tests/*/*.bash completions/*.bash)
MANUAL := $(wildcard man/*.[1-9])
# A build that has -Werror already is not made a second time.
STRICT  = $(if $(filter -Werror,$(CFLAGS)),,$(call apart,lint) CFLAGS='-O2 -Werror')

lint:
	@$(EQUIP) test mpi lint && scripts/peers.sh $(PEERS)
	scripts/check-floors
	@echo "clang-format --dry-run --Werror" && clang-format --dry-run --Werror $(C_FILES)
	shellcheck --external-sources --source-path=SCRIPTDIR $(SHELLS)
	mandoc -Tlint -Wwarning $(MANUAL)
	$(PEERS)/bin/ruff check --quiet $(PYTHONS)
	$(PEERS)/bin/ruff format --quiet --diff $(PYTHONS)
	$(PEERS)/bin/mypy --no-error-summary $(PYTHONS)
	$(MAKE) $(QUIETLY) --keep-going all units tidy $(STRICT)

format:
	clang-format -i $(C_FILES)
	$(PEERS)/bin/ruff format --quiet $(PYTHONS)

# A file is analysed again whenever its object is rebuilt. The kernels are read in their plain form,
# or else in the one with the narrowest vectors.
NARROWEST := $(lastword $(VARIANTS_$(ARCH)))
tidy: $(patsubst %.o,%.tidy,$(SOURCES:%.c=$(BUILD)/objects/%.o) $(COMMANDS) $(SUPPORT) \
        $(KERNELS:%.c=$(BUILD)/objects/%.plain.o) $(UNITS:$(BUILD)/%=$(BUILD)/objects/%.o) \
        $(CUDA_OBJECTS) $(DOUBLE_OBJECTS) $(CUDA_UNITS:$(BUILD)/%=$(BUILD)/objects/%.o) \
        $(if $(NARROWEST),$(INTEGER:%.c=$(BUILD)/objects/%.$(NARROWEST).o)) \
        $(MPI_OBJECTS) $(BUILD)/objects/tests/faults/inject.o)

# How far the analyser follows each function. Its own default, 225000, takes five times as long.
TIDY_NODES ?= 20000
$(BUILD)/objects/%.tidy: $(BUILD)/objects/%.o .clang-tidy
	clang-tidy --quiet $(basename $*).c -- -std=c11 -D_GNU_SOURCE -Itests \
	    $(foreach variant,$(subst .,,$(suffix $*)),-DVARIANT=$(variant) $(FLAGS_$(variant))) \
	    $(INCLUDES) -fno-caret-diagnostics -Xclang -analyzer-config -Xclang max-nodes=$(TIDY_NODES)
	@touch $@

# ---- Installing ----

ROOT       = $(DESTDIR)$(PREFIX)
SHARED    := $(wildcard models/*.ini models/hub/*.ini configs/*.ini examples/*.*) LICENSE
BASH_COMPLETION := share/bash-completion/completions/tch
ZSH_COMPLETION  := share/zsh/site-functions/_tch
# man/tch.1 goes to share/man/man1/tch.1.
page_place = $(ROOT)/share/man/man$(subst .,,$(suffix $(1)))/$(notdir $(1))

install: install-program install-library

# With the header, which is all that a plugin needs.
install-program: all
	install -D $(BUILD)/tch "$(ROOT)/bin/tch"
	install -D -m 644 include/tch.h "$(ROOT)/include/tch.h"
	install -D -m 644 completions/tch.bash "$(ROOT)/$(BASH_COMPLETION)"
	install -D -m 644 completions/tch.zsh "$(ROOT)/$(ZSH_COMPLETION)"
	$(if $(CUDA_SOURCES),install -D $(BUILD)/libtch-cuda.so "$(ROOT)/lib/tch/libtch-cuda.so")
	$(if $(MPI_OBJECTS),install -D $(BUILD)/libtch-mpi.so "$(ROOT)/lib/tch/libtch-mpi.so")
	@$(foreach page,$(MANUAL),install -D -m 644 $(page) "$(call page_place,$(page))" &&) true
	@$(foreach file,$(SHARED),install -D -m 644 $(file) "$(ROOT)/share/tch/$(file)" &&) true

uninstall: uninstall-library
	rm -f "$(ROOT)/bin/tch" "$(ROOT)/include/tch.h" $(foreach page,$(MANUAL),"$(call page_place,$(page))")
	rm -f "$(ROOT)/$(BASH_COMPLETION)" "$(ROOT)/$(ZSH_COMPLETION)"
	@rm -f $(foreach file,$(SHARED),"$(ROOT)/share/tch/$(file)")
	rm -f $(foreach module,cuda fft mpi,"$(ROOT)/lib/tch/libtch-$(module).so")
	@for folder in "$(ROOT)/share/tch" "$(ROOT)/lib/tch"; do \
	    [ ! -d "$$folder" ] || find "$$folder" -type d -empty -delete; done

DIST       ?= $(BUILD)/dist
DIST_TREE   = $(DIST)/tch-$(VERSION)-linux-$(ARCH)
# The op table, and the tests that a real GPU can run. These skip what only the false one can show.
DIST_TESTS := tests/unit/ops.c $(if $(CUDA_UNITS),$(shell grep -L 'double\.h' tests/cuda/unit/*.c))
DIST_NAMES := $(basename $(notdir $(DIST_TESTS)))

$(BUILD)/objects/%.renamed.o: $(BUILD)/objects/%.o
	objcopy --redefine-sym main=main_$(*F) $< $@

$(BUILD)/tests/dist: tests/dist.c $(DIST_TESTS:%.c=$(BUILD)/objects/%.renamed.o) \
                     $(BUILD)/tests/support.a $(BUILD)/internal.a
	$(LINK) -std=c11 -D_GNU_SOURCE $(WARNINGS) '-DPROGRAMS(X)=$(patsubst %,X(%),$(DIST_NAMES))' -o $@ $^ \
	    $(LIBS) -lcmocka

dist:
	@$(EQUIP) dist mpi
	@rm -rf "$(DIST_TREE)"
	@$(MAKE) $(QUIETLY) install-program $(BUILD)/tests/dist DESTDIR= PREFIX="$(DIST_TREE)"
	@CC='$(CC)' scripts/dist.sh "$(DIST_TREE)" $(BUILD)/tests/dist $(DIST_NAMES)

deb:
	@$(EQUIP) deb mpi
	@rm -rf "$(DIST)/deb"
	@$(MAKE) $(QUIETLY) install DESTDIR="$(DIST)/deb" PREFIX=/usr
	@CC='$(CC)' scripts/deb.sh "$(DIST)/deb" $(VERSION) "$(DIST)"

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)
