#include "profile/profile.h"

#include <string.h>

#include "base/intern.h"
#include "base/text.h"

#define EMPTY_STRING 0
#define MIN_SAMPLES_TO_COMPACT 1024

/* Strings are numbers. A frame with only a name and a type is stored without the rest. */
struct frame_record {
	uint32_t name;
	uint32_t type;
	uint32_t file;
	uint32_t line;
	uint32_t module;
	uint32_t build_id;
	uint64_t address;
};

#define BARE_FRAME_BYTES offsetof(struct frame_record, file)

struct label_record {
	uint32_t key;
	uint32_t value;
};

struct profile {
	struct description description;
	struct intern strings;
	struct intern frames;
	struct intern stacks;
	struct intern label_sets;
	ARRAY(struct sample) samples;
	bool samples_out_of_order;
	bool has_detailed_frames;
	uint64_t total;
};

int profile_new(const struct description *description, struct profile **ret)
{
	CLEANUP(profile_free) struct profile *profile = calloc(1, sizeof(*profile));
	uint32_t first_id;

	if (!profile || intern_add(&profile->strings, "", 0, &first_id) ||
	    intern_add(&profile->label_sets, "", 0, &first_id))
		return -ENOMEM;
	if (description)
		profile->description = *description;
	*ret = TAKE(profile);
	return 0;
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;
	intern_release(&profile->strings);
	intern_release(&profile->frames);
	intern_release(&profile->stacks);
	intern_release(&profile->label_sets);
	free(profile->samples.items);
	free(profile);
}

const struct description *profile_description(const struct profile *profile)
{
	return &profile->description;
}

struct description *profile_edit_description(struct profile *profile)
{
	return &profile->description;
}

static bool is_plain_ascii(const char *text, size_t length)
{
	for (size_t i = 0; i < length; i++)
		if (text[i] < ' ' || text[i] > '~')
			return false;
	return true;
}

static int add_bytes(struct profile *profile, const char *text, size_t length, uint32_t *ret_id)
{
	/* Whatever is already there is printable, so only new strings are checked. */
	if (intern_find(&profile->strings, text, length, ret_id))
		return 0;
	if (is_plain_ascii(text, length))
		return intern_add(&profile->strings, text, length, ret_id);

	CLEANUP(free) char *printable = malloc(length + 1);
	if (!printable)
		return -ENOMEM;
	for (size_t i = 0; i < length; i++)
		printable[i] = (char)(text[i] ? text[i] : '?');
	printable[length] = '\0';
	text_make_printable(printable);
	return intern_add(&profile->strings, printable, strlen(printable), ret_id);
}

static int add_string(struct profile *profile, const char *text, uint32_t *ret_id)
{
	*ret_id = EMPTY_STRING;
	return text && text[0] ? add_bytes(profile, text, strlen(text), ret_id) : 0;
}

static const char *string(const struct profile *profile, uint32_t id)
{
	return intern_get(&profile->strings, id);
}

int profile_add_frame(struct profile *profile, const struct frame *frame, uint32_t *ret_id)
{
	struct frame_record record = { .type = frame->type, .line = frame->line, .address = frame->address };

	int err = add_string(profile, frame->name && frame->name[0] ? frame->name : "[unknown]", &record.name);
	if (!err)
		err = add_string(profile, frame->file, &record.file);
	if (!err)
		err = add_string(profile, frame->module, &record.module);
	if (!err)
		err = add_string(profile, frame->build_id, &record.build_id);
	if (err)
		return err;

	bool detailed = record.file || record.line || record.module || record.build_id || record.address;
	profile->has_detailed_frames |= detailed;
	return intern_add(&profile->frames, &record, detailed ? sizeof(record) : BARE_FRAME_BYTES, ret_id);
}

