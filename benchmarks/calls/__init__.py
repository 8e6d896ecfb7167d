"""What users call, from their input to the end result, beside the fastest other way to the same result."""


def report() -> dict[str, str]:
    """Measure the frames and loops, the commands, the partners, and the API just after a new snapshot."""
    # Imported late, because the process of each case imports this package too.
    from benchmarks.calls import commands, first_request, frames, partners

    return {
        "frames": frames.report(),
        "commands": commands.report(),
        "partners": partners.report(),
        "first request": first_request.report(),
    }
