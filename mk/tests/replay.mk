# Record and replay of all that comes into the pipeline. The linker puts tests/replay's stand-ins in place of the
# functions that they name with STAND_IN(), so the daemon has no code for this.

REPLAY_OBJECTS := $(BUILD)/obj/tests/replay
PLAYER := player fake_feed fake_targets
wrapped_by = $(shell sed -n 's/^STAND_IN(\(.*\));$$/-Wl,--wrap=\1/p' $(1:%=tests/replay/%.c))

$(BUILD)/replay/record: $(REPLAY_OBJECTS)/record.o $(BUILD)/obj/src/ebprofd/main.o $(ARCHIVE)
	$(call say,LINK,$@)
	mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) $(call wrapped_by,record) $^ $(EBPROFD_LIBS) $(LDLIBS) -o $@

$(BUILD)/replay/%: $(REPLAY_OBJECTS)/%.o $(PLAYER:%=$(REPLAY_OBJECTS)/%.o) $(REPLAY_OBJECTS)/tape.o $(ARCHIVE)
	$(call say,LINK,$@)
	mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) $(call wrapped_by,$(PLAYER)) $^ -lcmocka $(EBPROFD_LIBS) $(LDLIBS) -o $@

$(REPLAY_OBJECTS)/%.o: ALL_CPPFLAGS += -Itests/unit

e2e-programs: $(BUILD)/replay/record $(BUILD)/replay/replay
bench-programs: $(BUILD)/replay/flood

-include $(patsubst tests/replay/%.c,$(REPLAY_OBJECTS)/%.d,$(wildcard tests/replay/*.c))
