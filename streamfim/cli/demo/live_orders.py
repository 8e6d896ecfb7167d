"""`streamfim demo --send`: the generated shop as a Kafka producer, for a worker that runs elsewhere."""

import threading
from contextlib import closing

import msgspec

from streamfim.cli.demo.shop import Shop, ShopOrder
from streamfim.cli.output import say
from streamfim.cli.signals import on_stop_signal
from streamfim.config.settings import KafkaSettings
from streamfim.core.times import now_ms

_ORDERS_PER_SECOND = 20
_SECOND_MS = 1_000
_MINUTE_MS = 60_000
_HISTORY_MS = 60 * _MINUTE_MS
_SEASON_MS = 10 * _MINUTE_MS


def send_live_orders(address: str, kafka: KafkaSettings, seconds: float) -> None:
    """Send an hour of history to a topic, and then each second's orders when that second is over.

    Blocks for `seconds`, or until Ctrl-C or SIGTERM.
    """
    from streamfim.kafka.topic import KafkaWriter, Topic

    topic = Topic.parse(address, kafka.options())
    stopping = threading.Event()
    on_stop_signal(stopping.set)
    started_ms = now_ms() // _SECOND_MS * _SECOND_MS
    deadline_ms = started_ms + seconds * _SECOND_MS
    with closing(KafkaWriter(topic)) as writer:
        minutes = _SEASON_MS // _MINUTE_MS
        say(f"Sending {_ORDERS_PER_SECOND} orders a second to {topic}. The season turns every {minutes} minutes.")
        second_start_ms = started_ms - _HISTORY_MS
        while second_start_ms < deadline_ms:
            second_end_ms = second_start_ms + _SECOND_MS
            wait_ms = max(0, second_end_ms - now_ms())
            if stopping.wait(wait_ms / _SECOND_MS):
                break
            for order in _orders_of_second(second_start_ms):
                writer.send(order["id"].encode(), msgspec.json.encode(order))
            if second_end_ms >= started_ms:  # the history is sent in bulk
                writer.flush()
            second_start_ms = second_end_ms
        writer.flush()


def _orders_of_second(start_ms: int) -> list[ShopOrder]:
    """One second's orders. They depend on the time alone, so a restart sends the same ones, which count once."""
    is_summer = start_ms // _SEASON_MS % 2 == 0
    return Shop(seed=start_ms).events(_ORDERS_PER_SECOND, start_ms, start_ms + _SECOND_MS, is_summer)
