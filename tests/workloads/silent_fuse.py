"""silent_fuse.py MOUNT FILE OPERATION [COMMAND...]: runs FILE, or else COMMAND, and answers nobody else's OPERATION.

Every name in the FUSE mount is a file of its own, with FILE's bytes.
Run it under `unshare -m`. Its end breaks the connection, which frees whoever is still waiting.
Each request that it ignores adds a line to MOUNT.ignored.
"""

import ctypes
import errno
import os
import stat
import struct
import sys
import zlib
from pathlib import Path

LOOKUP, FORGET, GETATTR, OPEN, READ, RELEASE, FLUSH, INIT, INTERRUPT, BATCH_FORGET = 1, 2, 3, 14, 15, 18, 25, 26, 36, 42
IGNORED = {"any": {LOOKUP, GETATTR, OPEN, READ, FLUSH}, "read": {READ}, "close": {FLUSH}}
ROOT_NODE = 1
KEEP_CACHE = 2
REQUEST = struct.Struct("IIQQIIII")
PROTOCOL = (7, 22)
PAGE_BYTES = 4096


def attributes(node, content):
    mode = (stat.S_IFDIR if node == ROOT_NODE else stat.S_IFREG) | 0o755
    return struct.pack("6Q10I", node, len(content), 0, 0, 0, 0, 0, 0, 0, mode, 1, 0, 0, 0, PAGE_BYTES, 0)


def answer(operation, node, body, content, open_flags):
    """Nothing may be cached or read ahead, so that each use of the file is a request."""
    if operation == INIT:
        return struct.pack("4I2HI", *PROTOCOL, 0, 0, 0, 0, PAGE_BYTES)
    if operation == LOOKUP:
        found = ROOT_NODE + 1 + zlib.crc32(body)
        return struct.pack("4Q2I", found, 0, 0, 0, 0, 0) + attributes(found, content)
    if operation == GETATTR:
        return struct.pack("Q2I", 0, 0, 0) + attributes(node, content)
    if operation == OPEN:
        return struct.pack("Q2I", 0, open_flags, 0)
    if operation == READ:
        _, offset, size = struct.unpack_from("QQI", body)
        return content[offset:offset + size]
    return b"" if operation in (RELEASE, FLUSH) else None


def main(mount, program, ignored, *command):
    content = Path(program).read_bytes()
    device = os.open("/dev/fuse", os.O_RDWR)
    options = f"fd={device},rootmode={stat.S_IFDIR:o},user_id=0,group_id=0,allow_other"
    if ctypes.CDLL(None, use_errno=True).mount(b"silent", mount.encode(), b"fuse", 0, options.encode()):
        sys.exit(f"cannot mount: {os.strerror(ctypes.get_errno())}")

    child = os.fork()
    if child == 0:
        os.close(device)
        print(os.getpid(), flush=True)
        os.execv(command[0] if command else f"{mount}/{Path(program).name}", command or [program])

    # An open would drop the pages that FILE is running from, and an ignored read of one would then hold up FILE too.
    open_flags = KEEP_CACHE if ignored == "read" and not command else 0
    while True:
        request = os.read(device, 1 << 17)
        _, operation, unique, node, _, _, asker, _ = REQUEST.unpack_from(request)
        if operation in IGNORED[ignored] and asker != child:
            with open(f"{mount}.ignored", "a") as log:
                print(operation, asker, file=log)
        elif operation not in (FORGET, BATCH_FORGET, INTERRUPT):
            body = answer(operation, node, request[REQUEST.size:], content, open_flags)
            error = -errno.ENOSYS if body is None else 0
            os.write(device, struct.pack("IiQ", 16 + len(body or b""), error, unique) + (body or b""))


if __name__ == "__main__":
    main(*sys.argv[1:])
