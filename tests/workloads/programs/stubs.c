/* Calls through each kind of PLT stub. It needs no header or library, so it builds for any machine. */
int first_import(int);
int second_import(int);
int address_taken(int);
int call_all(int (**ret)(int));

static int implementation(int value)
{
	return value + 1;
}

__attribute__((used)) static int (*resolve_chosen(void))(int)
{
	return implementation;
}

__attribute__((visibility("hidden"), ifunc("resolve_chosen"))) int chosen(int);

int call_all(int (**ret)(int))
{
	*ret = address_taken;
	return first_import(1) + second_import(2) + address_taken(3) + chosen(4);
}
