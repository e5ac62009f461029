#!/bin/bash
# Runs the job on the second disk and powers off: as PID 1, or as a service under systemd.
export PATH=/ebprofd/build:/usr/sbin:/usr/bin HOME=/root LANG=C.UTF-8 EBPROFD_GUEST=1 EBPROFD_BUILD=/ebprofd/build

if [ $$ = 1 ]; then
	mount -t proc proc /proc
	mount -t sysfs sysfs /sys
	mount -t cgroup2 cgroup2 /sys/fs/cgroup
	mount -t devtmpfs devtmpfs /dev 2>/dev/null
	mkdir /dev/pts /dev/shm
	mount -t devpts devpts /dev/pts
	mount -t tmpfs tmpfs /dev/shm
	ln -s /proc/self/fd /dev/fd
	ln -s fd/0 /dev/stdin
	ln -s fd/1 /dev/stdout
	ln -s fd/2 /dev/stderr
	echo guest >/proc/sys/kernel/hostname
	ip link set lo up
fi

modprobe -a virtio_pci virtio_blk
if mount /dev/vda /ebprofd && cd /ebprofd; then
	bash job.sh </dev/null
	echo $? >out/status
	dmesg >out/dmesg
	sync
fi
echo 0 >/proc/sys/kernel/printk
echo b >/proc/sysrq-trigger
