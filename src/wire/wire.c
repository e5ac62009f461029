#include "wire/wire.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

union descriptor_message {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
};

void wire_rewind(struct wire_buffer *buffer, size_t size)
{
	buffer->size = size;
	buffer->full = false;
}

void wire_put(struct wire_buffer *buffer, const void *bytes, size_t size)
{
	buffer->full |= size > sizeof(buffer->bytes) - buffer->size;
	if (buffer->full || !size)
		return;
	memcpy(buffer->bytes + buffer->size, bytes, size);
	buffer->size += size;
}

void wire_put_string(struct wire_buffer *buffer, const char *text)
{
	wire_put(buffer, text, strlen(text) + 1);
}

bool wire_take(struct reader *reader, void *ret, size_t size)
{
	const void *bytes = reader_bytes(reader, size);
	if (bytes)
		memcpy(ret, bytes, size);
	return bytes;
}

int wire_send(int socket, const void *bytes, size_t size, int fd)
{
	struct iovec part = { .iov_base = (void *)bytes, .iov_len = size };
	struct msghdr message = { .msg_iov = &part, .msg_iovlen = 1 };
	union descriptor_message control = { .space = { 0 } };

	if (fd >= 0) {
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		control.header.cmsg_len = CMSG_LEN(sizeof(fd));
		memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
		message.msg_control = &control;
		message.msg_controllen = sizeof(control);
	}
	while (sendmsg(socket, &message, MSG_NOSIGNAL) < 0)
		if (errno != EINTR)
			return -errno;
	return 0;
}

ssize_t wire_receive(int socket, void *ret_bytes, size_t capacity, int *ret_fd)
{
	struct iovec part = { .iov_base = ret_bytes, .iov_len = capacity };
	struct msghdr message = { .msg_iov = &part, .msg_iovlen = 1 };
	union descriptor_message control;
	ssize_t size;

	if (ret_fd) {
		message.msg_control = &control;
		message.msg_controllen = sizeof(control);
	}
	while ((size = recvmsg(socket, &message, MSG_CMSG_CLOEXEC)) < 0)
		if (errno != EINTR)
			return -errno;

	struct cmsghdr *header = CMSG_FIRSTHDR(&message);
	if (ret_fd && header && header->cmsg_type == SCM_RIGHTS && header->cmsg_len == CMSG_LEN(sizeof(*ret_fd)))
		memcpy(ret_fd, CMSG_DATA(header), sizeof(*ret_fd));
	return size ? size : -EPIPE;
}
