#include "daemon/supervisor/client/answer.h"

#include "daemon/supervisor/client/client_state.h"
#include "daemon/supervisor/state/state.h"
#include "daemon/supervisor/tenant/descriptors.h"

#include <errno.h>
#include <string.h>

static void keep(struct hgd_client *client, const Hgd__Response *response, bool has_fds)
{
    struct hgd_client_answer *answer = &client->answer;
    answer->n_answered = response->number;
    answer->has_fds = has_fds;
    answer->n_bytes = 0;
    if (HGD_RESERVE(answer->bytes, answer->capacity, hgd__response__get_packed_size(response) + 1))
        answer->n_bytes = hgd__response__pack(response, answer->bytes);
    hgd_client_save(client);
    hgd_state_commit();
}

const char *hgd_answer_send(struct hgd_client *client, const Hgd__Response *response,
                            const struct hgd_fds *fds)
{
    bool has_fds = fds && fds->n > 0;
    if (has_fds && !*client->info.origin && hgd_socket_has_unread(client->socket))
        return "it does not read its responses";
    Hgd__Response numbered = *response;
    numbered.number = client->answer.n_taken;
    client->answer.was_unasked = false;
    keep(client, &numbered, has_fds);
    int err = hgd_packet_send(client->socket, &numbered.base, fds);
    if (err == -EAGAIN)
        return "it does not read its responses";
    return err && err != -EPIPE && err != -ECONNRESET ? strerror(-err) : NULL;
}

static void send_again(const struct hgd_client *client)
{
    const struct hgd_client_answer *answer = &client->answer;
    Hgd__Response *response =
        answer->n_bytes > 0 ? hgd__response__unpack(NULL, answer->n_bytes, answer->bytes) : NULL;
    if (!response)
        return;
    const struct hgd_client_handle *handle =
        hgd_client_handle_find(&client->memory, response->memory);
    struct hgd_fds fds = client->session_fds;
    fds.n = answer->has_fds && response->welcome ? 2 : 0;
    /* A gateway has got all host memory when its client resumed. */
    if (answer->has_fds && handle && !*client->info.origin)
        fds = (struct hgd_fds){ { handle->allocation->pieces->fd }, 1 };
    /* An export's socket is gone, and so is the export. */
    response->retry = response->retry || (answer->has_fds && !handle && !response->welcome);
    (void)hgd_packet_send(client->socket, &response->base, &fds);
    hgd__response__free_unpacked(response, NULL);
}

bool hgd_answer_is_due(struct hgd_client *client, uint64_t number)
{
    struct hgd_client_answer *answer = &client->answer;
    if (number == 0 || number > answer->n_taken) {
        answer->n_taken = number;
        return true;
    }
    if (*client->info.origin && number == answer->n_answered)
        send_again(client);
    return false;
}

/* A network client asks again by itself. Another is told to repeat its next request, whether or not
 * it has made that yet. */
void hgd_answer_recover(struct hgd_client *client)
{
    struct hgd_client_answer *answer = &client->answer;
    if (*client->info.origin || (answer->was_unasked && hgd_socket_has_unread(client->socket)))
        return;
    if (!answer->was_unasked)
        send_again(client);
    Hgd__Response retry = HGD__RESPONSE__INIT;
    retry.retry = true;
    retry.number = ++answer->n_taken;
    /* First, so that one in the state is known to have been sent. */
    (void)hgd_packet_send(client->socket, &retry.base, NULL);
    answer->was_unasked = true;
    keep(client, &retry, false);
}
