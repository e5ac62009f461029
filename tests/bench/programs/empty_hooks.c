/* empty_hooks TRACEPOINT...: keeps a BPF program that does nothing on each that the kernel has, until stdin ends. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "workload.h"

int main(int argc, char **argv)
{
	const struct bpf_insn nothing[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K }, { .code = BPF_JMP | BPF_EXIT } };

	libbpf_set_print(NULL);
	for (int i = 1; i < argc; i++) {
		int id = libbpf_find_vmlinux_btf_id(argv[i], BPF_TRACE_RAW_TP);
		if (id < 0)
			continue;
		LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = BPF_TRACE_RAW_TP, .attach_btf_id = id);
		int program = bpf_prog_load(BPF_PROG_TYPE_TRACING, "empty", "GPL", nothing, 2, &options);
		CHECK(program >= 0 && bpf_raw_tracepoint_open(NULL, program) >= 0);
	}
	await_start();
}
