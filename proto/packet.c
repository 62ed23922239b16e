#include "proto/packet.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* A message with only default values packs to nothing, and an empty datagram reads as the end of
 * the connection, so every packet starts with this byte. */
#define LEAD_BYTE 'h'

union control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(HGD_MAX_PACKET_FDS * sizeof(int))];
};

int hgd_packet_send(int socket, const ProtobufCMessage *message, const struct hgd_fds *fds)
{
    size_t n_bytes = 1 + protobuf_c_message_get_packed_size(message);
    if (n_bytes > HGD_MAX_PACKET_BYTES)
        return -EMSGSIZE;
    uint8_t *bytes = malloc(n_bytes);
    if (!bytes)
        return -ENOMEM;
    bytes[0] = LEAD_BYTE;
    protobuf_c_message_pack(message, bytes + 1);

    union control control = { .bytes = { 0 } };
    struct iovec part = { bytes, n_bytes };
    struct msghdr packet = { .msg_iov = &part, .msg_iovlen = 1 };
    if (fds && fds->n > 0) {
        packet.msg_control = &control;
        packet.msg_controllen = CMSG_SPACE(fds->n * sizeof(int));
        control.header.cmsg_len = CMSG_LEN(fds->n * sizeof(int));
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(control.bytes + CMSG_LEN(0), fds->fd, fds->n * sizeof(int));
    }
    int err = TEMP_FAILURE_RETRY(sendmsg(socket, &packet, MSG_NOSIGNAL)) < 0 ? -errno : 0;
    free(bytes);
    return err;
}

static int receive_bytes(int socket, int flags, struct iovec *part, struct hgd_fds *fds)
{
    union control control;
    struct msghdr packet = {
        .msg_iov = part, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control
    };
    ssize_t n = TEMP_FAILURE_RETRY(recvmsg(socket, &packet, MSG_CMSG_CLOEXEC | flags));
    if (n < 0)
        return -errno;

    struct cmsghdr *header = CMSG_FIRSTHDR(&packet);
    if (header && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS) {
        fds->n = (header->cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(fds->fd, control.bytes + CMSG_LEN(0), fds->n * sizeof(int));
    }
    if (n == 0)
        return -ECONNRESET;
    if (packet.msg_flags & MSG_TRUNC || *(uint8_t *)part->iov_base != LEAD_BYTE)
        return -EBADMSG;
    part->iov_len = (size_t)n;
    return packet.msg_flags & MSG_CTRUNC ? -EMFILE : 0;
}

static int receive(int socket, int flags, const ProtobufCMessageDescriptor *type,
                   ProtobufCMessage **out, struct hgd_fds *fds)
{
    fds->n = 0;
    uint8_t *bytes = malloc(HGD_MAX_PACKET_BYTES);
    if (!bytes)
        return -ENOMEM;

    struct iovec part = { bytes, HGD_MAX_PACKET_BYTES };
    int err = receive_bytes(socket, flags, &part, fds);
    if (!err || err == -EMFILE) {
        *out = protobuf_c_message_unpack(type, NULL, part.iov_len - 1, bytes + 1);
        err = *out ? err : -EBADMSG;
    }
    if (err)
        hgd_fds_close(fds);
    free(bytes);
    return err;
}

int hgd_packet_salvage(int socket, const ProtobufCMessageDescriptor *type, ProtobufCMessage **out,
                       struct hgd_fds *fds)
{
    return receive(socket, 0, type, out, fds);
}

int hgd_packet_peek(int socket, const ProtobufCMessageDescriptor *type, ProtobufCMessage **out,
                    struct hgd_fds *fds)
{
    return receive(socket, MSG_PEEK, type, out, fds);
}

void hgd_packet_skip(int socket)
{
    /* A peer's death is reported once, ahead of what it sent. */
    for (int try = 0; try < 2 && recv(socket, NULL, 0, MSG_DONTWAIT) < 0; try++)
        continue;
}

int hgd_packet_receive(int socket, const ProtobufCMessageDescriptor *type, ProtobufCMessage **out,
                       struct hgd_fds *fds)
{
    ProtobufCMessage *message = NULL;
    int err = hgd_packet_salvage(socket, type, &message, fds);
    if (!err)
        *out = message;
    else if (message)
        protobuf_c_message_free_unpacked(message, NULL);
    return err;
}

void hgd_fds_close(struct hgd_fds *fds)
{
    for (size_t i = 0; i < fds->n; i++)
        if (fds->fd[i] >= 0)
            close(fds->fd[i]);
    fds->n = 0;
}
