#include "analysis/activity/site.h"

#include <string.h>

#include "analysis/activity/names.h"
#include "base/text.h"

#define NOT_KNOWN UINT8_MAX
#define MAX_CALLS_TO_A_NAME 3

/* Code that is not the application's. `files` match the base name of the mapped file, and `folders` its path.
 * `functions` are for code that has no file of its own: what is inlined, linked statically or interpreted, or read as
 * folded text. `scripts` are the same for interpreted and JIT-compiled frames alone. A runtime's row is in its folder.
 */
static const struct {
	enum code_origin origin;
	const char *files;
	const char *folders;
	const char *functions;
	const char *scripts;
} foreign_code[] = {
	/* These templates start a thread or a task. Without debug information, its inlined code has their name. */
	{ CODE_APPLICATION, .functions =
				    "std::thread::_State_impl<*|std::_Function_handler<*|std::__1::__thread_proxy<*|"
				    "*::__rust_begin_short_backtrace" },
	/* C */
	{ CODE_LIBRARY,
	  .files =
		  "libc.so*|libc-2.*|libc.musl*|ld-*|libpthread*|libm.so*|libm-2.*|libmvec*|librt.so*|librt-2.*|libdl.so*|"
		  "libresolv*|libnss_*|libgcc_s*|libgomp*|libomp.so*|libaio*|liburing*|[vdso]|linux-vdso*",
	  .functions =
		  "_start|start_thread|thread_start|clone|clone3|__clone*|__libc_*|libc_start_*|__GI_*|__vdso_*|_IO_*|"
		  "pthread_*|__pthread_*|___pthread_*|__lll_*|lll_*|__futex_*|futex_wait|__timedwait*|__syscall_*|"
		  "__internal_syscall_*|__cp_end|syscall|sem_wait|sem_timedwait|sem_clockwait|__new_sem_*|do_futex_wait|"
		  "cnd_wait|cnd_timedwait|mtx_lock|nanosleep|__nanosleep|clock_nanosleep|__clock_nanosleep|usleep|sleep|"
		  "pause|sigsuspend|sigwait|sigtimedwait|read|__read|write|__write|readv|writev|pread|pread64|pwrite|"
		  "pwrite64|fsync|fdatasync|flock|fcntl|accept|accept4|connect|recv|recvfrom|recvmsg|send|sendto|sendmsg|"
		  "poll|__poll|ppoll|select|__select|pselect|epoll_wait|epoll_pwait|epoll_pwait2|wait4|__wait4|waitpid|"
		  "waitid|malloc|calloc|realloc|free|_int_malloc|_int_free|memcpy|memmove|memset|__mem*|__str*|*@plt|"
		  "sched_yield|__sched_yield" },
	/* C++ */
	{ CODE_LIBRARY, .files = "libstdc++*|libc++*",
	  .functions = "std::*|__gnu_cxx::*|__gthread_*|__cxa_*|execute_native_thread_routine|operator new*|"
		       "operator delete*|absl::*|AbslInternal*" },
	/* Rust */
	{ CODE_LIBRARY, .files = "libstd-*",
	  .functions = "core::*|alloc::*|<std::*|<core::*|<alloc::*|<&std::*|__rust_*|parking_lot*" },
	{ CODE_RUNTIME, .functions = "tokio::*|<tokio::*|mio::*|rayon_core::*|crossbeam_*" },
#define RUNTIME_CODE(...) { CODE_RUNTIME, __VA_ARGS__ },
#define RUNTIME_CLUE(...)
#include "runtime/known_frames.h"
};

static bool has_match(const char *text, const char *patterns)
{
	return patterns && text && text[0] && name_matches(text, patterns);
}

/* Folded text has a file only in the name of an unnamed frame: "[libc.so.6+0x1a40]". */
static const char *file_of(const struct frame *frame, char text[DESCRIPTION_TEXT_SIZE])
{
	if (frame->module && frame->module[0])
		return text_base_name(frame->module);
	if (!frame_is_unnamed(frame->name))
		return NULL;

	const char *end = strstr(frame->name, "+0x") ?: strrchr(frame->name, ']');
	snprintf(text, DESCRIPTION_TEXT_SIZE, "%.*s", (int)(end - frame->name - 1), frame->name + 1);
	return text;
}

enum code_origin code_origin(const struct frame *frame)
{
	if (frame->type == FRAME_MARKER && strcmp(frame->name, FRAME_THINNED_SITE) == 0)
		return CODE_APPLICATION;
	char text[DESCRIPTION_TEXT_SIZE];
	const char *file = file_of(frame, text);
	bool is_script = frame->type == FRAME_JIT;

	if (frame->type == FRAME_KERNEL || frame->type == FRAME_MARKER)
		return frame->type == FRAME_KERNEL ? CODE_KERNEL : CODE_MARKER;
	for (size_t i = 0; !is_script && i < LENGTH(foreign_code); i++)
		if (has_match(file, foreign_code[i].files) || has_match(frame->module, foreign_code[i].folders))
			return foreign_code[i].origin;
	/* A JIT compiler inlines too. */
	for (size_t i = 0; i < LENGTH(foreign_code); i++)
		if ((!is_script && has_match(frame->name, foreign_code[i].functions)) ||
		    (frame->type != FRAME_USER && has_match(frame->name, foreign_code[i].scripts)))
			return foreign_code[i].origin;
	return CODE_APPLICATION;
}

void sites_release_cleanup(struct sites *sites)
{
	free(sites->origins.items);
}

enum code_origin sites_origin(struct sites *sites, uint32_t frame_id)
{
	if (frame_id < sites->origins.count && sites->origins.items[frame_id] != NOT_KNOWN)
		return sites->origins.items[frame_id];

