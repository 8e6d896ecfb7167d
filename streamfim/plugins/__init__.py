"""Everything that a plugin author imports, apart from the kernels in `streamfim.mining`.

docs/plugins.md describes each name.
"""

from typing import TYPE_CHECKING

from streamfim.config.fields import Fields
from streamfim.core.budget import Budget, OverBudget
from streamfim.core.errors import ClusterUnavailableError, InputError
from streamfim.core.events import Batch, Decode, Records
from streamfim.core.extras import check_extra
from streamfim.core.lazy import lazy_exports
from streamfim.core.outages import DecoderUnavailableError
from streamfim.core.rows import Array, Itemsets, Rows
from streamfim.core.text import counted
from streamfim.plugins.hooks import hookimpl
from streamfim.plugins.kinds import (
    Algorithm,
    Counts,
    Decoder,
    Destination,
    Measure,
    Publisher,
    Schema,
    ShardedTracker,
    Tracker,
)

if TYPE_CHECKING:
    from streamfim.events.documents.decoders import (
        Message,
        column_decoder,
        document_decoder,
        json_decoder,
        message_decoder,
    )
    from streamfim.formats.snapshot import Snapshot
    from streamfim.kafka.topic import KafkaWriter, Topic
    from streamfim.mining.baskets import Baskets
    from streamfim.mining.shards.baskets import ShardedBaskets
    from streamfim.results.listing import show

__all__ = [
    "Algorithm",
    "Array",
    "Baskets",
    "Batch",
    "Budget",
    "ClusterUnavailableError",
    "Counts",
    "Decode",
    "Decoder",
    "DecoderUnavailableError",
    "Destination",
    "Fields",
    "InputError",
    "Itemsets",
    "KafkaWriter",
    "Measure",
    "Message",
    "OverBudget",
    "Publisher",
    "Records",
    "Rows",
    "Schema",
    "ShardedBaskets",
    "ShardedTracker",
    "Snapshot",
    "Topic",
    "Tracker",
    "check_extra",
    "column_decoder",
    "counted",
    "document_decoder",
    "hookimpl",
    "json_decoder",
    "message_decoder",
    "show",
]

# These names load on first use, so that a plugin pays for Numba or a Kafka client only if it needs them.
_LAZY_MODULES = {
    "Baskets": "streamfim.mining.baskets",
    "KafkaWriter": "streamfim.kafka.topic",
    "ShardedBaskets": "streamfim.mining.shards.baskets",
    "Snapshot": "streamfim.formats.snapshot",
    "Topic": "streamfim.kafka.topic",
    "show": "streamfim.results.listing",
    **dict.fromkeys(
        ["Message", "column_decoder", "document_decoder", "json_decoder", "message_decoder"],
        "streamfim.events.documents.decoders",
    ),
}
__getattr__ = lazy_exports(__name__, _LAZY_MODULES)


def __dir__() -> list[str]:
    return __all__
