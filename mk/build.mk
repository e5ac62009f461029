# The two programs. All but their main() is in one archive, which the tests link too.

$(BUILD)/obj/%.o: %.c | $(GENERATED_HEADERS)
	$(call say,CC,$<)
	mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MD -MP -c $< -o $@

$(ARCHIVE): $(filter-out $(MAINS),$(OBJECTS)) $(GENERATED_OBJECTS)
	rm -f $@
	$(AR) qcs $@ $^

$(BUILD)/ebprofd: LIBS = $(EBPROFD_LIBS)
$(BUILD)/ebprof: LIBS = $(EBPROF_LIBS)
$(PROGRAMS): $(BUILD)/%: $(BUILD)/obj/src/%/main.o $(ARCHIVE)
	$(call say,LINK,$@)
	$(CC) $(ALL_LDFLAGS) $^ $(LIBS) $(LDLIBS) -o $@

-include $(OBJECTS:.o=.d)
