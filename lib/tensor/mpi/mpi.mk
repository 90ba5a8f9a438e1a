# Builds the MPI module, libtch-mpi.so. The Makefile includes this when it finds Open MPI.

MPI_OBJECTS := $(patsubst %.c,$(BUILD)/objects/%.o,$(wildcard lib/tensor/mpi/*.c))
MPI_INCLUDE := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags ompi-c))
MPI_LIBS    := $(shell pkg-config --libs ompi-c)

all: $(BUILD)/libtch-mpi.so

$(BUILD)/libtch-mpi.so: $(MPI_OBJECTS) $(BUILD)/internal.a
	$(LINK) -shared -o $@ $^ $(MPI_LIBS) -ldl -lm

$(MPI_OBJECTS) $(MPI_OBJECTS:.o=.tidy): INCLUDES += $(MPI_INCLUDE)
$(MPI_OBJECTS): | $(BUILD)/generated/interface.h $(BUILD)/equipped
