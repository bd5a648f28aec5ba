"""A worker's loop, and the requests that a worker in any environment can answer."""

import faulthandler
import os
import socket
from contextlib import suppress
from pathlib import Path
from typing import TypeVar, cast

from bench.protocol import requests, wire
from bench.protocol.outcomes import Failure
from bench.protocol.recipes import HOME, Environment
from bench.protocol.steps import Steps
from bench.worker import describing
from bench.worker.errors import as_failure
from bench.worker.model.checks import run_check
from bench.worker.model.measuring import Fitter
from bench.worker.session import Session, Task

R = TypeVar("R")


def serve(descriptor: int, stages: int) -> None:
    faulthandler.enable()
    os.set_inheritable(descriptor, False)
    os.set_inheritable(stages, False)
    channel, server = socket.socket(fileno=descriptor), _Server(Session(stages))
    with suppress(wire.Closed):
        while True:
            wire.send(channel, server.reply_to(wire.receive_request(channel)))


class _Server:
    def __init__(self, session: Session) -> None:
        self._session, self._fitter, self._steps = session, Fitter(session), Steps()
        self._folder, self._pid = Path.cwd(), os.getpid()

    def reply_to(self, request: requests.Request[R]) -> requests.Reply:
        content = self._answer_or_fail(request)
        if isinstance(content, Failure) and content.status == "memory":
            return requests.Reply(content, spoilt=True)
        # No cell follows a model that is kept, so it may leave its helpers running.
        return requests.Reply(content, self._session.kept is None and self._session.is_spoilt())

    def _answer_or_fail(self, request: requests.Request[R], _: Environment = HOME) -> R | Failure:
        try:
            return cast(R, self._answer(request))
        except BaseException as error:
            return as_failure(error)
        finally:
            if os.getpid() != self._pid:  # a plugin forked, and this is its child
                os._exit(0)
            os.chdir(self._folder)

    def _answer(self, request: requests.Request[R]) -> object:
        session, fitter = self._session, self._fitter
        match request:
            case requests.DescribePlugin():
                return request.answered(describing.describe_plugin(session, request.plugin))
            case requests.CheckValues():
                return request.answered(describing.check_values(session, request))
            case requests.Measure():
                return request.answered(self._steps.measure(request.job, self._answer_or_fail))
            case requests.Fit():
                return request.answered(fitter.fit(request))
            case Task():
                return request.perform(session)
            case requests.RunCheck():
                return request.answered(run_check(session, request))
        # Not at the top, since it needs libraries that a regressor's own environment may lack.
        from bench.worker.serve_home import answer

        return answer(session, request)
