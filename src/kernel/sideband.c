#include "kernel/sideband.h"

#include <bpf/libbpf.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/reader.h"
#include "base/units.h"
#include "kernel/features.h"
#include "kernel/perf_event.h"

/* Within what perf lets any user lock for each CPU, so that a low memlock limit is no obstacle. */
#define BUFFER_BYTES (256 * KIB)
#define MAX_RECORD_BYTES (8 * KIB)
#define MAX_WAITING_CHANGES 65536

struct buffer {
	struct cpu_event event;
	struct perf_event_mmap_page *page;
	size_t data_bytes;
	/* Nothing before this time was missed. */
	uint64_t complete_ns;
};

typedef ARRAY(struct change) change_list;

struct sideband {
	pthread_mutex_t lock;
	int epoll_fd;
	change_list waiting;
	/* When changes began to be lost; 0 if none have been since the last delivery. */
	uint64_t gap_ns;
	int cpu_count;
	struct buffer buffers[];
};

static void buffer_close(struct buffer *buffer)
{
	if (buffer->page)
		munmap(TAKE(buffer->page), buffer->data_bytes + sysconf(_SC_PAGESIZE));
	cpu_event_close(&buffer->event);
}

static int buffer_open(struct sideband *sideband, int cpu)
{
	struct buffer *buffer = &sideband->buffers[cpu];
	size_t page_bytes = sysconf(_SC_PAGESIZE);
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.sample_id_all = true,
		.mmap = true,
		.mmap2 = true,
		.comm = true,
		.comm_exec = true,
		.task = true,
		.ksymbol = true,
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
		.watermark = true,
		.wakeup_watermark = BUFFER_BYTES / 8,
	};

	int err = cpu_event_open(&buffer->event, &attributes, cpu);
	if (err)
		return err;

	/* Other daemons of the same user share that allowance. */
	for (buffer->data_bytes = BUFFER_BYTES; buffer->data_bytes >= page_bytes; buffer->data_bytes /= 2) {
		void *page = mmap(NULL, buffer->data_bytes + page_bytes, PROT_READ | PROT_WRITE, MAP_SHARED,
				  buffer->event.fd, 0);
		if (page == MAP_FAILED)
			continue;
		buffer->page = page;
		buffer->complete_ns = clock_monotonic_ns();
		epoll_ctl(sideband->epoll_fd, EPOLL_CTL_ADD, buffer->event.fd,
			  &(struct epoll_event){ .events = EPOLLIN | EPOLLET });
		return 0;
	}
	buffer_close(buffer);
	return -ENOMEM;
}

int sideband_new(int epoll_fd, struct sideband **ret, struct problem *problem)
{
	int cpu_count = libbpf_num_possible_cpus();
	struct sideband *sideband = calloc(1, sizeof(*sideband) + cpu_count * sizeof(struct buffer));
	if (!sideband)
		return problem_set(problem, -ENOMEM, "out of memory");

	pthread_mutex_init(&sideband->lock, NULL);
	sideband->epoll_fd = epoll_fd;
	while (sideband->cpu_count < cpu_count) {
		int err = buffer_open(sideband, sideband->cpu_count++);
		if (!err || err == -ENODEV)
			continue;
		sideband_free(sideband);
		if (err == -ENOMEM)
			return problem_set(
				problem, err,
				"cannot watch processes: no memory may be locked for perf's "
				"buffers; raise `ulimit -l` or kernel.perf_event_mlock_kb, or grant CAP_IPC_LOCK");
		return features_explain_perf_error(err, "watch processes", problem);
	}
	*ret = sideband;
	return 0;
}

static void changes_release(change_list *changes)
{
	ARRAY_FOREACH(change, *changes)
		free((char *)change->name);
	free(changes->items);
}

void sideband_free(struct sideband *sideband)
{
	if (!sideband)
		return;
	for (int cpu = 0; cpu < sideband->cpu_count; cpu++)
		buffer_close(&sideband->buffers[cpu]);
	changes_release(&sideband->waiting);
	pthread_mutex_destroy(&sideband->lock);
	free(sideband);
}

static void note_gap(struct sideband *sideband, uint64_t time_ns)
{
	if (!sideband->gap_ns || time_ns < sideband->gap_ns)
		sideband->gap_ns = time_ns;
}

static uint32_t read_u32(struct reader *reader)
{
	return reader_unsigned(reader, sizeof(uint32_t));
}

static uint64_t read_u64(struct reader *reader)
{
	return reader_unsigned(reader, sizeof(uint64_t));
}

static void parse_mapping(struct reader *reader, struct change *change)
{
	change->type = CHANGE_MAP;
	change->pid = read_u32(reader);
	change->tid = read_u32(reader);
	change->address = read_u64(reader);
	change->size = read_u64(reader);
	change->offset = read_u64(reader);
	uint32_t major = read_u32(reader);
	change->file.device = makedev(major, read_u32(reader));
	change->file.inode = read_u64(reader);
	change->file.generation = read_u64(reader);
	read_u64(reader); /* protection and flags */
	change->name = reader_string(reader);
}

