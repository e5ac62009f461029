/* GnuTLS reaches smart cards through p11-kit, which loads modules and so cannot be linked statically. In the static
 * programs a key is always a file. This stands in for p11-kit, and says that there are no modules and no PKCS #11 URLs.
 */
#include <stdlib.h>

static void *nothing(void)
{
	return NULL;
}

/* These are called only with a module or a URL that one of the others returned. */
static void never_called(void)
{
	abort();
}

#define FINDS_NOTHING(name) void *p11_kit_##name(void) __attribute__((alias("nothing")));
#define NEVER_CALLED(name) void p11_kit_##name(void) __attribute__((alias("never_called")));

FINDS_NOTHING(config_option)
FINDS_NOTHING(message)
FINDS_NOTHING(module_load)
FINDS_NOTHING(modules_load)
FINDS_NOTHING(pin_register_callback)
FINDS_NOTHING(pin_unregister_callback)
FINDS_NOTHING(uri_new)

NEVER_CALLED(module_finalize)
NEVER_CALLED(module_get_flags)
NEVER_CALLED(module_get_name)
NEVER_CALLED(module_release)
NEVER_CALLED(pin_file_callback)
NEVER_CALLED(pin_get_length)
NEVER_CALLED(pin_get_value)
NEVER_CALLED(pin_new_for_string)
NEVER_CALLED(pin_request)
NEVER_CALLED(pin_unref)
NEVER_CALLED(space_strdup)
NEVER_CALLED(space_strlen)
NEVER_CALLED(strerror)
NEVER_CALLED(uri_format)
NEVER_CALLED(uri_free)
NEVER_CALLED(uri_get_attribute)
NEVER_CALLED(uri_get_attributes)
NEVER_CALLED(uri_get_module_info)
NEVER_CALLED(uri_get_pin_source)
NEVER_CALLED(uri_get_pin_value)
NEVER_CALLED(uri_get_token_info)
NEVER_CALLED(uri_match_module_info)
NEVER_CALLED(uri_match_token_info)
NEVER_CALLED(uri_parse)
NEVER_CALLED(uri_set_attribute)
