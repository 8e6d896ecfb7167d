"""The life of a worker: its parts on their threads, from the first check to a clean stop."""

import logging
import sys
import threading
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from streamfim.config.options import build
from streamfim.config.settings import SERVICE_DEFAULTS, HttpSettings, ServiceSettings, StoreSettings
from streamfim.core.errors import InputError, NoSnapshotError, StreamfimError, UnavailableError
from streamfim.query.client import Client
from streamfim.runtime.clock import Clock
from streamfim.runtime.context import Context
from streamfim.runtime.metrics import Metrics
from streamfim.runtime.sweeper import exempt_libraries
from streamfim.store import open_store
from streamfim.store.stream import Stream
from streamfim.web.server import serving
from streamfim.worker.heartbeat import HeartbeatSender

if TYPE_CHECKING:
    from streamfim.worker.components import Components

log = logging.getLogger(__name__)


class Worker:
    """`raw` holds settings by name, as a user would write them. Those of a shop are the defaults."""

    def __init__(self, raw: Mapping[str, Any], clock: Clock | None = None) -> None:
        self._raw = raw = SERVICE_DEFAULTS | {name: value for name, value in raw.items() if value is not None}
        self._place = build(StoreSettings, raw)
        settings = build(ServiceSettings, raw)
        writes = bool({"ingest", "mine"} & set(settings.role))
        stream = Stream(open_store(self._place.store, create=writes), self._place.stream)
        self.context = context = Context(stream, settings, Metrics(stream.name), clock or Clock())
        context.metrics("ready").set_function(lambda: not context.health.not_ready())
        self.url: str | None = None
        self.crew: Components | None = None
        self._failure: BaseException | None = None
        self._threads: list[threading.Thread] = []
        if writes:
            from streamfim.worker import components as crew  # a worker that only serves needs no Numba

            self.crew = crew.Components(raw, context)

    def stop(self) -> None:
        """The commit in hand is finished. Safe to call from any thread, and from a signal handler."""
        self.context.stopping.set()

    def run(self) -> None:
        """Blocks until stopped, or with --until-end until everything is published. Raises StreamfimError."""
        context = self.context
        health = self.context.health
        sys.setswitchinterval(0.0002)  # so that a refresh does not keep requests and commits waiting
        health.starting(HeartbeatSender.component)
        with Client(self._place.store, self._place.stream) as client:
            readers = client if "serve" in context.settings.role else None
            listen = build(HttpSettings, self._raw)
            with serving(listen, readers, context.metrics.registry, health.not_alive, health.not_ready) as self.url:
                log.info("%s at %s", "The dashboard and the API are" if readers else "Metrics are", self.url)
                try:
                    self._work(self.crew) if self.crew else context.keep_running(
                        HeartbeatSender.component, self._watch_store
                    )
                finally:
                    context.stream.store.close()

    def _watch_store(self) -> None:
        context = self.context
        while not context.stopping.is_set() and not context.settings.until_end:
            try:
                context.stream.store.get(context.stream.keys.manifest, ["generation"])
            except NoSnapshotError as error:
                raise UnavailableError(str(error)) from None
            context.health.mark_healthy(HeartbeatSender.component)
            context.stopping.wait(1)

    def _work(self, crew: "Components") -> None:
        context = self.context
        heartbeat = HeartbeatSender(crew.agreed, self.context)
        is_complete = True

        def begin() -> None:
            for warning in context.stream.store.check():
                log.warning("%s.", warning)
            if crew.miner:
                crew.miner.check_retention(context.stream.open())
            heartbeat.join()

        try:
            context.keep_running(HeartbeatSender.component, begin)
            for component in (*crew.ingesters, *filter(None, [crew.miner])):
                context.health.starting(component.component)
            self._start(heartbeat.component, heartbeat.run)
            crew.warm_up()
            exempt_libraries()
            ingesting = [self._start(ingester.component, ingester.run) for ingester in crew.ingesters]
            for sink in crew.sinks:
                self._start(sink.component, sink.run)
            mining = [self._start(crew.miner.component, crew.miner.run)] if crew.miner else []
            if context.settings.until_end:
                is_complete = self._finish(crew, ingesting, mining)
            else:
                while not context.stopping.wait(0.5):
                    pass
        finally:
            self.stop()
            for thread in self._threads:
                thread.join()
            heartbeat.leave()
        if self._failure:
            raise self._failure
        if not is_complete:
            raise StreamfimError("stopped before the end was published; run this again to go on from here")

    def _finish(self, crew: "Components", ingesting: list[threading.Thread], mining: list[threading.Thread]) -> bool:
        """False if the worker was stopped first."""
        context = self.context
        outcomes = self.context.outcomes
        for thread in ingesting:
            thread.join()
        if context.stopping.is_set():
            return False
        if outcomes["rejected"] and not outcomes["accepted"] and not context.settings.skip_rejected:
            raise InputError(
                f"all {outcomes['rejected']:,} events that were read are rejected; `streamfim rejected` says why. "
                "Mend the field flags and give --retry-rejected to read them again"
            )
        context.ingested.set()
        for thread in mining:
            thread.join()
        for sink in crew.sinks:
            sink.drain()
        return not context.stopping.is_set()

    def _start(self, component: str, work: Callable[[], None]) -> threading.Thread:
        def run() -> None:
            try:
                self.context.keep_running(component, work)
                self.context.health.finished(component)
            except BaseException as error:
                self._failure = self._failure or error
                self.stop()

        self._threads.append(threading.Thread(target=run, name=component, daemon=True))
        self._threads[-1].start()
        return self._threads[-1]
