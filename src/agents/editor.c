#include "agents/editor.h"

#include "agents/config.h"
#include "base/mem.h"
#include "edit/cut.h"
#include "edit/splice.h"
#include "record/json.h"

#include <errno.h>
#include <limits.h>

int editor_load(struct editor *e, struct err *err)
{
    document_free(&e->document);
    return document_parse(e->path, e->bytes, NULL, &e->document, err);
}

static int replace_text(struct editor *e, const struct buf *text, struct err *err)
{
    buf_truncate(e->bytes, 0);
    document_encode(e->document.encoding, text, e->bytes);
    return editor_load(e, err);
}

json_t *editor_get(const struct editor *e, const char *key)
{
    return config_get(e->document.root, key);
}

static void tell(struct editor *e, const char *verb, const char *key, const char *value)
{
    if (e->changes)
        vec_push(e->arena, e->changes, arena_printf(e->arena, "%s: %s %s", verb, key, value));
}

int editor_put(struct editor *e, const char *key, json_t *value, bool append, struct err *err)
{
    AUTO_MEM char *json = json_dumps(value, JSON_ENCODE_ANY);
    AUTO_BUF struct buf text = { 0 };
    json_decref(value);
    if (!json)
        return err_set(err, EINVAL, "cordon's path is not UTF-8, so JSON cannot hold it");
    if (!splice_value(&e->document, key, json, append, &text))
        return err_set(err, EINVAL, "%s: %s has the wrong type; correct it first", e->path, key);
    tell(e, append ? "added" : "set", key, json);
    return replace_text(e, &text, err);
}

int editor_set(struct editor *e, const char *key, json_t *value, struct err *err)
{
    AUTO_JSON json_t *held = value;
    return json_equal(editor_get(e, key), held) ? 0
                                                : editor_put(e, key, json_incref(held), false, err);
}

/* A document holds every number as a real, which would show as 10.0. Returns a new reference. */
static json_t *with_integers(const json_t *value)
{
    double number = json_real_value(value);
    if (json_is_real(value) && number >= 0 && number <= INT_MAX && number == (int)number)
        return json_integer((int)number);
    json_t *copy = json_deep_copy(value), *member;
    const char *name;
    json_object_foreach (copy, name, member)
        json_object_set_new(copy, name, with_integers(member));
    for (size_t i = 0; i < json_array_size(copy); i++)
        json_array_set_new(copy, i, with_integers(json_array_get(copy, i)));
    return copy;
}

int editor_cut(struct editor *e, const char *path, const char *key, const json_t *value,
               struct err *err)
{
    AUTO_JSON json_t *shown = with_integers(value);
    AUTO_MEM char *json = json_dumps(shown, JSON_ENCODE_ANY);
    AUTO_BUF struct buf text = { 0 };
    if (!cut_value(&e->document, path, &text))
        return err_set(err, EINVAL, "%s: cannot find %s in the text", e->path, path);
    tell(e, "removed", key, json);
    return replace_text(e, &text, err);
}

int editor_set_entries(struct editor *e, const char *key, bool (*is_own)(const char *entry),
                       const struct strings *wanted, struct err *err)
{
    for (size_t i = json_array_size(editor_get(e, key)); i-- > 0;) {
        const json_t *entry = json_array_get(editor_get(e, key), i);
        const char *text = json_is_string(entry) ? json_string_value(entry) : "";
        if (is_own(text) && !strings_have(wanted, text) &&
            editor_cut(e, arena_printf(e->arena, "%s.%zu", key, i), key, entry, err) < 0)
            return err_result(err);
    }
    vec_each (text, wanted)
        if (!config_has(editor_get(e, key), *text) &&
            editor_put(e, key, json_string(*text), true, err) < 0)
            return err_result(err);
    return 0;
}
