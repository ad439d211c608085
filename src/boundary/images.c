#include "boundary/images.h"

#include "base/err.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "base/walk.h"
#include "boundary/errand.h"
#include "ipc/layout.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* Lays an image's unpacked layers over each other.
 *
 * Trust: runs outside the sandbox on trees that a hostile archive chose. It follows no link. */

#define WHITEOUT ".wh."
#define OPAQUE ".wh..wh..opq"

static int clear(int dir, const char *name, struct err *err)
{
    errno = -tree_remove(dir, name);
    return errno ? err_sys(err, "remove %s", name) : 0;
}

static int empty(int dir, struct err *err)
{
    AUTO_DIR DIR *listing = dir_open(dir, ".");
    for (struct dirent *entry; listing && (entry = dir_next(listing));)
        if (clear(dir, entry->d_name, err) < 0)
            return err_result(err);
    return errno ? err_sys(err, "list a layer") : 0;
}

/* A whiteout hides what lower layers have, and never what its own layer brings. */
static int apply_whiteouts(int dir, const char *name, int root, struct err *err)
{
    AUTO_DIR DIR *layer = dir_open(dir, name);
    for (struct dirent *entry; layer && (entry = dir_next(layer));) {
        const char *hidden = text_after(entry->d_name, WHITEOUT);
        if (!hidden)
            continue;
        if (!*hidden || text_is(hidden, ".") || text_is(hidden, ".."))
            return err_set(err, EINVAL, "the whiteout %s names no entry", entry->d_name);
        if ((text_is(entry->d_name, OPAQUE) ? empty(root, err) : clear(root, hidden, err)) < 0)
            return err_result(err);
    }
    return errno ? err_sys(err, "list a layer") : 0;
}

