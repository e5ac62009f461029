/* Where a JVM keeps things, from the tables that it exports for debuggers. */
#pragma once

#include "base/log.h"
#include "runtime/hotspot/memory.h"

#define HOTSPOT_FIRST_VERSION 8
#define HOTSPOT_LAST_VERSION 25

/* Each with the names that it has had. NEEDED ones are in every version. A type stands for its size, and a static
 * member for its address. */
/* clang-format off */
#define HOTSPOT_FIELDS(NEEDED, OPTIONAL) \
	NEEDED(VERSION, "Abstract_VM_Version::_vm_major_version") \
	NEEDED(THREAD_COUNT, "Threads::_number_of_threads") \
	NEEDED(FLAGS, "JVMFlag::flags", "Flag::flags") \
	NEEDED(FLAG_COUNT, "JVMFlag::numFlags", "Flag::numFlags") \
	NEEDED(FLAG_BYTES, "JVMFlag", "Flag") \
	NEEDED(FLAG_NAME, "JVMFlag::_name", "Flag::_name") \
	NEEDED(FLAG_ADDRESS, "JVMFlag::_addr", "Flag::_addr") \
	OPTIONAL(ONLY_HEAP, "CodeCache::_heap") \
	OPTIONAL(HEAPS, "CodeCache::_heaps") \
	NEEDED(LIST_LENGTH, "GrowableArrayBase::_len", "GenericGrowableArray::_len") \
	NEEDED(LIST_ITEMS, "GrowableArray<int>::_data") \
	NEEDED(HEAP_MEMORY, "CodeHeap::_memory") \
	NEEDED(HEAP_SEGMENT_MAP, "CodeHeap::_segmap") \
	NEEDED(HEAP_SEGMENT_SHIFT, "CodeHeap::_log2_segment_size") \
	NEEDED(SPACE_START, "VirtualSpace::_low_boundary") \
	NEEDED(SPACE_END, "VirtualSpace::_high_boundary") \
	NEEDED(BLOCK_BYTES, "HeapBlock") \
	NEEDED(BLOCK_IS_USED, "HeapBlock::Header::_used") \
	NEEDED(CALL_STUB_RETURN, "StubRoutines::_call_stub_return_address") \
	NEEDED(INTERPRETER, "AbstractInterpreter::_code") \
	NEEDED(QUEUE_START, "StubQueue::_stub_buffer") \
	NEEDED(QUEUE_END, "StubQueue::_queue_end") \
	NEEDED(CODELET_SIZE, "InterpreterCodelet::_size") \
	NEEDED(CODELET_DESCRIPTION, "InterpreterCodelet::_description") \
	NEEDED(BLOB_NAME, "CodeBlob::_name") \
	NEEDED(BLOB_SIZE, "CodeBlob::_size") \
	NEEDED(BLOB_FRAME_SIZE, "CodeBlob::_frame_size") \
	NEEDED(BLOB_FRAME_COMPLETE, "CodeBlob::_frame_complete_offset") \
	NEEDED(BLOB_CODE, "CodeBlob::_code_begin", "CodeBlob::_code_offset") \
	NEEDED(BLOB_DATA, "CodeBlob::_data_offset") \
	OPTIONAL(BLOB_MUTABLE_DATA, "CodeBlob::_mutable_data") \
	OPTIONAL(BLOB_RELOCATION_SIZE, "CodeBlob::_relocation_size") \
	NEEDED(NMETHOD_BYTES, "nmethod") \
	NEEDED(NMETHOD_METHOD, "nmethod::_method", "CompiledMethod::_method") \
	NEEDED(NMETHOD_COMPILE_ID, "nmethod::_compile_id") \
	NEEDED(NMETHOD_STUBS, "nmethod::_stub_offset") \
	NEEDED(NMETHOD_ORIGINAL_PC, "nmethod::_orig_pc_offset") \
	NEEDED(NMETHOD_DEOPTIMIZER, "CompiledMethod::_deopt_handler_begin", "nmethod::_deoptimize_offset", \
	       "nmethod::_deopt_handler_offset") \
	OPTIONAL(NMETHOD_HANDLE_DEOPTIMIZER, "CompiledMethod::_deopt_mh_handler_begin", \
		 "nmethod::_deoptimize_mh_offset", "nmethod::_deopt_mh_handler_offset") \
	OPTIONAL(NMETHOD_IMMUTABLE_DATA, "nmethod::_immutable_data") \
	OPTIONAL(NMETHOD_METADATA, "nmethod::_metadata_offset") \
	NEEDED(NMETHOD_SCOPES, "CompiledMethod::_scopes_data_begin", "nmethod::_scopes_data_offset") \
	NEEDED(NMETHOD_SITES, "nmethod::_scopes_pcs_offset") \
	NEEDED(NMETHOD_SITES_END, "nmethod::_dependencies_offset", "nmethod::_scopes_data_offset") \
	NEEDED(SITE_BYTES, "PcDesc") \
	NEEDED(SITE_PC, "PcDesc::_pc_offset") \
	NEEDED(SITE_SCOPE, "PcDesc::_scope_decode_offset") \
	NEEDED(METHOD_BODY, "Method::_constMethod") \
	NEEDED(BODY_BYTES, "ConstMethod") \
	NEEDED(BODY_POOL, "ConstMethod::_constants") \
	NEEDED(BODY_NAME_INDEX, "ConstMethod::_name_index") \
	NEEDED(BODY_CODE_SIZE, "ConstMethod::_code_size") \
	NEEDED(BODY_WORDS, "ConstMethod::_constMethod_size") \
	NEEDED(BODY_FLAGS, "ConstMethod::_flags._flags", "ConstMethod::_flags") \
	NEEDED(POOL_BYTES, "ConstantPool") \
	NEEDED(POOL_CLASS, "ConstantPool::_pool_holder") \
	OPTIONAL(POOL_SOURCE_INDEX, "ConstantPool::_source_file_name_index") \
	OPTIONAL(CLASS_SOURCE_INDEX, "InstanceKlass::_source_file_name_index") \
	NEEDED(CLASS_NAME, "Klass::_name") \
	NEEDED(CLASS_POOL, "InstanceKlass::_constants") \
	OPTIONAL(CLASS_FIELDS, "InstanceKlass::_fields") \
	OPTIONAL(CLASS_FIELD_COUNT, "InstanceKlass::_java_fields_count") \
	OPTIONAL(CLASS_FIELD_STREAM, "InstanceKlass::_fieldinfo_stream") \
	NEEDED(SYMBOL_LENGTH, "Symbol::_length", "Symbol::_length_and_refcount") \
	NEEDED(SYMBOL_TEXT, "Symbol::_body") \
	OPTIONAL(THREAD_CLASS, "vmClasses::_klasses[static_cast<int>(vmClassID::Thread_klass_knum)]", \
		 "SystemDictionary::_well_known_klasses[SystemDictionary::Thread_klass_knum]") \
	OPTIONAL(STRING_CLASS, "vmClasses::_klasses[static_cast<int>(vmClassID::String_klass_knum)]", \
		 "SystemDictionary::_well_known_klasses[SystemDictionary::String_klass_knum]") \
	OPTIONAL(FIRST_THREAD, "Threads::_thread_list") \
	OPTIONAL(THREAD_NEXT, "JavaThread::_next") \
	OPTIONAL(THREAD_LIST, "ThreadsSMRSupport::_java_thread_list") \
	OPTIONAL(THREAD_LIST_LENGTH, "ThreadsList::_length") \
	OPTIONAL(THREAD_LIST_ITEMS, "ThreadsList::_threads") \
	NEEDED(THREAD_STACK_BASE, "JavaThread::_stack_base", "Thread::_stack_base") \
	NEEDED(THREAD_OBJECT, "JavaThread::_threadObj") \
	NEEDED(THREAD_MONITOR, "JavaThread::_current_pending_monitor", "Thread::_current_pending_monitor") \
	NEEDED(THREAD_OS_THREAD, "JavaThread::_osthread", "Thread::_osthread") \
	NEEDED(OS_THREAD_ID, "OSThread::_thread_id") \
	NEEDED(THREAD_ANCHOR, "JavaThread::_anchor") \
	NEEDED(ANCHOR_SP, "JavaFrameAnchor::_last_Java_sp") \
	NEEDED(ANCHOR_PC, "JavaFrameAnchor::_last_Java_pc") \
	NEEDED(ANCHOR_FP, "JavaFrameAnchor::_last_Java_fp") \
	NEEDED(MONITOR_OBJECT, "ObjectMonitor::_object") \
	OPTIONAL(ARCHIVE_START, "MetaspaceObj::_shared_metaspace_base") \
	OPTIONAL(ARCHIVE_END, "MetaspaceObj::_shared_metaspace_top") \
	OPTIONAL(Z_GLOBALS, "ZGlobalsForVMStructs::_instance_p") \
	OPTIONAL(Z_STALE_BITS, "ZGlobalsForVMStructs::_ZPointerLoadBadMask") \
	OPTIONAL(OLD_Z_GLOBALS, "XGlobalsForVMStructs::_instance_p", "ZGlobalsForVMStructs::_instance_p") \
	OPTIONAL(OLD_Z_STALE_BITS, "XGlobalsForVMStructs::_XAddressBadMask", "ZGlobalsForVMStructs::_ZAddressBadMask") \
	NEEDED(OBJECTS_BASE, "CompressedOops::_base", "CompressedOops::_narrow_oop._base", \
	       "Universe::_narrow_oop._base") \
	NEEDED(OBJECTS_SHIFT, "CompressedOops::_shift", "CompressedOops::_narrow_oop._shift", \
	       "Universe::_narrow_oop._shift") \
	NEEDED(CLASSES_BASE, "CompressedKlassPointers::_base", "CompressedKlassPointers::_narrow_klass._base", \
	       "Universe::_narrow_klass._base") \
	NEEDED(CLASSES_SHIFT, "CompressedKlassPointers::_shift", "CompressedKlassPointers::_narrow_klass._shift", \
	       "Universe::_narrow_klass._shift")
