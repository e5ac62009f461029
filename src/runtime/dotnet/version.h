/* Where each release of .NET keeps what has moved. Every offset is checked by what it leads to, so a build with other
 * offsets gives no names rather than wrong ones. */
#pragma once

#include "object/object.h"

struct dotnet_version {
	uint8_t major;
	/* Before 9, a class has the module that loaded it, and a generic one has its own in a further slot. */
	bool has_module_slot;
	/* From 10, a word of the map of method starts may give a start outright. */
	bool has_start_pointers;
	uint16_t module_assembly;    /* Module::m_pPEAssembly */
	uint16_t module_precompiled; /* Module::m_pReadyToRunInfo */
	uint16_t image_layout;       /* PEImage::m_pLayouts[IMAGE_LOADED] */
	uint16_t entry_buckets;      /* of ReadyToRunInfo::m_entryPointToMethodDescMap */
	uint8_t dynamic_name;        /* DynamicMethodDesc::m_pszMethodName */
};

struct dotnet_runtime {
	struct dotnet_version version;
	/* The address of g_dacTable, which begins with that of the map of code ranges. */
	uint64_t table;
};

/* Returns as runtime_ops.recognize. */
int dotnet_recognize(struct object *object, struct problem *problem, struct dotnet_runtime *ret);
