/* The handle, and what becomes of it when its helper dies or hangs. The file that is read is this program. */

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/units.h"
#include "helper/keeper.h"
#include "helper/sandbox.h"
#include "machine/rule.h"
#include "object/object.h"
#include "unit.h"

#define MANY 5000

extern const char __ehdr_start[]; // NOLINT(bugprone-reserved-identifier): the linker's name
const char helper_greeting[] = "read from the file";
char helper_zeroes[4096];

static struct objects *start(struct objects_options options)
{
	struct objects *objects = NULL;
	assert_int_equal(objects_new(&options, NULL, &objects), 0);
	return objects;
}

static int copy_of_self(void)
{
	CLEANUP(close) int self = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	int copy = memfd_create("copy", MFD_CLOEXEC);

	assert_true(sendfile(copy, self, NULL, GIB) > 0);
	return copy;
}

static struct object *open_fd(struct objects *objects, int fd)
{
	struct object *object = NULL;
	assert_int_equal(object_open(objects, fd, "self", &object), 0);
	return object;
}

static uint64_t address_in_file(const void *pointer)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)__ehdr_start;
	return (uint64_t)pointer - (header->e_type == ET_DYN ? (uint64_t)header : 0);
}

static uint64_t offset_in_file(const struct object *object, const void *pointer)
{
	uint64_t offset = 0;
	assert_true(object_offset_of(object, address_in_file(pointer), &offset));
	return offset;
}

static int read_greeting(struct object *object)
{
	char text[sizeof(helper_greeting)];

	int err = object_read(object, address_in_file(helper_greeting), text, sizeof(text));
	if (!err)
		assert_string_equal(text, helper_greeting);
	return err;
}

static long status_field(pid_t pid, const char *name)
{
	char line[256];

	snprintf(line, sizeof(line), "/proc/%d/status", pid);
	CLEANUP(fclose) FILE *status = fopen(line, "re");
	while (status && fgets(line, sizeof(line), status))
		if (strncmp(line, name, strlen(name)) == 0)
			return strtol(line + strlen(name), NULL, strncmp(name, "Cap", 3) ? 10 : 16);
	return -1;
}

static pid_t child_of(pid_t parent)
{
	CLEANUP(closedir) DIR *processes = opendir("/proc");

	for (struct dirent *entry; processes && (entry = readdir(processes));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
		if (pid && status_field(pid, "PPid:") == parent)
			return pid;
	}
	fail_msg("%d has no child", parent);
	abort();
}

static pid_t parser(void)
{
	return child_of(child_of(getpid()));
}

TEST(symbols_and_bytes_are_those_of_the_file)
{
	CLEANUP(objects_free) struct objects *objects = start((struct objects_options){ 0 });
	CLEANUP(object_free) struct object *object = open_fd(objects, copy_of_self());
	struct object_symbol symbol;
	char byte;

	assert_int_equal(object_find_symbol(object, "helper_greeting", &symbol), 0);
	assert_int_equal(symbol.address, address_in_file(helper_greeting));
	assert_int_equal(symbol.offset, offset_in_file(object, helper_greeting));
	assert_int_equal(read_greeting(object), 0);

	assert_int_equal(object_find_symbol(object, "helper_zeroes", &symbol), 0);
	assert_int_equal(symbol.address, address_in_file(helper_zeroes));
	assert_int_equal(symbol.offset, 0);
	assert_int_equal(object_read(object, symbol.address, &byte, 1), -EFAULT);
	assert_int_equal(object_find_symbol(object, "absent", &symbol), -ENOENT);
}

TEST(facts_are_those_of_the_file)
{
	CLEANUP(objects_free) struct objects *objects = start((struct objects_options){ 0 });
	Dl_info libc;

	assert_true(dladdr(stdin, &libc));
	CLEANUP(object_free) struct object *object = open_fd(objects, open(libc.dli_fname, O_RDONLY | O_CLOEXEC));
	const struct object_facts *facts = object_facts(object);
	assert_string_equal(facts->soname, "libc.so.6");
	assert_int_equal(strspn(facts->build_id, "0123456789abcdef"), 40);
	assert_true(facts->is_64_bit && !facts->is_go);
}

TEST(a_batch_larger_than_a_message_keeps_its_order)
{
	CLEANUP(objects_free)
	struct objects *objects = start((struct objects_options){ .lines = true, .unhurried = true });
	CLEANUP(object_free) struct object *object = open_fd(objects, copy_of_self());
	const void *functions[] = { object_open, objects_new, objects_usage };
	const char *names[] = { "object_open", "objects_new", "objects_usage" };
	const struct object_place *places;
	static uint64_t offsets[MANY];

	for (size_t i = 0; i < MANY; i++)
		offsets[i] = offset_in_file(object, functions[i % LENGTH(functions)]) + 1;
	offsets[MANY - 1] = UINT64_MAX;

	assert_int_equal(object_lookup(object, offsets, MANY, &places), 0);
	for (size_t i = 0; i < MANY - 1; i++) {
		assert_string_equal(places[i].frames[places[i].frame_count - 1].function, names[i % LENGTH(names)]);
		assert_int_equal(places[i].function_address, address_in_file(functions[i % LENGTH(functions)]));
		assert_int_equal(places[i].address, places[i].function_address + 1);
	}
	assert_int_equal(places[MANY - 1].frame_count, 0);
}