	struct frame frame = profile_frame(sites->profile, frame_id);
	enum code_origin origin = code_origin(&frame);
	/* Without memory it is only slower. */
	while (sites->origins.count <= frame_id)
		if (ARRAY_PUSH(sites->origins, NOT_KNOWN))
			return origin;
	sites->origins.items[frame_id] = origin;
	return origin;
}

struct stack stack_of_waiter(const struct profile *profile, struct stack stack)
{
	for (size_t i = 0; i < stack.depth; i++) {
		struct frame frame = profile_frame(profile, stack.frames[i]);
		if (frame.type == FRAME_MARKER && strcmp(frame.name, "--") == 0)
			return (struct stack){ stack.frames, i };
	}
	return stack;
}

static size_t find_innermost(struct sites *sites, struct stack stack, enum code_origin origin)
{
	for (size_t i = stack.depth; i--;)
		if (sites_origin(sites, stack.frames[i]) == origin)
			return i;
	return stack.depth;
}

static size_t prefer_named(struct sites *sites, struct stack stack, size_t innermost)
{
	enum code_origin origin = sites_origin(sites, stack.frames[innermost]);

	for (size_t i = innermost + 1; i-- && innermost - i <= MAX_CALLS_TO_A_NAME;) {
		const char *name = profile_frame(sites->profile, stack.frames[i]).name;
		/* main() is in every stack, so it tells less than an address does. So does the root. */
		if (i < innermost && (!i || strcmp(name, "main") == 0))
			break;
		if (sites_origin(sites, stack.frames[i]) == origin && !frame_is_unnamed(name))
			return i;
	}
	return innermost;
}

/* Native code that a script calls, such as a database driver, is a library to the script's author. */
static size_t find_script(struct sites *sites, struct stack stack, bool is_own)
{
	for (size_t i = stack.depth; i--;) {
		struct frame frame = profile_frame(sites->profile, stack.frames[i]);
		bool is_script = frame.type == FRAME_JIT ||
				 (frame.type == FRAME_INLINED && !frame.module[0] && i &&
				  profile_frame(sites->profile, stack.frames[i - 1]).type == FRAME_JIT);
		/* A JIT compiler's stub is a part of whatever called it. */
		if (is_script && !frame_is_unnamed(frame.name) && !text_starts_with(frame.name, "Stub:") &&
		    (sites_origin(sites, stack.frames[i]) == CODE_APPLICATION) == is_own)
			return i;
	}
	return stack.depth;
}

size_t sites_find(struct sites *sites, struct stack stack)
{
	for (enum code_origin origin = 0; origin < CODE_ORIGIN_COUNT; origin++) {
		size_t site =
			origin <= CODE_RUNTIME ? find_script(sites, stack, origin == CODE_APPLICATION) : stack.depth;
		if (site < stack.depth)
			return site;
		site = find_innermost(sites, stack, origin);
		if (site == stack.depth)
			continue;
		/* Every wait ends in the scheduler, and every state is a marker. */
		while (origin == CODE_KERNEL && site &&
		       name_matches(profile_frame(sites->profile, stack.frames[site]).name, "*schedule*"))
			site--;
		return origin == CODE_MARKER ? 0 : prefer_named(sites, stack, site);
	}
	return stack.depth;
}

static bool is_named(const struct sites *sites, struct stack stack, size_t index)
{
	return !frame_is_unnamed(profile_frame(sites->profile, stack.frames[index]).name);
}

size_t sites_find_call(struct sites *sites, struct stack stack)
{
	size_t site = sites_find(sites, stack), call = stack.depth;
	bool is_in_library = false;

	for (size_t i = stack.depth; i-- > site + 1;) {
		enum code_origin origin = sites_origin(sites, stack.frames[i]);
		if (origin > CODE_LIBRARY)
			continue;
		if (is_in_library && origin != CODE_LIBRARY && call < stack.depth)
			break;
		is_in_library |= origin == CODE_LIBRARY;
		if (is_named(sites, stack, i))
			call = i;
	}
	return call;
}

size_t sites_find_library(struct sites *sites, struct stack stack)
{
	for (size_t i = find_script(sites, stack, true) + 1; i < stack.depth; i++)
		if (sites_origin(sites, stack.frames[i]) == CODE_APPLICATION && is_named(sites, stack, i))
			return i;
	return stack.depth;
}

bool hidden_frames_parse(const char *list, unsigned *hidden)
{
	static const char *const words[] = { "kernel", "runtime", "unnamed", "inlined" };
	unsigned found = 0;

	for (size_t length; *(list += strspn(list, ", ")); list += length) {
		size_t bit = 0;
		length = strcspn(list, ", ");
		while (bit < LENGTH(words) &&
		       (strlen(words[bit]) != length || strncasecmp(words[bit], list, length) != 0))
			bit++;
		if (bit == LENGTH(words))
			return false;
		found |= 1U << bit;
	}
	*hidden |= found;
	return found;
}

bool frame_is_hidden(const struct frame *frame, unsigned hidden)
{
	if ((hidden & HIDE_KERNEL && frame->type == FRAME_KERNEL) ||
	    (hidden & HIDE_INLINED && frame->type == FRAME_INLINED) ||
	    (hidden & HIDE_UNNAMED && frame_is_unnamed(frame->name)))
		return true;

	enum code_origin origin = hidden & HIDE_RUNTIME ? code_origin(frame) : CODE_APPLICATION;
	return origin == CODE_RUNTIME || origin == CODE_LIBRARY;
}
