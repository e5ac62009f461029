/* The kernel's types that tell what a thread waits for. libbpf ignores the part of a name from "___" on, so these can
 * describe further fields of a type that core/kernel_types.h declares too. */
#pragma once

#include "core/kernel_types.h"

#define FIELD_OFFSET(type, field) __builtin_preserve_field_info(((type *)0)->field, BPF_FIELD_BYTE_OFFSET)
#define FIELD_ADDRESS(type, address, field) ((address) + FIELD_OFFSET(type, field))
/* Reads a field, or a chain of them, from a structure whose address is a plain number. The address is worked out
 * first, or libbpf would look for our own types in the kernel. */
#define READ_AT(type, address, ...)                                                                                    \
	({                                                                                                             \
		type *read_from = (type *)(address);                                                                   \
		BPF_CORE_READ(read_from, __VA_ARGS__);                                                                 \
	})

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct list_head {
	struct list_head *next;
	struct list_head *prev;
};

struct super_block {
	unsigned long s_magic;
};

struct inode___wait {
	unsigned short i_mode;
	unsigned long i_ino;
	struct super_block *i_sb;
};

struct qstr {
	const unsigned char *name;
};

struct dentry {
	struct dentry *d_parent;
	struct qstr d_name;
};

struct vfsmount {
	struct dentry *mnt_root;
};

struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
};

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
};

struct file___wait {
	struct inode___wait *f_inode;
	struct path f_path;
	void *private_data;
};

struct fdtable {
	unsigned int max_fds;
	struct file___wait **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct fs_struct {
	struct path root;
};

struct pipe_inode_info {
	unsigned int head;
	unsigned int tail;
};

struct in6_addr {
	__u8 bytes[16];
};

struct sock_common {
	__u32 skc_daddr;
	__u16 skc_dport;
	__u16 skc_num;
	unsigned short skc_family;
	unsigned char skc_state;
	struct in6_addr skc_v6_daddr;
};

struct sk_buff_head {
	__u32 qlen;
};

struct sock {
	struct sock_common __sk_common;
	struct sk_buff_head sk_receive_queue;
	__u32 sk_ack_backlog;
	__u32 sk_max_ack_backlog;
	__u16 sk_protocol;
};

struct socket {
	struct sock *sk;
};

struct sockaddr_un {
	unsigned short sun_family;
};

struct unix_address {
	int len;
	struct sockaddr_un name[0];
};

struct unix_sock {
	struct unix_address *addr;
	struct sock *peer;
};

struct rb_node {
	struct rb_node *rb_right;
	struct rb_node *rb_left;
};

struct rb_root {
	struct rb_node *rb_node;
};

struct rb_root_cached {
	struct rb_root rb_root;
};

struct epoll_filefd {
	struct file___wait *file;
};

struct epitem {
	struct rb_node rbn;
	struct list_head rdllink;
	struct epoll_filefd ffd;
};

struct eventpoll {
	struct list_head rdllist;
	struct rb_root_cached rbr;
};

struct wait_queue_entry {
	void *private;
	struct list_head entry;
};

struct poll_table_entry {
	struct file___wait *filp;
	unsigned int key;
	struct wait_queue_entry wait;
};

struct poll_wqueues {
	void *table;
	int inline_index;
	struct poll_table_entry inline_entries[1];
};

struct vm_area_struct {
	unsigned long vm_start;
	unsigned long vm_end;
	struct mm_struct *vm_mm;
	unsigned long vm_pgoff;
	struct file___wait *vm_file;
};

struct vm_fault {
	struct vm_area_struct *vma;
	unsigned long pgoff;
	unsigned long address;
};

struct hrtimer {
	__s64 _softexpires;
};

struct cfs_bandwidth {
	__s64 period;
	__u64 quota;
	struct hrtimer period_timer;
	struct list_head throttled_cfs_rq;
	__u64 throttled_time;
};

struct task_group {
	struct task_group *parent;
	struct cfs_bandwidth cfs_bandwidth;
};

struct task_struct___wait {
	unsigned int in_iowait : 1;
	unsigned int in_memstall : 1;
	struct mm_struct *mm;
	struct files_struct *files;
	struct fs_struct *fs;
	struct list_head children;
	struct list_head sibling;
	struct task_group *sched_task_group;
};

#pragma clang attribute pop

static __always_inline __u64 read_kernel_word(__u64 address)
{
	__u64 word = 0;

	bpf_probe_read_kernel(&word, sizeof(word), (void *)address);
	return word;
}
