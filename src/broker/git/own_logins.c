#include "broker/git/own_logins.h"

#include "base/fd.h"
#include "base/text.h"
#include "policy/mixed.h"

#include <fcntl.h>

static bool has_secret(const char *text)
{
    AUTO_BUF struct buf blank = { 0 };
    return mixed_blank(text, &blank);
}

bool own_logins_only(struct broker *broker, const char *path)
{
    AUTO_BUF struct buf text = { 0 };
    if (!strings_have(&broker->config.policy->credentials.mixed, path))
        return false;
    file_read(AT_FDCWD, path, MIXED_BYTES_MAX, &text);
    uint64_t hash = text_hash(buf_str(&text), text.len);
    vec_each (own, &broker->own_logins)
        if (*own == hash)
            return true;
    return !has_secret(buf_str(&text));
}

void own_logins_note(struct broker *broker, const char *path, const struct buf *text)
{
    if (has_secret(buf_str(text)) && own_logins_only(broker, path))
        vec_push(&broker->arena, &broker->own_logins, text_hash(text->data, text->len));
}
