#include "mask/replace.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/text.h"
#include "mask/extract.h"
#include "mask/random.h"
#include "mask/spelling.h"
#include "record/json.h"
#include "wire/encoding.h"
#include "wire/swap.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

/* Make up what the command sees for one secret, and record the pair in the vault. */

struct masker {
    struct arena *arena;
    struct vault *vault;
    const struct mask_rule *rule;
    size_t first; /* the first of the vault's secrets that this rule added */
};

static const char *find_known(const struct masker *masker, const char *secret)
{
    for (size_t i = masker->first; i < masker->vault->secrets.len; i++)
        if (text_is(masker->vault->secrets.items[i].value, secret))
            return masker->vault->secrets.items[i].stand_in;
    return NULL;
}

static const char *record(struct masker *masker, const char *stand_in, const char *secret)
{
    vec_push(masker->arena, &masker->vault->secrets,
             { .stand_in = stand_in, .value = secret, .hosts = masker->rule->hosts });
    return stand_in;
}

/* Of the spellings since `first` that show the same, the earliest is what a host gets. */
static void record_spelling(struct masker *masker, size_t first, const char *shown,
                            const char *meant)
{
    bool is_echo = false;
    for (size_t i = first; i < masker->vault->secrets.len; i++) {
        const struct secret *known = &masker->vault->secrets.items[i];
        if (text_is(known->stand_in, shown) && text_is(known->value, meant))
            return;
        is_echo |= text_is(known->stand_in, shown);
    }
    record(masker, shown, meant);
    masker->vault->secrets.items[masker->vault->secrets.len - 1].is_echo = is_echo;
}

static const char *make_up(struct arena *arena, size_t least, const char *mark)
{
    const char *shape =
        arena_printf(arena, "fake_value_xxxxxxxx-xxxx-4xxx-yxxx-xxxxxxxxxxxx%s", mark);
    size_t len = least > strlen(shape) ? least : strlen(shape);
    char *text = arena_alloc(arena, len + 1);
    random_fill(text, len);
    for (size_t i = 0; i < len; i++) {
        int kind = i < strlen(shape) ? shape[i] : 'x';
        text[i] = (char)(kind == 'x'   ? "0123456789abcdef"[text[i] & 15]
                         : kind == 'y' ? "89ab"[text[i] & 3]
                                       : kind);
    }
    return text;
}

/* "fake_value_<uuid>", padded to the secret's length. One secret has one stand-in under a rule. */
static const char *stand_in_plain(struct masker *masker, const char *secret)
{
    const char *stand_in = find_known(masker, secret);
    if (stand_in)
        return stand_in;
    size_t first = masker->vault->secrets.len;
    stand_in =
        record(masker, make_up(masker->arena, strlen(secret), spelling_mark(secret)), secret);
    for (enum hex_case hex = 0; hex < HEX_CASES; hex++)
        for (enum spelling way = 0; way < SPELLINGS; way++)
            record_spelling(masker, first, spelling_of(masker->arena, stand_in, way, hex),
                            spelling_of(masker->arena, secret, way, hex));
    return stand_in;
}

static json_t *decode_object(const char *text, size_t len)
{
    AUTO_BUF struct buf bytes = { 0 };
    AUTO_JSON json_t *value =
        base64_decode(&bytes, text, len) ? json_loadb(bytes.data, bytes.len, 0, NULL) : NULL;
    return json_is_object(value) ? json_incref(value) : NULL;
}

static const char *dump(struct arena *arena, const json_t *value)
{
    AUTO_MEM char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
    if (!text)
        mem_exhausted();
    return arena_strdup(arena, text);
}

static json_t *mask_claims(struct masker *masker, json_t *claims)
{
    size_t found = 0;
    vec_each (name, &masker->rule->claims) {
        const json_t *claim = json_object_get(claims, *name);
        if (!claim)
            continue;
        const char *secret = json_is_string(claim)
                                 ? arena_strdup(masker->arena, json_string_value(claim))
                                 : dump(masker->arena, claim);
        json_object_set_new(claims, *name, json_string(stand_in_plain(masker, secret)));
        found++;
    }
    return found ? json_incref(claims) : NULL;
}

/* The times stay, because clients read them to decide when to renew the token. */
static json_t *replace_claims(struct masker *masker, const json_t *claims)
{
    return json_pack("{s:s, s:O*, s:O*}", "sub", make_up(masker->arena, 0, ""), "iat",
                     json_object_get(claims, "iat"), "exp", json_object_get(claims, "exp"));
}

/* A well-formed JWT, masked whole if it has none of the rule's claims. NULL if `token` is none. */
static const char *stand_in_jwt(struct masker *masker, const char *token)
{
    const char *known = find_known(masker, token);
    const char *first = strchr(token, '.'), *second = first ? strchr(first + 1, '.') : NULL;
    if (known || !second || strchr(second + 1, '.'))
        return known;
    AUTO_JSON json_t *header = decode_object(token, (size_t)(first - token));
    AUTO_JSON json_t *claims = decode_object(first + 1, (size_t)(second - first - 1));
    if (!json_object_get(header, "alg") || !claims)
        return NULL;
    AUTO_JSON json_t *shown = mask_claims(masker, claims);
    if (!shown && !(shown = replace_claims(masker, claims)))
        mem_exhausted();

    uint8_t signature[32];
    random_fill(signature, sizeof signature);
    const char *payload = dump(masker->arena, shown);
    AUTO_BUF struct buf fake = { 0 };
    buf_add(&fake, token, (size_t)(first + 1 - token));
    base64_encode(&fake, payload, strlen(payload), BASE64_URL);
    buf_putc(&fake, '.');
    base64_encode(&fake, signature, sizeof signature, BASE64_URL);
    return record(masker, arena_strdup(masker->arena, fake.data), token);
}

