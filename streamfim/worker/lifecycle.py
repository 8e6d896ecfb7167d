"""The life of a worker: its parts on their threads, from the first check to a clean stop."""

import logging
import sys
import threading
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from streamfim.config.options import build
from streamfim.config.settings import SHOP, Place, Service, Serving
from streamfim.core.errors import InputError, NoSnapshotError, StreamfimError, UnavailableError
from streamfim.query.client import Client
from streamfim.runtime.context import Context
from streamfim.runtime.metrics import Metrics
from streamfim.runtime.sweeper import exempt_libraries
from streamfim.store import open_store
from streamfim.store.stream import Stream
from streamfim.web.server import serving
from streamfim.worker.heartbeat import RollCall

if TYPE_CHECKING:
    from streamfim.worker.components import Crew

log = logging.getLogger(__name__)


class Worker:
    """`raw` holds settings by name, as a user would write them. Those of a shop are the defaults."""

    def __init__(self, raw: Mapping[str, Any]) -> None:
        self._raw = raw = SHOP | {name: value for name, value in raw.items() if value is not None}
        self._place, settings = build(Place, raw), build(Service, raw)
        writes = bool({"ingest", "mine"} & set(settings.role))
        stream = Stream(open_store(self._place.store, create=writes), self._place.stream)
        self.context = context = Context(stream, settings, Metrics(stream.name))
        context.metrics("ready").set_function(lambda: not context.health.not_ready())
        self.url: str | None = None
        self.crew: Crew | None = None
        self._failure: BaseException | None = None
        self._threads: list[threading.Thread] = []
        if writes:
            from streamfim.worker import components as crew  # a worker that only serves needs no Numba

            self.crew = crew.Crew(raw, context)

    def stop(self) -> None:
        """The commit in hand is finished. Safe to call from any thread, and from a signal handler."""
        self.context.stopping.set()

    def run(self) -> None:
        """Blocks until stopped, or with --until-end until everything is published. Raises StreamfimError."""
        context, health = self.context, self.context.health
        sys.setswitchinterval(0.0002)  # so that a refresh does not keep requests and commits waiting
        health.starting(RollCall.part)
        with Client(self._place.store, self._place.stream) as client:
            readers = client if "serve" in context.settings.role else None
            listen = build(Serving, self._raw)
            with serving(listen, readers, context.metrics.registry, health.not_alive, health.not_ready) as self.url:
                log.info("%s at %s", "The dashboard and the API are" if readers else "Metrics are", self.url)
                try:
                    self._work(self.crew) if self.crew else context.keep_running(RollCall.part, self._watch_store)
                finally:
                    context.stream.store.close()

    def _watch_store(self) -> None:
        context = self.context
        while not context.stopping.is_set() and not context.settings.until_end:
            try:
                context.stream.store.get(context.stream.keys.manifest, ["generation"])
            except NoSnapshotError as error:
                raise UnavailableError(str(error)) from None
            context.health.well(RollCall.part)
            context.stopping.wait(1)

    def _work(self, crew: "Crew") -> None:
        context, roll_call, is_complete = self.context, RollCall(crew.agreed, self.context), True

        def begin() -> None:
            for warning in context.stream.store.check():
                log.warning("%s.", warning)
            if crew.miner:
                crew.miner.check_retention(context.stream.open())
            roll_call.join()

        try:
            context.keep_running(RollCall.part, begin)
            for part in (*crew.ingesters, *filter(None, [crew.miner])):
                context.health.starting(part.part)
            self._start(roll_call.part, roll_call.run)
            crew.warm_up()
            exempt_libraries()
            ingesting = [self._start(ingester.part, ingester.run) for ingester in crew.ingesters]
            for courier in crew.couriers:
                self._start(courier.part, courier.run)
            mining = [self._start(crew.miner.part, crew.miner.run)] if crew.miner else []
            if context.settings.until_end:
                is_complete = self._finish(crew, ingesting, mining)
            else:
                while not context.stopping.wait(0.5):
                    pass
        finally:
            self.stop()
            for thread in self._threads:
                thread.join()
            roll_call.leave()
        if self._failure:
            raise self._failure
        if not is_complete:
            raise StreamfimError("stopped before the end was published; run this again to go on from here")

    def _finish(self, crew: "Crew", ingesting: list[threading.Thread], mining: list[threading.Thread]) -> bool:
        """False if the worker was stopped first."""
        context, outcomes = self.context, self.context.outcomes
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
        for courier in crew.couriers:
            courier.drain()
        return not context.stopping.is_set()

    def _start(self, part: str, work: Callable[[], None]) -> threading.Thread:
        def run() -> None:
            try:
                self.context.keep_running(part, work)
                self.context.health.finished(part)
            except BaseException as error:
                self._failure = self._failure or error
                self.stop()

        self._threads.append(threading.Thread(target=run, name=part, daemon=True))
        self._threads[-1].start()
        return self._threads[-1]
