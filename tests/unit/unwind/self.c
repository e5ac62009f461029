/* Unwinds copies of this program's own stack, sound and damaged. The true return addresses are noted on the way down.
 */

#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <string.h>
#include <ucontext.h>

#include "base/units.h"
#include "helper/keeper.h"
#include "machine/machine.h"
#include "object/object.h"
#include "unit.h"
#include "unwind/repeats.h"

#define MAX_MODULES 128
#define MAX_DEPTH 9000
#define STACK_BYTES (4 * MIB)
#define JIT_ADDRESS 0x10000

struct module {
	uint64_t start, size, offset;
	struct object *object;
};

static struct objects *objects;
static struct module modules[MAX_MODULES];
static size_t module_count;

static struct unwind_registers registers;
static struct unwind_input input;
static struct unwind_result result;
static _Alignas(4096) uint64_t stack[STACK_BYTES / sizeof(uint64_t)];
static uint64_t copy[LENGTH(stack)];
static uint64_t returns[MAX_DEPTH + 1]; /* the innermost first */

static int add_module(struct dl_phdr_info *info, UNUSED size_t size, UNUSED void *context)
{
	const char *path = *info->dlpi_name ? info->dlpi_name : "/proc/self/exe";

	for (const Elf64_Phdr *header = info->dlpi_phdr; header < info->dlpi_phdr + info->dlpi_phnum; header++) {
		if (header->p_type != PT_LOAD || !(header->p_flags & PF_X) || *path != '/')
			continue;
		struct module *module = &modules[module_count++];
		*module =
			(struct module){ info->dlpi_addr + header->p_vaddr, header->p_filesz, header->p_offset, NULL };
		assert_int_equal(object_open(objects, open(path, O_RDONLY | O_CLOEXEC), path, &module->object), 0);
	}
	return 0;
}

static struct unwind_code find_code(uint64_t address, UNUSED void *context)
{
	for (const struct module *module = modules; module < modules + module_count; module++)
		if (address - module->start < module->size)
			return (struct unwind_code){ UNWIND_CODE_FILE, module->object,
						     address - module->start + module->offset, module };
	return (struct unwind_code){ .kind = address / KIB == JIT_ADDRESS / KIB ? UNWIND_CODE_JIT : UNWIND_CODE_NONE };
}

__attribute__((noinline, no_sanitize("address"))) static void capture(void)
{
	ucontext_t context;

	getcontext(&context);
#ifdef __x86_64__
	const greg_t *r = context.uc_mcontext.gregs;
	registers = (struct unwind_registers){ r[REG_RIP],
					       { [3] = r[REG_RBX],
						 [6] = r[REG_RBP],
						 r[REG_RSP],
						 [12] = r[REG_R12],
						 r[REG_R13],
						 r[REG_R14],
						 r[REG_R15] } };
#else
	memcpy(registers.values, context.uc_mcontext.regs, sizeof(context.uc_mcontext.regs));
	registers.values[machine_of_host()->sp] = context.uc_mcontext.sp;
	registers.pc = context.uc_mcontext.pc;
#endif
	const volatile uint64_t *sp = (uint64_t *)registers.values[machine_of_host()->sp];
	size_t count = stack + LENGTH(stack) - sp;
	for (size_t i = 0; i < count; i++)
		copy[i] = sp[i];
	input = (struct unwind_input){ .find_code = find_code,
				       .registers = &registers,
				       .stack = { (uint64_t)sp, copy, count * sizeof(*sp) } };
	returns[0] = (uint64_t)__builtin_return_address(0);
}

__attribute__((noinline)) static void *descend(void *levels)
{
	if ((size_t)levels > 1)
		descend((void *)((size_t)levels - 1));
	else
		capture();
	returns[(size_t)levels] = (uint64_t)__builtin_return_address(0);
	return NULL;
}

/* The frames are capture(), so many of descend(), and libc's. */
static void capture_in_thread(size_t depth)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstack(&attributes, stack, sizeof(stack));
	assert_int_equal(pthread_create(&thread, &attributes, descend, (void *)depth), 0);
	pthread_join(thread, NULL);
	pthread_attr_destroy(&attributes);
}

static void assert_frames_are_true(size_t depth)
{
	for (size_t i = 1; i < MIN(result.count, depth + 2); i++)
		assert_int_equal(result.frames[i].address + 1, returns[i - 1]);
}

static uint64_t *return_slot(size_t frame)
{
	if (!machine_of_host()->has_link_register)
		return copy + (result.frames[frame].cfa - input.stack.start) / sizeof(uint64_t) - 1;

	uint64_t *slot = copy + (result.frames[frame].sp - input.stack.start) / sizeof(uint64_t);
	while ((*slot & machine_of_host()->address_mask) != returns[frame])
		slot++;
	return slot;
}

TEST(five_thousand_frames_are_whole)
{
	capture_in_thread(5000);
	unwind_copy(&input, &result);

	assert_int_equal(result.end, UNWIND_END_ROOT);
	assert_in_range(result.count, 5003, 5004);
	assert_frames_are_true(5000);
	for (size_t i = 0; i + 1 < result.count; i++) {
		assert_int_equal(result.frames[i].cfa, result.frames[i + 1].sp);
		assert_int_equal(result.frames[i].is_start, i == result.count - 2);
	}
}

