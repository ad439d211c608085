"""Makes the tests' world a container, with the capabilities and refusals of Docker's default."""
import errno
import json
import os
import subprocess

import namespaces

CAPABILITIES = ["CAP_" + name for name in (
    "CHOWN DAC_OVERRIDE FSETID FOWNER MKNOD NET_RAW SETGID SETUID SETFCAP SETPCAP "
    "NET_BIND_SERVICE SYS_CHROOT KILL AUDIT_WRITE").split()]
REFUSED = ("acct add_key bpf clock_settime delete_module finit_module fsconfig fsmount fsopen "
           "fspick init_module io_uring_enter io_uring_register io_uring_setup kcmp kexec_load "
           "keyctl mount mount_setattr move_mount open_by_handle_at open_tree perf_event_open "
           "pidfd_getfd pivot_root quotactl reboot request_key setns swapoff swapon syslog umount2 "
           "unshare userfaultfd").split()
NEW_NAMESPACES = [1 << 17, *(1 << bit for bit in range(25, 31))]


def refusal(names, error, **more):
    return {"names": names, "action": "SCMP_ACT_ERRNO", "errnoRet": error, **more}


def configuration(root, argv, user):
    held = [] if user else CAPABILITIES
    return {
        "ociVersion": "1.0.2",
        "root": {"path": str(root), "readonly": True},
        "process": {
            "args": argv, "cwd": os.getcwd(), "user": {"uid": user, "gid": user},
            "env": [f"{name}={value}" for name, value in os.environ.items()],
            "capabilities": {"bounding": CAPABILITIES, "effective": held, "permitted": held}},
        "mounts": [
            {"destination": "/proc", "type": "proc", "source": "proc"},
            {"destination": "/dev", "type": "tmpfs", "source": "tmpfs", "options": ["mode=755"]},
            {"destination": "/dev/pts", "type": "devpts", "source": "devpts",
             "options": ["newinstance", "ptmxmode=0666"]},
            {"destination": "/dev/shm", "type": "tmpfs", "source": "shm"},
            {"destination": "/run", "type": "tmpfs", "source": "tmpfs", "options": ["mode=755"]},
            {"destination": "/sys", "type": "sysfs", "source": "sysfs", "options": ["ro"]}],
        "linux": {
            # The network namespace is the world's own.
            "namespaces": [{"type": kind} for kind in ("pid", "ipc", "uts", "mount")],
            "maskedPaths": ["/proc/acpi", "/proc/kcore", "/proc/keys", "/proc/timer_list"],
            "readonlyPaths": ["/proc/bus", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"],
            "seccomp": {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [
                refusal(REFUSED, errno.EPERM), refusal(["clone3"], errno.ENOSYS),
                *(refusal(["clone"], errno.EPERM, args=[
                    {"index": 0, "value": bit, "valueTwo": bit, "op": "SCMP_CMP_MASKED_EQ"}])
                  for bit in NEW_NAMESPACES)]}}}


def run(scratch, argv, user):
    # As Docker does, and in the world's own network namespace.
    with open("/proc/sys/net/ipv4/ip_unprivileged_port_start", "w") as first_port:
        first_port.write("0")
    subprocess.run(["chown", "-R", f"{user}:{user}", "/etc", *namespaces.SCRATCH_DIRS], check=True)
    root = scratch / "root"
    root.mkdir()
    namespaces.bind("/", root)
    # crun refuses a host that mixes both kinds of cgroup, and needs none here.
    namespaces.mount("none", "/sys/fs/cgroup", "cgroup2")
    os.environ["CORDON_TEST_CONTAINER"] = "1"
    (scratch / "config.json").write_text(json.dumps(configuration(root, argv, user)))
    return subprocess.run(["crun", "--cgroup-manager=disabled", "--root", scratch / "crun", "run",
                           "--bundle", scratch, scratch.name]).returncode