/* Carrying out a rule. */

#define JWT_PATTERN "(eyJ[\\w-]*\\.[\\w-]*\\.[\\w-]*(?:\\.[\\w-]+)*)"

enum {
    FILE_BYTES_MAX = 8 << 20
};

static bool is_text(const struct buf *bytes)
{
    uint32_t point = 0;
    for (size_t at = 0, len; at < bytes->len; at += len)
        if (!(len = text_decode(bytes->data + at, bytes->len - at, &point)) || point == 0)
            return false;
    return true;
}

static int load(const struct mask_rule *rule, struct buf *out, struct err *err)
{
    int result = 0;
    const char *value = rule->variable ? getenv(rule->variable) : NULL;
    if (value)
        buf_puts(out, value);
    else
        result = rule->path ? file_read(AT_FDCWD, rule->path, FILE_BYTES_MAX, out) : -ENOENT;
    if (result == -EFBIG)
        return err_set(err, EFBIG, "it is over the limit of 8 MiB");
    if (result == -EISDIR || result == -EINVAL)
        return err_set(err, EINVAL, "it is not a regular file");
    if (result < 0)
        return err_set(err, -result, "%s", strerror(-result));
    return is_text(out) ? 0 : err_set(err, EILSEQ, "it is not UTF-8 text");
}

/* A final line break is no part of the secret: `$(cat file)` and many clients would drop it. */
static struct extent whole(const char *text)
{
    size_t len = strlen(text);
    while (len > 0 && strchr("\r\n", text[len - 1]))
        len--;
    return (struct extent){ 0, len };
}

/* What a pattern has pointed at is a secret even if it turns out to be no JWT. */
static const char *stand_in_for(struct masker *masker, const char *secret)
{
    const struct mask_rule *rule = masker->rule;
    const char *jwt = rule->jwt ? stand_in_jwt(masker, secret) : NULL;
    if (jwt || (rule->jwt && rule->variable && rule->on_no_match != NO_MATCH_HIDE))
        return jwt;
    return stand_in_plain(masker, secret);
}

/* Returns NULL if none of the extents held a secret. */
static const char *rewrite(struct masker *masker, const char *text, const struct extents *extents)
{
    struct arena *arena = masker->arena;
    struct swaps found = { 0 }, repeats = { 0 };
    struct extents places = { 0 };
    vec_each (extent, extents) {
        const char *secret =
            arena_strndup(arena, text + extent->start, extent->end - extent->start);
        const char *stand_in = stand_in_for(masker, secret);
        if (stand_in) {
            vec_push(arena, &found, { secret, stand_in });
            vec_push(arena, &places, *extent);
        }
    }
    vec_each (swap, &found)
        if (strlen(swap->from) >= masker->rule->repeats_from)
            vec_push(arena, &repeats, *swap);
    if (repeats.len > 0)
        swaps_index(arena, &repeats);

    AUTO_BUF struct buf out = { 0 };
    size_t at = 0;
    for (size_t i = 0; i < found.len; i++) {
        buf_puts(&out, swap_text(arena, &repeats,
                                 arena_strndup(arena, text + at, places.items[i].start - at)));
        buf_puts(&out, found.items[i].to);
        at = places.items[i].end;
    }
    buf_puts(&out, swap_text(arena, &repeats, text + at));
    return found.len ? arena_strdup(arena, out.data) : NULL;
}

static int settle_no_match(struct arena *arena, const struct mask_rule *rule,
                           struct masking_outcome *out, struct err *err)
{
    const char *name = rule->origin.text;
    const char *cause = rule->extract ? "its extract pattern matches nothing" : "it holds no JWT";
    if (rule->on_no_match == NO_MATCH_ERROR)
        return err_set(err, ENOKEY, "%s: %s: %s: %s, and onExtractNoMatch is \"error\"",
                       rule->origin.file, rule->origin.key, name, cause);
    bool denies = rule->on_no_match != NO_MATCH_WARN;
    out->state = denies ? MASK_DENIED : MASK_EXPOSED;
    out->notice = arena_printf(arena, "%s is %s: %s", name,
                               denies ? "denied, not masked" : "exposed, not masked", cause);
    return 0;
}

static int find_secrets(struct arena *arena, const struct mask_rule *rule, const char *text,
                        struct extents *out, struct err *err)
{
    const char *pattern = rule->extract             ? rule->extract
                          : rule->jwt && rule->path ? JWT_PATTERN
                                                    : NULL;
    if (pattern)
        return extract_find(arena, pattern, text, out, err);
    vec_push(arena, out, whole(text));
    return 0;
}

int replace_secrets(struct arena *arena, const struct mask_rule *rule, struct vault *vault,
                    struct masking_outcome *out, struct err *err)
{
    *out = (struct masking_outcome){ .state = MASK_DENIED };
    AUTO_BUF struct buf real = { 0 };
    struct extents extents = { 0 };
    struct err cause;
    if (load(rule, &real, &cause) < 0 ||
        find_secrets(arena, rule, buf_str(&real), &extents, &cause) < 0) {
        if (cause.code != ENOENT)
            out->notice =
                arena_printf(arena, "%s is denied, not masked: %s", rule->origin.text, cause.text);
        return 0;
    }
    struct masker masker = { arena, vault, rule, vault->secrets.len };
    bool empty = whole(buf_str(&real)).end == 0;
    out->text = empty ? arena_strdup(arena, buf_str(&real)) : rewrite(&masker, real.data, &extents);
    if (!out->text)
        return settle_no_match(arena, rule, out, err);
    out->state = MASK_REPLACED;
    if (!empty && !rule->extract && !rule->jwt)
        vault->secrets.items[masker.first].variable = rule->variable;
    return 0;
}
