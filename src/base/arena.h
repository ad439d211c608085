/* arena: memory that is handed out piece by piece and freed together, and vectors in it. */
#pragma once

#include "base/err.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>

/* Zero is an empty arena. */
struct arena {
    struct arena_block *block;
};

#define AUTO_ARENA __attribute__((cleanup(arena_free)))
#define NEVER_NULL __attribute__((returns_nonnull))

void *arena_alloc(struct arena *arena, size_t size) NEVER_NULL; /* zeroed */
char *arena_strdup(struct arena *arena, const char *text) NEVER_NULL;
char *arena_strndup(struct arena *arena, const char *text, size_t len) NEVER_NULL;
/* NULL stays NULL. */
char *arena_copy(struct arena *arena, const char *text);
char *arena_printf(struct arena *arena, const char *fmt, ...) PRINTF(2, 3) NEVER_NULL;
void arena_free(struct arena *arena);

#define arena_new(arena, type) ((type *)arena_alloc(arena, sizeof(type)))

/* A growing array: `struct rules VEC(struct rule);`. Zero is empty. A push may move the items, and
 * does if `cap` is 0. Constant items can be added, but not changed. */
#define VEC(type)                                                                                  \
    {                                                                                              \
        __typeof__(type) *items;                                                                   \
        size_t len, cap;                                                                           \
    }

struct strings VEC(const char *);

bool strings_have(const struct strings *list, const char *text);
/* For sorting and searching strings. */
int strings_order(const void *left, const void *right);

void *arena_grow(struct arena *arena, const void *items, size_t len, size_t *cap,
                 size_t size) NEVER_NULL;

#define vec_push(arena, vec, ...)                                                                  \
    do {                                                                                           \
        __auto_type vec_ = (vec);                                                                  \
        __typeof__(*vec_->items) item_ = __VA_ARGS__;                                              \
        vec_->items = arena_grow(arena, vec_->items, vec_->len, &vec_->cap, sizeof item_);         \
        __builtin_memcpy((void *)&vec_->items[vec_->len++], &item_, sizeof item_);                 \
    } while (0)

#define vec_sort(vec, order)                                                                       \
    ((vec)->len ? qsort((vec)->items, (vec)->len, sizeof(__typeof__(*(vec)->items)), order)        \
                : (void)0)

/* `item` is a pointer to each element in turn. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `item` is a declarator. */
#define vec_each(item, vec)                                                                        \
    for (__auto_type item = (vec)->items; item && item < (vec)->items + (vec)->len; item++)

/* The first `item` for which `test` holds, or NULL. */
#define vec_find(item, vec, test)                                                                  \
    __extension__({                                                                                \
        __typeof__(*(vec)->items) *item##_found = NULL;                                            \
        vec_each (item, vec)                                                                       \
            if (test) {                                                                            \
                item##_found = item;                                                               \
                break;                                                                             \
            }                                                                                      \
        item##_found;                                                                              \
    })
/* NOLINTEND(bugprone-macro-parentheses) */
