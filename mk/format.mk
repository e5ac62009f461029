# pprof's messages are packed and unpacked by code that protobuf-c generates.

PROTOC_C ?= protoc-c
GENERATED_HEADERS += $(BUILD)/generated/pprof.pb-c.h
GENERATED_OBJECTS += $(BUILD)/generated/pprof.pb-c.o

vpath %.proto src/format src/push

$(BUILD)/generated/%.pb-c.c $(BUILD)/generated/%.pb-c.h: %.proto
	$(call say,PROTOC,$<)
	mkdir -p $(@D)
	$(PROTOC_C) --proto_path=$(<D) --c_out=$(@D) $<

$(BUILD)/generated/%.pb-c.o: $(BUILD)/generated/%.pb-c.c
	$(call say,CC,$<)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -c $< -o $@

e2e-programs: $(BUILD)/speedscope/installed

$(BUILD)/speedscope/installed: $(addprefix tests/speedscope/,package.json package-lock.json)
	$(call say,NPM,speedscope)
	mkdir -p $(@D)
	cp $^ $(@D)
	cd $(@D) && npm ci --silent --ignore-scripts --no-audit --no-fund
	touch $@
