"""Deciding what a file is to the store: a content that it has, more of one, or a new content of the file's name."""

import logging
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cache, lru_cache
from typing import NamedTuple

from streamfim.analysis.config import MiningConfig
from streamfim.core.errors import InputError
from streamfim.core.text import counted
from streamfim.events.files import Input
from streamfim.formats.state import Origin
from streamfim.ingest.customers import CustomerRecord
from streamfim.ingest.files.hashed_file import HEAD_BYTES, HashedFile, unpacked
from streamfim.ingest.files.identity import Match, find_match, has_left, originals_of
from streamfim.ingest.files.known import Content, KnownFiles
from streamfim.ingest.files.mixture import is_mixture, is_written_over
from streamfim.ingest.files.names import FileNames
from streamfim.ingest.files.overlap import (
    StoredEvents,
    Survey,
    goes_on_with_last_order,
    is_beginning,
    is_same,
    shares_much,
)
from streamfim.ingest.files.rotation import is_compressed
from streamfim.ingest.files.rows import as_unreadable, open_rows
from streamfim.ingest.files.settling import check_settled
from streamfim.ingest.files.watcher import FollowedFile
from streamfim.runtime.context import Context, PartitionId

log = logging.getLogger(__name__)


class Placement(NamedTuple):
    """The content that a file's rows belong to, and the bytes to read them from."""

    match: Match
    bytes: HashedFile  # the file's own, unless it is a log that has been compressed since
    opened: Input | None = None  # if they had to be opened already


def find_growth(known: KnownFiles, file: FollowedFile) -> Placement | None:
    """Place a file that still begins with the content that it was last read into. This costs only its new bytes."""
    content = known.current(file.content) if file.content and file.may_extend else None
    if content is None:
        return None
    known.refresh([content])
    file.bytes.refresh()  # after the cursor, since another worker may have seen more of the file
    if not file.bytes.begins_with(content.size, content.digest):
        return None
    contents = known.newest("name", content.partition.file, 2)
    speaks_for_name = file.may_lead and content.location == file.location
    if speaks_for_name and (content is not contents[0] or _needs_second_look(content, contents[-1], file)):
        return None
    return Placement(Match(content, may_extend=True), file.bytes)


def _needs_second_look(content: Content, previous: Content, file: FollowedFile) -> bool:
    """Tell whether too little of a content was seen to know that it does not repeat the one before it."""
    if content is previous:
        return False
    if content.cursor.rejected and not content.cursor.accepted:
        return True
    is_being_rewritten = previous.cursor.inode == file.bytes.stat.inode and content.size < previous.size
    has_doubled = file.bytes.stat.size.bit_length() > content.size.bit_length()
    return is_being_rewritten and has_doubled


