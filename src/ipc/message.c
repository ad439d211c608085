#include "ipc/message.h"

#include "base/fd.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* On the wire: this, then MESSAGE_TEXTS strings, each ended by a NUL. */
struct head {
    uint64_t type;
    uint64_t num[MESSAGE_NUMS];
};

union rights {
    struct cmsghdr align;
    char bytes[CMSG_SPACE(MESSAGE_FDS * sizeof(int))];
};

int message_pair(int ends[2], struct err *err)
{
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return err_sys(err, "create a socket pair");
    return 0;
}

int message_send(int channel, const struct message *message)
{
    struct head head = { .type = message->type };
    memcpy(head.num, message->words, sizeof head.num);
    struct iovec parts[1 + 2 * MESSAGE_TEXTS] = { { &head, sizeof head } };
    for (size_t i = 0; i < MESSAGE_TEXTS; i++) {
        const char *text = message->texts[i] ? message->texts[i] : "";
        parts[1 + 2 * i] = (struct iovec){ (void *)text, strnlen(text, MESSAGE_TEXT_MAX) };
        parts[2 + 2 * i] = (struct iovec){ "", 1 };
    }

    union rights rights = { 0 };
    struct msghdr packet = { .msg_iov = parts, .msg_iovlen = 1 + 2 * MESSAGE_TEXTS };
    if (message->fd_count > 0) {
        size_t size = message->fd_count * sizeof(int);
        packet.msg_control = &rights;
        packet.msg_controllen = CMSG_SPACE(size);
        rights.align = (struct cmsghdr){ .cmsg_len = CMSG_LEN(size),
                                         .cmsg_level = SOL_SOCKET,
                                         .cmsg_type = SCM_RIGHTS };
        memcpy(rights.bytes + CMSG_LEN(0), message->fds, size);
    }
    return TEMP_FAILURE_RETRY(sendmsg(channel, &packet, MSG_NOSIGNAL)) < 0 ? -errno : 0;
}

int message_parse(const char *bytes, size_t len, struct message *out)
{
    struct head head;
    if (len < sizeof head)
        return -EBADMSG;
    memcpy(&head, bytes, sizeof head);
    if (head.type == 0 || head.type >= MSG_TYPE_END)
        return -EBADMSG;
    out->type = (enum message_type)head.type;
    memcpy(out->words, head.num, sizeof head.num);

    size_t at = sizeof head;
    for (size_t i = 0; i < MESSAGE_TEXTS; i++) {
        size_t text_len = strnlen(bytes + at, len - at);
        if (text_len == len - at)
            return -EBADMSG;
        out->texts[i] = bytes + at;
        at += text_len + 1;
    }
    return at == len ? 0 : -EBADMSG;
}

