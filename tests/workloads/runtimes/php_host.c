/* php_host CODE...: runs each piece of PHP in a thread of its own, as a threaded web server does. Each thread says
 * "ready". It needs a thread-safe libphp. */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include <sapi/embed/php_embed.h>

static void *serve(void *code)
{
	ts_resource(0);
	if (php_request_startup() == FAILURE || puts("ready") < 0 || fflush(stdout))
		_exit(1);
	zend_eval_string(code, NULL, "page.php");
	_exit(1);
}

int main(int count, char **arguments)
{
	if (php_embed_init(1, arguments) == FAILURE)
		return 1;

	for (int i = 1; i < count; i++)
		pthread_create(&(pthread_t){ 0 }, NULL, serve, arguments[i]);
	pause();
}