int profile_add_folded_frame(struct profile *profile, const char *text, size_t length, uint32_t *ret_id)
{
	if (!length)
		return profile_add_frame(profile, &(struct frame){ 0 }, ret_id);

	struct frame_record record = { .type = frame_classify(text, length, &length) };
	int err = add_bytes(profile, text, length, &record.name);
	return err ? err : intern_add(&profile->frames, &record, BARE_FRAME_BYTES, ret_id);
}

int profile_add_stack(struct profile *profile, const uint32_t *frames, size_t depth, uint32_t *ret_id)
{
	return intern_add(&profile->stacks, depth ? (const void *)frames : "", depth * sizeof(*frames), ret_id);
}

int profile_add_labels(struct profile *profile, const struct label *labels, size_t count, uint32_t *ret_id)
{
	struct label_record sorted[PROFILE_MAX_LABELS] = { 0 };
	size_t kept = 0;

	if (count > PROFILE_MAX_LABELS)
		return -E2BIG;
	for (const struct label *label = labels; count && label < labels + count; label++) {
		struct label_record record;
		if (!label->value || !label->value[0])
			continue;
		int err = add_string(profile, label->key, &record.key);
		if (!err)
			err = add_string(profile, label->value, &record.value);
		if (err)
			return err;

		size_t at = kept++;
		for (; at && strcmp(string(profile, sorted[at - 1].key), string(profile, record.key)) > 0; at--)
			sorted[at] = sorted[at - 1];
		sorted[at] = record;
	}
	return intern_add(&profile->label_sets, sorted, kept * sizeof(*sorted), ret_id);
}

static int compare_samples(const void *left_pointer, const void *right_pointer)
{
	const struct sample *left = left_pointer, *right = right_pointer;

	if (left->stack != right->stack)
		return left->stack < right->stack ? -1 : 1;
	if (left->labels != right->labels)
		return left->labels < right->labels ? -1 : 1;
	if (left->second != right->second)
		return left->second < right->second ? -1 : 1;
	return (left->span > right->span) - (left->span < right->span);
}

static void absorb_sample(struct sample *sum, const struct sample *sample)
{
	sum->weight += sample->weight;
	sum->waits += MIN(sample->waits, UINT64_MAX - sum->waits);
	sum->longest_us = MAX(sum->longest_us, sample->longest_us);
}

void profile_compact(struct profile *profile)
{
	struct sample *samples = profile->samples.items;
	size_t kept = 0;

	if (!profile->samples_out_of_order)
		return;
	qsort(samples, profile->samples.count, sizeof(*samples), compare_samples);
	for (size_t i = 0; i < profile->samples.count; i++) {
		if (kept && compare_samples(&samples[kept - 1], &samples[i]) == 0)
			absorb_sample(&samples[kept - 1], &samples[i]);
		else
			samples[kept++] = samples[i];
	}
	profile->samples.count = kept;
	profile->samples_out_of_order = false;
}

/* Sorting when the array is full merges equal samples without the memory of an index. Leaving half as much again
 * free afterwards keeps the sorts rare. */
static int make_room_for_sample(struct profile *profile)
{
	if (profile->samples.count < profile->samples.capacity)
		return 0;
	if (profile->samples.count >= MIN_SAMPLES_TO_COMPACT)
		profile_compact(profile);
	return ARRAY_RESERVE(profile->samples, profile->samples.count / 2 + 1);
}

/* In a profile without labels or times, a stack's sample is at the stack's number. */
static struct sample *guess_equal_sample(struct profile *profile, const struct sample *sample)
{
	size_t count = profile->samples.count;
	struct sample *samples = profile->samples.items;

	if (sample->stack < count && compare_samples(&samples[sample->stack], sample) == 0)
		return &samples[sample->stack];
	return count && compare_samples(&samples[count - 1], sample) == 0 ? &samples[count - 1] : NULL;
}

