#include "wire/dns.h"

#include "wire/reader.h"

#include <errno.h>

enum {
    FLAG_RESPONSE = 0x8000,
    FLAG_OPCODE = 0x7800,
    FLAG_AUTHORITATIVE = 0x0400,
    FLAG_TRUNCATED = 0x0200,
    FLAG_RECURSION_DESIRED = 0x0100,
    FLAG_RECURSION_AVAILABLE = 0x0080,
    FLAG_CODE = 0x000f,
    HEAD_BYTES = 12,
    LABEL_MAX = 63,
    NAME_TEXT_MAX = 253,
    POINTER_TO_QUESTION = 0xc00c,
    TTL_SECONDS = 60,
};

/* A question has nothing earlier to point at, so compression is refused with the long labels. */
static bool read_name(struct reader *r, char name[256])
{
    for (size_t len = 0;;) {
        struct reader label = reader_counted(r, 1);
        if (label.left == 0)
            return !label.truncated;
        if (len > 0)
            name[len++] = '.';
        if (label.left > LABEL_MAX || len + label.left > NAME_TEXT_MAX ||
            !reader_text(label, name + len, LABEL_MAX + 1) || strchr(name + len, '.'))
            return false;
        len += label.left;
    }
}

int dns_parse_query(const void *packet, size_t len, struct dns_query *out)
{
    struct reader r = reader_of(packet, len);
    *out = (struct dns_query){ 0 };
    out->id = reader_be16(&r);
    out->flags = reader_be16(&r);
    uint16_t questions = reader_be16(&r);
    reader_bytes(&r, 6); /* the counts of the other sections, which are ignored */
    if (r.truncated || out->flags & FLAG_RESPONSE)
        return -EBADMSG;
    if (out->flags & FLAG_OPCODE)
        return DNS_NOT_IMPLEMENTED;

    struct reader question = r;
    bool named = questions == 1 && read_name(&r, out->name);
    out->type = reader_be16(&r);
    uint16_t class = reader_be16(&r);
    if (!named || r.truncated)
        return DNS_MALFORMED;
    out->question = question.at;
    out->question_len = question.left - r.left;
    return class == DNS_CLASS_INTERNET ? DNS_OK : DNS_NOT_IMPLEMENTED;
}

static void put_words(struct buf *out, const size_t words[6])
{
    for (size_t i = 0; i < 6; i++)
        buf_add(out, (uint8_t[]){ (uint8_t)(words[i] >> 8), (uint8_t)words[i] }, 2);
}

static void put_head(struct buf *out, const struct dns_query *query, size_t flags, size_t records)
{
    flags |= FLAG_RESPONSE | FLAG_AUTHORITATIVE | FLAG_RECURSION_AVAILABLE |
             (query->flags & (FLAG_OPCODE | FLAG_RECURSION_DESIRED));
    put_words(out, (size_t[]){ query->id, flags, query->question_len > 0, records, 0, 0 });
    if (query->question_len > 0)
        buf_add(out, query->question, query->question_len);
}

void dns_write_answer(struct buf *out, const struct dns_query *query, enum dns_code code,
                      const uint8_t *data, size_t data_len)
{
    put_head(out, query, code, data_len > 0);
    if (data_len == 0)
        return;
    put_words(out, (size_t[]){ POINTER_TO_QUESTION, query->type, DNS_CLASS_INTERNET, 0, TTL_SECONDS,
                               data_len });
    buf_add(out, data, data_len);
}

static void skip_record(struct reader *r)
{
    for (uint8_t len = 1; len > 0 && len <= LABEL_MAX;) {
        len = reader_u8(r);
        reader_bytes(r, len <= LABEL_MAX ? len : 1); /* a label, or the rest of a pointer */
    }
    reader_bytes(r, 8); /* type, class, time to live */
    reader_counted(r, 2);
}

/* The records stay at the same offsets, so the pointers in their names hold. */
void dns_write_forwarded(struct buf *out, const struct dns_query *query, const void *response,
                         size_t len, size_t most)
{
    struct reader r = reader_of(response, len);
    reader_be16(&r); /* id */
    size_t code = reader_be16(&r) & FLAG_CODE;
    bool has_question = reader_be16(&r) == 1;
    size_t count = reader_be16(&r);
    reader_bytes(&r, 4 + query->question_len);
    struct reader records = r;
    for (size_t i = 0; i < count && !r.truncated; i++)
        skip_record(&r);
    size_t records_len = records.left - r.left;
    if (r.truncated || !has_question) {
        put_head(out, query, DNS_FAILED, 0);
    } else if (HEAD_BYTES + query->question_len + records_len > most) {
        put_head(out, query, FLAG_TRUNCATED, 0);
    } else {
        put_head(out, query, code, count);
        buf_add(out, records.at, records_len);
    }
}
