#include "format/import/perf_line.h"

#include "format/count.h"

/* A command has at most 15 characters in the kernel, and so at most this many words. */
#define MAX_COMMAND_WORDS 8
#define MAX_ADDRESS_DIGITS 16
#define NS_DECIMALS 9
/* On x86-64 and arm64, the kernel's addresses have the top byte set. */
#define FIRST_KERNEL_ADDRESS UINT64_C(0xff00000000000000)

static struct span take_word(struct span *line)
{
	struct span word = { line->start, line->start };

	while (word.end < line->end && !span_is_space(*word.end))
		word.end++;
	*line = span_trim((struct span){ word.end, line->end });
	return word;
}

static bool consists_of(struct span text, const char *characters)
{
	for (const char *next = text.start; next < text.end; next++)
		if (!*next || !strchr(characters, *next))
			return false;
	return span_length(text);
}

static bool ends_in(struct span text, char character)
{
	return span_length(text) && text.end[-1] == character;
}

static bool contains(struct span text, const char *part)
{
	return span_length(text) && memmem(text.start, span_length(text), part, strlen(part));
}

static bool equals(struct span text, const char *word)
{
	return span_length(text) == strlen(word) && span_starts_with(text, word);
}

static bool parse_scaled(struct span word, uint32_t decimals, uint64_t *ret)
{
	struct count count;

	if (!consists_of(word, "0123456789.") || count_parse(word.start, span_length(word), &count))
		return false;
	*ret = MIN(count_scale(count, decimals), UINT64_MAX);
	return true;
}

/* `line` is what follows the command. */
static bool parse_fields(struct span line, struct perf_heading *heading)
{
	struct span word = take_word(&line);
	const char *slash = memchr(word.start, '/', span_length(word));

	heading->pid = (struct span){ word.start, slash ? slash : word.start };
	heading->tid = (struct span){ slash ? slash + 1 : word.start, word.end };
	if (!consists_of(heading->tid, "-0123456789") || (slash && !consists_of(heading->pid, "-0123456789")))
		return false;

	word = take_word(&line);
	if (ends_in(word, ']') && consists_of(word, "[-0123456789]"))
		word = take_word(&line);
	heading->has_time = ends_in(word, ':') &&
			    parse_scaled((struct span){ word.start, word.end - 1 }, NS_DECIMALS, &heading->time_ns);
	if (heading->has_time)
		word = take_word(&line);
	if (parse_scaled(word, 0, &heading->period))
		word = take_word(&line);

	bool has_event = ends_in(word, ':') && !consists_of(word, "0123456789.:");
	heading->event = (struct span){ word.start, has_event ? word.end - 1 : word.start };
	heading->rest = has_event ? line : (struct span){ word.start, line.end };
	return has_event || heading->has_time || (!span_length(word) && !heading->period);
}

bool perf_parse_heading(struct span line, struct perf_heading *ret)
{
	struct span fields = line;

	/* The command may hold spaces and numbers, so it ends where the rest of the line first makes sense. */
	for (int words = 0; words < MAX_COMMAND_WORDS && span_length(fields); words++) {
		struct perf_heading heading = { .command = { line.start, take_word(&fields).end } };
		if (parse_fields(fields, &heading)) {
			*ret = heading;
			return true;
		}
	}
	return false;
}

/* The '(' that the last character closes, or NULL. A module can read "(/lib/x.so (deleted))". */
static const char *find_last_group(struct span text)
{
	size_t depth = 0;

	for (const char *next = text.end; ends_in(text, ')') && next-- > text.start;) {
		depth += *next == ')';
		if (*next == '(' && !--depth)
			return next;
	}
	return NULL;
}

bool perf_parse_frame(struct span line, struct perf_frame *ret)
{
	char digits[MAX_ADDRESS_DIGITS + 1] = "";
	struct span address = take_word(&line);

	if (span_length(address) > MAX_ADDRESS_DIGITS || !consists_of(address, "0123456789abcdef"))
		return false;
	memcpy(digits, address.start, span_length(address));
	*ret = (struct perf_frame){ strtoull(digits, NULL, 16), line, { line.end, line.end } };

	const char *group = find_last_group(line);
	if (group && (group == line.start || span_is_space(group[-1]))) {
		ret->symbol = span_trim((struct span){ line.start, group });
		ret->module = (struct span){ group + 1, line.end - 1 };
	}
	return true;
}

