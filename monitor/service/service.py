"""The process around one monitor or several: its listeners and its threads, started and taken down in order."""

import logging
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from typing import get_args

from threadpoolctl import threadpool_limits

from monitor.metrics import Joined
from monitor.service.monitor import Monitor
from monitor.service.pipeline import Connect, Role
from monitor.service.together import shared_listeners
from monitor.settings import Settings
from monitor.web.api import api_app
from monitor.web.probes import probes_app
from monitor.web.server import serving

log = logging.getLogger(__name__)


class Service:
    """Runs inside a `with` block.

    A single monitor that fails sets `stopping`, and leaving the block raises the cause. A sidecar, or one of several
    monitors, is started again instead.
    """

    def __init__(self, settings: Sequence[Settings], connect: Connect, role: Role | None = None) -> None:
        self.stopping, roles = threading.Event(), [role] if role else get_args(Role)
        self._metrics, self._api = shared_listeners(settings)
        self._is_sidecar = any(one.sidecar for one in settings)
        persists = self._is_sidecar or len(settings) > 1
        self.monitors = [Monitor(one, connect, roles, self.stopping, persists=persists) for one in settings]
        self.pipeline = self.monitors[0].pipeline
        self.collector = Joined(lambda: [registry for one in self.monitors for registry in one.registries()])
        self._runners = [runner for one in self.monitors for runner in one.runners]

    def __enter__(self) -> "Service":
        with ExitStack() as stack:
            stack.enter_context(threadpool_limits(1))  # pools size themselves by the host's cores, not the container's
            problems = {one.name: one.problems for one in self.monitors}
            probes = probes_app(self.collector, problems, is_sidecar=self._is_sidecar)
            self.metrics_address = stack.enter_context(serving(probes, self._metrics.listen, "metrics.listen"))
            for monitor in self.monitors:
                for runner in monitor.runners:
                    stack.callback(runner.close)
                    if not monitor.persists:  # so that a mistake in the settings is an error at start
                        runner.open()
            api = api_app(self._api, [one.served for one in self.monitors])
            self.api_address = stack.enter_context(serving(api, self._api.listen, "api.listen"))
            stack.callback(self._stop)
            for runner in self._runners:
                runner.start()
            self._stack = stack.pop_all()
        log.info("Metrics at http://%s/metrics, API at http://%s/", self.metrics_address, self.api_address)
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()
        for runner in self._runners:
            if runner.fatal:
                raise runner.fatal

    def _stop(self) -> None:
        self.stopping.set()
        for runner in self._runners:
            runner.join()
