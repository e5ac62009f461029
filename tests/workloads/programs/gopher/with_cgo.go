package main

/*
static volatile unsigned long total;

__attribute__((noinline)) void spin_in_c(void)
{
	for (int i = 0; i < 1000000; i++)
		total += i;
}
*/
import "C"

func foreign() {
	C.spin_in_c()
}
