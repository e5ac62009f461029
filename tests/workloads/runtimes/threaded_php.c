/* A model of a thread-safe PHP, which no distribution that we test on packages. It is built against PHP's own headers,
 * and exports what such a build does. Each thread has its block of globals, and one frame of its own. */
#include <pthread.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <php.h>

/* As in TSRM/TSRM.c. */
struct block {
	void **storage;
	int count;
	pthread_t thread;
	struct block *next;
	zend_executor_globals executor;
};

size_t executor_globals_offset = offsetof(struct block, executor);
/* The test says which symbol tells this release. */
void *RELEASE_MARK;
static __thread struct block *volatile own_block;

static zend_string *string_of(const char *text)
{
	zend_string *string = calloc(1, sizeof(*string) + strlen(text));

	GC_TYPE_INFO(string) = IS_STRING;
	string->len = strlen(text);
	memcpy(string->val, text, string->len);
	return string;
}

__attribute__((noinline)) void execute_ex(zend_execute_data *frame)
{
	own_block->executor.current_execute_data = frame;
	if (write(STDOUT_FILENO, "ready\n", strlen("ready\n")) < 0)
		return;
	while (strcmp(frame->func->op_array.function_name->val, "doze") == 0)
		pause();
	while (own_block)
		continue;
}

static void *serve(void *name)
{
	zend_function function = { .op_array = { .type = ZEND_USER_FUNCTION,
						 .function_name = string_of(name),
						 .filename = string_of("/srv/model.php") } };
	zend_execute_data frame = { .func = &function, .This.u1.type_info = ZEND_CALL_TOP };

	own_block = calloc(1, sizeof(*own_block));
	own_block->storage = calloc(1, sizeof(void *));
	own_block->count = 1;
	own_block->thread = pthread_self();
	execute_ex(&frame);
	return NULL;
}

int main(void)
{
	pthread_t threads[2];

	pthread_create(&threads[0], NULL, serve, "sell");
	pthread_create(&threads[1], NULL, serve, "doze");
	serve("buy");
}
