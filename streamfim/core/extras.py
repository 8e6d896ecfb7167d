"""The optional parts of streamfim, which are installed as extras."""

from importlib.util import find_spec

from streamfim.core.errors import InputError

_MODULES = {  # by extra
    "avro": ["fastavro", "pyruhvro"],
    "confluent": ["confluent_kafka"],
    "dask": ["distributed"],
    "msk": ["botocore"],
    "protobuf": ["grpc_tools", "ptars"],
}


class MissingExtraError(InputError):
    """An extra that is needed is not installed."""


def check_extra(extra: str, needed_by: str) -> None:
    """Raise InputError, with the command that installs it, if an extra is missing. Nothing is imported."""
    if not all(map(find_spec, _MODULES[extra])):
        raise MissingExtraError(f"{needed_by} needs an extra; install it with: pip install 'streamfim[{extra}]'")