/* clang-format on */

#define HOTSPOT_FIELD_CONSTANT(ID, ...) JVM_##ID,

enum hotspot_field {
	HOTSPOT_FIELDS(HOTSPOT_FIELD_CONSTANT, HOTSPOT_FIELD_CONSTANT) JVM_FIELD_COUNT,
};

struct hotspot_layout {
	/* 0 until the JVM has begun to start. */
	int version;
	/* An offset, an address or a size. */
	uint64_t at[JVM_FIELD_COUNT];
	/* Of the field's value; 0 if this JVM lacks it. */
	uint8_t bytes[JVM_FIELD_COUNT];
};

/* The addresses of gHotSpotVMStructs and gHotSpotVMTypes. */
struct hotspot_tables {
	uint64_t structs;
	uint64_t types;
};

/* -EAGAIN: the library is not yet set up. -ENOTSUP: a needed field is missing, and the rest is filled in. */
int hotspot_layout_read(struct target_reader *memory, struct hotspot_tables tables, struct problem *problem,
			struct hotspot_layout *ret);

/* A field of the structure at `base`, which is 0 for a static one. 0 if it is absent or cannot be read. */
uint64_t hotspot_get(struct target_reader *memory, const struct hotspot_layout *layout, uint64_t base,
		     enum hotspot_field field);

/* A boolean -XX option, however it was set. -ENOENT if this JVM has none by that name. */
int hotspot_read_flag(struct target_reader *memory, const struct hotspot_layout *layout, const char *name);
