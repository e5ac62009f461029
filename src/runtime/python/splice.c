#include "runtime/python/splice.h"

#define CODE_SHIFT 32

struct python_frame_item python_frame_of(uint64_t handle)
{
	return (struct python_frame_item){ PYTHON_ITEM_FRAME, .code = handle >> CODE_SHIFT,
					   .instruction = (int32_t)handle };
}

int python_splice(struct splice *splice, enum python_style style, struct python_record record)
{
	bool is_frame_per_call = style == PYTHON_STYLE_FRAME_PER_CALL, follows_frame = false;
	splice->frames.count = 0;
	splice->calls.count = 0;

	for (struct python_entry entry; python_record_next(&record, &entry);) {
		bool is_frame = entry.type == PYTHON_ITEM_FRAME;
		if (is_frame && follows_frame && is_frame_per_call && splice_end_call(splice, NULL))
			return -ENOMEM;
		if (is_frame ? splice_add_frame(splice, (uint64_t)entry.frame.code << CODE_SHIFT |
								(uint32_t)entry.frame.instruction)
			     : splice_end_call(splice, &entry.call.stack_address))
			return -ENOMEM;
		follows_frame = is_frame;
	}

	enum splice_end end = record.end == PYTHON_END_ROOT        ? SPLICE_END_ROOT
			      : record.end == PYTHON_END_NO_FRAMES ? SPLICE_END_NO_FRAMES
								   : SPLICE_END_CUT;
	return splice_join(splice, end, is_frame_per_call ? SPLICE_BY_COUNT : 0);
}