int message_receive(int channel, struct message *out, struct message_space *space)
{
    union rights rights = { 0 };
    struct iovec whole = { space->bytes, sizeof space->bytes };
    struct msghdr packet = {
        .msg_iov = &whole, .msg_iovlen = 1, .msg_control = &rights, .msg_controllen = sizeof rights
    };
    *out = (struct message){ 0 };
    memset(out->fds, -1, sizeof out->fds);
    ssize_t len;
    /* ECONNRESET only says that the peer left without reading; what it sent is still queued. */
    do
        len = recvmsg(channel, &packet, MSG_CMSG_CLOEXEC);
    while (len < 0 && (errno == EINTR || errno == ECONNRESET));
    if (len < 0)
        return -errno;

    if (packet.msg_controllen >= CMSG_LEN(0) && rights.align.cmsg_type == SCM_RIGHTS) {
        out->fd_count = (rights.align.cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(out->fds, rights.bytes + CMSG_LEN(0), out->fd_count * sizeof(int));
    }
    if (len > 0 && !(packet.msg_flags & MSG_TRUNC) &&
        message_parse(space->bytes, (size_t)len, out) == 0)
        return 1;
    message_close_fds(out);
    return len == 0 ? 0 : -EBADMSG;
}

int message_expect(int channel, enum message_type type, struct message *out,
                   struct message_space *space)
{
    int result = message_receive(channel, out, space);
    if (result <= 0 || out->type == type)
        return result;
    message_close_fds(out);
    return -EBADMSG;
}

void message_close_fds(struct message *message)
{
    for (size_t i = 0; i < message->fd_count; i++)
        fd_drop(&message->fds[i]);
}

int message_send_denial(int channel, const struct denial *denial)
{
    return message_send(channel, &(struct message){
                                     .type = MSG_DENIAL,
                                     .kinds = { denial->source_kind, denial->fix_kind },
                                     .denial = { denial->operation, denial->target, denial->rule,
                                                 denial->source, denial->fix },
                                 });
}

struct denial message_denial(const struct message *message)
{
    __auto_type sent = message->denial;
    return (struct denial){ sent.operation,
                            sent.target,
                            sent.rule,
                            sent.source,
                            sent.fix,
                            .count = 1,
                            .source_kind = (enum source_kind)(message->kinds.source % SOURCE_END),
                            .fix_kind = (enum fix_kind)(message->kinds.fix % FIX_END) };
}

int message_send_blocked(int channel, const struct blocked *blocked)
{
    const struct flaw *flaw = &blocked->flaw;
    struct origin rule = { .file = flaw->remote, .text = flaw->name };
    if (blocked->rule)
        rule = *blocked->rule;
    struct message message = {
        .type = MSG_BLOCKED,
        .blocked = { blocked->cause, blocked->access, blocked->entry, blocked->during,
                     blocked->liftable, flaw->in_present_file, (uint16_t)flaw->kind, flaw->number,
                     rule.scope },
        .about = { blocked->target, blocked->git_line, rule.file, rule.text, rule.key },
    };
    return message_send(channel, &message);
}

static const char *unless_empty(const char *text)
{
    return *text ? text : NULL;
}

bool message_blocked(struct arena *arena, const struct message *message, struct blocked *out)
{
    __auto_type sent = message->blocked;
    __auto_type about = message->about;
    if (sent.cause >= CAUSE_END || sent.access >= ACCESS_END || sent.entry >= ENTRY_END ||
        sent.during >= DURING_END || sent.flaw >= FLAW_END || sent.scope > SCOPE_BUILT_IN)
        return false;
    *out = (struct blocked){ .cause = (enum denial_cause)sent.cause,
                             .access = (enum access_kind)sent.access,
                             .entry = (enum entry_kind)sent.entry,
                             .during = (enum occasion)sent.during,
                             .liftable = sent.liftable,
                             .target = about.target,
                             .git_line = unless_empty(about.git_line) };
    const struct wording *words = blocked_wording(out->cause);
    if (words->reason) {
        out->flaw = (struct flaw){ .kind = (enum flaw_kind)sent.flaw,
                                   .number = sent.number,
                                   .name = about.text,
                                   .remote = unless_empty(about.file),
                                   .in_present_file = sent.in_present_file };
    } else {
        struct origin *rule = arena_new(arena, struct origin);
        *rule = (struct origin){ (enum scope)sent.scope, unless_empty(about.file), about.key,
                                 about.text };
        out->rule = rule;
    }
    /* For the policy's causes the fix is sought along the path, up to the root. */
    return words->operation || (out->access != ACCESS_OTHER && about.target[0] == '/');
}

int message_send_notice(int channel, struct notice notice)
{
    struct message message = { MSG_NOTICE, .notice = { notice.kind, notice.number },
                               .text = notice.name };
    return message_send(channel, &message);
}

bool message_notice(const struct message *message, struct notice *out)
{
    if (message->notice.kind >= NOTICE_END)
        return false;
    *out = (struct notice){ .kind = (enum notice_kind)message->notice.kind,
                            .number = (uint32_t)message->notice.number,
                            .name = unless_empty(message->text) };
    return true;
}

/* It is sent to a socket that nobody has, which the kernel's collector then frees. */
void message_abandon(int *fd)
{
    AUTO_FD int slow = fd_move(fd);
    int ends[2];
    if (slow < 0 || message_pair(ends, &(struct err){ 0 }) < 0)
        return;
    message_send(ends[0], &(struct message){ MSG_GO, .fds = { slow, ends[1] }, .fd_count = 2 });
    fd_drop(&slow);
    close(ends[1]);
    close(ends[0]);
}
