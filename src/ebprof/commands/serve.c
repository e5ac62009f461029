#include <signal.h>
#include <string.h>

#include "ebprof/command.h"
#include "serve/serve.h"

static int read_options(const struct invocation *invocation, struct serve_options *options)
{
	const char *listen = invocation_value(invocation, "listen"),
		   *memory = invocation_value(invocation, "max-memory");
	uint64_t memory_bytes = SERVE_DEFAULT_MEMORY_BYTES;

	if (memory && (units_parse_size(memory, &memory_bytes) || memory_bytes < SERVE_LEAST_MEMORY_BYTES)) {
		log_error("--max-memory %s: give a size of at least %s, such as 512M", memory,
			  units_size(SERVE_LEAST_MEMORY_BYTES).text);
		return STATUS_WRONG_CALL;
	}

	*options = (struct serve_options){
		.directories = invocation->arguments.items,
		.directory_count = invocation->arguments.count,
		.listen = listen ? listen : SERVE_DEFAULT_LISTEN,
		.token_file = invocation_value(invocation, "token-file"),
		.no_auth = invocation_value(invocation, "no-auth"),
		.certificate_file = invocation_value(invocation, "tls-cert"),
		.key_file = invocation_value(invocation, "tls-key"),
		.max_memory_bytes = memory_bytes,
	};
	ARRAY_FOREACH(given, invocation->options) {
		if (strcmp(given->option->name, "allow-host") != 0)
			continue;
		if (!given->value[0] || (given->value[0] != '[' && strpbrk(given->value, ":/,* "))) {
			log_error("--allow-host '%s': give one name without a port, such as profiles.example.com",
				  given->value);
			return STATUS_WRONG_CALL;
		}
		if (ARRAY_PUSH(options->allowed_hosts, given->value)) {
			log_error("out of memory");
			return STATUS_FAILED;
		}
	}
	return STATUS_DONE;
}

static int serve_until_stopped(const struct serve_options *options)
{
	CLEANUP(server_free) struct server *server = NULL;
	const struct timespec tick = { .tv_sec = 1 };
	struct problem problem;
	sigset_t stops;

	/* Before any thread starts, so that all inherit it. */
	sigemptyset(&stops);
	sigaddset(&stops, SIGINT);
	sigaddset(&stops, SIGTERM);
	pthread_sigmask(SIG_BLOCK, &stops, NULL);
	signal(SIGPIPE, SIG_IGN);

	int err = server_start(options, &server, &problem);
	if (err) {
		log_error("%s", problem.text);
		return err == -EINVAL ? STATUS_WRONG_CALL : STATUS_FAILED;
	}
	log_info("serving %s%s at %s", options->directories[0], options->directory_count > 1 ? " and the rest" : "",
		 server_url(server));
	while (sigtimedwait(&stops, NULL, &tick) < 0)
		server_tick(server);
	return STATUS_DONE;
}

static int run_serve(const struct invocation *invocation)
{
	struct serve_options options = { 0 };

	int status = read_options(invocation, &options);
	if (status == STATUS_DONE)
		status = serve_until_stopped(&options);
	free(options.allowed_hosts.items);
	return status;
}

const struct command serve_command = {
	.name = "serve",
	.usage = "DIR... [--listen ADDR:PORT]",
	.summary = "serve a web page, pprof endpoints and Prometheus metrics",
	.examples = "  ebprof serve profiles\n"
		    "  go tool pprof 'http://" SERVE_DEFAULT_LISTEN "/debug/pprof/profile?seconds=10'\n"
		    "  ebprof serve profiles --listen :6480 --token-file token --tls-cert cert.pem --tls-key key.pem\n",
	.options =
		(const struct command_option[]){
			{ "listen", 0, "ADDR:PORT",
			  "default " SERVE_DEFAULT_LISTEN "; beyond loopback it needs a token" },
			{ "token-file", 0, "FILE", "require this token, as a bearer token or as any user's password" },
			{ "no-auth", 0, NULL, "let anyone who reaches the address read the profiles" },
			{ "tls-cert", 0, "FILE", "serve HTTPS with this PEM certificate chain" },
			{ "tls-key", 0, "FILE", "the certificate's key" },
			{ "allow-host", 0, "NAME", "also answer to this name in the Host header; may repeat" },
			{ "max-memory", 0, "SIZE", "refuse queries that would need more; default 512M" },
			{ 0 },
		},
	.min_arguments = 1,
	.run = run_serve,
};
