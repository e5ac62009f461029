/* The NIF of shop.erl. It works, and then sleeps, on a normal scheduler. */
#include <erl_nif.h>
#include <unistd.h>

static ERL_NIF_TERM fill_shelves(ErlNifEnv *env, int count, const ERL_NIF_TERM arguments[])
{
	unsigned turns = 0, seconds = 0;
	volatile unsigned sum = count;

	enif_get_uint(env, arguments[0], &turns);
	enif_get_uint(env, arguments[1], &seconds);
	while (turns--)
		sum += turns;
	if (seconds)
		sleep(seconds);
	return enif_make_uint(env, sum);
}

static ErlNifFunc functions[] = { { "fill", 2, fill_shelves, 0 } };

ERL_NIF_INIT(shop, functions, NULL, NULL, NULL, NULL)
