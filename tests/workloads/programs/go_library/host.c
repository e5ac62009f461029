/* Says "ready", and then calls Go and reports for each line on stdin. */
#include <stdio.h>

void Work(void);

__attribute__((noinline)) static void call_go(void)
{
	Work();
}

int main(void)
{
	setlinebuf(stdout);
	puts("ready");
	while (getchar() != EOF) {
		call_go();
		puts("{}");
	}
	return 0;
}
