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
#include "base/intern.h"
#include "base/reader.h"
#include "base/units.h"
#include "kernel/features.h"
#include "kernel/perf_event.h"

/* Within what perf lets any user lock for each CPU, so that a low memlock limit is no obstacle. */
#define BUFFER_BYTES (256 * KIB)
#define MAX_RECORD_BYTES (8 * KIB)
#define MAX_WAITING_CHANGES 32768
#define MAX_WAITING_NAME_BYTES (2 * MIB)

struct buffer {
	struct cpu_event event;
	struct perf_event_mmap_page *page;
	size_t data_bytes;
	/* Nothing before this time was missed. */
	uint64_t complete_ns;
	/* It was found full and a gap was noted, so the kernel's next record of a loss is no news. */
	bool has_noted_loss;
};

struct batch {
	ARRAY(struct change) changes;
	struct intern names;
	/* Changes may have been lost between these times. Both are 0 if none were. */
	uint64_t gap_start_ns;
	uint64_t gap_end_ns;
};

struct sideband {
	pthread_mutex_t lock;
	int epoll_fd;
	struct batch waiting;
	size_t buffer_bytes;
	int cpu_count;
	struct buffer buffers[];
};

static void buffer_close(struct buffer *buffer)
{
	if (buffer->page)
		munmap(TAKE(buffer->page), buffer->data_bytes + sysconf(_SC_PAGESIZE));
	cpu_event_close(&buffer->event);
}

static int buffer_open(struct sideband *sideband, int cpu, size_t data_bytes)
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
		.wakeup_watermark = data_bytes / 8,
	};

	int err = cpu_event_open(&buffer->event, &attributes, cpu);
	if (err)
		return err;

	void *page = mmap(NULL, data_bytes + page_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, buffer->event.fd, 0);
	if (page == MAP_FAILED) {
		buffer_close(buffer);
		return -ENOMEM;
	}
	buffer->page = page;
	buffer->data_bytes = data_bytes;
	buffer->complete_ns = clock_monotonic_ns();
	epoll_ctl(sideband->epoll_fd, EPOLL_CTL_ADD, buffer->event.fd,
		  &(struct epoll_event){ .events = EPOLLIN | EPOLLET });
	return 0;
}

/* Opens a buffer on every CPU, or on none. */
static int open_all(struct sideband *sideband)
{
	for (int cpu = 0; cpu < sideband->cpu_count; cpu++) {
		int err = buffer_open(sideband, cpu, sideband->buffer_bytes);
		if (!err || err == -ENODEV)
			continue;
		while (cpu-- > 0)
			buffer_close(&sideband->buffers[cpu]);
		return err;
	}
	return 0;
}

/* For a CPU that has come online. Whatever is left of the allowance is better than nothing. */
static int reopen(struct sideband *sideband, int cpu)
{
	int err = -ENOMEM;

	for (size_t bytes = sideband->buffer_bytes; err == -ENOMEM && bytes >= (size_t)sysconf(_SC_PAGESIZE);
	     bytes /= 2)
		err = buffer_open(sideband, cpu, bytes);
	return err;
}

int sideband_new(int epoll_fd, struct sideband **ret, struct problem *problem)
{
	int cpu_count = libbpf_num_possible_cpus();
	struct sideband *sideband = calloc(1, sizeof(*sideband) + cpu_count * sizeof(struct buffer));
	if (!sideband)
		return problem_set(problem, -ENOMEM, "out of memory");

	pthread_mutex_init(&sideband->lock, NULL);
	sideband->epoll_fd = epoll_fd;
	sideband->cpu_count = cpu_count;
	sideband->buffer_bytes = BUFFER_BYTES;

	/* All of a user's processes share the allowance, so it may be partly used. Every CPU then gets less. */
	int err;
	while ((err = open_all(sideband)) == -ENOMEM && sideband->buffer_bytes > (size_t)sysconf(_SC_PAGESIZE))
		sideband->buffer_bytes /= 2;
	if (!err) {
		*ret = sideband;
		return 0;
	}

	sideband->cpu_count = 0;
	sideband_free(sideband);
	if (err == -ENOMEM)
		return problem_set(problem, err,
				   "cannot watch processes: no memory may be locked for perf's "
				   "buffers; raise `ulimit -l` or kernel.perf_event_mlock_kb, or grant CAP_IPC_LOCK");
	return features_explain_perf_error(err, "watch processes", problem);
}

static void batch_release(struct batch *batch)
{
	free(batch->changes.items);
	intern_release(&batch->names);
}

static void note_gap(struct batch *batch, uint64_t start_ns, uint64_t end_ns)
{
	batch->gap_start_ns = batch->gap_end_ns ? MIN(batch->gap_start_ns, start_ns) : start_ns;
	batch->gap_end_ns = MAX(batch->gap_end_ns, end_ns);
}

