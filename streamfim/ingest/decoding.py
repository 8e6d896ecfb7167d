"""Waiting out a decoder's outage with the records in hand, where reading them again is costly or impossible."""

import math

from streamfim.core.events import Batch, Decode, Records
from streamfim.core.outages import DecoderUnavailableError
from streamfim.runtime.context import Context

_FIRST_PAUSE_S = 0.2
_LONGEST_PAUSE_S = 3.0


def waiting_out_outages(decode: Decode, reader: str, context: Context, limit_s: float = math.inf) -> Decode:
    """Return a function that decodes the same records again until the decoder works. The worker is not ready meanwhile.

    It runs for the component `reader`. It raises DecoderUnavailableError after `limit_s`, or if the worker is stopped.
    """
    component = f"decoder of the {reader}"

    def decode_patiently(records: Records) -> Batch:
        deadline = context.clock.monotonic() + limit_s
        pause_s = _FIRST_PAUSE_S
        try:
            while True:
                try:
                    return decode(records)
                except DecoderUnavailableError as error:
                    context.report_outage(component, error)
                    context.health.pulse(reader)
                    if context.stopping.wait(pause_s) or context.clock.monotonic() > deadline:
                        raise
                pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)
        finally:
            context.health.mark_finished(component)

    return decode_patiently
