#include "ipc/proxy_config.h"

#include "base/fd.h"
#include "base/text.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    CONFIG_BYTES_MAX = 256 << 20
};

/* One walk over the fields both writes and reads, so the two cannot disagree. */
struct codec {
    struct arena *arena; /* NULL when writing */
    struct buf bytes;
    size_t at;
    bool truncated;
};

static void code_bytes(struct codec *codec, void *value, size_t size)
{
    if (!codec->arena) {
        buf_add(&codec->bytes, value, size);
    } else if (size > codec->bytes.len - codec->at) {
        codec->truncated = true;
    } else {
        memcpy(value, buf_str(&codec->bytes) + codec->at, size);
        codec->at += size;
    }
}

#define code_value(codec, pointer) code_bytes(codec, pointer, sizeof *(pointer))

/* Codes a count of things. When reading, returns room for them; otherwise `items`. */
static void *code_items(struct codec *codec, void *items, size_t *count, size_t size)
{
    code_value(codec, count);
    if (!codec->arena)
        return items;
    if (*count > codec->bytes.len) {
        codec->truncated = true;
        *count = 0;
    }
    return *count ? arena_alloc(codec->arena, *count * size) : NULL;
}

#define code_vec(codec, vec, code_item)                                                            \
    do {                                                                                           \
        (vec)->items = code_items(codec, (vec)->items, &(vec)->len, sizeof *(vec)->items);         \
        vec_each (item, vec)                                                                       \
            code_item(codec, item);                                                                \
    } while (0)

static void code_text(struct codec *codec, const char **text)
{
    size_t size = *text ? strlen(*text) + 1 : 0;
    char *bytes = code_items(codec, (char *)*text, &size, 1);
    if (!bytes)
        return;
    code_bytes(codec, bytes, size - 1);
    if (codec->arena)
        *text = bytes;
}

static void code_origin(struct codec *codec, struct origin *origin)
{
    code_value(codec, &origin->scope);
    code_text(codec, &origin->file);
    code_text(codec, &origin->key);
    code_text(codec, &origin->text);
}

static void code_rule(struct codec *codec, struct text_rule *rule)
{
    code_text(codec, &rule->value);
    code_origin(codec, &rule->origin);
}

static void code_net(struct codec *codec, struct net_policy *net)
{
    code_vec(codec, &net->allow, code_rule);
    code_vec(codec, &net->ask, code_rule);
    code_vec(codec, &net->deny, code_rule);
    code_vec(codec, &net->deny_resolved, code_rule);
    size_t present = net->strict != NULL;
    struct origin *strict = code_items(codec, (void *)net->strict, &present, sizeof *strict);
    if (strict)
        code_origin(codec, strict);
    net->strict = strict;
    code_value(codec, &net->local_binding);
    code_value(codec, &net->http_proxy_port);
    code_value(codec, &net->socks_proxy_port);
}

static void code_config(struct codec *codec, struct proxy_config *config)
{
    code_text(codec, &config->policy.places.project);
    code_text(codec, &config->policy.places.home);
    code_value(codec, &config->policy.mode);
    code_net(codec, &config->policy.net);
    code_value(codec, &config->can_ask);
    code_text(codec, &config->http_proxy);
    code_text(codec, &config->https_proxy);
    code_text(codec, &config->no_proxy);
    code_vec(codec, &config->roots, code_text);
}

int proxy_config_write(const struct proxy_config *config, struct err *err)
{
    AUTO_FD int fd = memfd_create("cordon-proxy-config", MFD_CLOEXEC);
    if (fd < 0)
        return err_sys(err, "create a memory file");
    struct proxy_config copy = *config;
    struct codec codec = { 0 };
    buf_puts(&codec.bytes, CORDON_VERSION "\n");
    code_config(&codec, &copy);
    int result = fd_write_all(fd, codec.bytes.data, codec.bytes.len);
    buf_free(&codec.bytes);
    if (result < 0 || lseek(fd, 0, SEEK_SET) < 0)
        return err_sys(err, "write the proxy's policy");
    return fd_move(&fd);
}

int proxy_config_read(struct arena *arena, int fd, struct proxy_config *out, struct err *err)
{
    struct codec codec = { .arena = arena, .at = strlen(CORDON_VERSION "\n") };
    *out = (struct proxy_config){ 0 };
    bool ours = fd_read_all(fd, CONFIG_BYTES_MAX, &codec.bytes) == 0 &&
                text_after(buf_str(&codec.bytes), CORDON_VERSION "\n");
    if (ours)
        code_config(&codec, out);
    bool whole = ours && !codec.truncated && codec.at == codec.bytes.len;
    buf_free(&codec.bytes);
    return whole ? 0 : err_set(err, EBADMSG, "cordon and cordon-proxy are of different versions");
}
