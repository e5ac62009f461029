/* Loads a BPF program named late_program, and runs it until killed. */
#include <linux/bpf.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ADDITIONS 4000
#define REPEATS 1000
#define PACKET_BYTES 64

int main(void)
{
	static struct bpf_insn code[ADDITIONS + 2] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K } };
	for (int i = 1; i <= ADDITIONS; i++)
		code[i] = (struct bpf_insn){ .code = BPF_ALU64 | BPF_ADD | BPF_K, .imm = 1 };
	code[ADDITIONS + 1].code = BPF_JMP | BPF_EXIT;

	static union bpf_attr load = { .prog_type = BPF_PROG_TYPE_SOCKET_FILTER, .prog_name = "late_program" };
	load.insn_cnt = ADDITIONS + 2;
	load.insns = (uintptr_t)code;
	load.license = (uintptr_t) "Dual MIT/GPL";

	static char packet[PACKET_BYTES];
	static union bpf_attr run = { .test = { .data_size_in = PACKET_BYTES, .repeat = REPEATS } };
	run.test.data_in = (uintptr_t)packet;
	run.test.prog_fd = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
	while (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof(run)) == 0)
		continue;
	perror("bpf");
	return 1;
}