class Placer:
    """Places the files of one round. `was_rotated` tells whether a content lives on in a file of another name."""

    def __init__(
        self,
        known: KnownFiles,
        names: FileNames,
        was_rotated: Callable[[Content], bool],
        config: MiningConfig,
        context: Context,
    ) -> None:
        self._known = known
        self._names = names
        self._was_rotated = was_rotated
        self._config = config
        self._context = context
        self._settings = context.settings
        self._read_stored = lru_cache(maxsize=2)(lambda content, _: StoredEvents.of(content.partition))

    def place(self, file: FollowedFile, stack: ExitStack) -> Placement | None:
        """Find or list the file's content. Returns None if the file has nothing for the store yet.

        Raises UnsettledError if it is too early to tell, and InputError if the user must say what the file is.
        """
        own = self._names.contents_of(file)
        match = find_match(self._known, file.bytes, file.location, own)
        if match and self._is_final(match, file, own):
            return Placement(match, file.bytes)
        if match and match.may_extend and _is_newest(match.content, own):
            self._go_on_with_newest(file, own)
            return Placement(match, file.bytes)
        is_stored = file.content and file.content.cursor.accepted and self._known.current(file.content)
        if file.is_moved and is_stored:  # it has been rewritten since it left the sources
            return None

        check_settled(file, own[-1] if own else None, self._context)
        if match and match.content not in own:
            return Placement(self._take_from_other_name(file, own, match), file.bytes)
        if match is None and (copy := self._find_copy(file, own, stack)):
            return copy
        survey = cache(lambda: self._survey(file.bytes, file.label))
        own = own or self._name_shown_by_rows(file, survey)
        if not own:
            return self._add_first(file, stack)
        match = self._place_later(file, own, survey(), match)
        return Placement(match, file.bytes) if match else None

    def _is_final(self, match: Match, file: FollowedFile, own: list[Content]) -> bool:
        """Tell whether the file has no bearing on the contents of its name, as a copy or a rotated log has none."""
        if not file.may_lead or not own:
            return True
        return match.content not in own and bool(originals_of(self._known, file.location))

    def _take_from_other_name(self, file: FollowedFile, own: list[Content], match: Match) -> Match:
        """Let rows that the store has under another name replace this name's too. Only ids can be stored twice."""
        events = self._survey(file.bytes, file.label).events
        replaced = own if self._settings.replace and events.size else []
        if events.size and events.ids.all():
            match = self._add_later(file, own, drop=replaced)
        elif replaced:
            self._known.drop(replaced)
        self._note_replaced(file, replaced)
        return match

    def _go_on_with_newest(self, file: FollowedFile, own: list[Content]) -> None:
        *earlier, newest = own
        if not earlier or self._settings.append:
            return
        if self._settings.replace:
            if newest.cursor.accepted or self._survey(file.bytes, file.label).events.size:
                self._known.drop(earlier)
                self._note_replaced(file, earlier)
        elif _needs_second_look(newest, earlier[-1], file):
            survey = self._survey(file.bytes, file.label)
            self._refuse_repeat(file, survey, earlier[-1:], by_runs=not newest.cursor.accepted)

    def _find_copy(self, file: FollowedFile, own: list[Content], stack: ExitStack) -> Placement | None:
        """Recognise another name's content in a compressed log, or in a copy that was taken before its last rows."""
        plain = file.bytes
        originals = originals_of(self._known, file.location)
        if is_compressed(file.location) and not all(is_compressed(content.location) for content in originals):
            with as_unreadable():
                plain = stack.enter_context(unpacked(file.bytes, file.label))
            if match := find_match(self._known, plain, file.location, []):
                return Placement(match, plain)

        if plain.stat.size >= HEAD_BYTES:
            similar = self._known.find("head", plain.head())
        else:
            similar = [content for content in originals if has_left(content)]
        longer = [content for content in similar if content.size > plain.stat.size and content not in own]
        if longer:
            survey = self._survey(plain, file.label)
            for content in longer[-2:]:
                if is_beginning(survey, self._stored(content)):
                    return Placement(Match(content, may_extend=False), plain)
        return None

    def _place_later(
        self, file: FollowedFile, own: list[Content], survey: Survey, earlier_match: Match | None
    ) -> Match | None:
        """List the file as its name's newest content. `earlier_match` is the earlier one that it has gone back to."""
        if self._settings.replace and file.is_moved:  # the file that has taken its path replaces it
            return None
        is_all_rejected = survey.rejected and not survey.events.size
        if self._settings.replace and not is_all_rejected:
            match = self._add_later(file, own, drop=own)
            self._note_replaced(file, own)
            return match
        if not survey.events.ids.any():
            if earlier_match:
                return earlier_match
            if self._adds_nothing(file, survey, own[-1]):
                return Match(own[-1], may_extend=False)

        included = [earlier_match.content] if earlier_match and earlier_match.may_extend else []
        if self._was_half_overwritten(file, own, survey):
            included.append(own[-1])
        was_rotated = self._was_rotated(own[-1])
        if not self._settings.append:
            others = [content for content in own if content not in included]
            self._refuse_repeat(file, survey, others, by_runs=not was_rotated)
        continues_log = was_rotated and not earlier_match and self._continues_log(survey, own[-1])
        return self._add_later(file, own, drop=included, continues_log=continues_log)

    def _was_half_overwritten(self, file: FollowedFile, own: list[Content], survey: Survey) -> bool:
        """Tell whether the name's newest content was read while the file's present one was being written over it."""
        if len(own) < 2 or own[-1].cursor.inode != file.bytes.stat.inode:
            return False
        before, newest = own[-2:]
        return is_written_over(newest, before) and is_mixture(self._stored(before), self._stored(newest), survey.events)

    def _name_shown_by_rows(self, file: FollowedFile, survey: Callable[[], Survey]) -> list[Content]:
        """Return the contents of a name that was loaded from another place, if the file repeats much of it."""
        for content in self._names.namesakes(file):
            if shares_much(survey().events, self._stored(content).events):
                return self._known.find("name", content.partition.file)
        return []

    def _adds_nothing(self, file: FollowedFile, survey: Survey, newest: Content) -> bool:
        """Tell whether a file without ids has no event but those of its name's newest content."""
        if not survey.events.size:
            may_be_half_a_row = survey.rejected == 1 and not self._settings.until_end
            return not survey.rejected or may_be_half_a_row
        if self._was_rotated(newest):
            return False
        stored = self._stored(newest)
        if self._settings.until_end:
            adds_nothing = not self._settings.append and is_same(survey, stored)
        else:  # an export that is written again passes through all its beginnings
            adds_nothing = is_beginning(survey, stored)
        if adds_nothing and survey.events.size < stored.events.size:
            log.info("%s: it has become shorter. The rows that it has lost stay without --replace.", file.label)
        return adds_nothing

    def _refuse_repeat(self, file: FollowedFile, survey: Survey, earlier: Sequence[Content], by_runs: bool) -> None:
        """Raise InputError if the file's events without an id would count much of an earlier content twice."""
        without_id = survey.events.take(survey.events.ids == 0)
        if not without_id.size:
            return
        for content in reversed(earlier):
            if shares_much(without_id, self._stored(content).events, by_runs):
                raise InputError(
                    f"{file.label}: it has changed, and repeats many of the baskets that it held before. They have no "
                    "ids, so they would count twice. Give --replace to drop all that was loaded under this name, or "
                    "--append to keep that too"
                )

    def _continues_log(self, survey: Survey, rotated: Content) -> bool:
        """Tell a log that was begun again from an export whose predecessor was kept as a backup."""
        if not survey.events.ids.any():
            return True
        stored = self._stored(rotated).events
        has_grown = rotated.digest != rotated.first_digest
        is_log = has_grown or goes_on_with_last_order(survey.events, stored)
        return is_log and not shares_much(survey.events, stored, by_runs=False)

    def _add_first(self, file: FollowedFile, stack: ExitStack) -> Placement:
        """The file is opened first, so that one that cannot be read leaves no backlog behind."""
        opened = stack.enter_context(open_rows(file.bytes, file.label, self._config))
        return Placement(self._add(file, name=file.location, number=0, own=[], drop=[]), file.bytes, opened)

    def _add_later(
        self, file: FollowedFile, own: list[Content], drop: list[Content], continues_log: bool = False
    ) -> Match:
        """The files of one log share a number, since an order's lines may lie on both sides of a rotation."""
        highest = max(content.origin.content for content in own)
        return self._add(file, own[-1].partition.file, highest if continues_log else highest + 1, own, drop)

    def _add(self, file: FollowedFile, name: str, number: int, own: list[Content], drop: list[Content]) -> Match:
        origin = Origin(
            label=file.label,
            file=name,
            content=number,
            path=file.location,
            size=file.bytes.stat.size,
            digest=file.bytes.digest(),
        )
        file.bytes.check_intact()
        content = self._known.add(origin, own, drop)
        self._forget_ends(drop)
        return Match(content, may_extend=True)

    def _note_replaced(self, file: FollowedFile, dropped: list[Content]) -> None:
        if not dropped:
            return
        self._forget_ends(dropped)
        events = counted(sum(content.cursor.accepted for content in dropped), "event")
        log.info("%s: --replace has dropped the %s that this name held before.", file.label, events)

    def _forget_ends(self, dropped: list[Content]) -> None:
        """Keep --until-end from waiting for dropped contents to be published."""
        for content in dropped:
            self._context.reached.pop(PartitionId(content.partition.generation, content.partition.name), None)

    def _survey(self, file: HashedFile, label: str) -> Survey:
        with open_rows(file, label, self._config, is_later=True) as opened, as_unreadable():
            survey = Survey.of(opened, CustomerRecord(self._context.stream))
        file.check_intact()
        return survey

    def _stored(self, content: Content) -> StoredEvents:
        return self._read_stored(content, (content.cursor.revision, content.cursor.covered))


def _is_newest(content: Content, own: list[Content]) -> bool:
    """Of two contents of version 1, neither is known to be the newer."""
    return content in own[-1:] and (len(own) == 1 or content.origin.turn > own[-2].origin.turn)
