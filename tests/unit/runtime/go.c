/* A goroutine that changes at chosen moments while it is read. The end-to-end tests read real ones. */
#include <elf.h>
#include <string.h>

#include "base/cleanup.h"
#include "runtime/go/goroutine.h"
#include "unit.h"

#define ADDRESS 0x1000
#define STACK 0x8000
#define RUNNING 2
#define WAITING 4

static const struct go_layout layout = {
	.offsets = { 0, 8, 16, 24, 32, 40, 48, 56, 64, 72 },
	.reasons = { "", "[chan receive]", "[GC sweep wait]" },
};

struct process {
	struct target_reader reader;
	uint64_t fields[GO_GOROUTINE_BYTES / 8];
	unsigned stack_reads;
	/* It runs, and waits again, while its stack is being read. */
	bool is_restless;
};

static bool read_process(struct target_reader *reader, uint64_t address, void *ret, size_t size)
{
	struct process *process = (struct process *)reader;

	if (address == ADDRESS)
		return memcpy(ret, process->fields, size);
	process->stack_reads++;
	process->fields[GO_TURNS] += process->is_restless;
	return memset(ret, 0, size);
}

static struct process waiting(void)
{
	return (struct process){
		{ .read = read_process },
		.fields = { [GO_STACK_TOP] = STACK + 64, [GO_SP] = STACK, [GO_STATUS] = WAITING, [GO_REASON] = 1 }
	};
}

static enum go_finding look(struct process *process, struct go_goroutine *goroutine)
{
	go_stack_bytes stacks = { 0 };

	goroutine->memo.address = ADDRESS;
	go_goroutine_read(&process->reader, &layout, goroutine, &stacks);
	free(stacks.items);
	return goroutine->finding;
}

TEST(a_stack_that_changed_while_it_was_read_is_not_used)
{
	struct process process = waiting();

	process.is_restless = true;
	assert_int_equal(look(&process, &(struct go_goroutine){ 0 }), GO_NOT_WAITING);
}

TEST(a_sleeper_is_read_once_and_then_left_alone_until_it_moves)
{
	struct process process = waiting();
	struct go_goroutine goroutine = { 0 };

	for (int round = 0; round < 10; round++) {
		process.fields[GO_STATUS] ^= 0x1000;
		assert_int_equal(look(&process, &goroutine), round < 1 ? GO_WAITING : GO_UNCHANGED);
		assert_false(goroutine.is_new_wait);
	}
	assert_int_equal(process.stack_reads, 1);
	assert_int_equal(goroutine.memo.liveliness, 0);

	process.fields[GO_SP] += 8;
	assert_int_equal(look(&process, &goroutine), GO_WAITING);
	assert_false(goroutine.is_new_wait);
	process.fields[GO_TURNS]++;
	assert_int_equal(look(&process, &goroutine), GO_WAITING);
	assert_true(goroutine.is_new_wait && goroutine.memo.liveliness);
}

TEST(only_the_programs_goroutines_that_have_no_thread_are_waiting)
{
	static const uint64_t changes[][2] = {
		{ GO_STATUS, RUNNING }, { GO_THREAD, 1 }, { GO_REASON, 2 }, { GO_SP, STACK + 64 }
	};

	for (size_t i = 0; i < LENGTH(changes); i++) {
		struct process process = waiting();
		process.fields[changes[i][0]] = changes[i][1];
		assert_int_equal(look(&process, &(struct go_goroutine){ 0 }), GO_NOT_WAITING);
	}
}

TEST(references_are_found_before_and_after_the_code)
{
	/* mov rax, [rip + 0x100]; nop; lea r9, [rip - 0x10] */
	static const uint8_t x86[] = { 0x48, 0x8b, 5, 0, 1, 0, 0, 0x90, 0x4c, 0x8d, 0x0d, 0xf0, 0xff, 0xff, 0xff };
	/* adrp x27, +1 page; ldr x0, [x27, #16]; adrp x4, -1 page; add x4, x4, #0x20 */
	static const uint32_t arm64[] = { 0xb000001b, 0xf9400b60, 0xf0ffffe4, 0x91008084 };
	static const uint64_t wanted[] = { 0x5147, 0x503f, 0x6010, 0x4020 };
	struct references found = { 0 };

	/* A build for arm64 cannot decode x86-64. */
	if (machine_of_host()->id != EM_X86_64)
		skip();
	references_add(machine_find(EM_X86_64, true), (struct code){ x86, 0, sizeof(x86), 0x5040 }, &found);
	references_add(&machine_arm64, (struct code){ (const uint8_t *)arm64, 0, sizeof(arm64), 0x5040 }, &found);
	assert_int_equal(found.count, LENGTH(wanted));
	assert_memory_equal(found.addresses, wanted, sizeof(wanted));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_stack_that_changed_while_it_was_read_is_not_used),
		cmocka_unit_test(a_sleeper_is_read_once_and_then_left_alone_until_it_moves),
		cmocka_unit_test(only_the_programs_goroutines_that_have_no_thread_are_waiting),
		cmocka_unit_test(references_are_found_before_and_after_the_code),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
