#include "runtime/python_names.h"

#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "runtime/python_lines.h"
#include "runtime/python_reader.h"
#include "runtime/remote.h"

#define MAX_BYTES (4 * MIB)

/* The first argument is not always `self`: it may have been moved to a cell, or assigned to. */
#define MAX_ATTEMPTS 4

/* Forks share all of this, and so their details. */
struct code_key {
	uint64_t runtime;
	uint64_t address;
	uint64_t first_line;
	uint64_t name_hash;
	uint64_t file_hash;
};

struct details {
	char *method_name;
	uint8_t *line_table;
	size_t line_table_bytes;
	unsigned attempts;
};

struct details_job {
	pid_t tid;
	const struct python_version *version;
	struct python_process python;
	struct python_code code;
	bool wants_method;
	bool wants_lines;
	bool was_alive;
	struct details found;
};

struct python_names python_names_of(struct target_io *io, bool lines)
{
	return (struct python_names){ io, lines, TABLE_OF(struct code_key, struct details), 0 };
}

static void details_release(struct details *details)
{
	free(details->method_name);
	free(details->line_table);
}

void python_names_release(struct python_names *names)
{
	TABLE_FOREACH(struct details, details, &names->details)
		details_release(details);
	table_release(&names->details);
	names->detail_bytes = 0;
}

static size_t python_names_bytes(const struct python_names *names)
{
	return table_bytes(&names->details) + names->detail_bytes;
}

static int run_job(void *data)
{
	struct details_job *job = data;
	struct python_text name;

	if (job->wants_method && python_read_method_name(job->tid, &job->python, job->version, &job->code, &name))
		job->found.method_name = strdup(name.utf8);
	if (job->wants_lines)
		python_read_line_table(job->tid, &job->python, job->version, &job->code, &job->found.line_table,
				       &job->found.line_table_bytes);
	job->was_alive = remote_word(job->tid, job->python.code_type) != 0;
	return 0;
}

static void free_job(void *data)
{
	details_release(&((struct details_job *)data)->found);
	free(data);
}

static bool wants_method(const struct python_code *code, const struct details *details)
{
	return code->item.argument_type && code->name.utf8[0] != '<' && !details->method_name;
}

static void read_details(struct python_names *names, const struct python_source *source, const struct python_code *code,
			 struct details *details)
{
	bool wants_lines = names->lines && !details->line_table;
	if ((!wants_lines && !wants_method(code, details)) || details->attempts >= MAX_ATTEMPTS ||
	    !process_is_alive(source->process))
		return;

	struct details_job *job = malloc(sizeof(*job));
	if (!job)
		return;
	*job = (struct details_job){ (pid_t)source->process->tid,
				     source->version,
				     source->python,
				     *code,
				     .wants_method = wants_method(code, details),
				     .wants_lines = wants_lines };
	if (target_io_run(names->io, &(struct target_job){ source->process->pid, 0, run_job, free_job, job }))
		return;

	details->attempts += job->was_alive;
	if (job->found.method_name) {
		details->method_name = TAKE(job->found.method_name);
		names->detail_bytes += strlen(details->method_name);
	}
	if (job->found.line_table) {
		details->line_table = TAKE(job->found.line_table);
		details->line_table_bytes = job->found.line_table_bytes;
		names->detail_bytes += details->line_table_bytes;
	}
	free_job(job);
}

static struct details find_details(struct python_names *names, const struct python_source *source,
				   const struct python_code *code)
{
	if (!names->lines && !source->python.layout.frame_locals)
		return (struct details){ 0 };
	if (python_names_bytes(names) > MAX_BYTES)
		python_names_release(names);

	struct code_key key = { source->python.runtime, code->item.address, code->item.first_line,
				hash_bytes(code->name.utf8, strlen(code->name.utf8)),
				hash_bytes(code->file.utf8, strlen(code->file.utf8)) };
	struct details *details = table_insert(&names->details, &key, NULL);
	if (!details)
		return (struct details){ 0 };

	read_details(names, source, code, details);
	return *details;
}

void python_names_get(struct python_names *names, const struct python_source *source, struct python_frame_item frame,
		      struct runtime_name *ret)
{
	struct python_code code;
	ret->file[0] = '\0';
	ret->line = 0;
	if (!python_record_code(&source->record, frame.code, &code.item) ||
	    !python_record_text(&source->record, code.item.name, &code.name)) {
		snprintf(ret->function, sizeof(ret->function), "[unknown]");
		return;
	}
	if (!python_record_text(&source->record, code.item.file, &code.file))
		code.file = (struct python_text){ "?" };

	struct details details = find_details(names, source, &code);
	snprintf(ret->function, sizeof(ret->function), "%s (%s)", details.method_name ?: code.name.utf8,
		 text_base_name(code.file.utf8));
	snprintf(ret->file, sizeof(ret->file), "%s", code.file.utf8);
	if (details.line_table)
		ret->line = python_lines_find(source->version->line_format,
					      reader_of(details.line_table, details.line_table_bytes),
					      code.item.first_line, frame.instruction);
}

bool python_names_is_hidden(const struct python_record *record, struct python_frame_item frame)
{
	/* Since 3.13, what checks the result of an __init__ that was called without leaving the evaluator. */
	struct python_code_item code;
	return python_record_code(record, frame.code, &code) && !code.first_line && code.name == code.file;
}