static void count_close(int fd, void *count)
{
	close(fd);
	++*(int *)count;
}

TEST(what_is_not_elf_is_refused_and_closed)
{
	int closed = 0;
	CLEANUP(objects_free)
	struct objects *objects = start((struct objects_options){ .close_fd = count_close, .context = &closed });
	struct object *object = NULL;

	for (off_t size = 0; size < 64; size += 16) {
		int fd = copy_of_self();
		assert_int_equal(ftruncate(fd, size), 0);
		assert_int_equal(object_open(objects, fd, "stub", &object), -ENOEXEC);
	}
	assert_int_equal(closed, 4);
	assert_int_equal(objects_usage(objects).restarts, 0);
}

TEST(a_file_that_shrinks_costs_only_itself)
{
	CLEANUP(objects_free) struct objects *objects = start((struct objects_options){ 0 });
	CLEANUP(close) int fd = copy_of_self();
	CLEANUP(object_free) struct object *shrunk = open_fd(objects, dup(fd));
	CLEANUP(object_free) struct object *sound = open_fd(objects, copy_of_self());

	assert_int_equal(ftruncate(fd, getpagesize()), 0);
	assert_int_equal(read_greeting(shrunk), -EIO);
	assert_int_equal(object_failure(shrunk), -EIO);
	assert_int_equal(read_greeting(sound), 0);
	assert_int_equal(objects_usage(objects).restarts, 1);
}

TEST(a_hang_costs_only_the_file_being_read)
{
	CLEANUP(objects_free) struct objects *objects = start((struct objects_options){ 0 });
	CLEANUP(object_free) struct object *hung = open_fd(objects, copy_of_self());
	CLEANUP(object_free) struct object *sound = open_fd(objects, copy_of_self());

	assert_int_equal(kill(parser(), SIGSTOP), 0);
	assert_int_equal(read_greeting(hung), -ETIMEDOUT);
	assert_int_equal(read_greeting(sound), 0);
	assert_int_equal(read_greeting(hung), -ETIMEDOUT);
}

TEST(a_helper_that_is_killed_costs_nothing)
{
	CLEANUP(objects_free) struct objects *objects = start((struct objects_options){ 0 });
	CLEANUP(object_free) struct object *object = open_fd(objects, copy_of_self());
	uint64_t cpu_ns = objects_usage(objects).helper_cpu_ns;

	assert_int_equal(kill(parser(), SIGKILL), 0);
	assert_int_equal(read_greeting(object), 0);

	pid_t keeper = child_of(getpid());
	assert_int_equal(kill(keeper, SIGKILL), 0);
	assert_int_equal(waitid(P_PID, keeper, &(siginfo_t){ 0 }, WEXITED | WNOWAIT), 0);
	assert_int_equal(read_greeting(object), 0);

	struct objects_usage usage = objects_usage(objects);
	assert_int_equal(usage.restarts, 2);
	assert_true(cpu_ns > 0 && usage.helper_cpu_ns > cpu_ns && usage.helper_rss_bytes > 0);
}

TEST(the_rule_cache_keeps_to_its_bound)
{
	const size_t bound = 32 * KIB;
	CLEANUP(objects_free) struct objects *objects = start((struct objects_options){ .rule_bytes = bound });
	const struct rule *rule;

	for (int copies = 0; copies < 300; copies++) {
		CLEANUP(object_free)
		struct object *object = open_fd(objects, open("/proc/self/exe", O_RDONLY | O_CLOEXEC));
		assert_int_equal(object_rule(object, offset_in_file(object, object_open), false, &rule), 0);
		assert_int_equal(rule->kind, RULE_STEPS);
		assert_true(objects_usage(objects).cache_bytes < 3 * bound);
	}
}

TEST(the_rules_of_closed_files_do_not_pile_up)
{
	CLEANUP(objects_free) struct objects *objects = start((struct objects_options){ .rule_bytes = GIB });
	uint64_t most_bytes[2] = { 0 };
	const struct rule *rule;
	const int copies = 200;

	for (int copy = 0; copy < copies; copy++) {
		CLEANUP(object_free)
		struct object *object = open_fd(objects, open("/proc/self/exe", O_RDONLY | O_CLOEXEC));
		for (uint64_t offset = 0; offset < 32 * KIB; offset += KIB)
			assert_int_equal(object_rule(object, offset_in_file(object, start) + offset, false, &rule), 0);
		uint64_t *most = &most_bytes[copy >= copies / 2];
		*most = MAX(*most, objects_usage(objects).cache_bytes);
	}
	assert_true(most_bytes[1] < most_bytes[0] * 3 / 2);
}

