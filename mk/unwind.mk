# Code that has no unwind table is followed instruction by instruction, which on x86-64 takes a decoder.

ifeq ($(ARCH),x86_64)
COMMON_LIBS += -lZydis
EBPROFD_LIBS += -lZydis
EBPROF_LIBS += -lZydis
endif
