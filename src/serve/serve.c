#include "serve/serve.h"

#include <malloc.h>
#include <string.h>

#include "cli/secret.h"
#include "serve/counters.h"
#include "serve/listener.h"
#include "serve/routes.h"

#define REQUEST_MEMORY_BYTES (32 * KIB)
#define THREAD_STACK_BYTES MIB
#define TLS_PRIORITIES "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"
#define TLS_OPTION_COUNT 3

struct server {
	const struct serve_options *options;
	struct listen_address address;
	char url[sizeof("https:///") + sizeof(struct listen_text)];
	char *token;
	char *certificate;
	char *key;
	struct guard guard;
	struct limits limits;
	struct counters *counters;
	struct MHD_Daemon *daemon;
};

static struct client *client_of(struct MHD_Connection *connection)
{
	return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

static void on_connection(void *context, struct MHD_Connection *connection, void **client,
			  enum MHD_ConnectionNotificationCode event)
{
	struct server *server = context;

	if (event == MHD_CONNECTION_NOTIFY_CLOSED) {
		if (*client)
			limits_remove_client(&server->limits, TAKE(*client));
		return;
	}

	int fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
	*client = limits_add_client(&server->limits, fd, clock_monotonic_ns());
	if (!*client)
		shutdown(fd, SHUT_RDWR);
}

static void on_completed(void *context, struct MHD_Connection *connection, UNUSED void **state,
			 UNUSED enum MHD_RequestTerminationCode reason)
{
	struct server *server = context;

	if (client_of(connection))
		limits_hold(&server->limits, client_of(connection), clock_monotonic_ns() + LIMIT_REQUEST_NS, 0);
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *path,
				  const char *method, UNUSED const char *version, UNUSED const char *upload,
				  size_t *upload_bytes, void **state)
{
	struct server *server = context;
	struct request request = {
		.connection = connection,
		.path = path,
		.options = server->options,
		.limits = &server->limits,
		.client = client_of(connection),
		.counters = server->counters,
	};

	if (!request.client)
		return MHD_NO;
	/* The first call comes with the headers. An answer then would make the library close the connection. */
	if (!*state || *upload_bytes) {
		*state = server;
		*upload_bytes = 0;
		return MHD_YES;
	}
	return routes_answer(&request, &server->guard, method);
}

static int check_exposure(const struct server *server, struct problem *problem)
{
	const struct serve_options *options = server->options;

	if (options->token_file && options->no_auth)
		return problem_set(problem, -EINVAL, "--token-file and --no-auth contradict each other; give one");
	if (!options->certificate_file != !options->key_file)
		return problem_set(problem, -EINVAL, "TLS needs both --tls-cert and --tls-key");
	if (!server->guard.loopback && !options->token_file && !options->no_auth)
		return problem_set(
			problem, -EINVAL,
			"%s is not a loopback address, and profiles show what this host runs; give --token-file FILE, or --no-auth to let anyone read them",
			options->listen);
	return 0;
}

static int read_secrets(struct server *server, struct problem *problem)
{
	const struct serve_options *options = server->options;

	int err = options->token_file ? secret_read_line(options->token_file, &server->token, problem) : 0;
	server->guard.token = server->token;
	if (err || !options->key_file)
		return err;

	err = secret_read(options->certificate_file, &server->certificate, problem);
	return err ? err : secret_read(options->key_file, &server->key, problem);
}

static int start_daemon(struct server *server, struct problem *problem)
{
	struct MHD_OptionItem tls[TLS_OPTION_COUNT + 1] = {
		{ server->key ? MHD_OPTION_HTTPS_MEM_KEY : MHD_OPTION_END, 0, server->key },
		{ MHD_OPTION_HTTPS_MEM_CERT, 0, server->certificate },
		{ MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_PRIORITIES },
	};
	unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC |
			 (server->key ? MHD_USE_TLS : 0);

	int fd = listen_address_open(&server->address, problem);
	if (fd < 0)
		return fd;

	/* The library owns the descriptor from here, also if it fails. */
	server->daemon = MHD_start_daemon(
		flags, 0, NULL, NULL, on_request, server, MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT,
		(unsigned)LIMIT_CONNECTIONS, MHD_OPTION_CONNECTION_MEMORY_LIMIT, REQUEST_MEMORY_BYTES,
		MHD_OPTION_THREAD_STACK_SIZE, THREAD_STACK_BYTES, MHD_OPTION_NOTIFY_CONNECTION, on_connection, server,
		MHD_OPTION_NOTIFY_COMPLETED, on_completed, server, MHD_OPTION_ARRAY, tls, MHD_OPTION_END);
	if (!server->daemon && server->key)
		return problem_set(
			problem, -EBADMSG,
			"cannot start TLS with %s and %s; give a PEM certificate and its own key, without a passphrase",
			server->options->certificate_file, server->options->key_file);
	if (!server->daemon)
		return problem_set(problem, -ENOMEM,
				   "cannot start the HTTP server; check the limits on memory and threads");

	snprintf(server->url, sizeof(server->url), "%s://%s/", server->key ? "https" : "http",
		 listen_address_format(&server->address).text);
	return 0;
}

static int prepare(struct server *server, struct problem *problem)
{
	int err = listen_address_parse(server->options->listen, &server->address, problem);
	if (err)
		return err;
	server->guard = (struct guard){
		.options = server->options,
		.listen_name = server->address.name,
		.loopback = listen_address_is_loopback((const struct sockaddr *)&server->address.socket),
	};

	CLEANUP(store_free) struct store *store = NULL;
	err = check_exposure(server, problem);
	if (!err)
		err = read_secrets(server, problem);
	if (!err)
		err = store_open_all(server->options->directories, server->options->directory_count, &store, problem);
	if (!err && counters_new(store, &server->counters))
		err = problem_set(problem, -ENOMEM, "out of memory");
	return err;
}

int server_start(const struct serve_options *options, struct server **ret, struct problem *problem)
{
	CLEANUP(server_free) struct server *server = calloc(1, sizeof(*server));
	if (!server)
		return problem_set(problem, -ENOMEM, "out of memory");

	server->options = options;
	limits_init(&server->limits, options->max_memory_bytes);
	/* With an arena for each thread, what one query has freed would be of no use to the next. */
	mallopt(M_ARENA_MAX, LIMIT_QUERIES);

	int err = prepare(server, problem);
	if (!err)
		err = start_daemon(server, problem);
	if (err)
		return err;

	if (server->token && !server->key && !server->guard.loopback)
		log_warning("the token crosses the network in the clear; give --tls-cert and --tls-key");
	*ret = TAKE(server);
	return 0;
}

void server_free(struct server *server)
{
	if (!server)
		return;

	if (server->daemon)
		MHD_stop_daemon(server->daemon);
	counters_free(server->counters);
	free(server->token);
	free(server->certificate);
	free(server->key);
	free(server);
}

const char *server_url(const struct server *server)
{
	return server->url;
}

void server_tick(struct server *server)
{
	limits_drop_late_clients(&server->limits, clock_monotonic_ns());
}