TEST(rules_in_use_outlast_an_eviction)
{
	CLEANUP(objects_free) struct objects *objects = start((struct objects_options){ .rule_bytes = 32 * KIB });
	CLEANUP(object_free) struct object *hot = open_fd(objects, copy_of_self());
	CLEANUP(object_free) struct object *cold = open_fd(objects, copy_of_self());
	const struct rule *rule;

	assert_int_equal(object_rule(hot, offset_in_file(hot, object_open), false, &rule), 0);
	for (uint64_t offset = 0; offset < 512 * KIB; offset += KIB) {
		assert_int_equal(object_rule(cold, offset, false, &rule), 0);
		uint64_t requests = objects_usage(objects).requests;
		assert_int_equal(object_rule(hot, offset_in_file(hot, object_open), false, &rule), 0);
		assert_int_equal(objects_usage(objects).requests, requests);
	}
	assert_true(objects_usage(objects).cache_bytes < 40 * KIB);
}

struct second_reader {
	struct turn turn;
	struct object *object;
	pid_t stopped_parser;
	int result;
};

static void *read_and_wake_parser(void *argument)
{
	struct second_reader *reader = argument;

	turn_take(&reader->turn);
	reader->result = read_greeting(reader->object);
	turn_give_up(&reader->turn);
	kill(reader->stopped_parser, SIGCONT);
	return NULL;
}

/* The first parser goes on only once the second file has been read, so that must have been done by another. */
TEST(a_slow_file_does_not_hold_up_another)
{
	struct second_reader second;
	pthread_t thread;

	turn_init(&second.turn);
	turn_take(&second.turn);
	struct objects *objects = start((struct objects_options){ .turn = &second.turn, .unhurried = true });
	struct object *slow = open_fd(objects, copy_of_self());
	second.object = open_fd(objects, copy_of_self());
	second.stopped_parser = parser();

	assert_int_equal(kill(second.stopped_parser, SIGSTOP), 0);
	assert_int_equal(pthread_create(&thread, NULL, read_and_wake_parser, &second), 0);
	assert_int_equal(read_greeting(slow), 0);
	assert_int_equal(pthread_join(thread, NULL), 0);
	assert_int_equal(second.result, 0);
	assert_int_equal(objects_usage(objects).restarts, 0);

	object_free(slow);
	object_free(second.object);
	objects_free(objects);
	turn_give_up(&second.turn);
}

TEST(the_parser_has_no_privileges)
{
	CLEANUP(objects_free) struct objects *objects = start((struct objects_options){ 0 });
	CLEANUP(object_free) struct object *object = open_fd(objects, copy_of_self());
	pid_t pid = parser();

	assert_int_equal(read_greeting(object), 0);
	assert_true(status_field(pid, "Uid:") > 0);
	assert_int_equal(status_field(pid, "CapPrm:"), 0);
	assert_int_equal(status_field(pid, "CapAmb:"), 0);
	assert_int_equal(status_field(pid, "NoNewPrivs:"), 1);
	assert_int_equal(status_field(pid, "Seccomp:"), 2);
}

TEST(a_sealed_process_can_open_nothing)
{
	int status;

	pid_t child = fork();
	if (!child)
		_exit(sandbox_drop_privileges() || sandbox_seal(GIB) || open("/", O_RDONLY) >= 0 || errno != EACCES ||
		      socket(AF_UNIX, SOCK_STREAM, 0) >= 0 || kill(0, 0) == 0);
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(symbols_and_bytes_are_those_of_the_file),
		cmocka_unit_test(facts_are_those_of_the_file),
		cmocka_unit_test(a_batch_larger_than_a_message_keeps_its_order),
		cmocka_unit_test(what_is_not_elf_is_refused_and_closed),
		cmocka_unit_test(a_file_that_shrinks_costs_only_itself),
		cmocka_unit_test(a_hang_costs_only_the_file_being_read),
		cmocka_unit_test(a_helper_that_is_killed_costs_nothing),
		cmocka_unit_test(the_rule_cache_keeps_to_its_bound),
		cmocka_unit_test(the_rules_of_closed_files_do_not_pile_up),
		cmocka_unit_test(rules_in_use_outlast_an_eviction),
		cmocka_unit_test(a_slow_file_does_not_hold_up_another),
		cmocka_unit_test(the_parser_has_no_privileges),
		cmocka_unit_test(a_sealed_process_can_open_nothing),
	};

	helper_run_if_asked(argc, argv);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
