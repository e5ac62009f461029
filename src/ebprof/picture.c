#include "ebprof/picture.h"

#include <string.h>

#include "base/memory_stream.h"
#include "base/text.h"
#include "ebprof/input.h"

#define PLAIN_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_+,./:=@-"

static bool wants_page(const struct invocation *invocation)
{
	return output_is(invocation, ".html") || output_is(invocation, ".htm");
}

bool picture_is_wanted(const struct invocation *invocation)
{
	return wants_page(invocation) || output_is(invocation, ".svg");
}

void picture_note_filters(const struct invocation *invocation, struct flame_options *options)
{
	ARRAY_FOREACH(given, invocation->options) {
		const char *name = given->option->name;
		if (strcmp(name, "where") == 0 || strcmp(name, "focus") == 0 || strcmp(name, "ignore") == 0)
			flame_note_filter(options, name, given->value);
		if (strcmp(name, "hide-idle") == 0)
			flame_note_filter(options, "without", "idle time");
	}
}

int picture_read_options(const struct invocation *invocation, struct flame_options *ret)
{
	static const char *const only_for_svg[] = { "width", "min-width", "no-script" };
	const char *color = invocation_value(invocation, "color") ?: "reason";
	uint64_t width = 0, min_frame_width = 0;

	if (strcmp(color, "reason") != 0 && strcmp(color, "code") != 0) {
		log_error("--color %s: give reason or code", color);
		return -EINVAL;
	}
	if (invocation_count(invocation, "width", FLAME_MIN_WIDTH, FLAME_MAX_WIDTH, &width) ||
	    invocation_count(invocation, "min-width", 0, FLAME_MAX_MIN_FRAME_WIDTH, &min_frame_width))
		return -EINVAL;
	for (size_t i = 0; i < LENGTH(only_for_svg); i++) {
		if (wants_page(invocation) && invocation_value(invocation, only_for_svg[i])) {
			log_error("--%s is for SVG; a page is drawn by its script, to fit the window", only_for_svg[i]);
			return -EINVAL;
		}
	}

	*ret = (struct flame_options){
		.format = wants_page(invocation) ? FLAME_HTML : FLAME_SVG,
		.title = invocation_value(invocation, "title"),
		.icicle = invocation_value(invocation, "icicle"),
		.reverse = invocation_value(invocation, "reverse"),
		.by_code = strcmp(color, "code") == 0,
		.width = width,
		.min_frame_width = min_frame_width,
		.no_script = invocation_value(invocation, "no-script"),
	};
	picture_note_filters(invocation, ret);
	return 0;
}

unsigned picture_input_flags(const struct flame_options *options)
{
	return options->by_code && options->no_script ? 0 : INPUT_KEEP_VERDICTS;
}

static void write_word(FILE *stream, const char *word)
{
	if (word[0] && !word[strspn(word, PLAIN_CHARACTERS)]) {
		fprintf(stream, " %s", word);
		return;
	}
	fputs(" '", stream);
	for (; *word; word++) {
		if (*word == '\'')
			fputs("'\\'", stream);
		fputc(*word, stream);
	}
	fputc('\'', stream);
}

static bool selects_other_than_time(const struct command_option *option)
{
	for (const struct command_option *known = selection_options; known->name; known++)
		if (known == option)
			return strcmp(option->name, "since") != 0 && strcmp(option->name, "until") != 0;
	return false;
}

char *picture_flame_command(const struct invocation *invocation)
{
	CLEANUP(memory_stream_release) struct memory_stream text = { 0 };
	if (memory_stream_open(&text, SIZE_MAX))
		return NULL;

	FILE *stream = text.file;
	fputs("ebprof flame", stream);
	ARRAY_FOREACH(argument, invocation->arguments)
		write_word(stream, *argument);
	ARRAY_FOREACH(given, invocation->options) {
		if (!selects_other_than_time(given->option))
			continue;
		fprintf(stream, " --%s", given->option->name);
		if (given->option->value)
			write_word(stream, given->value);
	}
	if (memory_stream_close(&text))
		return NULL;
	text_make_printable(text.bytes.items);
	return TAKE(text.bytes.items);
}
