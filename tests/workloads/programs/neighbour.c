/* A library in which the static function that does the work directly follows an exported one. */
static volatile unsigned long sink;

void exported_before(void);
void exported_entry(void);

void exported_before(void)
{
	sink++;
}

__attribute__((noinline)) static void hidden_worker(void)
{
	for (int i = 0; i < 200000000; i++)
		sink += i;
}

void exported_entry(void)
{
	hidden_worker();
	sink++;
}
