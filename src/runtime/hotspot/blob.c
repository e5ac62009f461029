#include "runtime/hotspot/blob.h"

#include <string.h>

#include "runtime/cache.h"

#define MAX_HEADER_BYTES 1024
#define MAX_SITES_BYTES (1 << 20)

/* The block's header and the blob's, read at once. */
struct header {
	const struct hotspot_layout *layout;
	uint64_t blob;
	size_t size;
	uint8_t bytes[MAX_HEADER_BYTES];
};

static int64_t read_signed(const uint8_t *bytes, size_t size, uint64_t position, size_t width)
{
	struct reader reader = reader_of(bytes, size);

	return width && reader_seek(&reader, position) ? reader_signed(&reader, width) : 0;
}

static int64_t field_of(const struct header *header, enum hotspot_field field)
{
	const struct hotspot_layout *layout = header->layout;
	return read_signed(header->bytes, header->size, layout->at[JVM_BLOCK_BYTES] + layout->at[field],
			   layout->bytes[field]);
}

/* Some versions have a pointer where others have a distance. */
static uint64_t address_of(const struct header *header, enum hotspot_field field, uint64_t base)
{
	size_t bytes = header->layout->bytes[field];
	uint64_t value = field_of(header, field);

	return bytes == sizeof(uint64_t) || !bytes ? value
						   : base + (bytes == sizeof(uint16_t) ? (uint16_t)value : value);
}

static bool read_header(struct target_reader *memory, const struct hotspot_layout *layout,
			const struct hotspot_note *note, struct header *ret)
{
	ret->layout = layout;
	ret->blob = note->start;
	ret->size = layout->at[JVM_BLOCK_BYTES] + layout->at[JVM_NMETHOD_BYTES];
	return ret->size <= sizeof(ret->bytes) &&
	       target_read(memory, note->start - layout->at[JVM_BLOCK_BYTES], ret->bytes, ret->size) &&
	       read_signed(ret->bytes, ret->size, layout->at[JVM_BLOCK_IS_USED], 1) &&
	       (uint32_t)field_of(ret, JVM_NMETHOD_COMPILE_ID) == note->stamp;
}

/* When its class is unloaded, a compiled method loses its Method, or is freed first. */
bool hotspot_blob_is_live(struct target_reader *memory, const struct hotspot_vm *vm, const struct hotspot_note *note,
			  uint64_t method)
{
	struct header header;

	target_forget(memory);
	return method && read_header(memory, &vm->layout, note, &header) &&
	       (uint64_t)field_of(&header, JVM_NMETHOD_METHOD) == method;
}

static enum hotspot_blob_kind kind_of(const char *name)
{
	static const struct {
		const char *word;
		enum hotspot_blob_kind kind;
	} kinds[] = {
		{ "adapters", HOTSPOT_BLOB_DISPATCH },
		{ "vtable", HOTSPOT_BLOB_DISPATCH },
		{ "InlineCacheBuffer", HOTSPOT_BLOB_DISPATCH },
		{ "continuation", HOTSPOT_BLOB_THAW },
		{ "upcall", HOTSPOT_BLOB_UPCALL },
	};

	if (strcmp(name, "nmethod") == 0)
		return HOTSPOT_BLOB_METHOD;
	if (strcmp(name, "native nmethod") == 0)
		return HOTSPOT_BLOB_WRAPPER;
	for (size_t i = 0; i < LENGTH(kinds); i++)
		if (strcasestr(name, kinds[i].word))
			return kinds[i].kind;
	return HOTSPOT_BLOB_STUB;
}

static uint64_t find_metadata(const struct header *header)
{
	const struct hotspot_layout *layout = header->layout;

	if (layout->bytes[JVM_BLOB_MUTABLE_DATA])
		return address_of(header, JVM_BLOB_RELOCATION_SIZE, field_of(header, JVM_BLOB_MUTABLE_DATA));
	return address_of(header, JVM_NMETHOD_METADATA,
			  layout->bytes[JVM_NMETHOD_IMMUTABLE_DATA] ? address_of(header, JVM_BLOB_DATA, header->blob)
								    : header->blob);
}

