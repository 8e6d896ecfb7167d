"""The life of a worker: it checks the store, starts each component on a thread, and stops them all together."""

import logging
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from streamfim.config.fields import Fields
from streamfim.config.options import build
from streamfim.config.settings import (
    SERVICE_DEFAULTS,
    HttpSettings,
    KafkaSettings,
    SchemaSettings,
    ServiceSettings,
    StoreSettings,
)
from streamfim.core.errors import InputError, NoSnapshotError, StreamfimError, UnavailableError
from streamfim.formats.state import Stop
from streamfim.query.client import Client
from streamfim.runtime.clock import Clock
from streamfim.runtime.context import Context
from streamfim.runtime.interpreter import freeze_loaded_objects, switch_threads_often
from streamfim.runtime.metrics import Metrics
from streamfim.store import open_store
from streamfim.store.stream import Stream
from streamfim.web.listener import Listener, listening
from streamfim.web.probes import Vitals
from streamfim.web.server import serving
from streamfim.worker.heartbeat import HeartbeatSender
from streamfim.worker.http_process import HttpProcess
from streamfim.worker.masking import SecretMask
from streamfim.worker.status_metrics import StatusMetrics

if TYPE_CHECKING:
    from streamfim.worker.components import Component, Components

log = logging.getLogger(__name__)

_STORE_CHECK_S = 1.0


