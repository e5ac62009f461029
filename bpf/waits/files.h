/* Describes an open file, pipe or socket in the details of a record. */
#pragma once

#include "core/scratch.h"
#include "waits/types.h"

#define S_IFMT 0170000
#define S_IFIFO 0010000
#define S_IFSOCK 0140000
#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10
#define TCP_LISTEN 10
#define UNIX_NAME_BYTES 108
/* Each directory and each mount point takes one step. */
#define MAX_PATH_STEPS 40

static __always_inline __u64 file_of_descriptor(__u64 task, __u32 descriptor)
{
	__u64 table = (__u64)READ_AT(struct task_struct___wait, task, files, fdt);

	if (descriptor >= READ_AT(struct fdtable, table, max_fds))
		return 0;
	return read_kernel_word((__u64)READ_AT(struct fdtable, table, fd) + descriptor * sizeof(__u64));
}

static __always_inline __u16 file_type(__u64 file)
{
	return READ_AT(struct file___wait, file, f_inode, i_mode) & S_IFMT;
}

static __always_inline __u64 sock_of_file(__u64 file)
{
	void *socket = READ_AT(struct file___wait, file, private_data);

	return (__u64)READ_AT(struct socket, socket, sk);
}

/* Returns false if the name does not fit. */
static __always_inline bool append_name(struct details *details, __u64 dentry)
{
	__u64 at = details->head.object_bytes;
	if (at >= MAX_OBJECT_BYTES)
		return false;

	/* The room for the command line is still free, so a long name can be read whole and then left out. */
	long bytes = bpf_probe_read_kernel_str(details->text + at, MAX_OBJECT_BYTES,
					       READ_AT(struct dentry, dentry, d_name.name));
	if (bytes <= 0 || at + bytes > MAX_OBJECT_BYTES)
		return false;
	details->head.object_bytes = at + bytes;
	return true;
}

/* Goes up one directory, or from the root of a mount to its mount point. Returns whether there is further to go. */
__noinline int path_step(__u32 slot)
{
	struct scratch *scratch = scratch_at(slot);
	if (!scratch)
		return false;

	struct wait_search *search = &scratch->search;
	struct details_head *head = &scratch->details.head;
	__u64 dentry = search->dentry, mount = search->vfsmount - FIELD_OFFSET(struct mount, mnt);
	if (dentry == search->root_dentry && search->vfsmount == search->root_vfsmount)
		return false;

	if (dentry == (__u64)READ_AT(struct vfsmount, search->vfsmount, mnt_root)) {
		__u64 parent = (__u64)READ_AT(struct mount, mount, mnt_parent);
		search->dentry = (__u64)READ_AT(struct mount, mount, mnt_mountpoint);
		search->vfsmount = FIELD_ADDRESS(struct mount, parent, mnt);
		return parent != mount;
	}

	search->dentry = (__u64)READ_AT(struct dentry, dentry, d_parent);
	if (search->dentry == dentry && head->object_bytes) {
		/* The file has been moved out of the part of its file system that is mounted here. */
		head->flags |= DETAIL_OBJECT_CUT;
		return false;
	}
	if (!append_name(&scratch->details, dentry)) {
		head->flags |= DETAIL_OBJECT_CUT;
		return false;
	}
	if (search->dentry == dentry)
		head->flags |= DETAIL_PATHLESS;
	return search->dentry != dentry;
}

/* The path as the process itself sees it. */
static __always_inline void describe_path(struct scratch *scratch, __u32 slot, __u64 file)
{
	struct wait_search *search = &scratch->search;
	__u64 directories = (__u64)READ_AT(struct task_struct___wait, search->task, fs);

	search->root_dentry = (__u64)READ_AT(struct fs_struct, directories, root.dentry);
	search->root_vfsmount = (__u64)READ_AT(struct fs_struct, directories, root.mnt);
	search->dentry = (__u64)READ_AT(struct file___wait, file, f_path.dentry);
	search->vfsmount = (__u64)READ_AT(struct file___wait, file, f_path.mnt);
	for (int step = 0; step < MAX_PATH_STEPS; step++)
		if (!path_step(slot))
			return;
	scratch->details.head.flags |= DETAIL_OBJECT_CUT;
}