/* The name is copied. */
static void batch_add(struct batch *batch, struct change change)
{
	bool has_name = change.name;
	bool has_room = batch->changes.count < MAX_WAITING_CHANGES &&
			(!has_name || intern_bytes(&batch->names) < MAX_WAITING_NAME_BYTES);

	change.name = has_room && has_name ? intern_string(&batch->names, change.name) : NULL;
	if (!has_room || (has_name && !change.name) || ARRAY_PUSH(batch->changes, change))
		note_gap(batch, change.time_ns, change.time_ns + 1);
}

void sideband_free(struct sideband *sideband)
{
	if (!sideband)
		return;
	for (int cpu = 0; cpu < sideband->cpu_count; cpu++)
		buffer_close(&sideband->buffers[cpu]);
	batch_release(&sideband->waiting);
	pthread_mutex_destroy(&sideband->lock);
	free(sideband);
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
	if (header->type == PERF_RECORD_LOST && !TAKE_OR(buffer->has_noted_loss, false))
		note_gap(&sideband->waiting, buffer->complete_ns, change.time_ns);
	buffer->complete_ns = change.time_ns;
	if (parse(header, &change))
		batch_add(&sideband->waiting, change);
}

static void drain_buffer(struct sideband *sideband, struct buffer *buffer)
{
	const char *data = (const char *)buffer->page + buffer->page->data_offset;
	uint64_t head = __atomic_load_n(&buffer->page->data_head, __ATOMIC_ACQUIRE), tail = buffer->page->data_tail;
	uint64_t record[MAX_RECORD_BYTES / sizeof(uint64_t)];
	uint64_t first_tail = tail;
	bool is_damaged = false;

	while (tail < head) {
		size_t at = tail % buffer->data_bytes, size = ((const struct perf_event_header *)(data + at))->size;
		if (size < 2 * sizeof(uint64_t) || size > sizeof(record)) {
			is_damaged = true;
			break;
		}
		size_t first = MIN(size, buffer->data_bytes - at);
		memcpy(record, data + at, first);
		memcpy((char *)record + first, data, size - first);
		take_record(sideband, buffer, (const struct perf_event_header *)record);
		tail += size;
	}
	__atomic_store_n(&buffer->page->data_tail, head, __ATOMIC_SEQ_CST);

	/* The kernel tells of a loss only with the next record that it can write, which may be long in coming. So a
	 * buffer that was nearly full at any time before it was emptied is taken to have lost some. */
	uint64_t most_used_bytes = __atomic_load_n(&buffer->page->data_head, __ATOMIC_SEQ_CST) - first_tail;
	if (is_damaged || most_used_bytes > buffer->data_bytes - MIN(MAX_RECORD_BYTES, buffer->data_bytes / 4)) {
		note_gap(&sideband->waiting, buffer->complete_ns, clock_monotonic_ns());
		buffer->has_noted_loss = true;
	}
}

static void drain_all(struct sideband *sideband)
{
	for (int cpu = 0; cpu < sideband->cpu_count; cpu++)
		if (sideband->buffers[cpu].page)
			drain_buffer(sideband, &sideband->buffers[cpu]);
}

size_t sideband_drain(struct sideband *sideband)
{
	pthread_mutex_lock(&sideband->lock);
	drain_all(sideband);
	size_t count = sideband->waiting.changes.count;
	pthread_mutex_unlock(&sideband->lock);
	return count;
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
	struct batch batch = TAKE_OR(sideband->waiting, (struct batch){ 0 });
	size_t count = 0;

	/* A change after now may follow from one on a CPU that was read before it, so it waits for the next round. */
	ARRAY_FOREACH(change, batch.changes) {
		if (change->time_ns > now_ns)
			batch_add(&sideband->waiting, *change);
		else
			batch.changes.items[count++] = *change;
	}
	batch.changes.count = count;
	pthread_mutex_unlock(&sideband->lock);

	struct change gap = { .type = CHANGE_GAP,
			      .time_ns = batch.gap_start_ns,
			      .size = batch.gap_end_ns - batch.gap_start_ns };
	if (count)
		qsort(batch.changes.items, count, sizeof(*batch.changes.items), compare_times);
	ARRAY_FOREACH(change, batch.changes) {
		if (gap.size && change->time_ns >= gap.time_ns) {
			apply(&gap, context);
			gap.size = 0;
		}
		apply(change, context);
	}
	if (gap.size)
		apply(&gap, context);
	batch_release(&batch);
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
		uint64_t noticed_ns = clock_monotonic_ns();
		if (!reopen(sideband, cpu))
			note_gap(&sideband->waiting, noticed_ns, buffer->complete_ns + 1);
	}
	pthread_mutex_unlock(&sideband->lock);
}
