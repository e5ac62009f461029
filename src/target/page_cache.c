#include "target/page_cache.h"

#include <string.h>

#include "base/clock.h"

#define MAX_BATCH_PAGES 64

struct page {
	uint64_t address;
	uint64_t read_ns;
	/* A page that cannot be read is kept too, or each bad pointer would cost a trip. */
	bool is_readable;
	uint8_t bytes[PAGE_CACHE_PAGE_BYTES];
};

struct batch {
	pid_t tid;
	size_t count;
	struct page *pages[MAX_BATCH_PAGES];
};

static uint64_t page_of(uint64_t address)
{
	return address - address % PAGE_CACHE_PAGE_BYTES;
}

static const struct page *find_page(const struct page_cache *cache, uint64_t address)
{
	struct page **page = table_find(&cache->pages, &address);
	return page && (*page)->read_ns >= cache->not_before_ns ? *page : NULL;
}

static int read_batch(void *data)
{
	struct batch *batch = data;
	struct direct_reader direct = direct_reader_of(batch->tid);

	for (size_t i = 0; i < batch->count; i++) {
		struct page *page = batch->pages[i];
		page->read_ns = clock_monotonic_ns();
		page->is_readable = target_read(&direct.reader, page->address, page->bytes, sizeof(page->bytes));
	}
	return 0;
}

static void free_batch(void *data)
{
	struct batch *batch = data;

	for (size_t i = 0; i < batch->count; i++)
		free(batch->pages[i]);
	free(batch);
}

static void fetch(struct page_cache *cache, struct batch *batch)
{
	if (target_io_run(cache->io,
			  &(struct target_job){
				  .pid = cache->pid, .run = read_batch, .abandon = free_batch, .data = batch })) {
		cache->fetches_left = 0;
		return;
	}

	if (cache->pages.count + batch->count > PAGE_CACHE_MAX_PAGES)
		page_cache_release(cache);
	for (size_t i = 0; i < batch->count; i++) {
		struct page **slot = table_insert(&cache->pages, &batch->pages[i]->address, NULL);
		if (!slot)
			break;
		free(*slot);
		*slot = TAKE(batch->pages[i]);
	}
	free_batch(batch);
}

static bool is_in_batch(const struct batch *batch, uint64_t address)
{
	for (size_t i = 0; batch && i < batch->count; i++)
		if (batch->pages[i]->address == address)
			return true;
	return false;
}

static void prefetch(struct target_reader *reader, const uint64_t *addresses, size_t count)
{
	struct page_cache *cache = (struct page_cache *)reader;
	struct batch *batch = NULL;

	for (size_t i = 0; i < count && cache->fetches_left; i++) {
		uint64_t address = page_of(addresses[i]);
		if (find_page(cache, address) || is_in_batch(batch, address))
			continue;

		batch = batch ?: calloc(1, sizeof(*batch));
		struct page *page = batch ? malloc(sizeof(*page)) : NULL;
		if (!page)
			break;
		page->address = address;
		batch->tid = (pid_t)cache->tid;
		batch->pages[batch->count++] = page;
		cache->fetches_left--;
		if (batch->count == MAX_BATCH_PAGES)
			fetch(cache, TAKE(batch));
	}
	if (batch)
		fetch(cache, batch);
}

/* Fetches a page together with those after it that the same read needs. */
static const struct page *fetch_from(struct page_cache *cache, uint64_t first, uint64_t end)
{
	uint64_t addresses[MAX_BATCH_PAGES];
	size_t count = MIN((end - first - 1) / PAGE_CACHE_PAGE_BYTES + 1, LENGTH(addresses));

	for (size_t i = 0; i < count; i++)
		addresses[i] = first + i * PAGE_CACHE_PAGE_BYTES;
	prefetch(&cache->reader, addresses, count);
	return find_page(cache, first);
}

static bool read_cached(struct target_reader *reader, uint64_t address, void *ret, size_t size)
{
	struct page_cache *cache = (struct page_cache *)reader;
	if (size > UINT64_MAX - address)
		return false;

	for (uint64_t at = address, end = address + size; at < end;) {
		const struct page *page = find_page(cache, page_of(at)) ?: fetch_from(cache, page_of(at), end);
		if (!page || !page->is_readable)
			return false;

		size_t part = MIN(end - at, PAGE_CACHE_PAGE_BYTES - (at - page->address));
		memcpy((uint8_t *)ret + (at - address), page->bytes + (at - page->address), part);
		at += part;
	}
	return true;
}

struct page_cache page_cache_of(struct target_io *io, uint32_t pid)
{
	return (struct page_cache){ .reader = { .read = read_cached, .prefetch = prefetch },
				    .io = io,
				    .pid = pid,
				    .pages = TABLE_OF(uint64_t, struct page *) };
}

void page_cache_release(struct page_cache *cache)
{
	TABLE_FOREACH(struct page *, page, &cache->pages)
		free(*page);
	table_release(&cache->pages);
}

void page_cache_begin(struct page_cache *cache, uint32_t tid, uint64_t not_before_ns)
{
	cache->tid = tid;
	cache->not_before_ns = not_before_ns;
	cache->fetches_left = tid ? PAGE_CACHE_MAX_FETCHED_PAGES : 0;
}

size_t page_cache_bytes(const struct page_cache *cache)
{
	return table_bytes(&cache->pages) + cache->pages.count * sizeof(struct page);
}
