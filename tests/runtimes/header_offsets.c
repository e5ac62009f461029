/* What one CPython's own headers say about each field of struct python_layout and struct python_version.
 * It is compiled to assembly and never run, so that it answers for other architectures too. */
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#include <stddef.h>
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_dict.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

#define VALUE(name, value) __asm__ volatile("\n# layout " #name " %c0" : : "i"(value))
#define FIELD(name, type, member) VALUE(name, offsetof(type, member))

void describe(void);

void describe(void)
{
	FIELD(runtime_interpreters, _PyRuntimeState, interpreters.head);
	FIELD(interpreter_next, PyInterpreterState, next);
	FIELD(thread_next, PyThreadState, next);
	FIELD(thread_id, PyThreadState, thread_id);
	FIELD(object_type, PyObject, ob_type);
	FIELD(code_file, PyCodeObject, co_filename);
	FIELD(code_first_line, PyCodeObject, co_firstlineno);
	FIELD(string_length, PyASCIIObject, length);
	FIELD(string_state, PyASCIIObject, state);
	VALUE(string_ascii_text, sizeof(PyASCIIObject));
	VALUE(string_wide_text, sizeof(PyCompactUnicodeObject));
	FIELD(bytes_size, PyVarObject, ob_size);
	FIELD(bytes_text, PyBytesObject, ob_sval);
	FIELD(type_flags, PyTypeObject, tp_flags);
	FIELD(dict_keys, PyDictObject, ma_keys);
	FIELD(dict_values, PyDictObject, ma_values);

#if PY_MINOR_VERSION == 9
	FIELD(code_lines, PyCodeObject, co_lnotab);
#else
	FIELD(code_lines, PyCodeObject, co_linetable);
#endif

#if PY_MINOR_VERSION <= 10
	FIELD(interpreter_threads, PyInterpreterState, tstate_head);
	FIELD(thread_frame, PyThreadState, frame);
	FIELD(frame_previous, PyFrameObject, f_back);
	FIELD(frame_code, PyFrameObject, f_code);
	FIELD(frame_instruction, PyFrameObject, f_lasti);
	FIELD(frame_locals, PyFrameObject, f_localsplus);
	FIELD(code_name, PyCodeObject, co_name);
	FIELD(type_dict, PyTypeObject, tp_dict);
	FIELD(type_mro, PyTypeObject, tp_mro);
	FIELD(tuple_items, PyTupleObject, ob_item);
	FIELD(type_dict_offset, PyTypeObject, tp_dictoffset);
	FIELD(frame_arguments, PyFrameObject, f_localsplus);
	FIELD(function_code, PyFunctionObject, func_code);
	FIELD(function_name, PyFunctionObject, func_qualname);
#else
	FIELD(interpreter_threads, PyInterpreterState, threads.head);
	FIELD(frame_previous, _PyInterpreterFrame, previous);
	FIELD(code_name, PyCodeObject, co_qualname);
	FIELD(code_instructions, PyCodeObject, co_code_adaptive);
	FIELD(frame_arguments, _PyInterpreterFrame, localsplus);
	FIELD(type_basic_size, PyTypeObject, tp_basicsize);
	FIELD(type_cached_keys, PyHeapTypeObject, ht_cached_keys);
	FIELD(keys_index_bits, PyDictKeysObject, dk_log2_index_bytes);
	FIELD(keys_kind, PyDictKeysObject, dk_kind);
	FIELD(keys_entry_count, PyDictKeysObject, dk_nentries);
	FIELD(keys_index, PyDictKeysObject, dk_indices);
	FIELD(values_items, PyDictValues, values);
#endif

#if PY_MINOR_VERSION == 10
	FIELD(thread_call, PyThreadState, cframe);
	FIELD(call_previous, CFrame, previous);
#elif PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
	FIELD(thread_call, PyThreadState, cframe);
	FIELD(call_previous, _PyCFrame, previous);
	FIELD(call_frame, _PyCFrame, current_frame);
	FIELD(frame_code, _PyInterpreterFrame, f_code);
	FIELD(frame_instruction, _PyInterpreterFrame, prev_instr);
#elif PY_MINOR_VERSION >= 13
	FIELD(thread_frame, PyThreadState, current_frame);
	FIELD(frame_code, _PyInterpreterFrame, f_executable);
	FIELD(frame_instruction, _PyInterpreterFrame, instr_ptr);
	FIELD(published_runtime_interpreters, _PyRuntimeState, debug_offsets.runtime_state.interpreters_head);
	FIELD(published_interpreter_next, _PyRuntimeState, debug_offsets.interpreter_state.next);
	FIELD(published_interpreter_threads, _PyRuntimeState, debug_offsets.interpreter_state.threads_head);
#endif

#if PY_MINOR_VERSION == 11
	FIELD(frame_entry, _PyInterpreterFrame, is_entry);
#elif PY_MINOR_VERSION >= 12
	FIELD(frame_entry, _PyInterpreterFrame, owner);
#endif

#if PY_MINOR_VERSION >= 14
	VALUE(entry_owner, FRAME_OWNED_BY_INTERPRETER);
#elif PY_MINOR_VERSION >= 12
	VALUE(entry_owner, FRAME_OWNED_BY_CSTACK);
#endif
}