static int change_dir(int *dir, const char *name)
{
    AUTO_FD int old = *dir;
    *dir = openat(old, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return *dir;
}

/* `*to` is where the entry goes. It moves into a directory along with the walk. */
static int lay_entry(struct walk *walk, int *to, struct err *err)
{
    const char *name = walk->name;
    if (!walk_stat(walk))
        return err_sys(err, "look at %s", name);
    if (!S_ISDIR(walk->type)) {
        if (clear(*to, name, err) < 0)
            return err_result(err);
        return linkat(walk->dir, name, *to, name, 0) < 0 ? err_sys(err, "link %s", name) : 0;
    }
    unlinkat(*to, name, 0);
    mkdirat(*to, name, 0700);
    mode_t mode = (walk->st.st_mode & (ACCESSPERMS | S_ISVTX)) | S_IRWXU;
    if (change_dir(to, name) < 0 || (walk->depth > 0 && fchmod(*to, mode) < 0))
        return err_sys(err, "make the directory %s", name);
    errno = -walk_enter(walk);
    return errno ? err_sys(err, "list a layer") : apply_whiteouts(walk->dir, name, *to, err);
}

static int leave_dir(const struct walk *walk, int *to, struct err *err)
{
    errno = -walk->error;
    if (errno || (walk->depth > 0 && change_dir(to, "..") < 0))
        return err_sys(err, "list a layer");
    return 0;
}

/* Applies the whiteouts of `layer` to `root`, and links its files in. Both are directories. */
static int tree_lay(int layer, int root, struct err *err)
{
    AUTO_FD int to = fcntl(root, F_DUPFD_CLOEXEC, 0);
    AUTO_WALK struct walk walk = walk_at(layer, ".", ".");
    walk.depth_max = TREE_DEPTH_MAX;
    while (walk_step(&walk))
        if (!text_after(walk.name, WHITEOUT) &&
            (walk.is_back ? leave_dir(&walk, &to, err) : lay_entry(&walk, &to, err)) < 0)
            return err_result(err);
    return 0;
}

/* The store of images. */

#define DRAFT "draft"

struct unpacking {
    struct arena *arena;
    const struct sandbox_request *request;
    const struct image_policy *image;
    const char *store_path;
    int store;
};

static const char *tag_of(const json_t *manifest)
{
    return json_string_value(json_object_get(json_object_get(manifest, "annotations"),
                                             "org.opencontainers.image.ref.name"));
}

static int refuse_choice(const json_t *manifests, const char *tag, struct err *err)
{
    AUTO_BUF struct buf tags = { 0 };
    for (size_t i = 0; i < json_array_size(manifests); i++)
        if (tag_of(json_array_get(manifests, i)))
            buf_printf(&tags, "%s%s", tags.len ? ", " : "", tag_of(json_array_get(manifests, i)));
    return err_set(err, ENOENT, "%s; its tags are: %.500s",
                   tag ? "the layout has no such tag for this machine"
                       : "name one of the layout's images, as in oci:DIR:TAG",
                   tags.len ? tags.data : "(none)");
}

static int choose_digest(struct arena *arena, const struct image_policy *image, const char **out,
                         struct err *err)
{
    AUTO_BUF struct buf text = { 0 };
    int result = file_read(AT_FDCWD, path_join(arena, image->dir, "index.json"),
                           LAYOUT_JSON_BYTES_MAX, &text);
    if (result < 0)
        return err_set(err, -result, "read index.json: %s", strerror(-result));
    json_error_t fault;
    AUTO_JSON json_t *index = json_loadb(buf_str(&text), text.len, 0, &fault);
    if (!index)
        return err_set(err, EINVAL, "index.json:%d:%d: %s", fault.line, fault.column, fault.text);

    const json_t *manifests = json_object_get(index, "manifests");
    *out = NULL;
    for (size_t i = 0; i < json_array_size(manifests); i++) {
        const json_t *manifest = json_array_get(manifests, i);
        const char *tag = tag_of(manifest), *digest = layout_digest(manifest);
        if (!layout_fits_machine(manifest) || (image->tag && !(tag && text_is(tag, image->tag))))
            continue;
        if (!digest)
            return err_set(err, EINVAL, "index.json: manifests[%zu] has no sha256 digest", i);
        if (*out && !text_is(*out, digest))
            return refuse_choice(manifests, NULL, err);
        *out = arena_strdup(arena, digest);
    }
    return *out ? 0 : refuse_choice(manifests, image->tag, err);
}

static int ask_helper(const struct unpacking *u, const char *verb, const char *digest,
                      const char *dir, struct buf *output, struct err *err)
{
    struct errand errand = { "cordon-image", .writable = dir };
    vec_push(u->arena, &errand.arguments, verb);
    vec_push(u->arena, &errand.arguments, u->image->dir);
    vec_push(u->arena, &errand.arguments, digest);
    if (dir)
        vec_push(u->arena, &errand.arguments, dir);
    return errand_run(u->request, &errand, output, err);
}

static int make_dir(int parent, const char *name, struct err *err)
{
    mkdirat(parent, name, 0700);
    int dir = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return dir < 0 ? err_sys(err, "make the directory %s in the store", name) : dir;
}

static int begin_draft(const struct unpacking *u, struct err *err)
{
    errno = -tree_remove(u->store, DRAFT);
    return errno ? err_sys(err, "remove " DRAFT) : make_dir(u->store, DRAFT, err);
}

static int keep_draft(const struct unpacking *u, const char *name, struct err *err)
{
    return renameat(u->store, DRAFT, u->store, name) < 0 ? err_sys(err, "store %s", name) : 0;
}

/* Each layer gets a sandbox to itself, so that none can write under another's digest. */
static int fetch_layer(const struct unpacking *u, const char *digest, struct err *err)
{
    const char *name = arena_printf(u->arena, "layers/%s", digest);
    if (faccessat(u->store, name, F_OK, 0) == 0)
        return 0;
    AUTO_FD int draft = begin_draft(u, err);
    if (draft < 0 ||
        ask_helper(u, "unpack", digest, path_join(u->arena, u->store_path, DRAFT), NULL, err) < 0)
        return err_result(err);
    return keep_draft(u, name, err);
}

static int compose(const struct unpacking *u, const struct strings *layers, int draft,
                   struct err *err)
{
    AUTO_FD int root = make_dir(draft, "root", err);
    if (root < 0)
        return root;
    vec_each (digest, layers) {
        AUTO_FD int layer = make_dir(u->store, arena_printf(u->arena, "layers/%s", *digest), err);
        if (layer < 0 || tree_lay(layer, root, err) < 0)
            return err_wrap(err, "layer sha256:%s", *digest);
    }
    return 0;
}

static int build(const struct unpacking *u, const char *digest, struct err *err)
{
    AUTO_BUF struct buf words = { 0 };
    AUTO_FD int shelf = make_dir(u->store, "layers", err);
    if (shelf < 0 || ask_helper(u, "describe", digest, NULL, &words, err) < 0)
        return err_result(err);
    struct strings layers = { 0 };
    size_t at = 0;
    for (; at < words.len && layout_is_digest(words.data + at); at += LAYOUT_DIGEST_LEN + 1) {
        vec_push(u->arena, &layers, words.data + at);
        if (fetch_layer(u, words.data + at, err) < 0)
            return err_wrap(err, "layer sha256:%s", words.data + at);
    }

    AUTO_FD int draft = begin_draft(u, err);
    if (draft < 0 || compose(u, &layers, draft, err) < 0)
        return err_result(err);
    errno = -file_replace(draft, "env", 0600, buf_str(&words) + at, words.len - at);
    return errno ? err_sys(err, "store its variables") : keep_draft(u, digest, err);
}

static int unpack(struct unpacking *u, const char *digest, struct err *err)
{
    if (dir_create(u->store_path, 0700, err) < 0)
        return err_result(err);
    AUTO_FD int store = u->store = open(u->store_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (store < 0 || TEMP_FAILURE_RETRY(flock(store, LOCK_EX)) < 0)
        return err_sys(err, "lock %s", u->store_path);
    if (faccessat(store, digest, F_OK, 0) == 0)
        return 0;
    if (u->request->tells_tier && isatty(STDERR_FILENO))
        text_warn("unpacking %s, once", u->image->name);
    int result = build(u, digest, err);
    tree_remove(store, DRAFT);
    return result;
}

static int prepare_layout(struct arena *arena, const struct sandbox_request *request,
                          struct image_policy *image, struct err *err)
{
    const char *digest;
    if (choose_digest(arena, image, &digest, err) < 0)
        return err_result(err);
    struct unpacking u = { arena, request, image,
                           path_join(arena, request->policy->places.state, IMAGES_STORE), -1 };
    const char *stored = path_join(arena, u.store_path, digest);
    if (access(stored, F_OK) < 0 && unpack(&u, digest, err) < 0)
        return err_result(err);

    AUTO_BUF struct buf env = { 0 };
    errno = -file_read(AT_FDCWD, path_join(arena, stored, "env"), LAYOUT_JSON_BYTES_MAX, &env);
    if (errno)
        return err_sys(err, "read %s/env", stored);
    for (size_t at = 0; at < env.len; at += strlen(env.data + at) + 1)
        vec_push(arena, &image->env, arena_strdup(arena, env.data + at));
    image->root = path_join(arena, stored, "root");
    return 0;
}

static int prepare_dir(struct image_policy *image, struct err *err)
{
    AUTO_FD int dir = open(image->dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (dir < 0)
        return err_sys(err, "open it");
    if (faccessat(dir, "oci-layout", F_OK, 0) == 0)
        return err_set(err, EINVAL, "it is an OCI layout; name it as oci:%s", image->dir);
    image->root = image->dir;
    return 0;
}

int images_prepare(struct arena *arena, const struct sandbox_request *request,
                   struct image_policy *image, struct err *err)
{
    int result =
        image->is_layout ? prepare_layout(arena, request, image, err) : prepare_dir(image, err);
    return result < 0 ? err_wrap(err, "image %s", image->name) : 0;
}

bool images_has(const struct image_policy *image, const char *path)
{
    AUTO_FD int root = open(image->root, O_PATH | O_CLOEXEC);
    AUTO_FD int found = fd_open_resolve(root, path, O_PATH, RESOLVE_IN_ROOT);
    return found >= 0;
}
