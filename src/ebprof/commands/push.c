#include "push/push.h"

#include <ctype.h>
#include <string.h>

#include "base/clock.h"
#include "base/intern.h"
#include "base/text.h"
#include "ebprof/selection.h"

#define DEFAULT_MAX_AGE_NS (3600 * NS_PER_SECOND)
#define DEFAULT_TIMEOUT_NS (30 * NS_PER_SECOND)
#define DEFAULT_PATIENCE_NS (60 * NS_PER_SECOND)
#define MAX_TENANT_BYTES 150
#define MIN_SIZE_BYTES (4 * KIB)
#define MAX_SIZE_BYTES GIB
#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

static const char *const meaningless_options[] = { "group-by", "sample-type", "unit", "rate" };

static int parse_size(const struct invocation *invocation, const char *name, uint64_t *bytes, struct problem *problem)
{
	const char *text = invocation_value(invocation, name);
	if (text && (units_parse_size(text, bytes) || *bytes < MIN_SIZE_BYTES || *bytes > MAX_SIZE_BYTES))
		return problem_set(problem, -EINVAL, "--%s %s: give a size from 4K to 1G", name, text);
	return 0;
}

static bool is_printable(const char *text)
{
	char copy[PUSH_MAX_LABEL_BYTES + 1];
	snprintf(copy, sizeof(copy), "%s", text);
	text_make_printable(copy);
	return !strcmp(copy, text);
}

static int add_label(struct push_options *options, struct intern *keys, const char *text, struct problem *problem)
{
	size_t length = strspn(text, LETTERS_AND_DIGITS "_");
	if (!length || text[length] != '=' || !text[length + 1] || isdigit((unsigned char)text[0]) ||
	    text_starts_with(text, "__") || !is_printable(text))
		return problem_set(problem, -EINVAL,
				   "--label %.100s: give NAME=VALUE in at most %d bytes of plain text, such as "
				   "region=eu; a name has letters, digits and _, and starts with no digit and no __",
				   text, PUSH_MAX_LABEL_BYTES);

	uint32_t id;
	if (intern_add(keys, text, length, &id))
		return -ENOMEM;

	options->labels[id] = (struct label){ intern_get(keys, id), text + length + 1 };
	options->label_count = intern_count(keys);
	return 0;
}

static int parse_labels(struct push_options *options, struct intern *keys, const struct invocation *invocation,
			struct problem *problem)
{
	ARRAY_FOREACH(given, invocation->options) {
		bool adds = !strcmp(given->option->name, "label"), keeps = !strcmp(given->option->name, "keep-label");
		if ((adds || keeps) && options->label_count + options->kept_label_count == PUSH_MAX_CHOSEN_LABELS)
			return problem_set(problem, -EINVAL,
					   "Pyroscope takes few labels: give --label and --keep-label at most %d times",
					   PUSH_MAX_CHOSEN_LABELS);
		if (keeps)
			options->kept_labels[options->kept_label_count++] = given->value;

		int err = adds ? add_label(options, keys, given->value, problem) : 0;
		if (err)
			return err;
	}
	return 0;
}

static int parse_protocol(const char *name, enum push_protocol *ret, struct problem *problem)
{
	for (*ret = 0; *ret < PUSH_PROTOCOL_COUNT; ++*ret)
		if (!name || strcmp(name, push_protocols[*ret].name) == 0)
			return 0;
	return problem_set(problem, -EINVAL, "--protocol %.100s: give pyroscope or otlp", name);
}

static int check_choices(const struct push_options *options, const struct invocation *invocation,
			 struct problem *problem)
{
	const char *tenant = options->tenant;
	if (!options->url)
		return problem_set(problem, -EINVAL, "push needs --url, such as --url http://pyroscope:4040");
	if (options->token_file && options->basic_auth_file)
		return problem_set(problem, -EINVAL, "give --token-file or --basic-auth-file, not both");
	if (options->key_file && !options->certificate_file)
		return problem_set(problem, -EINVAL, "--tls-key needs --tls-cert");
	if (tenant &&
	    (!tenant[0] || tenant[strspn(tenant, LETTERS_AND_DIGITS "!-_.*'()")] || strlen(tenant) > MAX_TENANT_BYTES))
		return problem_set(problem, -EINVAL, "--tenant %.200s: give 1 to %d letters, digits or !-_.*'()",
				   tenant, MAX_TENANT_BYTES);

	for (size_t i = 0; i < LENGTH(meaningless_options); i++)
		if (invocation_value(invocation, meaningless_options[i]))
			return problem_set(problem, -EINVAL,
					   "push takes no --%s: it sends the daemon's samples, by service",
					   meaningless_options[i]);
	return 0;
}