TEST(more_frames_than_fit_are_marked)
{
	capture_in_thread(MAX_DEPTH);
	unwind_copy(&input, &result);

	assert_int_equal(result.end, UNWIND_END_TOO_DEEP);
	assert_int_equal(result.count, UNWIND_MAX_FRAMES);
	assert_frames_are_true(MAX_DEPTH);
}

TEST(a_copy_cut_anywhere_is_marked)
{
	capture_in_thread(20);
	unwind_copy(&input, &result);
	size_t needed = (uint8_t *)(return_slot(20) + 1) - (uint8_t *)copy;

	for (input.stack.size = 0; input.stack.size < needed; input.stack.size += 4) {
		unwind_copy(&input, &result);
		assert_int_equal(result.end, UNWIND_END_PAST_COPY);
		assert_ptr_equal(result.blame.mapping, &modules[0]);
		assert_frames_are_true(20);
	}
}

/* A function's own address will not do: the one before it may end in a call that never returns. */
extern const char after_no_call[];

__attribute__((noinline, used)) static void hold_code_without_calls(void)
{
	__asm__ volatile(".rept 16\nnop\n.endr\nafter_no_call: nop");
}

TEST(a_damaged_return_address_is_never_a_caller)
{
	const uint64_t damage[] = { 0, 0x4141414141414141, (uint64_t)copy, (uint64_t)after_no_call, (uint64_t)getpid };

	capture_in_thread(20);
	for (size_t i = 0; i < LENGTH(damage); i++) {
		unwind_copy(&input, &result);
		uint64_t *slot = return_slot(7), sound = *slot;
		*slot = damage[i];
		unwind_copy(&input, &result);
		*slot = sound;

		assert_true(result.end == UNWIND_END_BAD_STACK || result.end == UNWIND_END_UNMAPPED);
		assert_int_equal(result.count, 8);
	}
}

TEST(random_damage_leaves_true_frames)
{
	uint64_t seed = 1;
	size_t marked = 0;

	capture_in_thread(20);
	unwind_copy(&input, &result);
	size_t words = return_slot(20) - copy;

	for (int round = 0; round < 2000; round++) {
		uint64_t *word = &copy[next_random(&seed) % words], sound = *word;
		*word = next_random(&seed) << (next_random(&seed) % 34);
		unwind_copy(&input, &result);
		*word = sound;
		assert_frames_are_true(20);
		marked += result.end != UNWIND_END_ROOT;
	}
	assert_in_range(marked, 10, 1990);
}

static uint64_t hash_frames(void)
{
	uint64_t hash = result.end;

	for (size_t i = 0; i < result.count; i++)
		hash = hash_bytes((uint64_t[]){ hash, result.frames[i].address }, 2 * sizeof(hash));
	return hash;
}

TEST(a_stack_that_is_taken_for_a_repeat_has_the_same_frames)
{
	static struct unwind_reads reads;
	struct repeats repeats = repeats_of(sizeof(uint64_t), MIB);
	uint64_t seed = 1;
	size_t repeated = 0;

	capture_in_thread(20);
	input.reads = &reads;
	unwind_copy(&input, &result);
	struct repeat repeat = { repeats_key(&input, 0), .stack = &input.stack };
	repeats_add(&repeats, &repeat, &reads, &(uint64_t){ hash_frames() });

	size_t words = (result.frames[result.count - 1].sp - input.stack.start) / sizeof(uint64_t);
	for (int round = 0; round < 2000; round++) {
		/* Another word of the stack is the damage most likely to pass for a frame. */
		uint64_t *word = &copy[next_random(&seed) % words], sound = *word;
		*word = round % 2 ? copy[next_random(&seed) % words] : next_random(&seed);
		unwind_copy(&input, &result);
		const uint64_t *earlier = repeats_find(&repeats, &repeat);
		*word = sound;
		if (earlier)
			assert_int_equal(*earlier, hash_frames());
		repeated += earlier != NULL;
	}
	assert_in_range(repeated, 200, 1950);
	repeats_release(&repeats);
}

TEST(what_is_kept_for_repeats_stays_within_its_bound)
{
	static struct unwind_reads reads;
	const size_t bound = 64 * KIB;
	struct repeats repeats = repeats_of(sizeof(uint64_t), bound);

	capture_in_thread(20);
	input.reads = &reads;
	unwind_copy(&input, &result);
	for (uint64_t process = 0; process < 5000; process++) {
		struct repeat repeat = { repeats_key(&input, process), .stack = &input.stack };
		assert_null(repeats_find(&repeats, &repeat));
		repeats_add(&repeats, &repeat, &reads, &process);
		assert_int_equal(*(const uint64_t *)repeats_find(&repeats, &repeat), process);
		assert_true(repeats_bytes(&repeats) < 2 * bound);
	}
	repeats_release(&repeats);
}

