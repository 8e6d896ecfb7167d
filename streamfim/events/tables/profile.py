"""What the values of each column in a sample are like, and which column is the best for each role.

A name only puts a column on the list of candidates. Tables and JSON records are judged alike.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from itertools import groupby, pairwise

from streamfim.core.text import folded
from streamfim.events.tables.cells import has_value
from streamfim.events.tables.headers import Role, candidate_columns, may_name_a_kind_of_customer, may_number_lines
from streamfim.events.tables.heuristics import Sample, guess_item_separator, most, mostly_booleans, mostly_lists

DATE = re.compile(r"(\d{4}-\d\d?-\d\d?|\d{4}/\d\d?/\d\d?|\d\d?[/-]\d\d?[/-]\d\d(\d\d)?|\d\d?\.\d\d?\.\d{4})([ T].*)?")
AMOUNT = re.compile(r"-?[$£€¥₹] ?-?\d[\d.,]*|-?\d[\d.,]* ?[$£€¥₹]|-?\d+[.,](\d\d|[1-9])")
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d")
_WHOLE_NUMBER = re.compile(r"-?\d{1,18}(\.0)?")
_FULL = 0.9  # of the rows that the fullest candidate fills
_FEWEST_CUSTOMERS = 8  # whose names have no digits


class ColumnProfile:
    """One column of a sample."""

    def __init__(self, index: int, name: str, sample: Sample) -> None:
        self.index = index
        self.name = name
        self.cells = [row[index] if index < len(row) else "" for row in sample]
        self.filled = list(filter(has_value, self.cells))
        self.values = Counter(self.filled)

    @property
    def repeats(self) -> bool:
        """Whether some value occurs twice."""
        return len(self.values) < len(self.filled)

    @cached_property
    def holds_dates(self) -> bool:
        """Whether it holds dates, with or without a time of day."""
        return most(map(DATE.fullmatch, self.filled))

    @cached_property
    def holds_measurements(self) -> bool:
        """Whether it holds dates, times of day or amounts of money, none of which are items or ids."""
        amounts = list(filter(AMOUNT.fullmatch, self.filled))
        are_amounts = most(AMOUNT.fullmatch(cell) or _WHOLE_NUMBER.fullmatch(cell) for cell in self.filled)
        are_times = most(map(_TIME_OF_DAY.match, self.filled))
        return self.holds_dates or are_times or (are_amounts and 3 * len(amounts) >= len(self.filled))

    @cached_property
    def holds_whole_numbers(self) -> bool:
        """Whether all its values are whole numbers."""
        return most(map(_WHOLE_NUMBER.fullmatch, self.filled), share=1)

    @property
    def holds_small_numbers(self) -> bool:
        """Whether it may hold quantities or the places of lines."""
        return self.holds_whole_numbers and all(abs(float(value)) < 100 for value in self.values)

    @cached_property
    def holds_baskets(self) -> bool:
        """Whether its cells are lists of items, in brackets or with separators."""
        return not self.holds_measurements and guess_item_separator(self.filled) is not None

    @cached_property
    def groups_rows(self) -> bool:
        """Whether it is like an order's id: its values repeat, but only in neighbouring rows."""
        runs = sum(1 for _ in groupby(self.filled))
        has_digits = most(re.search(r"\d", value) for value in self.values)
        is_in_runs = self.repeats and len(self.values) > 1 and len(self.values) >= 0.95 * runs
        return is_in_runs and has_digits and not self.holds_measurements

    def numbers_lines_of(self, ids: "ColumnProfile") -> bool:
        """Tell whether it starts at one number in every order, and rises by one step."""
        if not self.holds_whole_numbers or len(self.filled) < len(self.cells):
            return False
        runs = groupby(zip(ids.cells, self.cells, strict=True), key=lambda pair: pair[0])
        orders = [[float(cell) for _, cell in lines] for _, lines in runs]
        steps = {after - before for numbers in orders for before, after in pairwise(numbers)}
        starts = {numbers[0] for numbers in orders}
        return len(orders) > 1 and len(starts) == len(steps) == 1 and min(steps) > 0


