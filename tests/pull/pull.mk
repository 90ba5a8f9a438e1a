# The mock of the hub, for tests/cli/pull.bats.

units: $(BUILD)/tests/hub
tidy: $(BUILD)/objects/tests/pull/hub.tidy
$(BUILD)/tests/hub: $(BUILD)/objects/tests/pull/hub.o $(BUILD)/internal.a
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(LIBS)