static ucontext_t outside;

static void in_coroutine(void)
{
	descend((void *)3);
	__asm__ volatile("");
}

TEST(a_coroutine_has_a_root_of_its_own)
{
	ucontext_t inside;

	getcontext(&inside);
	inside.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	inside.uc_link = &outside;
	makecontext(&inside, in_coroutine, 0);
	swapcontext(&outside, &inside);

	unwind_copy(&input, &result);
	assert_int_equal(result.end, UNWIND_END_ROOT);
	assert_int_equal(result.count, 6);
	assert_frames_are_true(3);
}

static bool always(UNUSED uint64_t address, UNUSED bool at_return, UNUSED void *context)
{
	return true;
}

/* Two frames of JIT code, the second of which libc's start frame called; only the first is in the copy. */
TEST(the_chain_goes_on_where_the_copy_ends)
{
	const struct machine *machine = machine_of_host();

	capture_in_thread(1);
	unwind_copy(&input, &result);
	uint64_t start_return = result.frames[result.count - 2].address + 1;

	const uint64_t words[] = { 1, 2, 0x9000, JIT_ADDRESS + 0x20 };
	const uint64_t chain[] = { JIT_ADDRESS, JIT_ADDRESS + 0x20, start_return, 0xbad };
	registers = (struct unwind_registers){ .pc = JIT_ADDRESS };
	registers.values[machine->sp] = 0x2000;
	registers.values[machine->fp] = 0x2010;
	input.stack = (struct unwind_stack){ 0x2000, words, sizeof(words) };
	input.promises_frame_pointer = always;

	unwind_copy(&input, &result);
	assert_int_equal(result.end, UNWIND_END_PAST_COPY);
	assert_int_equal(result.count, 2);

	input.chain = chain;
	input.chain_count = LENGTH(chain);
	void (*const walks[])(const struct unwind_input *, struct unwind_result *) = { unwind_copy, unwind_chain };
	for (size_t i = 0; i < LENGTH(walks); i++) {
		walks[i](&input, &result);
		/* A chain alone does not show whether the leaf had made its frame. */
		assert_int_equal(result.end, walks[i] == unwind_copy ? UNWIND_END_ROOT : UNWIND_END_NO_FRAME_POINTER);
		assert_int_equal(result.count, 3);
		assert_true(result.frames[1].keeps_frame_pointer && result.frames[2].is_start);
	}

	input.chain_count = 2;
	unwind_chain(&input, &result);
	assert_int_equal(result.end, UNWIND_END_CHAIN_ENDED);
}

TEST(frame_pointers_that_loop_are_marked)
{
	const struct machine *machine = machine_of_host();
	const uint64_t words[] = { 1, 2, 0x2020, JIT_ADDRESS + 0x20, 0x2010, JIT_ADDRESS + 0x30 };

	registers = (struct unwind_registers){ .pc = JIT_ADDRESS };
	registers.values[machine->sp] = 0x2000;
	registers.values[machine->fp] = 0x2010;
	input = (struct unwind_input){ find_code, .registers = &registers, .stack = { 0x2000, words, sizeof(words) } };

	unwind_copy(&input, &result);
	assert_int_equal(result.end, UNWIND_END_NO_FRAME_POINTER);
	assert_int_equal(result.count, 3);
}

TEST(a_warm_cache_asks_the_helper_nothing)
{
	capture_in_thread(20);
	unwind_copy(&input, &result);
	uint64_t requests = objects_usage(objects).requests;

	unwind_copy(&input, &result);
	assert_int_equal(objects_usage(objects).requests, requests);

	objects_shed(objects);
	unwind_copy(&input, &result);
	assert_int_equal(result.end, UNWIND_END_ROOT);
	assert_true(objects_usage(objects).requests > requests + 2);
}

static int set_up(UNUSED void **state)
{
	return objects_new(&(struct objects_options){ 0 }, NULL, &objects) || dl_iterate_phdr(add_module, NULL);
}

static int tear_down(UNUSED void **state)
{
	for (size_t i = 0; i < module_count; i++)
		object_free(modules[i].object);
	objects_free(objects);
	return 0;
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(five_thousand_frames_are_whole),
		cmocka_unit_test(more_frames_than_fit_are_marked),
		cmocka_unit_test(a_copy_cut_anywhere_is_marked),
		cmocka_unit_test(a_damaged_return_address_is_never_a_caller),
		cmocka_unit_test(random_damage_leaves_true_frames),
		cmocka_unit_test(a_stack_that_is_taken_for_a_repeat_has_the_same_frames),
		cmocka_unit_test(what_is_kept_for_repeats_stays_within_its_bound),
		cmocka_unit_test(the_chain_goes_on_where_the_copy_ends),
		cmocka_unit_test(frame_pointers_that_loop_are_marked),
		cmocka_unit_test(a_warm_cache_asks_the_helper_nothing),
		cmocka_unit_test(a_coroutine_has_a_root_of_its_own),
	};

	helper_run_if_asked(argc, argv);
	return cmocka_run_group_tests(tests, set_up, tear_down);
}
