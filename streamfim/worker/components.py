"""The parts that a worker's roles call for, and the settings that workers of one stream must share."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from streamfim.analysis.config import MiningConfig
from streamfim.config.options import build, options_of
from streamfim.config.settings import KafkaSettings
from streamfim.core.errors import InputError, PluginError
from streamfim.core.events import Batch, Decode, Events, Records
from streamfim.core.rows import Rows
from streamfim.core.times import format_duration
from streamfim.formats.chunk import encode_chunk
from streamfim.formats.encoded_events import EncodedEvents
from streamfim.miner.loop import Miner
from streamfim.miner.sink import Sink
from streamfim.runtime.context import Context


class Component(Protocol):
    component: str

    def run(self) -> None: ...


class Components:
    def __init__(self, raw: Mapping[str, Any], context: Context) -> None:
        settings = context.settings
        self._context = context
        self._config = config = MiningConfig(raw, climbs=True)
        self._kafka_options = dict(build(KafkaSettings, raw).kafka_option)
        self.agreed: dict[str, dict[str, str]] = {}
        sources = list(dict.fromkeys(settings.source)) if "ingest" in settings.role else []
        if "ingest" in settings.role and not sources:
            raise InputError("give --source, as in --source kafka://localhost:9092/orders, a file, or -")
        self.ingesters = [self._ingester(source, number) for number, source in enumerate(sources, 1)]
        self.sinks: list[Sink] = []
        self.miner: Miner | None = None
        if "mine" in settings.role:
            for address in settings.publish:
                publisher = config.registry.publishers[address.partition("://")[0]]
                self.sinks.append(Sink(publisher, address, self._kafka_options, context))
            self.miner, self.agreed["mine"] = Miner(config, self.sinks, context), self._mining_settings()

    def _ingester(self, source: str, number: int) -> Component:
        # Each kind of source brings large libraries of its own.
        context = self._context
        config = self._config
        component = f"reader of source {number}"
        if "://" in source:
            from streamfim.ingest.kafka_ingester import KafkaIngester
            from streamfim.kafka.topic import Topic

            topic = Topic.parse(source, self._kafka_options)
            fields = config.fields
            if f"topic {topic.name}" in self.agreed:
                raise InputError(f"--source names the topic {topic.name} twice; a stream knows a topic by its name")
            values = {option.flag: getattr(fields, option.name) for option in options_of(type(fields))}
            self.agreed[f"topic {topic.name}"] = {flag: _spelt(value) for flag, value in values.items() if value}
            return KafkaIngester(topic, self._decoder(), context)
        from streamfim.ingest.file_ingester import FileIngester
        from streamfim.ingest.pipe_ingester import PipeIngester

        if source == "-" or Path(source).is_fifo() or Path(source).is_char_device():
            return PipeIngester(None if source == "-" else Path(source), config, context, component)
        return FileIngester(Path(source), config, context, component)

    def _decoder(self) -> Decode:
        decoder = self._config.registry.decoders[self._config.fields.decoder]
        decode = decoder.build(self._config.fields)

        def guarded(records: Records) -> Batch:
            try:
                return decode(records)
            except Exception as error:
                raise PluginError(f"the decoder {decoder.name} failed: {type(error).__name__}: {error}") from error

        return guarded

    def _mining_settings(self) -> dict[str, str]:
        windows = self._config.windows
        service = self._context.settings
        settings = self._config.in_force()
        settings |= {"window": list(map(format_duration, windows.sizes)), "slide": format_duration(windows.slide_ms)}
        settings |= {"clock": windows.clock, "from": windows.from_, "to": windows.to}
        settings |= {"max_segments": service.max_segments, "segment_partners": service.segment_partners}
        settings["retention"] = format_duration(service.retention or windows.sizes[0])
        settings["catalogue"] = "given" if "catalogue" in settings else None  # its path may differ by machine
        del settings["algorithm"]  # all give the same answer
        return {f"--{name.replace('_', '-')}": _spelt(value) for name, value in settings.items() if value is not None}

    def warm_up(self) -> None:
        """Compile the ingester's kernels now: inside the consumer group, that pause would look like a death."""
        one = np.ones(1, np.int64)
        events = Events(["a"], Rows.from_lists([[0]]), one, one, ["1"], [""], np.zeros(1, bool))
        encode_chunk(EncodedEvents.of_events(events))


def _spelt(value: Any) -> str:
    return ",".join(map(_spelt, value)) if isinstance(value, list | tuple) else str(value)
