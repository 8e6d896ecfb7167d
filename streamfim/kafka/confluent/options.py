"""Turning the user's --kafka-option values into librdkafka's configuration.

The options of a login or a managed service keep the names that they have with kafka-python, so that a change of client
needs no other change.
"""

from collections.abc import Mapping
from time import time

from streamfim.core.errors import InputError
from streamfim.kafka.options import CheckedOptions, check_options, with_underscores

Config = dict[str, object]

# With any other value, a record could be skipped, counted twice, or counted although it was aborted.
FIXED_CONFIG: Config = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "auto.offset.reset": "error",
    "isolation.level": "read_committed",
    "enable.partition.eof": True,  # that is how a position passes the marker of a transaction
    "group.protocol": "classic",
    "partition.assignment.strategy": "range",  # with which kafka-python's workers can share the group
}
_LIBRDKAFKA_NAMES = {
    "max_request_size": "message.max.bytes",
    "sasl_plain_password": "sasl.password",
    "sasl_plain_username": "sasl.username",
    "ssl_cafile": "ssl.ca.location",
    "ssl_certfile": "ssl.certificate.location",
    "ssl_ciphers": "ssl.cipher.suites",
    "ssl_crlfile": "ssl.crl.location",
    "ssl_keyfile": "ssl.key.location",
    "ssl_password": "ssl.key.password",
}
_COMMON_NAMES = {
    **{theirs.replace(".", "_"): name for name, theirs in _LIBRDKAFKA_NAMES.items()},
    "sasl_mechanisms": "sasl_mechanism",
}
_LIFE_OF_AN_UNDATED_TOKEN_S = 60


def parse_options(given: Mapping[str, str]) -> tuple[CheckedOptions, Config]:
    """Return the options as text, and as librdkafka takes them. It refuses unknown ones itself, when it is started."""
    options = {_COMMON_NAMES.get(name, name): text for name, text in with_underscores(given).items()}
    if options.get("sasl_mechanism") == "AWS_MSK_IAM":
        raise InputError("--kafka-option sasl_mechanism=AWS_MSK_IAM needs --kafka-client kafka-python")
    if options.pop("sasl_oauthbearer_method", "oidc").lower() not in ("oidc", "default"):
        raise InputError("--kafka-option sasl_oauthbearer_method: streamfim gets the tokens itself; leave it out")
    checked = check_options(options, {name.replace(".", "_") for name in FIXED_CONFIG})

    config: Config = {_LIBRDKAFKA_NAMES.get(name, name.replace("_", ".")): text for name, text in checked.texts.items()}
    if str(config.pop("ssl.check.hostname", "")).lower() == "false":
        config["ssl.endpoint.identification.algorithm"] = "none"
    if credentials := checked.credentials:

        def give_token(_: str) -> tuple[str, float, str, dict[str, str]]:
            token = credentials.token()
            life_s = credentials.seconds_left()
            return token, time() + (life_s if life_s > 0 else _LIFE_OF_AN_UNDATED_TOKEN_S), "", credentials.extensions

        config["oauth_cb"] = give_token
    return checked, config
