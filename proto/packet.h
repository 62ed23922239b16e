/* One protobuf message, and the descriptors that go with it, as one datagram of a SOCK_SEQPACKET
 * socket. Calls return negative errno on failure, and -EAGAIN on a non-blocking socket that is not
 * ready. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#define HGD_MAX_PACKET_BYTES (192U << 10)
#define HGD_MAX_PACKET_FDS 3

struct hgd_fds {
    int fd[HGD_MAX_PACKET_FDS];
    size_t n;
};

/* Borrows `fds`, which may be NULL. Never raises SIGPIPE. */
int hgd_packet_send(int socket, const ProtobufCMessage *message, const struct hgd_fds *fds);

/* The caller frees `*out` with protobuf_c_message_free_unpacked(*out, NULL) and owns `fds`. Gives
 * -ECONNRESET once the peer has gone, -EBADMSG for a packet that is too long or is no such message,
 * and -EMFILE if its descriptors did not fit. */
int hgd_packet_receive(int socket, const ProtobufCMessageDescriptor *type, ProtobufCMessage **out,
                       struct hgd_fds *fds);

/* The same, but -EMFILE too comes with the message, so that the sender can be told. */
int hgd_packet_salvage(int socket, const ProtobufCMessageDescriptor *type, ProtobufCMessage **out,
                       struct hgd_fds *fds);

/* The same, but the packet stays in the socket until the second call. */
int hgd_packet_peek(int socket, const ProtobufCMessageDescriptor *type, ProtobufCMessage **out,
                    struct hgd_fds *fds);
void hgd_packet_skip(int socket);

/* Closes those that are not negative, and empties the set. */
void hgd_fds_close(struct hgd_fds *fds);
