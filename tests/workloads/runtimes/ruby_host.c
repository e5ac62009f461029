/* ruby_host LIBRARY ARGUMENT...: runs Ruby as a server's plug-in would be, from a library that is loaded late. */
#include <dlfcn.h>
#include <locale.h>
#include <stdio.h>

int main(int count, char **arguments)
{
	void *library = dlopen(arguments[1], RTLD_NOW | RTLD_GLOBAL);
	if (!library) {
		fprintf(stderr, "%s\n", dlerror());
		return 1;
	}

	void (*set_stack)(void *) = dlsym(library, "ruby_init_stack");
	void (*begin)(void) = dlsym(library, "ruby_init");
	void *(*compile)(int, char **) = dlsym(library, "ruby_options");
	int (*run)(void *) = dlsym(library, "ruby_run_node");

	setlocale(LC_CTYPE, "");
	set_stack(&library);
	begin();
	return run(compile(count - 1, arguments + 1));
}
