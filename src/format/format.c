#include "format/format.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "base/encoding.h"
#include "format/import/json_profile.h"
#include "format/import/perf_script.h"
#include "format/pprof.h"
#include "format/speedscope.h"

#define SNIFF_BYTES (4 * KIB)
/* A name in folded text may hold the odd control character, but not one byte in this many. */
#define BINARY_CONTROL_RATIO 16
#define MIN_BINARY_CONTROLS 24

static const struct format formats[] = {
	{ ".folded", false, folded_write },    { ".folded.gz", true, folded_write },
	{ ".collapsed", false, folded_write }, { ".txt", false, folded_write },
	{ ".pb.gz", true, pprof_write },       { ".pprof", true, pprof_write },
	{ ".pb", false, pprof_write },         { ".speedscope.json", false, speedscope_write },
};

#define UNPACK_FIRST "; unpack it first (gzip needs no unpacking)"
#define GIVE_THE_PROFILE "; give the folded or pprof file that it was made from"
#define PPROF_COMMAND "`pprof -proto PROGRAM FILE > profile.pb.gz`"
#define LEGACY_PPROF "in a legacy format of pprof (gperftools, old Go); convert it with " PPROF_COMMAND

/* Files that get mistaken for profiles, by their first bytes. */
static const struct stranger {
	const char *magic;
	size_t offset;
	const char *what;
} strangers[] = {
	{ "PERFILE2", 0, "a perf.data file; give its text, as in `perf script | ebprof top -`" },
	{ "\177ELF", 0, "an ELF program or library; record it with `ebprofd -- PROGRAM`" },
	{ "PK\3\4", 0, "a zip archive" UNPACK_FIRST },
	{ "\3757zXZ", 0, "packed with xz" UNPACK_FIRST },
	{ "\x28\xb5\x2f\xfd", 0, "packed with zstd" UNPACK_FIRST },
	{ "1AY&SY", 4, "packed with bzip2" UNPACK_FIRST },
	{ "\x89PNG", 0, "a PNG picture" GIVE_THE_PROFILE },
	{ "%PDF-", 0, "a PDF document" GIVE_THE_PROFILE },
	{ "<?xml", 0, "SVG or other XML" GIVE_THE_PROFILE },
	{ "<svg ", 0, "an SVG picture" GIVE_THE_PROFILE },
	{ "<!doctype ", 0, "an HTML page" GIVE_THE_PROFILE },
	{ "<html", 0, "an HTML page" GIVE_THE_PROFILE },
	{ "digraph ", 0, "a Graphviz graph" GIVE_THE_PROFILE },
	{ "# callgrind format", 0, "Callgrind output; fold it first" },
	{ "goroutine profile: ", 0,
	  "a Go profile as text; fetch it without ?debug=1, or convert it with " PPROF_COMMAND },
	{ "--- threadz ", 0, LEGACY_PPROF },
	{ "--- contention", 0, LEGACY_PPROF },
	{ "--- mutex:", 0, LEGACY_PPROF },
	{ "--- heapz ", 0, LEGACY_PPROF },
	{ "heap profile: ", 0, LEGACY_PPROF },
	{ "heap_v2/", 0, LEGACY_PPROF },
	{ "threadcreate profile: ", 0, LEGACY_PPROF },
};

static bool is_binary(struct byte_view head)
{
	size_t controls = 0;

	for (size_t i = 0; i < head.size; i++)
		controls += (unsigned char)head.bytes[i] < ' ' && !isspace((unsigned char)head.bytes[i]);
	return controls >= MIN_BINARY_CONTROLS && controls > head.size / BINARY_CONTROL_RATIO;
}

/* A CPU profile of gperftools begins with the words 0, 3 and 0, in its machine's size and byte order. */
static bool is_legacy_cpu_profile(struct byte_view head)
{
	for (size_t word = sizeof(uint32_t); word <= sizeof(uint64_t) && head.size >= 3 * word; word *= 2) {
		char little[3 * sizeof(uint64_t)] = "", big[sizeof(little)] = "";
		little[word] = big[2 * word - 1] = 3;
		if (memcmp(head.bytes, little, 3 * word) == 0 || memcmp(head.bytes, big, 3 * word) == 0)
			return true;
	}
	return false;
}

static const char *name_stranger(struct byte_view head)
{
	for (const struct stranger *stranger = strangers; stranger < strangers + LENGTH(strangers); stranger++)
		if (head.size >= stranger->offset + strlen(stranger->magic) &&
		    strncasecmp(head.bytes + stranger->offset, stranger->magic, strlen(stranger->magic)) == 0)
			return stranger->what;
	if (is_legacy_cpu_profile(head))
		return LEGACY_PPROF;
	return is_binary(head)
		       ? "binary data and no profile; if it is UTF-16 without a byte-order mark, save it as UTF-8"
		       : NULL;
}

static int read_any(FILE *stream, const struct format_request *request, struct format_result *ret,
		    struct problem *problem)
{
	CLEANUP(byte_stream_free) struct byte_stream *input = NULL;
	struct byte_view head = { 0 };

	int err = byte_stream_new(stream, &input, problem);
	if (!err)
		err = byte_stream_peek(input, PERF_SCRIPT_SNIFF_BYTES, &head, problem);
	if (err)
		return err;

	if (span_starts_with((struct span){ head.bytes, head.bytes + head.size }, ENCODING_UTF8_MARK)) {
		byte_stream_consume(input, strlen(ENCODING_UTF8_MARK));
		head = (struct byte_view){ head.bytes + strlen(ENCODING_UTF8_MARK),
					   head.size - strlen(ENCODING_UTF8_MARK) };
	}
	struct byte_view start = { head.bytes, MIN(head.size, SNIFF_BYTES) };
	if (pprof_recognize(start))
		return pprof_read(input, request, ret, problem);
	if (json_profile_recognize(start))
		return json_profile_read(input, ret, problem);
	const char *stranger = name_stranger(start);
	if (stranger)
		return problem_set(problem, -EBADMSG, "is %s", stranger);
	if (perf_script_recognize(head))
		return perf_script_read(input, request, ret, problem);
	return folded_read(input, ret, problem);
}

int format_read(FILE *stream, const struct format_request *request, struct format_result *ret, struct problem *problem)
{
	struct format_result result = { 0 };

	int err = read_any(stream, request ? request : &(struct format_request){ 0 }, &result, problem);
	if (err == -ENOMEM)
		return problem_set(problem, err, "does not fit in memory");
	if (!err)
		*ret = result;
	return err;
}

const struct format *format_find(const char *name)
{
	size_t length = strlen(name);

	for (const struct format *format = formats; format < formats + LENGTH(formats); format++)
		if (length >= strlen(format->suffix) &&
		    strcasecmp(name + length - strlen(format->suffix), format->suffix) == 0)
			return format;
	return NULL;
}

int format_write(const struct format *format, const struct profile *profile, FILE *stream)
{
	CLEANUP(sink_free) struct sink *sink = NULL;

	int err = sink_new(stream, format->gzip, &sink);
	if (!err)
		err = format->write(profile, sink);
	return err ? err : sink_finish(sink);
}