static int run_push(const struct invocation *invocation)
{
	struct push_options options = {
		.directories = invocation->arguments.items,
		.directory_count = invocation->arguments.count,
		.url = invocation_value(invocation, "url"),
		.cursor_file = invocation_value(invocation, "state"),
		.tenant = invocation_value(invocation, "tenant"),
		.token_file = invocation_value(invocation, "token-file"),
		.basic_auth_file = invocation_value(invocation, "basic-auth-file"),
		.ca_file = invocation_value(invocation, "ca-file"),
		.certificate_file = invocation_value(invocation, "tls-cert"),
		.key_file = invocation_value(invocation, "tls-key"),
		.kind = invocation->selection->kind,
		.filter = invocation->selection->filter,
		.max_age_ns = DEFAULT_MAX_AGE_NS,
		.max_samples = PUSH_MAX_SAMPLES,
		.max_request_bytes = PUSH_MAX_REQUEST_BYTES,
		.bytes_per_second = PUSH_BYTES_PER_SECOND,
		.timeout_ns = DEFAULT_TIMEOUT_NS,
		.once = invocation_value(invocation, "once"),
		.patience_ns = DEFAULT_PATIENCE_NS,
	};
	/* It goes on past the present, and what it sends must not depend on whether a debuginfod server answers. */
	if (!invocation_value(invocation, "until"))
		options.filter.until_ns = 0;
	if (options.filter.renames_only_unnamed)
		options.filter.rename = NULL;
	if (invocation_duration(invocation, "max-age", &options.max_age_ns) ||
	    invocation_duration(invocation, "timeout", &options.timeout_ns) ||
	    invocation_duration(invocation, "retry-for", &options.patience_ns) ||
	    invocation_count(invocation, "max-samples", 1, UINT32_MAX, &options.max_samples))
		return STATUS_WRONG_CALL;

	CLEANUP(intern_release) struct intern keys = { 0 };
	struct problem problem = { "" };
	int err = parse_protocol(invocation_value(invocation, "protocol"), &options.protocol, &problem) ?: check_choices(&options, invocation, &problem)
			  ?: parse_size(invocation, "max-request-size", &options.max_request_bytes, &problem)
			  ?: parse_size(invocation, "max-rate", &options.bytes_per_second, &problem)
			  ?: parse_labels(&options, &keys, invocation, &problem) ?: push_run(&options, &problem);
	if (!err)
		return STATUS_DONE;

	log_error("%s", problem.text[0] ? problem.text : strerror(-err));
	return err == -EINVAL ? STATUS_WRONG_CALL : STATUS_FAILED;
}

const struct command push_command = {
	.name = "push",
	.usage = "DIR... --url URL",
	.summary = "send windows to Pyroscope or an OTLP receiver as they are written",
	.examples =
		"  ebprof push /var/lib/ebprofd --url http://pyroscope:4040\n"
		"  ebprof push profiles --url https://profiles.example.com --token-file token --tenant shop --once\n",
	.notes = "Without --kind, every kind is sent. After an outage or a restart it goes on where it stopped.\n",
	.options =
		(const struct command_option[]){
			{ "url", 0, "URL", "the server's address" },
			{ "protocol", 0, "NAME", "pyroscope (the default), or otlp, which is an alpha protocol" },
			{ "once", 0, NULL, "end when all is sent; the status is 1 if a window was not delivered" },
			{ "state", 0, "FILE", "the cursor; by default in $STATE_DIRECTORY, DIR or ~/.local/state" },
			{ "label", 0, "NAME=VALUE", "add to every series; may repeat" },
			{ "keep-label", 0, "NAME", "also send thread, pid, tid or cgroup; may repeat" },
			{ "tenant", 0, "ID", "sent as X-Scope-OrgID" },
			{ "token-file", 0, "FILE", "holds a bearer token" },
			{ "basic-auth-file", 0, "FILE", "holds USER:PASSWORD" },
			{ "ca-file", 0, "FILE", "certificates to trust, in PEM" },
			{ "tls-cert", 0, "FILE", "a client certificate, in PEM" },
			{ "tls-key", 0, "FILE", "its key" },
			{ "timeout", 0, "TIME", "for one request; default 30s" },
			{ "retry-for", 0, "TIME", "with --once, how long to retry a request; default 1m" },
			{ "max-age", 0, "TIME", "the oldest window that the server takes; default 1h" },
			{ "max-samples", 0, "N", "in one profile; default 16000" },
			{ "max-request-size", 0, "BYTES", "unpacked; default 1M" },
			{ "max-rate", 0, "BYTES", "unpacked, a second; default 3M" },
			{ 0 },
		},
	.selects = true,
	.min_arguments = 1,
	.run = run_push,
};
