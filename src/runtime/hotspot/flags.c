#include "runtime/hotspot/flags.h"

bool jvm_find_tables(struct object *object, uint64_t bias, struct hotspot_tables *ret)
{
	struct object_symbol structs, types;

	if (object_find_symbol(object, "gHotSpotVMStructs", &structs) ||
	    object_find_symbol(object, "gHotSpotVMTypes", &types))
		return false;
	*ret = (struct hotspot_tables){ structs.address + bias, types.address + bias };
	return true;
}

int jvm_flags_read(struct target_reader *memory, struct hotspot_tables tables, struct jvm_flags *ret)
{
	struct hotspot_layout layout = { 0 };

	/* It may lack fields that are not needed here. */
	hotspot_layout_read(memory, tables, NULL, &layout);
	if (layout.version <= 0)
		return -ENODATA;
	if (layout.version < JVM_FIRST_VERSION)
		return -ENOTSUP;

	int attach_is_disabled = hotspot_read_flag(memory, &layout, "DisableAttachMechanism");
	int reduces_signal_use = hotspot_read_flag(memory, &layout, "ReduceSignalUsage");
	int preserves_frame_pointer = hotspot_read_flag(memory, &layout, "PreserveFramePointer");
	if (attach_is_disabled < 0 || reduces_signal_use < 0 || preserves_frame_pointer < 0)
		return -ENODATA;

	*ret = (struct jvm_flags){ attach_is_disabled, reduces_signal_use, preserves_frame_pointer };
	return 0;
}
