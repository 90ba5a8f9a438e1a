# The model files that a hub folder can pick are built into the program, as {name, text} pairs.
HUB_MODELS := $(sort $(wildcard models/hub/*.ini models/resnet*.ini))

$(BUILD)/objects/lib/model/hub/architecture.o: $(BUILD)/generated/architecture_list.h
$(BUILD)/generated/architecture_list.h: $(HUB_MODELS)
	@mkdir -p $(@D)
	@for file in $^; do \
	    echo "{\"$$file\", (const unsigned char[]){"; \
	    od -An -v -tu1 $$file | sed 's/[0-9][0-9]*/&,/g'; echo '0}},'; done >$@
