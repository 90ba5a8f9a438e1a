# The library that injects faults, and tch and libtch's tests under ThreadSanitizer.

# It stands in for malloc, so it is never sanitized.
INJECTOR := $(BUILD)/tests/inject.so
$(BUILD)/objects/tests/faults/inject.o: COMPILE += -fno-sanitize=all
$(INJECTOR): $(BUILD)/objects/tests/faults/inject.o
	@mkdir -p $(@D)
	$(LINK) -fno-sanitize=all -shared -o $@ $< -ldl

# To save time, only the code that shares state between threads is compiled again, unoptimised.
# The plain library gives the rest, in which the sanitizer sees only calls such as memcpy and free.
THREADED := $(wildcard lib/base/*.c lib/tensor/*.c lib/io/weights/document.c lib/io/sound.c lib/data/*.c \
                $(foreach part,loader media transforms,lib/data/$(part)/*.c) \
                lib/api/*.c lib/runtime/*.c lib/graph/rewrite.c lib/model/predict/*.c \
                lib/serve/*.c lib/train/*.c lib/train/*/*.c)
RACES    := -O0 -g -fsanitize=thread
$(BUILD)/objects/%.races.o: %.c $(BUILD)/objects/%.o
	$(filter-out -MMD -MP,$(COMPILE)) $(RACES) -c -o $@ $<
$(BUILD)/tests/tch-races: $(COMMANDS:.o=.races.o) $(THREADED:%.c=$(BUILD)/objects/%.races.o) \
                          $(BUILD)/internal.a
	@mkdir -p $(@D)
	$(LINK) $(RACES) -o $@ $^ $(LIBS)
$(BUILD)/tests/library-races: $(BUILD)/objects/tests/unit/library.races.o \
                              $(THREADED:%.c=$(BUILD)/objects/%.races.o) \
                              $(BUILD)/tests/support.a $(BUILD)/internal.a
	$(LINK) $(RACES) -o $@ $^ $(LIBS) -lcmocka
