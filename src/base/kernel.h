/* kernel: parts of Linux's interface that are newer than the headers we may be built with. */
#pragma once

#include <fcntl.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

/* Since Linux 5.1 a new call has one number on every architecture. */
enum {
    NR_FCHMODAT2 = 452,
    NR_STATMOUNT = 457,
    NR_LISTMOUNT = 458,
    NR_SETXATTRAT = 463,
    NR_REMOVEXATTRAT = 466,
    NR_OPEN_TREE_ATTR = 467,
    NR_FILE_SETATTR = 469,
    NR_LAST_KNOWN = 469,
};

#ifndef SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
#define SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV (1UL << 5)
#endif
#ifndef SECCOMP_IOCTL_NOTIF_SET_FLAGS
#define SECCOMP_IOCTL_NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP (1UL << 0)
#endif

/* The kernel's own "restart this call after the signal handler, or fail with EINTR". */
enum {
    KERNEL_ERESTARTSYS = 512
};
