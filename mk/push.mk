# Pyroscope's push request, packed by code that protobuf-c generates.

GENERATED_HEADERS += $(BUILD)/generated/push.pb-c.h
GENERATED_OBJECTS += $(BUILD)/generated/push.pb-c.o
