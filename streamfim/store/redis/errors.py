"""redis-py's errors in streamfim's terms: which are waited out, and which only the user can end."""

import re

from redis import exceptions

from streamfim.core.errors import DamageError, StoreSettingsError, StreamfimError, UnavailableError
from streamfim.store.redis.address import Address

_DENIALS = (exceptions.AuthenticationError, exceptions.NoPermissionError)
# Inside a script, and from Sentinel, a denial comes as text.
_DENIAL_TEXTS = ("The user executing the script", "ACL failure in script", "AuthenticationError")


def explained(error: Exception, address: Address) -> StreamfimError:
    text = str(error)
    where = f"Redis at {address.shown}"
    # A pipeline's error quotes its command, and so perhaps an item. An unknown command's quotes its arguments.
    reason = text.rpartition("caused error: ")[2].partition(" script: ")[0].partition(", with args beginning")[0]
    reason = re.sub(r"<redis\.client.*?> - ", "", reason)  # Sentinel's error spells out each of its clients
    for secret in address.secrets:
        reason = reason.replace(secret, "***")
    if address.kind == "sentinel" and "AuthenticationError" in text:
        reason = "Sentinel wants another sentinel_username or sentinel_password after the ?"
    if isinstance(error, _DENIALS) or isinstance(error.__cause__, _DENIALS) or any(map(text.count, _DENIAL_TEXTS)):
        return StoreSettingsError(f"{where} denies access: {reason}")
    if "CERTIFICATE_VERIFY_FAILED" in text + str(error.__cause__):
        return StoreSettingsError(
            f"the certificate of {where} is not trusted; name its authority with ?ssl_ca_certs=FILE"
        )
    if "WRONGTYPE" in reason:
        return DamageError(f"another program has written to streamfim's keys: {reason}")
    if isinstance(error, exceptions.OutOfMemoryError):
        return UnavailableError(f"{where} is full; raise its maxmemory")
    if isinstance(error, exceptions.MovedError) and address.kind != "cluster":
        return StoreSettingsError(f"{where} is a node of a cluster; write its address as redis+cluster://")
    if "Cluster mode is not enabled" in text:
        return StoreSettingsError(f"{where} is no cluster; write its address as redis://")
    return UnavailableError(f"{where} is unavailable: {reason}")