int profile_add_sample(struct profile *profile, const struct sample *sample)
{
	struct sample added = *sample;

	if (!added.weight)
		return 0;
	if (added.weight > UINT64_MAX - profile->total)
		return -EOVERFLOW;
	added.span = added.second && added.span ? added.span : 1;

	struct sample *equal = guess_equal_sample(profile, &added);
	if (equal) {
		absorb_sample(equal, &added);
	} else {
		if (make_room_for_sample(profile))
			return -ENOMEM;
		size_t count = profile->samples.count++;
		profile->samples_out_of_order |=
			count && compare_samples(&profile->samples.items[count - 1], &added) >= 0;
		profile->samples.items[count] = added;
	}
	profile->total += added.weight;
	return 0;
}

void profile_clear_samples(struct profile *profile)
{
	profile->samples.count = profile->total = 0;
	profile->samples_out_of_order = false;
}

void profile_set_sample_labels(struct profile *profile, size_t index, uint32_t labels)
{
	profile->samples.items[index].labels = labels;
	profile->samples_out_of_order = true;
}

int profile_scale(struct profile *profile, long double factor)
{
	uint64_t total = 0, scaled_total = 0;
	size_t kept = 0;

	if (factor == 1)
		return 0;
	if (profile->total * factor + 1 >= UINT64_MAX)
		return -EOVERFLOW;
	ARRAY_FOREACH(sample, profile->samples) {
		total += sample->weight;
		sample->weight = (uint64_t)(total * factor + 0.5L) - scaled_total;
		scaled_total += sample->weight;
		if (sample->weight)
			profile->samples.items[kept++] = *sample;
	}
	profile->samples.count = kept;
	profile->total = scaled_total;
	return 0;
}

size_t profile_frame_count(const struct profile *profile)
{
	return intern_count(&profile->frames);
}

struct frame profile_frame(const struct profile *profile, uint32_t id)
{
	struct frame_record record = { 0 };

	memcpy(&record, intern_get(&profile->frames, id), intern_size(&profile->frames, id));
	return (struct frame){
		.name = string(profile, record.name),
		.type = record.type,
		.line = record.line,
		.file = string(profile, record.file),
		.module = string(profile, record.module),
		.build_id = string(profile, record.build_id),
		.address = record.address,
	};
}

struct stack profile_stack(const struct profile *profile, uint32_t id)
{
	return (struct stack){ intern_get(&profile->stacks, id), intern_size(&profile->stacks, id) / sizeof(uint32_t) };
}

size_t profile_label_set_count(const struct profile *profile)
{
	return intern_count(&profile->label_sets);
}

size_t profile_labels(const struct profile *profile, uint32_t id, struct label ret[PROFILE_MAX_LABELS])
{
	const struct label_record *records = intern_get(&profile->label_sets, id);
	size_t count = intern_size(&profile->label_sets, id) / sizeof(*records);

	for (size_t i = 0; i < count; i++)
		ret[i] = (struct label){ string(profile, records[i].key), string(profile, records[i].value) };
	return count;
}

const char *profile_label(const struct profile *profile, uint32_t id, const char *key)
{
	const struct label_record *records = intern_get(&profile->label_sets, id);
	size_t count = intern_size(&profile->label_sets, id) / sizeof(*records);

	for (size_t i = 0; i < count; i++) {
		const char *other = string(profile, records[i].key);
		if (other[0] == key[0] && strcmp(other, key) == 0)
			return string(profile, records[i].value);
	}
	return NULL;
}

const struct sample *profile_samples(const struct profile *profile)
{
	return profile->samples.items;
}

size_t profile_sample_count(const struct profile *profile)
{
	return profile->samples.count;
}

uint64_t profile_total(const struct profile *profile)
{
	return profile->total;
}

bool profile_is_flat(const struct profile *profile)
{
	return !profile->has_detailed_frames && profile_label_set_count(profile) == 1;
}

size_t profile_bytes(const struct profile *profile)
{
	return sizeof(*profile) + intern_bytes(&profile->strings) + intern_bytes(&profile->frames) +
	       intern_bytes(&profile->stacks) + intern_bytes(&profile->label_sets) +
	       profile->samples.capacity * sizeof(struct sample);
}
