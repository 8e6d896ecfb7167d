"""Every key, spelt once. The part in braces is the hash tag: keys that share it share a cluster slot."""

from streamfim.formats.snapshot import View


class Keys:
    def __init__(self, stream: str) -> None:
        self._stream = stream
        self._prefix = f"streamfim:{{{stream}}}"
        self.manifest = f"{self._prefix}:manifest"
        self.lease = f"{self._prefix}:lease"
        self.views = f"{self._prefix}:views"
        self.miner = f"{self._prefix}:miner"
        self.workers = f"{self._prefix}:workers"

    def partition(self, generation: str, partition: str) -> str:
        return f"streamfim:{{{self._stream}:{generation}:{partition}}}"

    def view(self, kind: str, view: View) -> str:
        """`kind` is rules, items or partners. The segment comes last, so its name needs no escaping."""
        window = f":window:{view.window}" if view.window else ""
        segment = f":segment:{view.segment}" if view.segment else ""
        return f"{self._prefix}:{kind}{window}{segment}"

    def items_beside(self, view_key: str) -> str:
        """The key of the item counts that belong to a key of rules. Any other key is its own."""
        return view_key.replace(f"{self._prefix}:rules", f"{self._prefix}:items", 1)

    def staging(self, snapshot_id: str) -> str:
        return f"{self._prefix}:staging:{snapshot_id}"
