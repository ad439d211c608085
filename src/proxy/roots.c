#include "proxy/roots.h"

#include "base/mem.h"
#include "wire/pem.h"

#include <openssl/x509.h>
#include <string.h>

struct root {
    const unsigned char *der;
    size_t len;
    X509 *cert; /* once parsed */
};

struct roots VEC(struct root);

/* Adds the roots of that name to the store, and returns one. */
static X509 *load_named(X509_LOOKUP *lookup, const X509_NAME *name)
{
    const struct roots *roots = X509_LOOKUP_get_method_data(lookup);
    const unsigned char *wanted;
    size_t wanted_len;
    X509 *found = NULL;
    if (!X509_NAME_get0_der(name, &wanted, &wanted_len))
        return NULL;
    vec_each (root, roots) {
        const unsigned char *at = root->der;
        if (!root->cert && memmem(root->der, root->len, wanted, wanted_len))
            root->cert = d2i_X509(NULL, &at, (long)root->len);
        if (root->cert && X509_NAME_cmp(X509_get_subject_name(root->cert), name) == 0 &&
            X509_STORE_add_cert(X509_LOOKUP_get_store(lookup), root->cert))
            found = root->cert;
    }
    return found;
}

static int find_by_subject(X509_LOOKUP *lookup, X509_LOOKUP_TYPE type, const X509_NAME *name,
                           X509_OBJECT *out)
{
    X509 *found = type == X509_LU_X509 ? load_named(lookup, name) : NULL;
    if (!found || !X509_OBJECT_set1_X509(out, found))
        return 0;
    X509_free(found); /* the caller takes a reference of its own */
    return 1;
}

void roots_install(struct arena *arena, const char *pem, X509_STORE *store)
{
    struct roots *roots = arena_new(arena, struct roots);
    for (AUTO_BUF struct buf der = { 0 }; pem_next_certificate(&pem, &der);)
        vec_push(arena, roots,
                 { memcpy(arena_alloc(arena, der.len), der.data, der.len), der.len, NULL });

    X509_LOOKUP_METHOD *method = X509_LOOKUP_meth_new("cordon");
    X509_LOOKUP *lookup = method && X509_LOOKUP_meth_set_get_by_subject(method, find_by_subject)
                              ? X509_STORE_add_lookup(store, method)
                              : NULL;
    if (!lookup)
        mem_exhausted();
    X509_LOOKUP_set_method_data(lookup, roots);
}