static struct span base_name(struct span path)
{
	const char *slash = memrchr(path.start, '/', span_length(path));
	return (struct span){ slash ? slash + 1 : path.start, path.end };
}

enum frame_type perf_frame_type(const struct perf_frame *frame)
{
	struct span file = base_name(frame->module);

	if (equals(frame->module, "inlined") && frame->address < FIRST_KERNEL_ADDRESS)
		return FRAME_INLINED;
	if (span_starts_with(file, "[kernel") || span_starts_with(file, "vmlinux") ||
	    (frame->address >= FIRST_KERNEL_ADDRESS && !equals(file, "[vsyscall]") && !equals(file, "[unknown]")))
		return FRAME_KERNEL;
	bool is_jit = (span_starts_with(file, "perf-") && contains(file, ".map")) || span_starts_with(file, "jitted-");
	return is_jit ? FRAME_JIT : FRAME_USER;
}

static struct span without_offset(struct span symbol)
{
	const char *plus = memrchr(symbol.start, '+', span_length(symbol));
	struct span offset = { plus ? plus : symbol.end, symbol.end };

	if (span_starts_with(offset, "+0x") && consists_of(offset, "+x0123456789abcdef"))
		symbol.end = plus;
	return symbol;
}

/* Other parentheses belong to the name: "(anonymous namespace)::f", "operator()", Go's "http.(*conn).serve". */
static bool opens_parameters(struct span before, struct span rest)
{
	static const char call[] = "operator";
	bool is_call_operator = span_length(before) >= strlen(call) && span_starts_with(rest, "()") &&
				memcmp(before.end - strlen(call), call, strlen(call)) == 0;

	return span_length(before) && !ends_in(before, '.') && !is_call_operator &&
	       !span_starts_with(rest, "(anonymous namespace)");
}

/* As the JVM spells one, "Ljava/util/HashMap;", and unlike V8's "LazyCompile:f /srv/a.js". */
static bool is_java_class(struct span symbol)
{
	const char *slash = memchr(symbol.start, '/', span_length(symbol));
	return slash && *symbol.start == 'L' && !contains((struct span){ symbol.start, slash }, ":");
}

static char *append_function(char *name, struct span symbol, bool is_jit)
{
	size_t template_depth = 0;

	symbol.start += is_jit && is_java_class(symbol);
	for (const char *next = symbol.start; next < symbol.end; next++) {
		if (*next == '(' && !template_depth &&
		    opens_parameters((struct span){ symbol.start, next }, (struct span){ next, symbol.end }))
			break;
		/* "operator<" opens no template. */
		if (*next == '<' && next + 1 < symbol.end && !strchr("(<=", next[1]) &&
		    (next == symbol.start || next[-1] != '<'))
			template_depth++;
		template_depth -= *next == '>' && template_depth;
		if (*next != '"' && *next != '\'')
			*name++ = (char)(*next == ';' ? ':' : *next);
	}
	return name;
}

int perf_frame_name(const struct perf_frame *frame, perf_name *name)
{
	struct span symbol = without_offset(frame->symbol), file = base_name(frame->module);
	bool is_jit = perf_frame_type(frame) == FRAME_JIT;

	if (ARRAY_RESERVE(*name, span_length(symbol) + span_length(file) + sizeof("[unknown]")))
		return -ENOMEM;
	if (!span_length(symbol) || equals(symbol, "[unknown]")) {
		if (!span_length(file) || equals(file, "[unknown]"))
			stpcpy(name->items, "[unknown]");
		else
			stpcpy(mempcpy(stpcpy(name->items, "["), file.start, span_length(file)), "]");
		return 0;
	}

	char *end = name->items;
	for (const char *arrow; is_jit && (arrow = memmem(symbol.start, span_length(symbol), "->", 2));) {
		end = stpcpy(append_function(end, (struct span){ symbol.start, arrow }, is_jit), "->");
		symbol.start = arrow + 2;
	}
	*append_function(end, symbol, is_jit) = '\0';
	return 0;
}
