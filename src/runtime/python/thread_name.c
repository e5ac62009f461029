#include "runtime/python/thread_name.h"

#include <string.h>

#include "base/text.h"
#include "runtime/python/attributes.h"
#include "runtime/python/interpreter.h"

struct name_job {
	pid_t tid;
	struct python_file file;
	uint64_t object;
	struct python_text name;
};

uint64_t python_thread_object(const struct python_record *record, struct python_frame_item root)
{
	struct python_code_item code;
	struct python_text text;

	bool is_bootstrap = record->root_argument && python_record_code(record, root.code, &code) &&
			    python_record_text(record, code.name, &text) && text_ends_with(text.utf8, "_bootstrap") &&
			    python_record_text(record, code.file, &text) &&
			    strcmp(text_base_name(text.utf8), "threading.py") == 0;
	return is_bootstrap ? record->root_argument : 0;
}

/* Once a thread has ended, its object's address may be another's. Reading through its own TID fails by then. */
static int run_job(void *data)
{
	struct name_job *job = data;
	struct direct_reader memory = direct_reader_of(job->tid);

	return python_read_text_attribute(&memory.reader, &job->file.process, job->file.version, job->object, "_name",
					  &job->name)
		       ? 0
		       : -ENOENT;
}

int python_thread_name(struct runtime_instance *instance, const struct runtime_sample *sample,
		       char ret[RUNTIME_THREAD_NAME_BYTES])
{
	const struct python_interpreter *interpreter = instance->state;
	if (!interpreter->thread_object || !process_is_alive(instance->process))
		return -EAGAIN;

	struct name_job *job = malloc(sizeof(*job));
	if (!job)
		return -ENOMEM;

	*job = (struct name_job){ .tid = (pid_t)sample->tid,
				  .file = interpreter->file,
				  .object = interpreter->thread_object };
	int err = target_io_run(
		instance->options->io,
		&(struct target_job){ .pid = instance->process->pid, .run = run_job, .abandon = free, .data = job });
	if (err == -ETIMEDOUT)
		return err;
	snprintf(ret, RUNTIME_THREAD_NAME_BYTES, "%.*s", RUNTIME_THREAD_NAME_BYTES - 1, job->name.utf8);
	free(job);
	return err;
}
