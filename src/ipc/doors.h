/* doors: the descriptors through which the proxy serves one sandbox. Init opens most of them, and
 * the supervisor holds them until the command first uses the network. */
#pragma once

#include "ipc/message.h"

enum door {
    DOOR_BROKER, /* the channel that brings trapped calls */
    DOOR_RELAY,  /* the listener where connections arrive, brokered or redirected */
    DOOR_DNS,
    DOOR_NAMES,  /* a session's memory file, for synthetic addresses and approvals */
    DOOR_INSIDE, /* a channel to init, which makes sockets in the command's network on request */
    DOOR_HTTP,   /* the broker's shortcut, or as DOOR_SOCKS */
    DOOR_SOCKS,  /* listens only where connections are neither brokered nor redirected */
    DOOR_COUNT,
};

/* Those that a run does not have are -1. */
struct doors {
    int fds[DOOR_COUNT];
};

struct doors doors_none(void);
void doors_close(struct doors *doors);

/* The sender keeps its descriptors. Returns 0 or a negative errno. */
int doors_send(int channel, enum message_type type, const struct doors *doors);
/* Takes over the descriptors of a message from doors_send. */
void doors_take(const struct message *message, struct doors *doors);
