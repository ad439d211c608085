/* codec: carry a structure to another of cordon's programs, in a memory file.
 *
 * One walk over the fields both writes and reads, so the two cannot disagree. The file starts
 * with cordon's version, and only that version reads it. */
#pragma once

#include "base/buf.h"
#include "policy/policy.h"

struct codec {
    struct arena *arena; /* NULL when writing */
    struct buf bytes;
    size_t at;
    bool truncated;
};

typedef void codec_walk(struct codec *codec, void *value);

/* Returns a descriptor, or a negative errno. */
int codec_write(codec_walk *walk, void *value, struct err *err);
/* The same in two steps, so that the descriptor can be sent ahead. */
int codec_create(struct err *err);
int codec_fill(int fd, codec_walk *walk, void *value, struct err *err);
/* `out` starts zeroed. */
int codec_read(struct arena *arena, int fd, codec_walk *walk, void *out, struct err *err);

void code_bytes(struct codec *codec, void *value, size_t size);
/* Codes a count of things. When reading, returns room for them; otherwise `items`. */
void *code_items(struct codec *codec, void *items, size_t *count, size_t size);
void code_text(struct codec *codec, const char **text);
void code_origin(struct codec *codec, struct origin *origin);
void code_rule(struct codec *codec, struct text_rule *rule);

#define code_value(codec, pointer) code_bytes(codec, pointer, sizeof *(pointer))

#define code_vec(codec, vec, code_item)                                                            \
    do {                                                                                           \
        (vec)->items = code_items(codec, (vec)->items, &(vec)->len, sizeof *(vec)->items);         \
        vec_each (item, vec)                                                                       \
            code_item(codec, item);                                                                \
    } while (0)
