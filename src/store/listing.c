#include "store/listing.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/table.h"

static int open_folder(int directory_fd, const char *name)
{
	int fd = openat(directory_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

static DIR *open_entries(int directory_fd, const char *name)
{
	CLEANUP(close) int fd = open_folder(directory_fd, name);
	DIR *entries = fd < 0 ? NULL : fdopendir(fd);
	if (entries)
		TAKE_FD(fd);
	return entries;
}

/* At the end errno is 0, or tells why the list was cut short. */
static struct dirent *next_entry(DIR *entries, unsigned char type)
{
	for (;;) {
		errno = 0;
		struct dirent *entry = readdir(entries);
		if (!entry || entry->d_type == type || entry->d_type == DT_UNKNOWN)
			return entry;
	}
}

int listing_compare_times(const void *left, const void *right)
{
	uint64_t left_ns = *(const uint64_t *)left, right_ns = *(const uint64_t *)right;
	return (left_ns > right_ns) - (left_ns < right_ns);
}

int listing_days(int directory_fd, listing_times *days)
{
	CLEANUP(closedir) DIR *entries = open_entries(directory_fd, ".");
	if (!entries)
		return -errno;

	for (struct dirent *entry; (entry = next_entry(entries, DT_DIR));) {
		uint64_t day_ns;
		if (stem_parse_day(entry->d_name, &day_ns) && ARRAY_PUSH(*days, day_ns))
			return -ENOMEM;
	}
	if (errno)
		return -errno;

	if (days->count)
		qsort(days->items, days->count, sizeof(*days->items), listing_compare_times);
	return 0;
}

/* Adding, removing or renaming a file changes its folder's time. */
uint64_t listing_fingerprint(int directory_fd)
{
	listing_times days = { 0 };
	uint64_t fingerprint = !listing_days(directory_fd, &days);
	for (size_t i = 0; fingerprint && i < days.count; i++) {
		struct stat status = { 0 };
		fstatat(directory_fd, stem_day(days.items[i]).text, &status, AT_SYMLINK_NOFOLLOW);
		uint64_t facts[] = { fingerprint, status.st_ino, status.st_size, clock_from_timespec(status.st_ctim) };
		fingerprint = hash_bytes(facts, sizeof(facts)) | 1;
	}
	free(days.items);
	return fingerprint;
}

int listing_open_day(int directory_fd, uint64_t time_ns)
{
	return open_folder(directory_fd, stem_day(time_ns).text);
}

int listing_files(int directory_fd, uint64_t day_ns, listing_visitor *visitor, void *context)
{
	CLEANUP(closedir) DIR *entries = open_entries(directory_fd, stem_day(day_ns).text);
	if (!entries)
		return errno == ENOENT || errno == ENOTDIR ? 0 : -errno;

	for (struct dirent *entry; (entry = next_entry(entries, DT_REG));) {
		struct stem_parts parts;
		if (!stem_parse_file_name(entry->d_name, &parts) ||
		    parts.time_ns / STEM_NS_PER_DAY != day_ns / STEM_NS_PER_DAY)
			continue;

		int err = visitor(dirfd(entries), entry->d_name, &parts, context);
		if (err)
			return err;
	}
	return -errno;
}
