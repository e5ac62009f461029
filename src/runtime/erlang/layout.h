/* Where the BEAM keeps what a walk reads. It installs no headers for these, so the tests of its frames are the check.
 */
#pragma once

#include <linux/types.h>

/* ErtsSchedulerData. */
#define ERLANG_SCHEDULER_REGISTERS 0
#define ERLANG_SCHEDULER_THREAD 32
#define ERLANG_SCHEDULER_SLEEP 160
#define ERLANG_SCHEDULER_PROCESS 168
#define ERLANG_SCHEDULER_TYPE 176
#define ERLANG_SCHEDULER_NIF 208
#define ERLANG_LAST_SCHEDULER_TYPE 2

/* ErtsSchedulerRegisters. A normal scheduler keeps it on its thread's stack, and C code runs just below it. */
#define ERLANG_REGISTERS_HEAD_BYTES 128
#define ERLANG_REGISTERS_MIN_BYTES 16384

/* Process. Its stack grows down from the end of its heap. */
#define ERLANG_PROCESS_HEAP_TOP 80
#define ERLANG_PROCESS_STACK 88

/* There are three tables of the modules' addresses, and one is active. */
#define ERLANG_MODULE_TABLES 3

struct erlang_module_table {
	__u64 ranges;
	__u64 count;
	__u64 capacity;
	__u64 last_found;
};

struct erlang_range {
	__u64 start;
	__u64 end;
};

/* BeamCodeHeader, at the start of a module's range. It begins with the number of functions. */
#define ERLANG_MODULE_LINES 72

/* ErtsCodeInfo, before each function's code. */
#define ERLANG_FUNCTION_NAME 16
#define ERLANG_FUNCTION_ENTRY 40

struct erlang_name {
	__u64 module;
	__u64 function;
	__u64 arity;
};

/* BeamCodeLineTab, up to its table of each function's first place. */
struct erlang_line_table {
	__u64 files;
	__u32 location_bytes;
	__u64 locations;
};

#define ERLANG_LINE_BITS 24

/* Terms. On a stack, only a return address or a frame pointer has the tag 0. */
#define ERLANG_TAG_MASK 3
#define ERLANG_TAG_LIST 1
#define ERLANG_TAG_BOXED 2
#define ERLANG_SMALL_BITS 4
#define ERLANG_ATOM_BITS 6
#define ERLANG_ATOM_TAG 11
#define ERLANG_MAX_ARITY 255

/* The table of atoms, and an atom. */
#define ERLANG_ATOMS_PAGES 120
#define ERLANG_ATOMS_PER_PAGE 1024
#define ERLANG_ATOM_LENGTH 24

struct erlang_atom {
	__u16 length;
	__u64 text;
};

/* A binary holds its bytes, unless it has this header. */
#define ERLANG_BINARY_BYTES 16
#define ERLANG_SUB_BINARY_HEADER 0x124
#define ERLANG_SUB_BINARY_POINTER 8

/* What differs between releases. */
struct erlang_layout {
	__u16 process_heap_end;
	__u16 process_function;
	__u16 module_functions;
	__u8 has_binary_atoms;
	__u8 is_arm64;
};

/* The registers of the thread that is walked. */
struct erlang_thread {
	__u64 pc;
	__u64 sp;
	__u64 fp;
	__u64 link;
	/* What compiled code keeps these two in. C code saves them before it uses the registers for anything else. */
	__u64 erlang_stack;
	__u64 scheduler_registers;
};

/* The walk's settings. Addresses are distances from the base. */
struct erlang_process {
	struct erlang_layout layout;
	__u64 module_tables;
	__u64 active_table;
	__u64 atoms;
	/* Filled in for each walk. */
	struct erlang_thread thread;
};
