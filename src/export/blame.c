#include "export/blame.h"

#include <string.h>

#include "object/advice.h"

#define MAX_LISTED 16

struct unnamed_weight {
	/* One of its places. */
	uint32_t place;
	uint64_t last_stack_number;
	uint64_t weights[KIND_COUNT];
};

struct ranked {
	uint32_t place;
	double score;
};

void blame_init(struct blame *blame, struct jit_adviser jit_adviser, const struct stack_table *stacks)
{
	*blame = (struct blame){ jit_adviser, stacks, TABLE_OF(struct place, struct unnamed_weight), 0 };
}

static struct frame frame_at(const struct stack_table *stacks, uint32_t place)
{
	return profile_frame(stacks->names, stack_table_place_names(stacks, place).frames[0]);
}

void blame_unnamed(struct blame *blame, enum kind kind, uint32_t stack, uint64_t weight)
{
	struct stack places = stack_table_get(blame->stacks, stack);

	blame->stack_number++;
	for (size_t i = 0; i < places.depth; i++) {
		struct place key = *(const struct place *)intern_get(&blame->stacks->places, places.frames[i]);
		if (key.type == PLACE_NAMED || key.type == PLACE_RUNTIME ||
		    !frame_is_unnamed(frame_at(blame->stacks, places.frames[i]).name))
			continue;

		key.address = 0;
		struct unnamed_weight *unnamed = table_insert(&blame->files, &key, NULL);
		if (unnamed && unnamed->last_stack_number != blame->stack_number) {
			unnamed->last_stack_number = blame->stack_number;
			unnamed->place = places.frames[i];
			unnamed->weights[kind] += weight;
		}
	}
}

/* Keeps the highest scores, in order. */
static void rank(struct ranked best[MAX_LISTED], struct ranked candidate)
{
	for (size_t i = 0; i < MAX_LISTED; i++)
		if (candidate.score > best[i].score)
			candidate = TAKE_OR(best[i], candidate);
}

static const char *explain_error(int err)
{
	if (err == -ENOENT)
		return "it was deleted or replaced, and its process ended, before it could be opened; keep the file a moment longer";
	if (err == -ETIMEDOUT)
		return "reading it did not finish in time; look at the file system that it is on";
	if (err == -EACCES || err == -EPERM)
		return "it may not be opened; run as root, or grant CAP_SYS_PTRACE, CAP_DAC_READ_SEARCH and CAP_SYS_ADMIN";
	if (err == -EMFILE || err == -ENFILE || err == -ENOMEM)
		return "descriptors or memory ran out; raise `ulimit -n` or the memory limit";
	return "it is damaged, or is not an ELF file for this machine; install it again";
}

static struct file_trouble trouble_of(const struct stack_table *stacks, const char *path)
{
	for (uint32_t id = 0; id < stacks->troubles.count; id++)
		if (strcmp(intern_get(&stacks->troubled_paths, id), path) == 0)
			return stacks->troubles.items[id];
	return (struct file_trouble){ 0, 0 };
}

static struct unnamed_file describe_jit(const struct blame *blame, uint32_t place, struct metadata *metadata)
{
	const struct place_names *names = &blame->stacks->place_names.items[place];
	struct runtime_advice advice =
		blame->jit_adviser.advise(names->pid, names->time_ns, blame->jit_adviser.context);

	return (struct unnamed_file){ .file = metadata_keep(metadata, advice.runtime),
				      .pid = names->pid,
				      .advice = metadata_keep(metadata, advice.text) };
}

static struct unnamed_file describe_file(const struct stack_table *stacks, const char *path, struct metadata *metadata)
{
	struct file_trouble trouble = trouble_of(stacks, path);
	struct advice advice = advice_for_unnamed(path, trouble.notes);

	return (struct unnamed_file){
		.file = metadata_keep(metadata, path),
		.advice = trouble.error ? explain_error(trouble.error) : metadata_keep(metadata, advice.text),
	};
}

static void add_unnamed(const struct blame *blame, struct ranked ranked, struct metadata *metadata)
{
	struct frame frame = frame_at(blame->stacks, ranked.place);
	struct unnamed_file unnamed = frame.type == FRAME_JIT ? describe_jit(blame, ranked.place, metadata)
							      : describe_file(blame->stacks, frame.module, metadata);

	unnamed.weight_share = ranked.score;
	if (unnamed.file && unnamed.advice)
		(void)ARRAY_PUSH(metadata->unnamed, unnamed);
}

static void add_file_notes(const struct stack_table *stacks, struct notes *into)
{
	size_t written = 0;

	for (uint32_t id = 0; id < stacks->troubles.count && written < MAX_LISTED; id++) {
		for (unsigned notes = stacks->troubles.items[id].notes; notes; notes &= notes - 1) {
			const char *words = advice_note_text(notes & -notes);
			if (!words)
				continue;
			notes_add(into, "%s: %s", (const char *)intern_get(&stacks->troubled_paths, id), words);
			written++;
		}
	}
}

void blame_finish(struct blame *blame, struct window *window)
{
	struct ranked best[MAX_LISTED] = { 0 };

	TABLE_FOREACH(struct unnamed_weight, unnamed, &blame->files) {
		struct ranked candidate = { unnamed->place, 0 };
		for (size_t kind = 0; kind < KIND_COUNT; kind++)
			if (unnamed->weights[kind])
				candidate.score =
					MAX(candidate.score, (double)unnamed->weights[kind] /
								     (double)profile_total(window->profiles[kind]));
		rank(best, candidate);
	}
	for (size_t i = 0; i < MAX_LISTED && best[i].score > 0; i++)
		add_unnamed(blame, best[i], window->metadata);
	add_file_notes(blame->stacks, &window->metadata->notes);
	table_release(&blame->files);
}

void blame_truncations(const struct stack_table *stacks, const struct table *blamed, struct metadata *metadata,
		       enum kind kind)
{
	struct ranked best[MAX_LISTED] = { 0 };

	TABLE_FOREACH(uint64_t, count, blamed)
		rank(best, (struct ranked){ *(const uint32_t *)table_key(blamed, count), (double)*count });
	for (size_t i = 0; i < MAX_LISTED && best[i].score > 0; i++) {
		const char *name = metadata_keep(metadata, frame_at(stacks, best[i].place).name);
		if (name)
			counts_add(&metadata->kinds[kind].truncated_by, name, (uint64_t)best[i].score);
	}
}
