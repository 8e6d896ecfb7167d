"""Building the components that a worker's roles call for: the ingesters, the miner and its sinks."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from streamfim.analysis.config import MiningConfig
from streamfim.config.fields import Fields
from streamfim.config.options import build, options_of
from streamfim.config.settings import KafkaSettings, SchemaSettings, ServiceSettings
from streamfim.core.errors import InputError
from streamfim.core.events import Batch, Events
from streamfim.core.rows import Rows
from streamfim.core.times import format_duration
from streamfim.events.ids.review import review_ids
from streamfim.formats.chunk import encode_chunk
from streamfim.formats.id_history import IdHistory
from streamfim.kafka.clusters import options_for
from streamfim.miner.loop import Miner
from streamfim.miner.sink import Sink
from streamfim.runtime.context import Context
from streamfim.worker.heartbeat import SharedSettings


class Component(Protocol):
    """A job that runs on a thread of its own, under `Context.keep_running`."""

    component: str  # its name in the log and in /readyz, as in "the miner is failing"

    def run(self) -> None:
        """Work until the worker is stopped or the job is done. It is called again after an outage."""


class Components:
    """The components of one worker, built but not started.

    Building them checks the settings in `raw`, and raises InputError for a wrong one. `shared_settings` holds
    those on which the stream's other workers must agree.
    """

    def __init__(self, raw: Mapping[str, Any], context: Context) -> None:
        self._context = context
        self._config = MiningConfig(raw, raises_threshold=True)
        self._kafka_options = build(KafkaSettings, raw).options()
        self._schemas = build(SchemaSettings, raw)
        self.ingesters: list[Component] = []
        self.sinks: list[Sink] = []
        self.miner: Miner | None = None
        self.shared_settings: SharedSettings = {}
        if "ingest" in context.settings.role:
            self._add_ingesters()
        if "mine" in context.settings.role:
            self._add_miner()

    def warm_up(self) -> None:
        """Compile the ingesters' kernels. Inside the consumer group, that pause would look like a dead worker."""
        event = Events(
            names=["a"],
            rows=Rows.from_lists([[0]]),
            offsets=np.ones(1, np.int64),
            times=np.ones(1, np.int64),
            ids=["1"],
            segments=[""],
            cancels=np.zeros(1, bool),
        )
        encode_chunk(review_ids(Batch(event, end=2), IdHistory()).encoded)

    def _add_ingesters(self) -> None:
        sources = list(dict.fromkeys(self._context.settings.source))
        if not sources:
            raise InputError("give --source, as in --source kafka://localhost:9092/orders, a file, or -")
        files = {}  # by the name that its reader has if it is the only one
        for number, source in enumerate(sources, 1):
            component = f"reader of source {number}"
            if "://" in source:
                self._add_kafka_ingester(source)
            elif source == "-" or Path(source).is_fifo() or Path(source).is_char_device():
                self._add_pipe_ingester(source, component)
            else:
                files[component] = source
        if files:
            component = next(iter(files)) if len(files) == 1 else "reader of the files"
            self._add_file_ingester(list(files.values()), component)

    def _add_kafka_ingester(self, address: str) -> None:
        # Imported only when needed, since each kind of source brings large libraries of its own.
        from streamfim.ingest.kafka.ingester import KafkaIngester
        from streamfim.ingest.schemas.decoding import topic_decoder
        from streamfim.kafka.topic import Topic

        topic = Topic.parse(address, self._kafka_options_for(address))
        scope = f"topic {topic.name}"
        if scope in self.shared_settings:
            raise InputError(f"--source names the topic {topic.name} twice; a stream knows a topic by its name")
        self.shared_settings[scope] = _field_flags(self._config.fields)
        decode = topic_decoder(self._config.fields, self._schemas, self._config.registry.decoders)
        self.ingesters.append(KafkaIngester(topic, decode, self._context))

    def _add_pipe_ingester(self, source: str, component: str) -> None:
        from streamfim.ingest.pipe_ingester import PipeIngester

        path = None if source == "-" else Path(source)
        self.ingesters.append(PipeIngester(path, self._config, self._context, component))

    def _add_file_ingester(self, sources: list[str], component: str) -> None:
        from streamfim.ingest.files.ingester import FileIngester

        self.ingesters.append(FileIngester(sources, self._config, self._context, component))

    def _add_miner(self) -> None:
        settings = self._context.settings
        for address in dict.fromkeys(settings.publish):
            scheme = address.partition("://")[0]
            publisher = self._config.registry.publishers[scheme]
            self.sinks.append(Sink(publisher, address, self._kafka_options_for(address), self._context))
        self._context.longest_window = self._config.windows.sizes[0]
        self.miner = Miner(self._config, self.sinks, self._context)
        self.shared_settings["mine"] = _mining_flags(self._config, settings)

    def _kafka_options_for(self, address: str) -> dict[str, str]:
        # The addresses of roles that this worker lacks count too: workers often share one file of settings.
        settings = self._context.settings
        return options_for(address, self._kafka_options, [*settings.source, *settings.publish])


def _field_flags(fields: Fields) -> dict[str, str]:
    """Return the flags on which all ingesters of one topic must agree."""
    values = {option.flag: getattr(fields, option.name) for option in options_of(Fields)}
    del values["--decoder-option"]  # these flags are stored, and that one may hold a secret
    return {flag: _as_text(value) for flag, value in values.items() if value}


def _mining_flags(config: MiningConfig, service: ServiceSettings) -> dict[str, str]:
    """Return the flags on which all miners of one stream must agree."""
    windows = config.windows
    values = config.in_force() | {
        "window": [format_duration(size) for size in windows.sizes],
        "slide": format_duration(windows.slide_ms),
        "clock": windows.clock,
        "from": windows.from_,
        "to": windows.to,
        "max_segments": service.max_segments,
        "segment_partners": service.segment_partners,
        "retention": format_duration(service.retention or windows.sizes[0]),
    }
    values["catalogue"] = "given" if "catalogue" in values else None  # its path may differ by machine
    del values["algorithm"]  # all give the same answer
    return {f"--{name.replace('_', '-')}": _as_text(value) for name, value in values.items() if value is not None}


def _as_text(value: object) -> str:
    if isinstance(value, list | tuple):
        return ",".join(map(_as_text, value))
    return str(value)