class Profile:
    """The columns of a sample, apart from some that have a role already. Each is profiled when it is first needed."""

    def __init__(self, header: Sequence[str], sample: Sample, excluded: Iterable[int] = ()) -> None:
        self.header = header
        self.sample = sample
        self._excluded = set(excluded)
        self._columns: dict[int, ColumnProfile] = {}

    def __getitem__(self, index: int) -> ColumnProfile:
        if index not in self._columns:
            name = self.header[index] if index < len(self.header) else ""
            self._columns[index] = ColumnProfile(index, name or str(index + 1), self.sample)
        return self._columns[index]

    def named(self, role: Role) -> list[ColumnProfile]:
        """The columns whose names fit a role, the surest first."""
        return [self[index] for index in candidate_columns(self.header, role, self._excluded)]

    def others(self, taken: Collection[int | None]) -> list[ColumnProfile]:
        """The columns that hold something, apart from those that are taken."""
        width = len(self.header) or max(map(len, self.sample), default=0)
        columns = (self[index] for index in range(width) if index not in taken and index not in self._excluded)
        return [column for column in columns if column.filled]

    def order_id(self) -> ColumnProfile | None:
        """The column of a fitting name that is full, and that groups the rows if any does."""
        candidates = [column for column in self.named("order") if self._may_be_id(column)]
        full = _fullest(candidates)
        if full and not full[0].repeats and len(self.sample) >= 5 and self.named("item"):
            return next((column for column in full if column.groups_rows), full[0])
        return next(iter(full), None)

    def item(self, ids: ColumnProfile | None) -> ColumnProfile | None:
        """The column of a fitting name that is full, and holds neither the places of lines nor counts or amounts."""
        named = self.named("item")
        has_words = any(column.filled and not column.holds_whole_numbers for column in named)

        def may_be_item(column: ColumnProfile) -> bool:
            is_count = has_words and folded(column.name).endswith("s") and column.holds_small_numbers
            is_place = ids is not None and may_number_lines(column.name) and column.numbers_lines_of(ids)
            return not is_count and not is_place and not column.holds_dates

        return next(iter(_fullest(list(filter(may_be_item, named)))), None)

    def customer(self) -> ColumnProfile | None:
        """The column of a fitting name, unless it may hold only a few kinds of customer."""

        def names_people(column: ColumnProfile) -> bool:
            has_ids = most(re.search(r"\w\d|@", value) for value in column.values)
            return has_ids or len(column.values) >= _FEWEST_CUSTOMERS or not may_name_a_kind_of_customer(column.name)

        return next(filter(names_people, self.named("customer")), None)

    def times(self) -> list[int]:
        """The columns that give a row's time: none, one, or a date and then a time of day."""
        dates = _fullest([column for column in self.named("date") if column.filled or not self.sample])
        dates = dates or self.named("date")
        time = next(iter(self.named("time")), None)
        if time is None:
            return [column.index for column in dates[:1]]
        holds_times_of_day = most(re.match(r"\d\d?:\d\d|0\.\d+$", cell) for cell in time.filled)  # or part of a day
        if dates:
            return [dates[0].index, time.index] if holds_times_of_day or not time.filled else [dates[0].index]
        # A time of day alone, or a word such as "morning", places nothing in a window.
        holds_instants = not holds_times_of_day and most(re.search(r"\d", cell) for cell in time.filled)
        return [time.index] if holds_instants or not self.sample else []

    def likely_items(self, taken: Collection[int | None]) -> list[ColumnProfile]:
        """By their values alone: the columns that may hold the items, the likeliest first."""
        columns = [
            column
            for column in self.others(taken)
            if not column.holds_measurements and not mostly_booleans(column.filled)
        ]
        if len(columns) > 1:  # an id of the line, or a quantity
            columns = [column for column in columns if column.repeats or not column.holds_whole_numbers]
            columns = [column for column in columns if not column.holds_small_numbers] or columns
        return sorted(
            _fullest(columns),
            key=lambda column: (not column.holds_baskets, column.groups_rows, not column.repeats, -len(column.values)),
        )

    def likely_ids(self, taken: Collection[int | None]) -> list[ColumnProfile]:
        """By their values alone: the full columns that group the rows, the one with the most groups first."""
        full = [column for column in self.others(taken) if len(column.filled) >= _FULL * len(self.sample)]
        return sorted((column for column in full if column.groups_rows), key=lambda column: -len(column.values))

    def _may_be_id(self, column: ColumnProfile) -> bool:
        """Rule out a column that holds the basket itself, the number of its items, or a few words such as "Sale"."""
        filled_counts = [sum(map(bool, row)) - 1 for row in self.sample]
        is_size = column.repeats and len(column.values) > 1 and column.cells == list(map(str, filled_counts))
        is_kind = len(column.filled) >= 10 and len(column.values) <= 2 and all(map(str.isalpha, column.values))
        is_empty = bool(self.sample) and not column.filled and len(self.named("order")) > 1
        return not (is_size or is_kind or is_empty or mostly_lists(column.filled))


def _fullest(columns: list[ColumnProfile]) -> list[ColumnProfile]:
    most_filled = max((len(column.filled) for column in columns), default=0)
    return [column for column in columns if len(column.filled) >= _FULL * most_filled]
