/* Reads one process's memory a page at a time, and keeps the pages. Each fetch is a trip to a worker, which costs far
 * more than a copy, and one trip can bring many pages. A read that needs a fetch is a blocking call. */
#pragma once

#include "base/table.h"
#include "target/io.h"
#include "target/reader.h"

#define PAGE_CACHE_PAGE_BYTES 4096
#define PAGE_CACHE_MAX_PAGES 512
/* Between two calls of page_cache_begin(). It bounds what a hostile chain of pointers can cost. */
#define PAGE_CACHE_MAX_FETCHED_PAGES 2048

struct page_cache {
	struct target_reader reader;
	struct target_io *io;
	uint32_t pid;
	uint32_t tid;
	uint64_t not_before_ns;
	size_t fetches_left;
	struct table pages;
};

struct page_cache page_cache_of(struct target_io *io, uint32_t pid);

/* It can be used again afterwards. */
void page_cache_release(struct page_cache *cache);

/* From now on, only bytes that were read after not_before_ns are given. Pass a sample's time, and the pages read for
 * one sample serve all that were taken before. tid is any live thread, or 0 if the process has ended. */
void page_cache_begin(struct page_cache *cache, uint32_t tid, uint64_t not_before_ns);

size_t page_cache_bytes(const struct page_cache *cache);
