/* metadata: the 9P requests about a file's status and its extended attributes. */
#pragma once

#include "vm/fids.h"

int on_getattr(struct server *s);
int on_setattr(struct server *s);
int on_statfs(struct server *s);
int on_xattr_walk(struct server *s);
int on_xattr_create(struct server *s);

ssize_t xattr_read(const struct xattr *xattr, void *out, size_t count, uint64_t offset);
ssize_t xattr_write(struct xattr *xattr, const void *bytes, size_t count, uint64_t offset);
/* The protocol has no removal, but this way to ask for one. */
int xattr_set(int node, const struct xattr *xattr);