class Worker:
    """One `streamfim run`, in any of the roles ingest, mine and serve.

    `raw` holds settings by name, as a user would write them; SERVICE_DEFAULTS fills in the rest. A wrong setting
    raises InputError. A test can pass a `clock` of its own.
    """

    def __init__(self, raw: Mapping[str, Any], clock: Clock | None = None) -> None:
        given = {name: value for name, value in raw.items() if value is not None}
        self._raw = SERVICE_DEFAULTS | given
        store_settings = build(StoreSettings, self._raw)
        settings = build(ServiceSettings, self._raw)
        writes = "ingest" in settings.role or "mine" in settings.role
        store = open_store(store_settings.store, create=writes)
        stream = Stream(store, store_settings.stream)
        fields = build(Fields, self._raw)
        self.context = Context(stream, settings, Metrics(stream.name), clock or Clock(), fields, store_settings)
        health = self.context.health
        self.context.metrics("ready").set_function(lambda: not health.reasons_not_ready())
        self.url: str | None = None  # where it serves HTTP, once it does
        self._components: Components | None = None
        self._threads: dict[Component, threading.Thread] = {}
        self._first_failure: BaseException | None = None
        if writes:
            from streamfim.worker import components  # a worker that only serves needs no Numba

            self._components = components.Components(self._raw, self.context)

    def run(self) -> None:
        """Serve HTTP and run the components until `stop`, or with --until-end until everything is published.

        Outages are waited out. Any other failure of a component stops the rest, and is then raised.
        """
        context = self.context
        switch_threads_often()
        context.health.mark_starting(HeartbeatSender.component)
        http = build(HttpSettings, self._raw)
        has_api = "serve" in context.settings.role
        with listening(http, has_api) as listener:
            self.url = listener.url
            with self._serving(listener, has_api, http.token):
                log.info("%s at %s", "The dashboard and the API are" if has_api else "Metrics are", self.url)
                try:
                    with StatusMetrics(context).watching():
                        if self._components:
                            self._run_components(self._components, self._secret_mask(http))
                        else:
                            freeze_loaded_objects()
                            context.keep_running(HeartbeatSender.component, self._watch_store)
                finally:
                    context.stream.store.close()

    def stop(self) -> None:
        """Ask `run` to finish the commit in hand and return. Does not block, and may be called from any thread."""
        self.context.stopping.set()

    @contextmanager
    def _serving(self, listener: Listener, has_api: bool, token: str | None) -> Iterator[None]:
        """Serve from a process of its own, if the API would otherwise compete with the components for good."""
        context = self.context
        store = context.store_settings
        vitals = Vitals(context.metrics.registry, context.health.reasons_not_alive, context.health.reasons_not_ready)
        if has_api and self._components and not context.settings.until_end:
            http_process = HttpProcess(listener, vitals.answer, store, token)
            context.metrics.add_http_process(http_process.pid)
            with http_process.running(on_failure=self._fail):
                yield
        else:
            with (
                Client(store.store, store.stream) as client,
                serving(listener, vitals.answer, client if has_api else None, token),
            ):
                yield

    def _fail(self, error: BaseException) -> None:
        """Stop the worker, whose `run` then raises the first error."""
        self._first_failure = self._first_failure or error
        self.stop()

    def _watch_store(self) -> None:
        """Keep /readyz true to the store's state, in a worker that only serves and so sends no heartbeat."""
        context = self.context
        while not context.stopping.is_set() and not context.settings.until_end:
            try:
                context.stream.store.get(context.stream.keys.manifest, ["generation"])
            except NoSnapshotError as error:
                raise UnavailableError(str(error)) from None
            context.health.mark_healthy(HeartbeatSender.component)
            context.stopping.wait(_STORE_CHECK_S)

    def _secret_mask(self, http: HttpSettings) -> SecretMask:
        settings = self.context.settings
        schemas = build(SchemaSettings, self._raw)
        options = [
            *build(KafkaSettings, self._raw).kafka_option,
            *schemas.schema_registry_option,
            *self.context.fields.decoder_option,
            ("token", http.token or ""),
        ]
        store = self.context.store_settings.store
        addresses = [store, *settings.source, *settings.publish, schemas.schema_registry or ""]
        return SecretMask([*addresses, *(f"{name}={value}" for name, value in options)])

    def _run_components(self, components: "Components", mask: SecretMask) -> None:
        heartbeat = HeartbeatSender(components.shared_settings, mask, self.context)
        has_finished = False
        try:
            self.context.keep_running(heartbeat.component, lambda: self._join_stream(components, heartbeat))
            self._start_all(components, heartbeat)
            if self.context.settings.until_end:
                has_finished = self._wait_until_published(components)
            else:
                self._wait_until_stopped()
        except BaseException as error:
            self._first_failure = self._first_failure or error
        self.stop()
        for thread in self._threads.values():
            thread.join()

        if self._first_failure:
            heartbeat.leave(Stop("error", _message_of(self._first_failure)))
            raise self._first_failure
        heartbeat.leave(Stop("finished" if has_finished else "signal"))
        if self.context.settings.until_end and not has_finished:
            raise StreamfimError("stopped before the end was published; run this again to go on from here")

    def _join_stream(self, components: "Components", heartbeat: HeartbeatSender) -> None:
        """Check that the store is safe, and that this worker's settings suit the stream and its other workers."""
        stream = self.context.stream
        for warning in stream.store.check():
            log.warning("%s.", warning)
        if components.miner:
            components.miner.check_retention(stream.open())
        heartbeat.join()

    def _start_all(self, components: "Components", heartbeat: HeartbeatSender) -> None:
        health = self.context.health
        for ingester in components.ingesters:
            health.mark_starting(ingester.component)
        if components.miner:
            health.mark_starting(components.miner.component)

        self._start(heartbeat)  # first, since compiling can take longer than a heartbeat lasts
        components.warm_up()
        freeze_loaded_objects()
        for ingester in components.ingesters:
            self._start(ingester)
        for sink in components.sinks:
            self._start(sink)
        if components.miner:
            self._start(components.miner)

    def _start(self, component: "Component") -> None:
        thread = threading.Thread(target=self._supervise, args=[component], name=component.component, daemon=True)
        self._threads[component] = thread
        thread.start()

    def _supervise(self, component: "Component") -> None:
        """Run a component to its end. If it fails for good, stop the worker."""
        try:
            self.context.keep_running(component.component, component.run)
            if not self.context.stopping.is_set():
                self.context.readings.done.add(component.component)
            self.context.health.mark_finished(component.component)
        except BaseException as error:
            self._fail(error)

    def _wait_until_stopped(self) -> None:
        while not self.context.stopping.wait(0.5):
            pass

    def _wait_until_published(self, components: "Components") -> bool:
        """Wait for the ingesters, then the miner, then the sinks. Returns False if the worker was stopped first."""
        context = self.context
        for ingester in components.ingesters:
            self._threads[ingester].join()
        if context.stopping.is_set():
            return False
        self._refuse_if_all_rejected()
        context.ingested.set()
        if components.miner:
            self._threads[components.miner].join()
        for sink in components.sinks:
            sink.drain()
        return not context.stopping.is_set()

    def _refuse_if_all_rejected(self) -> None:
        outcomes = self.context.outcomes
        if outcomes["rejected"] and not outcomes["accepted"] and not self.context.settings.skip_rejected:
            self.context.readings.done.clear()  # they need reading again
            raise InputError(
                f"all {outcomes['rejected']:,} events that were read are rejected, the last one as: "
                f"{self.context.last_rejection}. Mend the flags and give --retry-rejected to read them again"
            )


def _message_of(error: BaseException) -> str:
    return str(error) if isinstance(error, StreamfimError) else f"{type(error).__name__}: {error}"
