"""The worker's component for one topic: it opens a consumer, and runs a session on it."""

from contextlib import closing

from streamfim.core.events import Decode
from streamfim.ingest.decoding import waiting_out_outages
from streamfim.ingest.kafka.session import ReadingSession
from streamfim.ingest.kafka.topic_state import TopicState
from streamfim.ingest.kafka.watchdog import Watchdog
from streamfim.kafka.consumer import TopicConsumer
from streamfim.kafka.topic import Topic
from streamfim.runtime.context import Context

_DECODER_WAIT_S = 60  # then the reader starts again, before its group takes it for dead


class KafkaIngester:
    """The component that reads one topic."""

    def __init__(self, topic: Topic, decode: Decode, context: Context) -> None:
        self.component = f"reader of {topic.name}"
        self._topic = topic
        self._decode = waiting_out_outages(decode, self.component, context, _DECODER_WAIT_S)
        self._context = context
        # The offsets at which --until-end stops, by topic id. They stay as first seen, through any restart of `run`.
        self._goals: dict[str, dict[int, int]] = {}
        self._watchdog = Watchdog(context.clock, context.settings.takeover)
        context.readings.add(self.component, "topic", topic.name)

    def run(self) -> None:
        """Join the group and read until the worker is stopped, or with --until-end up to the topic's present end.

        Each call opens a new consumer, because after some failures kafka-python's next poll never returns.
        """
        context = self._context
        topic = self._topic
        manifest = context.stream.open()
        group_id = f"streamfim.{context.stream.name}.{topic.name}.{manifest.generation}"
        with (
            topic.client.translating_errors(),
            closing(TopicConsumer(topic, group_id, context.settings.takeover)) as consumer,
        ):
            state = TopicState(consumer, manifest, context)
            goals = None
            if context.settings.until_end:
                goals = self._goals.setdefault(state.topic_id, state.end_offsets())
            session = ReadingSession(self.component, consumer, state, self._decode, self._watchdog, context)
            session.consume(goals)
