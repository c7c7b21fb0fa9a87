"""A system-call filter, as the classic BPF program that bubblewrap loads.

It closes what namespaces leave open: new user namespaces, memory that no process is charged
for, sockets outside the network namespace (vsock), and kernel interfaces that no environment
needs. Layout and constants are those of seccomp(2).
"""

import errno
import platform
import socket
import struct

from rlhub.errors import Unavailable

_MACHINES = ("x86_64", "aarch64")
_AUDIT_ARCH = (0xC000003E, 0xC00000B7)
_CLONE, _UNSHARE, _SOCKET, _MMAP = (56, 220), (272, 97), (41, 198), (9, 222)
# These answer "not implemented", so libraries fall back to what is allowed.
_ABSENT = {
    "add_key": (248, 217),
    "bpf": (321, 280),
    "clone3": (435, 435),  # its flags are behind a pointer, which a filter cannot read
    "io_uring_setup": (425, 425),
    "keyctl": (250, 219),
    "memfd_create": (319, 279),
    "memfd_secret": (447, 447),
    "msgget": (68, 186),
    "perf_event_open": (298, 241),
    "request_key": (249, 218),
    "semget": (64, 190),
    "shmget": (29, 194),
    "userfaultfd": (323, 282),
}
_AF_NETLINK = 16
_FAMILIES = (socket.AF_UNIX, socket.AF_INET, socket.AF_INET6, _AF_NETLINK)
_CLONE_NEWUSER = 0x10000000
_MAP_SHARED, _MAP_ANONYMOUS = 0x01, 0x20
_X32_CALL = 0x40000000

_LOAD, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06
_NUMBER, _ARCH, _FIRST_ARGUMENT, _FOURTH_ARGUMENT = 0, 4, 16, 40
_ALLOW, _ERRNO, _KILL = 0x7FFF0000, 0x00050000, 0x80000000


def compile_filter() -> bytes:
    if platform.machine() not in _MACHINES:
        raise Unavailable(f"The sandbox runs on {' and '.join(_MACHINES)} only.")
    column = _MACHINES.index(platform.machine())
    allow, absent = _op(_RETURN, _ALLOW), _op(_RETURN, _ERRNO | errno.ENOSYS)
    argument = _op(_LOAD, _FIRST_ARGUMENT)

    program = _op(_LOAD, _ARCH) + _op(_IF_EQUAL, _AUDIT_ARCH[column], skip_if_true=1)
    program += _op(_RETURN, _KILL) + _op(_LOAD, _NUMBER) + _when(_IF_ANY_BIT, _X32_CALL, absent)
    for numbers in _ABSENT.values():
        program += _when(_IF_EQUAL, numbers[column], absent)
    refuse = _op(_RETURN, _ERRNO | errno.EPERM)
    # Shared anonymous pages can be dropped from a process's resident size and still be held.
    not_both = _when(_IF_ANY_BIT, _MAP_SHARED, _when(_IF_ANY_BIT, _MAP_ANONYMOUS, refuse))
    program += _when(_IF_EQUAL, _MMAP[column], _op(_LOAD, _FOURTH_ARGUMENT) + not_both + allow)
    no_new_user = _when(_IF_ANY_BIT, _CLONE_NEWUSER, refuse)
    for numbers in (_CLONE, _UNSHARE):
        program += _when(_IF_EQUAL, numbers[column], argument + no_new_user + allow)
    known_family = b"".join(_when(_IF_EQUAL, family, allow) for family in _FAMILIES)
    no_family = _op(_RETURN, _ERRNO | errno.EAFNOSUPPORT)
    return program + _when(_IF_EQUAL, _SOCKET[column], argument + known_family + no_family) + allow


def _op(code: int, value: int, *, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("HBBI", code, skip_if_true, skip_if_false, value)


def _when(test: int, value: int, body: bytes) -> bytes:
    return _op(test, value, skip_if_false=len(body) // 8) + body
