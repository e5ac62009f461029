#include "render/picture/palette.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <string.h>

#include "base/table.h"
#include "base/text.h"

#define RGB_BITS 24

/* Shades run evenly from the first colour to the last. */
struct ramp {
	uint32_t first;
	uint32_t last;
};

static const struct {
	char key;
	const char *label;
	struct ramp light;
	struct ramp dark;
} tones[TONE_COUNT] = {
	[TONE_USER] = { 'u', "User", { 0xffcb7d, 0xfb9470 }, { 0xb0641c, 0xb8432c } },
	[TONE_INLINED] = { 'i', "Inlined", { 0xfdf0b0, 0xfbe38e }, { 0x85701c, 0x8f6c16 } },
	[TONE_JIT] = { 'j', "JIT or interpreted", { 0xbfe79a, 0x86d5a2 }, { 0x4a7d2c, 0x217a52 } },
	[TONE_KERNEL] = { 'k', "Kernel", { 0xa5dcf0, 0x8fb9f2 }, { 0x23708f, 0x3563b0 } },
	[TONE_WAITING] = { 'w', "Sleeping or stopped", { 0xcdbff8, 0xcdbff8 }, { 0x6a52b8, 0x6a52b8 } },
	[TONE_BLOCKED] = { 'b', "Uninterruptible", { 0xf7a6c4, 0xf7a6c4 }, { 0xa83a68, 0xa83a68 } },
	[TONE_RUNNABLE] = { 'r', "Waiting for a CPU", { 0x72dccb, 0x72dccb }, { 0x14796f, 0x14796f } },
	[TONE_UNNAMED] = { 'n', "Unnamed code", { 0xecd9c3, 0xdec4ab }, { 0x6e5a48, 0x7d6350 } },
	[TONE_MISSING] = { 'x', "Truncated or lost", { 0xaeb4bd, 0xaeb4bd }, { 0x626975, 0x626975 } },
	[TONE_GROUP] = { 'g', "Grouping", { 0xe9e5e0, 0xe9e5e0 }, { 0x3b3840, 0x3b3840 } },
	[TONE_CROWD] = { 'c', "Thin frames", { 0xe3d8cd, 0xe3d8cd }, { 0x4a413d, 0x4a413d } },
	[TONE_MATCH] = { 'm', "Match", { 0xf3c4f7, 0xea8df5 }, { 0x77307f, 0xad2bbd } },
	[TONE_FASTER] = { '-', "Faster, less or gone", { 0xd8e5f5, 0x62a0f5 }, { 0x34435c, 0x2367d6 } },
	[TONE_SAME] = { '=', "Within 3%", { 0xe9e5e0, 0xe9e5e0 }, { 0x3b3840, 0x3b3840 } },
	[TONE_SLOWER] = { '+', "Slower, more or new", { 0xf8ddd8, 0xf66d64 }, { 0x5a393b, 0xcf302b } },
};

/* The change, as a part of the larger weight, at which each shade starts. */
static const double change_steps[PALETTE_SHADES] = { 0.03, 0.08, 0.14, 0.22, 0.33, 0.48, 0.65, 0.85 };

static const struct {
	const char *name;
	enum tone tone;
} markers[] = {
	{ "[sleeping]", TONE_WAITING },  { "[stopped]", TONE_WAITING },   { "[uninterruptible]", TONE_BLOCKED },
	{ "[runnable]", TONE_RUNNABLE }, { "[truncated]", TONE_MISSING }, { "[lost]", TONE_MISSING },
};

static enum tone tone_of(const char *name, enum frame_type type)
{
	static const enum tone by_type[FRAME_TYPE_COUNT] = {
		[FRAME_USER] = TONE_USER,       [FRAME_KERNEL] = TONE_KERNEL, [FRAME_JIT] = TONE_JIT,
		[FRAME_INLINED] = TONE_INLINED, [FRAME_MARKER] = TONE_GROUP,
	};

	/* So async-profiler marks Java that was interpreted, or compiled by C1. */
	if (type == FRAME_USER && (text_ends_with(name, "_[0]") || text_ends_with(name, "_[1]")))
		return TONE_JIT;
	if (name[0] != '[')
		return by_type[type];
	for (size_t i = 0; i < LENGTH(markers); i++)
		if (strcmp(name, markers[i].name) == 0)
			return markers[i].tone;
	return type != FRAME_KERNEL && frame_is_unnamed(name) ? TONE_UNNAMED : by_type[type];
}

struct paint palette_for_frame(const char *name, enum frame_type type)
{
	return (struct paint){ tone_of(name, type), hash_bytes(name, strlen(name)) % PALETTE_SHADES };
}

struct paint palette_for_change(double before, double after)
{
	double change = fabs(after - before) / MAX(before, after);

	for (int shade = PALETTE_SHADES - 1; shade >= 0; shade--)
		if (change >= change_steps[shade])
			return (struct paint){ after > before ? TONE_SLOWER : TONE_FASTER, shade };
	return (struct paint){ TONE_SAME, 0 };
}

static struct color blend(struct ramp ramp, unsigned shade)
{
	const unsigned last_shade = PALETTE_SHADES - 1;
	struct color color;
	uint32_t rgb = 0;

	for (unsigned shift = 0; shift < RGB_BITS; shift += CHAR_BIT) {
		uint8_t first = ramp.first >> shift, last = ramp.last >> shift;
		rgb |= (first * (last_shade - shade) + last * shade) / last_shade << shift;
	}
	snprintf(color.text, sizeof(color.text), "#%06x", rgb % (1U << RGB_BITS));
	return color;
}

struct color palette_color(struct paint paint)
{
	return blend(tones[paint.tone].light, paint.shade);
}

const char *palette_label(enum tone tone)
{
	return tones[tone].label;
}

char palette_key(enum tone tone)
{
	return tones[tone].key;
}

/* Jansson's setters take over a value, and fail cleanly when it or its container is NULL. */
int palette_describe(json_t *object)
{
	json_t *all = json_object(), *steps = json_array();
	int failed = 0;

	for (enum tone tone = 0; tone < TONE_COUNT; tone++) {
		json_t *light = json_array(), *dark = json_array();
		const char key[] = { tones[tone].key, '\0' };

		for (unsigned shade = 0; shade < PALETTE_SHADES; shade++) {
			failed |= json_array_append_new(light, json_string(blend(tones[tone].light, shade).text));
			failed |= json_array_append_new(dark, json_string(blend(tones[tone].dark, shade).text));
		}
		failed |= json_object_set_new(
			all, key, json_pack("{s:s,s:o,s:o}", "label", tones[tone].label, "light", light, "dark", dark));
	}
	for (unsigned shade = 0; shade < PALETTE_SHADES; shade++)
		failed |= json_array_append_new(steps, json_real(change_steps[shade]));

	failed |= json_object_set_new(object, "tones", all);
	failed |= json_object_set_new(object, "changeSteps", steps);
	return failed ? -ENOMEM : 0;
}
