"""redis-py's errors in streamfim's terms: outages, which a worker waits out, and faults that only the user can end."""

import re

from redis import exceptions

from streamfim.core.errors import DamageError, StoreSettingsError, StreamfimError, UnavailableError
from streamfim.store.redis.address import Address, Topology

_DENIALS = (exceptions.AuthenticationError, exceptions.NoPermissionError)
# From inside a script, and from Sentinel, a denial comes only as text.
_DENIAL_TEXTS = ("The user executing the script", "ACL failure in script", "AuthenticationError")


def translate_error(error: Exception, address: Address) -> StreamfimError:
    """Return the error to raise in place of one from redis-py. Its message holds no password and no stored data."""
    server = f"Redis at {address.shown}"
    reason = _safe_reason(error, address)
    if _is_denial(error):
        return StoreSettingsError(f"{server} denies access: {reason}")
    if "CERTIFICATE_VERIFY_FAILED" in str(error) + str(error.__cause__):
        advice = "name its authority with ?ssl_ca_certs=FILE"
        return StoreSettingsError(f"the certificate of {server} is not trusted; {advice}")
    if "WRONGTYPE" in reason:
        return DamageError(f"another program has written to streamfim's keys: {reason}")
    if isinstance(error, exceptions.OutOfMemoryError):
        return UnavailableError(f"{server} is full; raise its maxmemory")
    if isinstance(error, exceptions.MovedError) and address.topology is not Topology.CLUSTER:
        return StoreSettingsError(f"{server} is a node of a cluster; write its address as redis+cluster://")
    if "Cluster mode is not enabled" in str(error):
        return StoreSettingsError(f"{server} is no cluster; write its address as redis://")
    return UnavailableError(f"{server} is unavailable: {reason}")


def _is_denial(error: Exception) -> bool:
    """Say whether Redis refused the login, or a command that the user's ACL does not allow."""
    if isinstance(error, _DENIALS) or isinstance(error.__cause__, _DENIALS):
        return True
    return any(text in str(error) for text in _DENIAL_TEXTS)


def _safe_reason(error: Exception, address: Address) -> str:
    """Cut an error's text down to its cause, without passwords, item names or other arguments of the command."""
    reason = str(error)
    if address.topology is Topology.SENTINEL and "AuthenticationError" in reason:
        return "Sentinel wants another sentinel_username or sentinel_password after the ?"
    reason = reason.rpartition("caused error: ")[2]  # a pipeline's error first quotes its command
    reason = reason.partition(" script: ")[0]  # a script's error ends with the script's digest
    reason = reason.partition(", with args beginning")[0]  # an unknown command's error quotes its arguments
    reason = re.sub(r"<redis\.client.*?> - ", "", reason)  # Sentinel's error spells out each of its clients
    for secret in address.secrets:
        reason = reason.replace(secret, "***")
    return reason
