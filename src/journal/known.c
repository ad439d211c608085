#include "journal/known.h"

#include "base/path.h"
#include "base/text.h"

/* The inode alone would not do: someone else's new file can be given that of one that the run made,
 * and must not be taken for the run's own. */
struct key {
    uint64_t device, inode;
    uint64_t dir, leaf; /* hashes of the two parts of the path */
    bool is_only_name;  /* then `dir` is ignored, so that the directories above may move */
};

struct fact {
    struct chained chained;
    struct key key;
    unsigned knowledge;
};

struct lesson {
    struct key key;
    unsigned knowledge;
};

void known_free(struct known *known)
{
    chains_free(&known->facts);
    arena_free(&known->arena);
}

static struct key key_of(const struct stat *st, const char *path)
{
    const char *leaf = path_leaf(path);
    return (struct key){ .device = st->st_dev,
                         .inode = st->st_ino,
                         .dir = text_hash(path, (size_t)(leaf - path)),
                         .leaf = text_hash(leaf, strlen(leaf)),
                         .is_only_name = S_ISDIR(st->st_mode) || st->st_nlink == 1 };
}

/* A file that the run made is its own in any directory. */
static bool fits(const struct key *key, const struct fact *fact)
{
    bool any_dir = key->is_only_name || fact->knowledge == KNOWN_MADE;
    return key->inode == fact->key.inode && key->device == fact->key.device &&
           key->leaf == fact->key.leaf && (any_dir || key->dir == fact->key.dir);
}

static struct fact *find(const struct known *known, struct key key)
{
    struct fact *fact = chains_find(&known->facts, key.inode ^ key.leaf);
    while (fact && !fits(&key, fact))
        fact = (struct fact *)fact->chained.next;
    return fact;
}

unsigned known_of(const struct known *known, const struct stat *st, const char *path)
{
    const struct fact *fact = find(known, key_of(st, path));
    return fact ? fact->knowledge : 0;
}

void known_learn(struct known *known, const struct stat *st, const char *path, unsigned knowledge)
{
    vec_push(&known->arena, &known->lessons, { key_of(st, path), knowledge });
}

static void remember(struct known *known, struct key key, unsigned knowledge)
{
    struct fact *fact = find(known, key);
    if (fact && !knowledge) {
        chains_remove(&known->facts, &fact->chained);
        fact->chained.next = (struct chained *)known->spare;
        known->spare = fact;
    }
    if (!knowledge)
        return;
    if (!fact) {
        fact = known->spare ? known->spare : arena_new(&known->arena, struct fact);
        known->spare = (struct fact *)fact->chained.next;
        chains_add(&known->facts, &fact->chained, key.inode ^ key.leaf);
    }
    fact->key = key;
    fact->knowledge = knowledge;
}

void known_settle(struct known *known, bool happened)
{
    for (size_t i = 0; happened && i < known->lessons.len; i++)
        remember(known, known->lessons.items[i].key, known->lessons.items[i].knowledge);
    known->lessons.len = 0;
}
