#include "runtime/go/goroutine.h"

#include <limits.h>
#include <string.h>

#include "base/table.h"

#define STATUS_RUNNABLE 1
#define STATUS_WAITING 4
#define STATUS_PREEMPTED 9
#define STATUS_LEAKED 10
/* Added to a status while the collector scans the stack. */
#define STATUS_SCANNING 0x1000

#define LIVELY_LOOKS 40

/* Only the runtime's own goroutines wait for these, and Go's profile leaves them out too. */
static const char *const own_reasons[] = {
	"[GC worker (idle)]", "[GC sweep wait]", "[GC scavenge wait]",       "[force gc (idle)]",
	"[finalizer wait]",   "[cleanup wait]",  "[trace reader (blocked)]", "[GOMAXPROCS updater (idle)]",
};

/* Zeroes if it cannot be read. */
static void read_fields(struct target_reader *memory, const struct go_layout *layout, uint64_t address,
			uint64_t ret[GO_FIELD_COUNT])
{
	uint8_t bytes[GO_GOROUTINE_BYTES];

	if (!target_read(memory, address, bytes, sizeof(bytes)))
		memset(bytes, 0, sizeof(bytes));
	for (enum go_field field = 0; field < GO_FIELD_COUNT; field++)
		memcpy(&ret[field], bytes + layout->offsets[field], sizeof(*ret));
	ret[GO_STATUS] = (uint32_t)ret[GO_STATUS] & ~STATUS_SCANNING;
	ret[GO_REASON] = (uint8_t)ret[GO_REASON];
	ret[GO_TURNS] = (uint8_t)ret[GO_TURNS];
}

static bool is_runnable(const uint64_t *fields)
{
	return fields[GO_STATUS] == STATUS_RUNNABLE || fields[GO_STATUS] == STATUS_PREEMPTED;
}

static bool is_waiting(const struct go_layout *layout, const uint64_t *fields)
{
	/* One that works for the collector says that it waits, but keeps its thread. */
	if (fields[GO_THREAD] || fields[GO_SP] >= fields[GO_STACK_TOP] || is_runnable(fields))
		return !fields[GO_THREAD] && fields[GO_SP] < fields[GO_STACK_TOP];

	for (size_t i = 0; fields[GO_REASON] < GO_MAX_REASONS && i < LENGTH(own_reasons); i++)
		if (strcmp(layout->reasons[fields[GO_REASON]], own_reasons[i]) == 0)
			return false;
	return fields[GO_STATUS] == STATUS_WAITING || fields[GO_STATUS] == STATUS_LEAKED;
}

/* If the goroutine is the same afterwards, it has not run, and the collector has not moved its stack. */
static bool read_stack(struct target_reader *memory, const struct go_layout *layout, const uint64_t *fields,
		       struct go_goroutine *goroutine, go_stack_bytes *stacks)
{
	size_t size = MIN(fields[GO_STACK_TOP] - fields[GO_SP], GO_MAX_STACK_BYTES);
	uint64_t afterwards[GO_FIELD_COUNT];

	if (ARRAY_RESERVE(*stacks, size) || !target_read(memory, fields[GO_SP], stacks->items + stacks->count, size))
		return false;
	read_fields(memory, layout, goroutine->memo.address, afterwards);
	if (memcmp(fields, afterwards, sizeof(afterwards)) != 0)
		return false;

	goroutine->stack_start = stacks->count;
	goroutine->stack_size = size;
	stacks->count += size;
	return true;
}

void go_goroutine_read(struct target_reader *memory, const struct go_layout *layout, struct go_goroutine *goroutine,
		       go_stack_bytes *stacks)
{
	struct go_memo before = goroutine->memo, *memo = &goroutine->memo;
	uint64_t fields[GO_FIELD_COUNT];

	read_fields(memory, layout, before.address, fields);
	memo->wait = (fields[GO_ID] << CHAR_BIT | fields[GO_TURNS]) << 1 | 1;
	memo->state = hash_bytes(fields, sizeof(fields)) | 1;
	memo->liveliness = before.state && memo->state != before.state ? LIVELY_LOOKS : MAX(before.liveliness, 1) - 1;
	*goroutine = (struct go_goroutine){
		*memo,
		.is_new_wait = before.wait && before.wait != memo->wait,
		.is_runnable = is_runnable(fields),
		.reason = fields[GO_REASON] < GO_MAX_REASONS ? fields[GO_REASON] : 0,
		.pc = fields[GO_PC],
		.sp = fields[GO_SP],
		.fp = fields[GO_FP],
		.link = fields[GO_LINK],
	};

	if (memo->state == before.state)
		goroutine->finding = GO_UNCHANGED;
	else if (is_waiting(layout, fields) && read_stack(memory, layout, fields, goroutine, stacks))
		goroutine->finding = GO_WAITING;
}
