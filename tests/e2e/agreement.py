"""Trying many accesses in one real run, to hold them against what `cordon why` says."""
import shlex

REDIRECTIONS = {"read": "<", "write": ">>"}


def said(w, accesses):
    return [w.query("why", operation, path)["verdict"] == "allow" for operation, path in accesses]


def done(w, accesses, *flags):
    """Whether each (operation, path) works. A write counts if the host has it afterwards."""
    script = "".join(f"echo {f'write-{i}' if operation == 'write' else '-n'} "
                     f"{REDIRECTIONS[operation]} {shlex.quote(str(path))}; echo $?\n"
                     for i, (operation, path) in enumerate(accesses))
    result = w.cordon("run", *w.flags, *flags, "--", "/bin/bash", input=script)
    statuses = result.stdout.split()
    assert len(statuses) == len(accesses), result.stderr
    return [status == "0" if operation == "read"
            else w.path(path).is_file() and f"write-{i}\n" in w.read(path)
            for i, (status, (operation, path)) in enumerate(zip(statuses, accesses))]
