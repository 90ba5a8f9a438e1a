# libtch, shared and static, and its place in an installation.

# Grows when a program that was built with an older tch.h could break.
ABI         := 0
API_OBJECTS := $(filter $(BUILD)/objects/lib/api/%,$(OBJECTS))
LIBRARIES   := $(BUILD)/libtch.so $(BUILD)/libtch.a

.PHONY: libraries install-library uninstall-library
libraries: $(LIBRARIES)
all: $(if $(findstring -fsanitize,$(CFLAGS)),,libraries)

# It stays loaded after dlclose, since its tables of names and ops last as long as the process.
$(BUILD)/libtch.so.$(VERSION): $(API_OBJECTS) $(BUILD)/internal.a lib/api/libtch.map
	$(LINK) -shared -Wl,-soname,libtch.so.$(ABI),--version-script=lib/api/libtch.map \
	    -Wl,--no-undefined,-z,nodelete -o $@ $(filter-out %.map,$^) $(LIBS)

$(BUILD)/libtch.so: $(BUILD)/libtch.so.$(VERSION)
	@ln -sf $(<F) $@.$(ABI) && ln -sf $(<F) $@

# One object, in which only the names of tch.h are global, so that none meets a program's own.
$(BUILD)/libtch.a: $(API_OBJECTS) $(BUILD)/internal.a
	$(CC) -r -nostdlib -Wl,--strip-debug -o $(@:.a=.o) $^
	$$($(CC) -print-prog-name=objcopy) --localize-hidden $(@:.a=.o)
	@rm -f $@ && $(AR) qcs $@ $(@:.a=.o) && rm $(@:.a=.o)

install-library: libraries
	install -D $(BUILD)/libtch.so.$(VERSION) "$(ROOT)/lib/libtch.so.$(VERSION)"
	ln -sf libtch.so.$(VERSION) "$(ROOT)/lib/libtch.so.$(ABI)"
	ln -sf libtch.so.$(ABI) "$(ROOT)/lib/libtch.so"
	install -m 644 $(BUILD)/libtch.a "$(ROOT)/lib/libtch.a"
	sed 's|@PREFIX@|$(PREFIX)|; s|@VERSION@|$(VERSION)|; s|@LIBS@|$(LIBS)|' lib/api/tch.pc.in | \
	    install -D -m 644 /dev/stdin "$(ROOT)/lib/pkgconfig/tch.pc"

uninstall-library:
	rm -f $(foreach file,libtch.so.$(VERSION) libtch.so.$(ABI) libtch.so libtch.a pkgconfig/tch.pc, \
	    "$(ROOT)/lib/$(file)")