static struct hotspot_blob *read_compiled(struct target_reader *memory, const struct header *header)
{
	const struct hotspot_layout *layout = header->layout;
	uint64_t data = field_of(header, JVM_NMETHOD_IMMUTABLE_DATA) ?: (int64_t)header->blob;
	uint64_t first = address_of(header, JVM_NMETHOD_SITES, data), stride = layout->at[JVM_SITE_BYTES];
	size_t size = address_of(header, JVM_NMETHOD_SITES_END, data) - first;
	if (!size || size > MAX_SITES_BYTES || stride < sizeof(struct hotspot_site))
		return NULL;

	CLEANUP(free) uint8_t *bytes = malloc(size);
	if (!bytes || !target_read(memory, first, bytes, size))
		return NULL;
	struct hotspot_blob *blob = cache_entry_new(sizeof(*blob) + size / stride * sizeof(*blob->sites));
	if (!blob)
		return NULL;

	for (size_t at = 0; at + stride <= size; at += stride) {
		struct hotspot_site site = {
			(int32_t)read_signed(bytes, size, at + layout->at[JVM_SITE_PC], sizeof(site.pc)),
			(int32_t)read_signed(bytes, size, at + layout->at[JVM_SITE_SCOPE], sizeof(site.scope)),
		};
		if (site.scope > 0)
			blob->sites[blob->site_count++] = site;
	}
	blob->original_pc = field_of(header, JVM_NMETHOD_ORIGINAL_PC);
	blob->deoptimizers[0] = address_of(header, JVM_NMETHOD_DEOPTIMIZER, header->blob);
	blob->deoptimizers[1] = address_of(header, JVM_NMETHOD_HANDLE_DEOPTIMIZER, header->blob);
	blob->stubs = address_of(header, JVM_NMETHOD_STUBS, header->blob);
	blob->scopes = address_of(header, JVM_NMETHOD_SCOPES, data);
	blob->metadata = find_metadata(header);
	return blob;
}

struct hotspot_blob *hotspot_blob_read(struct target_reader *memory, const struct hotspot_vm *vm,
				       const struct hotspot_note *note)
{
	char name[HOTSPOT_BLOB_NAME_BYTES];
	struct header header;
	if (!read_header(memory, &vm->layout, note, &header) ||
	    !target_read_text(memory, field_of(&header, JVM_BLOB_NAME), name, sizeof(name)))
		return NULL;

	enum hotspot_blob_kind kind = kind_of(name);
	CLEANUP(cache_entry_drop)
	struct hotspot_blob *blob =
		kind == HOTSPOT_BLOB_METHOD ? read_compiled(memory, &header) : cache_entry_new(sizeof(*blob));
	if (!blob)
		return NULL;

	int64_t prologue_bytes = field_of(&header, JVM_BLOB_FRAME_COMPLETE);
	blob->kind = kind;
	blob->code = address_of(&header, JVM_BLOB_CODE, header.blob);
	blob->end = address_of(&header, JVM_BLOB_SIZE, header.blob);
	blob->frame_complete = prologue_bytes > 0 ? blob->code + prologue_bytes : 0;
	if (!hotspot_blob_has_method(blob)) {
		memcpy(blob->name, name, strlen(name));
		return TAKE(blob);
	}
	blob->method = field_of(&header, JVM_NMETHOD_METHOD);
	return hotspot_blob_is_live(memory, vm, note, blob->method) ? TAKE(blob) : NULL;
}

const struct hotspot_site *hotspot_blob_find_site(const struct hotspot_blob *blob, uint64_t pc)
{
	size_t low = 0, high = blob->site_count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (blob->code + blob->sites[middle].pc < pc)
			low = middle + 1;
		else
			high = middle;
	}
	return low < blob->site_count ? &blob->sites[low] : NULL;
}
