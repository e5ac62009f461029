#include "unit.h"

#include <string.h>
#include <sys/socket.h>

#include "serve/guard.h"
#include "serve/limits.h"
#include "serve/listener.h"

#define NOW_NS (1000 * NS_PER_SECOND)

TEST(addresses_are_read_and_loopback_is_told_apart)
{
	static const struct {
		const char *text;
		const char *meaning;
		bool loopback;
	} cases[] = {
		{ "127.0.0.1:80", "127.0.0.1:80", true },
		{ "127.9.9.9:0", "127.9.9.9:0", true },
		{ "8080", "127.0.0.1:8080", true },
		{ "[::1]:65535", "[::1]:65535", true },
		{ "[::ffff:127.0.0.1]:1", "[::ffff:127.0.0.1]:1", true },
		{ ":80", "0.0.0.0:80", false },
		{ "0:80", "0.0.0.0:80", false },
		{ "[::]:80", "[::]:80", false },
		{ "[::ffff:0.0.0.0]:80", "[::ffff:0.0.0.0]:80", false },
		{ "192.0.2.127:80", "192.0.2.127:80", false },
	};
	static const char *const wrong[] = {
		"", ":", "127.0.0.1", "127.0.0.1:65536", "::1", "::1:80", "[::1]", "1:-1"
	};
	struct listen_address address;

	for (size_t i = 0; i < LENGTH(cases); i++) {
		assert_int_equal(listen_address_parse(cases[i].text, &address, NULL), 0);
		assert_string_equal(listen_address_format(&address).text, cases[i].meaning);
		assert_int_equal(listen_address_is_loopback((struct sockaddr *)&address.socket), cases[i].loopback);
	}
	for (size_t i = 0; i < LENGTH(wrong); i++)
		assert_int_equal(listen_address_parse(wrong[i], &address, NULL), -EINVAL);
}

TEST(a_host_header_must_name_this_server)
{
	static const struct {
		const char *header;
		bool on_loopback;
		bool elsewhere;
	} cases[] = {
		{ "localhost", true, true },
		{ "LOCALHOST.:80", true, true },
		{ "127.0.0.1:6480", true, true },
		{ "[::1]:6480", true, true },
		{ "listened.example", true, true },
		{ "allowed.example:443", true, true },
		{ "192.0.2.1:6480", false, true },
		{ "[2001:db8::1]", false, true },
		{ "localhost.evil.example", false, false },
		{ "127.0.0.1.evil.example", false, false },
		{ "localhost:80@evil.example", false, false },
		{ "sub.allowed.example", false, false },
		{ "[::1]evil.example", false, false },
		{ "[::1", false, false },
		{ "[", false, false },
		{ ":80", false, false },
		{ "", false, false },
	};
	const char *allowed = "allowed.example";
	struct serve_options options = { .allowed_hosts = { &allowed, 1, 1 } };
	struct guard local = { &options, "listened.example", .loopback = true };
	struct guard open = { &options, "listened.example", .loopback = false };

	for (size_t i = 0; i < LENGTH(cases); i++)
		if (guard_accepts_host(&local, cases[i].header) != cases[i].on_loopback ||
		    guard_accepts_host(&open, cases[i].header) != cases[i].elsewhere)
			fail_msg("wrong about '%s'", cases[i].header);
}

TEST(recordings_come_in_a_burst_and_then_one_a_second)
{
	struct limits limits;
	unsigned allowed = 0;

	limits_init(&limits, SERVE_DEFAULT_MEMORY_BYTES);
	for (int i = 0; i < 100; i++)
		allowed += limits_begin_recording(&limits, NOW_NS);
	assert_int_equal(allowed, 4);
	assert_true(limits_begin_recording(&limits, NOW_NS + NS_PER_SECOND));
	assert_false(limits_begin_recording(&limits, NOW_NS + NS_PER_SECOND));

	for (uint64_t second = 2; second < 100; second++)
		limits_begin_recording(&limits, NOW_NS + second * NS_PER_SECOND);
	assert_int_equal(limits.recordings, LIMIT_RECORDINGS);
	limits_end_recording(&limits);
	assert_true(limits_begin_recording(&limits, 2 * NOW_NS));
}

TEST(queries_take_turns)
{
	struct limits limits;

	limits_init(&limits, SERVE_DEFAULT_MEMORY_BYTES);
	for (int i = 0; i < LIMIT_QUERIES; i++)
		assert_true(limits_begin_query(&limits));
	assert_false(limits_begin_query(&limits));
	limits_end_query(&limits);
	assert_true(limits_begin_query(&limits));
}

TEST(a_slow_reader_holds_memory_only_until_its_deadline)
{
	struct limits limits;
	int ends[2];
	char byte;

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
	limits_init(&limits, 400);
	struct client *slow = limits_add_client(&limits, ends[0], NOW_NS);
	struct client *other = limits_add_client(&limits, -1, NOW_NS);
	assert_true(limits_hold(&limits, slow, NOW_NS + LIMIT_RESPONSE_NS, 70));
	assert_false(limits_hold(&limits, other, UINT64_MAX, 31));
	assert_true(limits_hold(&limits, other, UINT64_MAX, 30));

	limits_drop_late_clients(&limits, NOW_NS + LIMIT_RESPONSE_NS - 1);
	assert_int_equal(read(ends[1], &byte, 1), -1);
	limits_drop_late_clients(&limits, NOW_NS + LIMIT_RESPONSE_NS);
	assert_int_equal(read(ends[1], &byte, 1), 0);

	limits_remove_client(&limits, slow);
	assert_true(limits_hold(&limits, other, UINT64_MAX, 100));
	close(ends[0]);
	close(ends[1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(addresses_are_read_and_loopback_is_told_apart),
		cmocka_unit_test(a_host_header_must_name_this_server),
		cmocka_unit_test(recordings_come_in_a_burst_and_then_one_a_second),
		cmocka_unit_test(queries_take_turns),
		cmocka_unit_test(a_slow_reader_holds_memory_only_until_its_deadline),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
