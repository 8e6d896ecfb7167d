"""Checking the --kafka-option values that mean the same to every client: the files and the login."""

from collections.abc import Container, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from streamfim.core.errors import InputError

if TYPE_CHECKING:
    from streamfim.kafka.oauth import ClientCredentials

_FILE_OPTIONS = {"ssl_cafile", "ssl_certfile", "ssl_keyfile", "ssl_crlfile"}
_LOGIN_OPTIONS = {"sasl_plain_username", "sasl_plain_password"}
_SECRET_WORDS = ("password", "proxy", "key_pem")
# These are streamfim's own: it gets the tokens itself.
OAUTH_OPTIONS = {
    *(
        f"sasl_oauthbearer_{name}"
        for name in ("token_endpoint_url", "client_id", "client_secret", "scope", "extensions")
    ),
    "https_ca_location",
}


class CheckedOptions(NamedTuple):
    """The user's options, with underscores in their names."""

    texts: dict[str, str]  # all but those of OAuth
    credentials: "ClientCredentials | None"

    def fetch_token(self) -> None:
        """Get an OAUTHBEARER login its token. A client would get it on its own thread, and only log a refusal."""
        if self.credentials:
            self.credentials.token()

    def without_secrets(self, message: str) -> str:
        """Return the message with `***` in place of each password, key or proxy address among the options."""
        for name, text in self.texts.items():
            if text and any(word in name for word in _SECRET_WORDS):
                message = message.replace(text, "***")
        return message


def with_underscores(given: Mapping[str, str]) -> dict[str, str]:
    """Return the options under the names that messages use. A user may write them with dots or dashes."""
    return {name.replace(".", "_").replace("-", "_"): text for name, text in given.items()}


def check_options(options: Mapping[str, str], fixed: Container[str]) -> CheckedOptions:
    """Raise InputError for an option that is `fixed`, a missing file or an incomplete login. No password is quoted."""
    for name in sorted(options):
        if name in fixed:
            raise InputError(f"--kafka-option {name} cannot be changed: exact counts depend on it")
        if name in _FILE_OPTIONS and not Path(options[name]).is_file():
            raise InputError(f"--kafka-option {name}: there is no file {options[name]}")

    texts = {name: text for name, text in options.items() if name not in OAUTH_OPTIONS}
    oauth_options = {name: text for name, text in options.items() if name in OAUTH_OPTIONS}
    mechanism = options.get("sasl_mechanism", "")
    if mechanism.startswith(("PLAIN", "SCRAM")) and not _LOGIN_OPTIONS.issubset(options):
        raise InputError("--kafka-option: this sasl_mechanism needs sasl_plain_username and sasl_plain_password")
    if mechanism == "OAUTHBEARER":
        from streamfim.kafka.oauth import ClientCredentials  # its HTTP client is slow to import

        return CheckedOptions(texts, ClientCredentials(oauth_options))
    if oauth_options:
        raise InputError(f"--kafka-option {min(oauth_options)} needs sasl_mechanism=OAUTHBEARER")
    return CheckedOptions(texts, None)
