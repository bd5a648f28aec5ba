"""A worker's loop, and the requests that a worker in any environment can answer."""

import faulthandler
import os
import socket
from pathlib import Path
from typing import Any

from bench.protocol import requests, wire
from bench.protocol.outcomes import Failure
from bench.worker import describing
from bench.worker.errors import as_failure
from bench.worker.model.checks import run_check
from bench.worker.model.measuring import Fitter
from bench.worker.session import Session


def serve(descriptor: int) -> None:
    faulthandler.enable()
    os.set_inheritable(descriptor, False)
    channel, folder, pid = socket.socket(fileno=descriptor), Path.cwd(), os.getpid()
    session = Session(channel)
    fitter = Fitter(session)
    while True:
        try:
            content = _answer(session, fitter, wire.receive_request(channel))
        except wire.Closed:
            return
        except BaseException as error:
            content = as_failure(error)
        if os.getpid() != pid:  # a plugin forked, and this is its child
            return
        os.chdir(folder)
        out_of_memory = isinstance(content, Failure) and content.status == "memory"
        # No cell follows a model that is kept, so it may leave its helpers running.
        spoilt = out_of_memory or (not fitter.keeps_a_model and session.is_spoilt())
        wire.send(channel, requests.Reply(content, spoilt))
        del content  # or its arrays would lie in the next cell's memory


def _answer(session: Session, fitter: Fitter, request: requests.Request[Any]) -> object:
    match request:
        case requests.DescribePlugin():
            return request.answered(describing.describe_plugin(session, request.plugin))
        case requests.CheckValues():
            return request.answered(describing.check_values(session, request))
        case requests.Fit():
            return request.answered(fitter.fit(request))
        case requests.HasModel():
            return request.answered(fitter.keeps_a_model)
        case requests.Predict():
            return request.answered(fitter.predict(request))
        case requests.SendRegressor():
            return request.answered(fitter.pickled_regressor())
        case requests.RunCheck():
            return request.answered(run_check(session, request))
    # Not at the top, since it needs libraries that a regressor's own environment may lack.
    from bench.worker.serve_home import answer

    return answer(session, request)
