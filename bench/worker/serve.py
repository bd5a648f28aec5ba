"""A worker's loop: pickled requests in, lines of JSON out."""

import faulthandler
import functools
import gc
import os
import pickle
import pkgutil
from pathlib import Path

from bench.jobs import Record


def serve(requests_descriptor: int, replies_descriptor: int) -> None:
    faulthandler.enable()
    gc.disable()  # until the session starts: the imports below make no garbage
    from bench.measure.loading import failure_record
    from bench.measure.session import Session

    for descriptor in (requests_descriptor, replies_descriptor):
        os.set_inheritable(descriptor, False)
    requests, session = (
        os.fdopen(requests_descriptor, "rb"),
        Session(os.fdopen(replies_descriptor, "wb")),
    )
    find_handler = functools.cache(pkgutil.resolve_name)
    folder, pid = Path.cwd(), os.getpid()
    while requests.peek(1):
        name, arguments = pickle.load(requests)
        try:
            record: Record = find_handler(name)(session, *arguments)
        except BaseException as error:
            record = failure_record(error)
        if os.getpid() != pid:  # a plugin forked, and this is its child
            return
        os.chdir(folder)
        if record.get("status") == "memory" or session.is_spoilt():
            record["retire"] = True
        session.send(record)
