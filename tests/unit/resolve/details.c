/* Evidence that the end-to-end tests cannot plant, and the bounds on label texts. */
#include "resolve/details.h"

#include <arpa/inet.h>
#include <linux/magic.h>
#include <sys/stat.h>

#include "profiles.h"
#include "resolve/label_texts.h"

#define WITH_TEXT(literal, ...)                                                                                        \
	(&(struct details){ .head = { .object_bytes = sizeof(literal) - 1, __VA_ARGS__ }, .text = literal })
#define READING_FILE .call = WAIT_CALL_DESCRIPTOR, .object = WAIT_OBJECT_FILE
#define READING_SOCKET .call = WAIT_CALL_DESCRIPTOR, .object = WAIT_OBJECT_SOCKET

static void assert_cause(const struct details *details, const char *reason, const char *object)
{
	assert_string_equal(reason_name(details_reason(details, STATE_SLEEPING)), reason);
	assert_string_equal(details_object(details).text, object);
}

TEST(paths_are_put_in_order_and_marked_where_cut)
{
	assert_cause(WITH_TEXT("wal\0db\0", READING_FILE, .file_type = S_IFREG), "disk", "/db/wal");
	assert_cause(WITH_TEXT("wal\0", READING_FILE, .file_type = S_IFREG, .flags = DETAIL_OBJECT_CUT), "disk",
		     ".../wal");
	assert_cause(WITH_TEXT("", READING_FILE, .file_type = S_IFDIR), "disk", "/");
}

TEST(not_every_file_is_on_a_disk)
{
	assert_cause(WITH_TEXT("tty1\0dev\0", READING_FILE, .file_type = S_IFCHR), "event", "/dev/tty1");
	assert_cause(WITH_TEXT("kmsg\0proc\0", READING_FILE, .file_type = S_IFREG, .file_system = PROC_SUPER_MAGIC),
		     "event", "/proc/kmsg");
	assert_cause(WITH_TEXT("[timerfd]\0", READING_FILE, .file_type = S_IFREG, .file_system = ANON_INODE_FS_MAGIC,
			       .flags = DETAIL_PATHLESS),
		     "timer", "timerfd");
}

TEST(a_peer_is_written_as_people_type_it)
{
	assert_cause(WITH_TEXT("\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\1", READING_SOCKET, .socket_family = AF_INET6,
			       .socket_protocol = IPPROTO_TCP, .port = 5432),
		     "network", "tcp [::1]:5432");
	assert_cause(WITH_TEXT("\0\0\0\0\0\0\0\0\0\0\xff\xff\n\0\0\7", READING_SOCKET, .socket_family = AF_INET6,
			       .socket_protocol = IPPROTO_UDP, .port = 53),
		     "network", "udp 10.0.0.7:53");
	assert_cause(WITH_TEXT("\0bus", READING_SOCKET, .socket_family = AF_UNIX), "network", "unix @bus");
}

TEST(a_call_is_not_blamed_on_its_object_when_it_waits_for_a_page)
{
	const struct details *faulting = WITH_TEXT("\0bus", READING_SOCKET, .socket_family = AF_UNIX,
						   .flags = DETAIL_IO_WAIT | DETAIL_SOCKET_DIALLED);

	assert_cause(faulting, "disk", "");
	assert_int_equal(details_socket_role(faulting), SOCKET_NONE);
	assert_cause(WITH_TEXT("wal\0", READING_FILE, .file_type = S_IFREG, .flags = DETAIL_MEMORY_STALL), "memory",
		     "");
	assert_cause(
		WITH_TEXT("wal\0", READING_FILE, .file_type = S_IFREG, .flags = DETAIL_MEMORY_STALL | DETAIL_IO_WAIT),
		"memory", "/wal");
	assert_cause(WITH_TEXT("", .call = WAIT_CALL_EVENT, .flags = DETAIL_IO_WAIT), "event", "");
}

TEST(a_titles_padding_is_dropped_and_is_not_taken_for_a_cut)
{
	assert_string_equal(details_cmdline("cc\0-c\0", 6, false).text, "cc -c");
	assert_string_equal(details_cmdline("db: idle  \0\0\0", 13, true).text, "db: idle");
	assert_string_equal(details_cmdline("cc\0-", 4, true).text, "cc -...");
	assert_string_equal(details_cmdline("\0\0", 2, false).text, "");
}

static const char *add(struct label_texts *texts, struct text_sort sort, int number)
{
	char text[16];

	snprintf(text, sizeof(text), "%d", number);
	return label_texts_get(texts, label_texts_add(texts, sort, text));
}

TEST(a_flood_of_texts_costs_only_its_own_process_and_reason)
{
	const struct text_sort flooded = { 7, REASON_DISK, false };
	struct label_texts texts;

	label_texts_init(&texts);
	for (int i = 0; i < MAX_TEXTS_OF_A_SORT; i++)
		assert_int_equal(atoi(add(&texts, flooded, i)), i);
	add(&texts, flooded, -1);
	size_t bytes = label_texts_bytes(&texts);
	for (int i = MAX_TEXTS_OF_A_SORT; i < 10000; i++)
		assert_string_equal(add(&texts, flooded, i), LABEL_OVERFLOW);
	assert_int_equal(label_texts_bytes(&texts), bytes);

	assert_string_equal(add(&texts, flooded, 3), "3");
	assert_string_equal(add(&texts, (struct text_sort){ 8, REASON_DISK, false }, 999), "999");
	assert_string_equal(add(&texts, (struct text_sort){ 7, REASON_LOCK, false }, 999), "999");
	assert_string_equal(add(&texts, (struct text_sort){ 7, REASON_DISK, true }, 999), "999");
	assert_string_equal(add(&texts, flooded, 999), "999");
	label_texts_release(&texts);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(paths_are_put_in_order_and_marked_where_cut),
		cmocka_unit_test(not_every_file_is_on_a_disk),
		cmocka_unit_test(a_peer_is_written_as_people_type_it),
		cmocka_unit_test(a_call_is_not_blamed_on_its_object_when_it_waits_for_a_page),
		cmocka_unit_test(a_titles_padding_is_dropped_and_is_not_taken_for_a_cut),
		cmocka_unit_test(a_flood_of_texts_costs_only_its_own_process_and_reason),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
