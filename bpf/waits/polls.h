/* The file that a poll(), select() or epoll_wait() is for: the one that became ready, or the only one watched. */
#pragma once

#include "waits/files.h"
#include "waits/kernel_stack.h"

#define POLLIN 1
/* The kernel keeps this many entries on the stack, and any others in pages of their own. */
#define INLINE_POLL_ENTRIES 9

/* Only for sockets and pipes. Asking any other file would mean calling its driver. */
__noinline int has_input(__u64 file)
{
	__u16 type = file_type(file);

	if (type == S_IFIFO) {
		__u64 pipe = (__u64)READ_AT(struct file___wait, file, private_data);
		return READ_AT(struct pipe_inode_info, pipe, head) != READ_AT(struct pipe_inode_info, pipe, tail);
	}
	if (type != S_IFSOCK)
		return false;

	__u64 sock = sock_of_file(file);
	return READ_AT(struct sock, sock, sk_receive_queue.qlen) ||
	       (READ_AT(struct sock, sock, __sk_common.skc_state) == TCP_LISTEN &&
		READ_AT(struct sock, sock, sk_ack_backlog));
}

__noinline __u64 polled_file(__u32 slot)
{
	struct scratch *scratch = scratch_at(slot);
	__u64 table = scratch ? search_kernel_stack(&scratch->search, VARIABLE_POLL_TABLE) : 0;
	if (!table)
		return 0;

	__u32 count = READ_AT(struct poll_wqueues, table, inline_index);
	__u64 first_entry = poll_entry_address(table, 0);
	__u64 first = (__u64)READ_AT(struct poll_table_entry, first_entry, filp);
	/* One file can have several entries, as a terminal has for reading and writing. */
	__u64 others = (__u64)READ_AT(struct poll_wqueues, table, table);
	for (__u32 i = 0; i < INLINE_POLL_ENTRIES && i < count; i++) {
		__u64 entry = poll_entry_address(table, i), file = (__u64)READ_AT(struct poll_table_entry, entry, filp);
		if ((READ_AT(struct poll_table_entry, entry, key) & POLLIN) && has_input(file))
			return file;
		others |= file ^ first;
	}
	return others ? 0 : first;
}

static __always_inline __u64 file_of_epoll_item(__u64 item)
{
	/* The type of this field has had two names. Both begin with the file. */
	return read_kernel_word(FIELD_ADDRESS(struct epitem, item, ffd));
}

/* A thread that has just been woken has not yet taken the event from the list of ready files. */
__noinline __u64 epolled_file(__u64 epoll_file)
{
	if (!epoll_file || !bpf_core_type_exists(struct eventpoll))
		return 0;

	__u64 epoll = (__u64)READ_AT(struct file___wait, epoll_file, private_data);
	__u64 ready = (__u64)READ_AT(struct eventpoll, epoll, rdllist.next);
	if (ready && ready != FIELD_ADDRESS(struct eventpoll, epoll, rdllist))
		return file_of_epoll_item(ready - FIELD_OFFSET(struct epitem, rdllink));

	__u64 root = (__u64)READ_AT(struct eventpoll, epoll, rbr.rb_root.rb_node);
	if (!root || READ_AT(struct rb_node, root, rb_left) || READ_AT(struct rb_node, root, rb_right))
		return 0;
	return file_of_epoll_item(root - FIELD_OFFSET(struct epitem, rbn));
}
