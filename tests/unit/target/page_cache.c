/* The test reads its own memory. */
#include "target/page_cache.h"

#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "unit.h"

#define PAGES (PAGE_CACHE_MAX_FETCHED_PAGES + 1)
#define BYTES ((size_t)PAGES * PAGE_CACHE_PAGE_BYTES)

static struct target_io *io;
static struct page_cache cache;
static uint8_t *memory;

static uint64_t address_of(size_t page)
{
	return (uintptr_t)memory + page * PAGE_CACHE_PAGE_BYTES;
}

static void begin(void)
{
	page_cache_begin(&cache, getpid(), clock_monotonic_ns());
}

TEST(any_range_reads_as_the_memory_itself)
{
	static uint8_t copy[100 * PAGE_CACHE_PAGE_BYTES];
	uint64_t seed = 1;

	for (size_t i = 0; i < BYTES; i += 61)
		memory[i] = next_random(&seed);
	for (int i = 0; i < 100; i++) {
		size_t size = next_random(&seed) % (i % 2 ? sizeof(copy) : 64),
		       at = next_random(&seed) % (BYTES - size);
		page_cache_begin(&cache, getpid(), 0);
		assert_true(target_read(&cache.reader, (uintptr_t)memory + at, copy, size));
		assert_memory_equal(copy, memory + at, size);
		assert_true(cache.pages.count <= PAGE_CACHE_MAX_PAGES);
	}
}

TEST(a_page_serves_only_samples_from_before_it_was_read)
{
	uint64_t sample_ns = clock_monotonic_ns(), addresses[] = { address_of(0), address_of(7) + 9 };

	memcpy(memory, &(uint64_t){ 1 }, sizeof(uint64_t));
	begin();
	target_prefetch(&cache.reader, addresses, LENGTH(addresses));
	memcpy(memory, &(uint64_t){ 2 }, sizeof(uint64_t));

	page_cache_begin(&cache, getpid(), sample_ns);
	assert_int_equal(target_read_word(&cache.reader, address_of(0)), 1);
	begin();
	assert_int_equal(target_read_word(&cache.reader, address_of(0)), 2);
}

TEST(what_cannot_be_read_fails_the_whole_read)
{
	uint64_t word;

	begin();
	assert_false(target_read(&cache.reader, 0, &word, sizeof(word)));
	assert_false(target_read(&cache.reader, UINT64_MAX - 3, &word, sizeof(word)));
	assert_true(target_read(&cache.reader, address_of(PAGES) - sizeof(word), &word, sizeof(word)));

	page_cache_begin(&cache, 0, clock_monotonic_ns());
	assert_false(target_read(&cache.reader, address_of(0), &word, sizeof(word)));
}

TEST(one_sample_can_fetch_only_so_much)
{
	static uint64_t addresses[PAGE_CACHE_MAX_FETCHED_PAGES];
	uint8_t byte;

	for (size_t page = 0; page < LENGTH(addresses); page++)
		addresses[page] = address_of(page);
	begin();
	target_prefetch(&cache.reader, addresses, LENGTH(addresses));
	assert_false(target_read(&cache.reader, address_of(PAGES - 1), &byte, 1));
	begin();
	assert_true(target_read(&cache.reader, address_of(PAGES - 1), &byte, 1));
}

static int set_up(UNUSED void **state)
{
	memory = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (memory == MAP_FAILED || target_io_new(NULL, &io))
		return -1;
	cache = page_cache_of(io, getpid());
	return 0;
}

static int tear_down(UNUSED void **state)
{
	page_cache_release(&cache);
	target_io_free(io);
	return munmap(memory, BYTES);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_range_reads_as_the_memory_itself),
		cmocka_unit_test(a_page_serves_only_samples_from_before_it_was_read),
		cmocka_unit_test(what_cannot_be_read_fails_the_whole_read),
		cmocka_unit_test(one_sample_can_fetch_only_so_much),
	};
	return cmocka_run_group_tests(tests, set_up, tear_down);
}
