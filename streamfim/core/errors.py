"""The failures that streamfim explains to its user. Each message names the cause and the way forward."""


class StreamfimError(Exception):
    """A failure that needs no traceback."""

    exit_status = 1


class InputError(StreamfimError, ValueError):
    """Bad input or settings."""

    exit_status = 2


class BudgetError(InputError):
    """The result would hold more itemsets or rules than the budget allows."""


class StoreSettingsError(InputError):
    """The store's address, login or configuration is wrong: a fault of whoever set it up, not of one request."""


class PluginError(StreamfimError):
    """A plugin raised, or returned something that it must not."""


class UnavailableError(StreamfimError):
    """Kafka or the store cannot serve now. A write that raised this may still have happened."""


class KafkaUnavailableError(UnavailableError):
    """It is Kafka that cannot."""


class DamageError(StreamfimError):
    """Going on would lose data or publish a wrong result."""


class NoSnapshotError(StreamfimError, LookupError):
    """Nothing has been published for the stream, window or segment that was asked for."""


class NoSuchViewError(NoSnapshotError):
    """Something has been published, but not what was asked for."""

    exit_status = 2