/* Returns whether the record is a change that matters. The name points into it. */
static bool parse(const struct perf_event_header *header, struct change *change)
{
	struct reader reader = reader_of(header + 1, header->size - sizeof(*header));

	if (header->type == PERF_RECORD_MMAP2) {
		parse_mapping(&reader, change);
	} else if (header->type == PERF_RECORD_COMM && (header->misc & PERF_RECORD_MISC_COMM_EXEC)) {
		change->type = CHANGE_EXEC;
		change->pid = change->tid = read_u32(&reader);
	} else if (header->type == PERF_RECORD_FORK || header->type == PERF_RECORD_EXIT) {
		change->type = header->type == PERF_RECORD_FORK ? CHANGE_FORK : CHANGE_EXIT;
		change->pid = read_u32(&reader);
		change->parent_pid = read_u32(&reader);
		change->tid = read_u32(&reader);
		return change->pid == change->tid && (int32_t)change->pid > 0;
	} else if (header->type == PERF_RECORD_KSYMBOL) {
		change->type = CHANGE_KERNEL_SYMBOL;
		change->address = read_u64(&reader);
		change->size = read_u32(&reader);
		reader_unsigned(&reader, sizeof(uint16_t)); /* the sort of code */
		if (reader_unsigned(&reader, sizeof(uint16_t)) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER)
			return false;
		change->name = reader_string(&reader);
	} else {
		return false;
	}
	return !reader.failed;
}

static void take_record(struct sideband *sideband, struct buffer *buffer, const struct perf_event_header *header)
{
	struct change change = { 0 };

	memcpy(&change.time_ns, (const char *)header + header->size - sizeof(uint64_t), sizeof(uint64_t));
	if (header->type == PERF_RECORD_LOST)
		note_gap(sideband, buffer->complete_ns);
	buffer->complete_ns = change.time_ns;
	if (!parse(header, &change))
		return;

	char *name = change.name ? strdup(change.name) : NULL;
	bool lacks_name = change.name && !name;
	change.name = name;
	if (lacks_name || sideband->waiting.count >= MAX_WAITING_CHANGES || ARRAY_PUSH(sideband->waiting, change)) {
		free(name);
		note_gap(sideband, change.time_ns);
	}
}

static void drain_buffer(struct sideband *sideband, struct buffer *buffer)
{
	const char *data = (const char *)buffer->page + buffer->page->data_offset;
	uint64_t head = __atomic_load_n(&buffer->page->data_head, __ATOMIC_ACQUIRE), tail = buffer->page->data_tail;
	uint64_t record[MAX_RECORD_BYTES / sizeof(uint64_t)];
	/* The kernel tells of a loss only with the next record that it can write, which may be long in coming. */
	bool may_have_overflowed = head - tail > buffer->data_bytes - MIN(MAX_RECORD_BYTES, buffer->data_bytes / 4);

	while (tail < head) {
		size_t at = tail % buffer->data_bytes, size = ((const struct perf_event_header *)(data + at))->size;
		if (size < 2 * sizeof(uint64_t) || size > sizeof(record)) {
			may_have_overflowed = true;
			break;
		}
		size_t first = MIN(size, buffer->data_bytes - at);
		memcpy(record, data + at, first);
		memcpy((char *)record + first, data, size - first);
		take_record(sideband, buffer, (const struct perf_event_header *)record);
		tail += size;
	}
	__atomic_store_n(&buffer->page->data_tail, head, __ATOMIC_RELEASE);
	if (may_have_overflowed)
		note_gap(sideband, buffer->complete_ns);
}

static void drain_all(struct sideband *sideband)
{
	for (int cpu = 0; cpu < sideband->cpu_count; cpu++)
		if (sideband->buffers[cpu].page)
			drain_buffer(sideband, &sideband->buffers[cpu]);
}

bool sideband_drain(struct sideband *sideband)
{
	pthread_mutex_lock(&sideband->lock);
	drain_all(sideband);
	bool has_changes = sideband->waiting.count;
	pthread_mutex_unlock(&sideband->lock);
	return has_changes;
}

static int compare_times(const void *left, const void *right)
{
	const struct change *a = left, *b = right;

	if (a->time_ns != b->time_ns)
		return a->time_ns < b->time_ns ? -1 : 1;
	return (int)a->type - (int)b->type;
}

void sideband_deliver(struct sideband *sideband, void (*apply)(const struct change *change, void *context),
		      void *context)
{
	pthread_mutex_lock(&sideband->lock);
	uint64_t now_ns = clock_monotonic_ns();
	drain_all(sideband);
	change_list changes = TAKE_OR(sideband->waiting, (change_list){ 0 });
	uint64_t gap_ns = TAKE_OR(sideband->gap_ns, 0);

	/* A change after now may follow from one on a CPU that was read before it, so it waits for the next round. */
	if (changes.count)
		qsort(changes.items, changes.count, sizeof(*changes.items), compare_times);
	while (changes.count && changes.items[changes.count - 1].time_ns > now_ns &&
	       !ARRAY_PUSH(sideband->waiting, changes.items[changes.count - 1]))
		changes.count--;
	pthread_mutex_unlock(&sideband->lock);

	/* What lies inside a gap is only part of what happened, and would give a wrong history. */
	ARRAY_FOREACH(change, changes)
		if (!gap_ns || change->time_ns <= gap_ns || change->type == CHANGE_KERNEL_SYMBOL)
			apply(change, context);
	if (gap_ns)
		apply(&(struct change){ .type = CHANGE_GAP, .time_ns = gap_ns, .size = now_ns - MIN(gap_ns, now_ns) },
		      context);
	changes_release(&changes);
}

void sideband_follow_cpus(struct sideband *sideband)
{
	pthread_mutex_lock(&sideband->lock);
	for (int cpu = 0; cpu < sideband->cpu_count; cpu++) {
		struct buffer *buffer = &sideband->buffers[cpu];
		if (cpu_event_is_alive(&buffer->event))
			continue;
		if (buffer->page)
			drain_buffer(sideband, buffer);
		buffer_close(buffer);
		/* The CPU has been running unwatched since it returned. */
		if (!buffer_open(sideband, cpu))
			note_gap(sideband, clock_monotonic_ns());
	}
	pthread_mutex_unlock(&sideband->lock);
}