/* A socket that was accepted inherits its listener's backlog, and one that dialled has none. */
static __always_inline void describe_internet_socket(struct details *details, __u64 sock)
{
	struct details_head *head = &details->head;
	__u8 state = READ_AT(struct sock, sock, __sk_common.skc_state);
	__u16 peer_port = READ_AT(struct sock, sock, __sk_common.skc_dport);

	head->port = READ_AT(struct sock, sock, __sk_common.skc_num);
	if (state == TCP_LISTEN || !peer_port) {
		head->flags |= DETAIL_SOCKET_LISTENING;
		return;
	}
	if (READ_AT(struct sock, sock, sk_max_ack_backlog)) {
		head->flags |= DETAIL_SOCKET_ACCEPTED;
		return;
	}

	head->flags |= DETAIL_SOCKET_DIALLED;
	head->port = __builtin_bswap16(peer_port);
	if (head->socket_family == AF_INET) {
		head->object_bytes = sizeof(__u32);
		bpf_probe_read_kernel(details->text, sizeof(__u32),
				      (void *)FIELD_ADDRESS(struct sock, sock, __sk_common.skc_daddr));
	} else if (bpf_core_field_exists(((struct sock *)0)->__sk_common.skc_v6_daddr)) {
		head->object_bytes = IPV6_BYTES;
		bpf_probe_read_kernel(details->text, IPV6_BYTES,
				      (void *)FIELD_ADDRESS(struct sock, sock, __sk_common.skc_v6_daddr));
	}
}

/* An accepted socket shares its listener's name. A client may have bound a name too, but then shares it with none. */
static __always_inline void describe_unix_socket(struct details *details, __u64 sock)
{
	struct details_head *head = &details->head;
	__u64 peer = (__u64)READ_AT(struct unix_sock, sock, peer), name = (__u64)READ_AT(struct unix_sock, sock, addr);
	__u64 peer_name = peer ? (__u64)READ_AT(struct unix_sock, peer, addr) : 0;
	__u32 users = 0;

	/* The structure begins with its count of users. */
	if (name)
		bpf_probe_read_kernel(&users, sizeof(users), (void *)name);
	if (!peer) {
		head->flags |= name ? DETAIL_SOCKET_LISTENING : DETAIL_SOCKET_DIALLED;
	} else if (peer_name && users < 2) {
		head->flags |= DETAIL_SOCKET_DIALLED;
		name = peer_name;
	} else if (name) {
		head->flags |= DETAIL_SOCKET_ACCEPTED;
	}
	if (!name)
		return;

	__u64 bytes = READ_AT(struct unix_address, name, len) - sizeof(unsigned short);
	barrier_var(bytes);
	if (bytes <= UNIX_NAME_BYTES &&
	    !bpf_probe_read_kernel(details->text, bytes,
				   (void *)FIELD_ADDRESS(struct unix_address, name, name) + sizeof(unsigned short)))
		head->object_bytes = bytes;
}

__noinline int describe_socket(__u32 slot, __u64 file)
{
	struct scratch *scratch = scratch_at(slot);
	__u64 sock = sock_of_file(file);
	if (!scratch || !sock)
		return 0;

	struct details_head *head = &scratch->details.head;
	__u16 family = READ_AT(struct sock, sock, __sk_common.skc_family);
	head->object = WAIT_OBJECT_SOCKET;
	head->socket_family = family;
	head->socket_protocol = READ_AT(struct sock, sock, sk_protocol);
	if (family == AF_INET || family == AF_INET6) {
		describe_internet_socket(&scratch->details, sock);
		return 0;
	}
	if (family == AF_UNIX && bpf_core_type_exists(struct unix_sock))
		describe_unix_socket(&scratch->details, sock);
	if (!head->object_bytes)
		head->number = READ_AT(struct file___wait, file, f_inode, i_ino);
	return 0;
}

/* `file` may be 0. */
__noinline int describe_file(__u32 slot, __u64 file)
{
	struct scratch *scratch = scratch_at(slot);
	if (!scratch || !file)
		return 0;

	struct details_head *head = &scratch->details.head;
	head->file_type = file_type(file);
	if (head->file_type == S_IFSOCK)
		return describe_socket(slot, file);

	head->object = WAIT_OBJECT_FILE;
	head->file_system = READ_AT(struct file___wait, file, f_inode, i_sb, s_magic);
	if (head->file_type == S_IFIFO)
		head->number = READ_AT(struct file___wait, file, f_inode, i_ino);
	describe_path(scratch, slot, file);
	return 0;
}
