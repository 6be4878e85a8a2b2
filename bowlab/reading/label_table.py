"""What the columns of a label table say of each image, in any of the forms that people write."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from bowlab.core.errors import InputError, listing, suggestion
from bowlab.reading.label_cells import as_number, labels_of, require_one_case, ticks_of
from bowlab.reading.layouts import PART, Record, side_of, words
from bowlab.reading.sheets import UNCALCULATED
from bowlab.reading.table_rows import NAMED_TABLES, Row, TableOptions

_NO_VALUE = re.compile(rf"#(N/A|(REF|VALUE|DIV/0|NUM|NULL|SPILL|CALC)!|NAME\?)|{UNCALCULATED}")
_MAYBE_MISSING = {"NA", "na", "N/A", "n/a", "<NA>", "NaN", "nan", "NULL", "null", "?"}
_NUMBERED_LABEL = r"(label|class|category) ?(id|index|idx|no|number)s?"


class LabelTable:
    """The rows of one or several tables, and the role of each column."""

    def __init__(self, rows: list[Row], options: TableOptions, is_given: bool) -> None:
        self.rows, self.options = rows, options
        self.unused = list(dict.fromkeys(heading for row in rows for heading in row.cells))
        self.roles: dict[str, list[str]] = {}
        for role in sorted(["label", "group", "split"], key=lambda r: not options.headings.get(r)):
            self._assign(role, self._find(role))
        has_usual_name = all(row.table.name.lower() in NAMED_TABLES for row in rows)
        if not self.roles["label"] and self.unused and not options.headings.get("label"):
            has_usual_name &= len(self.unused) > 1  # a lone column could hold anything
            self._assign("label", self._likely_labels())
        self.overrules_folders = is_given or has_usual_name or options.headings.get("label")
        if labelling := set(self.roles["label"]):  # a competition's test.csv has none
            self.rows = [row for row in rows if not labelling.isdisjoint(row.cells)]
        self._assign("present", self._find("present"))

    @property
    def name(self) -> str:
        return " and ".join(dict.fromkeys(row.table.name for row in self.rows))

    def records(self, by_folder: dict[Path, Record], doubt: str) -> dict[Path, Record]:
        """One for each labelled image. What the table does not say, `class_folders` may."""
        self._require_values()
        folders = [by_folder.get(row.image, Record()) for row in self.rows]
        if not self.roles["label"] and doubt:
            raise InputError(doubt)
        labels = self._labels() if self.roles["label"] else [f.labels for f in folders]
        groups = self._groups(labels) or _folder_groups(folders, len(set().union(*labels)))
        is_split_up = len({row.table for row in self.rows}) > 1
        records: dict[Path, Record] = {}
        for row, folder, own, group in zip(self.rows, folders, labels, groups, strict=True):
            split = self._split(row) or (is_split_up and side_of(row.table.stem)) or folder.split
            if own or self.roles["label"]:
                record = records.setdefault(row.image, Record(set(), split, group))
                record.labels |= own
                if (record.split, record.group) != (split, group):
                    raise InputError(f"In {row}, the image has another split or group than before.")
        if not (self.overrules_folders or doubt or _agree(records, by_folder)):
            raise InputError(
                f"{self.name} and the class folders differ on the images or their labels. To use "
                "the table, name its labels with --label-column (label_column=), or itself with "
                "--labels. To use the folders, pass --labels none (labels='none')."
            )
        return records

    def _cells(self, *headings: str) -> list[str]:
        return [row.cells.get(heading, "") for heading in headings for row in self.rows]

    def _are_ticks(self, heading: str) -> bool:
        return set(ticks_of(self._cells(heading)).values()) == {True, False}

    def _are_sides(self, heading: str) -> bool:
        """Whether its few values include train and test. `_split` refuses any of another kind."""
        cells = set(self._cells(heading))
        return len(cells) < 6 and all(cells) and len(set(map(side_of, cells)) - {None}) > 1

    def _refuse(self, cells: Collection[str], headings: Sequence[str], problem: str) -> None:
        """Name the rows that hold any of these cells."""
        found = ((row, h, row.cells.get(h, "")) for row in self.rows for h in headings if cells)
        if rows := listing(f"{row}: {h} is {c or 'blank'}" for row, h, c in found if c in cells):
            raise InputError(f"Some cells of {self.name} {problem}:{rows}")

    def _ask(self, role: str, doubt: str, choices: Sequence[str]) -> InputError:
        return InputError(
            f"In {self.name}, {doubt}. Pass --{role}-column ({role}_column=) with none, or with a "
            f"heading from among: {', '.join(choices)}"
        )

    def _assign(self, role: str, headings: list[str]) -> None:
        self.roles[role] = headings
        self.unused = [heading for heading in self.unused if heading not in headings]

    def _find(self, role: str) -> list[str]:
        found = self.options.columns(role, self.unused)
        if named := self.options.headings.get(role):
            if named != "none" and not found:
                choices = suggestion(named, self.unused)
                raise InputError(f"{self.name} has no {role} column {named!r}. {choices}")
        elif role == "group":  # 0 and 1 under "lesion" are labels
            return [h for h in found if words(h) == "group" or not self._are_ticks(h)]
        elif role == "present":
            return list(filter(self._are_ticks, found))[:1]
        elif role == "split" and not found:
            found = list(filter(self._are_sides, self.unused))
        if role != "label" and len(found) > 1:
            raise InputError(f"{self.name} has {len(found)} {role} columns. Keep one.")
        return found

    def _likely_labels(self) -> list[str]:
        """For want of a usual heading: class numbers, the only column, or a column per label."""
        if numbered := [h for h in self.unused if re.fullmatch(_NUMBERED_LABEL, words(h))]:
            return numbered[:1]
        cells = {heading: set(self._cells(heading)) for heading in self.unused}
        if len(cells) == 1 and len(cells[self.unused[0]]) <= max(10, len(self.rows) / 2):
            return self.unused
        ticked = [h for h in cells if UNCALCULATED in cells[h] or any(ticks_of(cells[h]).values())]
        rivals = [h for h in cells if h not in ticked and 1 < len(cells[h]) <= len(self.rows) / 2]
        if len(ticked) < 2 or rivals:
            raise self._ask("label", "no column is headed label", self.unused)
        return ticked

    def _require_values(self) -> None:
        used = [heading for headings in self.roles.values() for heading in headings]
        cells = set(self._cells(*used))
        advice = "Fill them in a spreadsheet program, or delete their rows"
        self._refuse(set(filter(_NO_VALUE.fullmatch, cells)), used, f"have no value. {advice}")
        if not self.options.keep_na:
            advice += ", or pass --keep-na (keep_na=True) if that is a name"
            self._refuse(cells & _MAYBE_MISSING, used, f"may mark a missing value. {advice}")

    def _ticks(self, headings: list[str], role: str) -> dict[str, bool | None]:
        ticks = ticks_of(self._cells(*headings))
        advice = f"Correct them, or name other columns with --{role}-column ({role}_column=)"
        odd = {cell for cell, tick in ticks.items() if tick is None}
        choices = ", ".join(self.rows[0].cells)
        self._refuse(odd, headings, f"are not 0 or 1. {advice}, from among: {choices}")
        return ticks

    def _labels(self) -> list[set[str]]:
        """Of each row: from a column per label, or from columns such as label1 and label2."""
        headings = self.roles["label"]
        if len(headings) > 1 and not TableOptions({}).columns("label", headings):
            require_one_case(headings, self.name)
            ticks = self._ticks(headings, "label")
            return [{h for h in headings if ticks[row.cells.get(h, "")]} for row in self.rows]
        if len({re.sub(r"[\d ]", "", words(heading)) for heading in headings}) > 1:
            raise self._ask("label", "several columns could be the labels", headings)
        parts = labels_of(set(self._cells(*headings)) - {""}, self.options.separator, self.name)
        if not any(parts.values()):
            raise self._ask("label", "the label column is empty", self.unused)
        labels = [
            {n for h in headings for n in parts.get(r.cells.get(h, ""), ())} for r in self.rows
        ]
        pairs = {(row.image, n) for row, own in zip(self.rows, labels, strict=True) for n in own}
        if len(pairs) == len({image for image, _ in pairs}) and not self.options.separator:
            problem = (
                "name no label, and no image has two. Label them or delete their rows; or, if they "
                'show none of the labels, pass --separator ";" (separator=";")'
            )
            self._refuse({""}, headings[:1], problem)
        return [own if holds else set() for own, holds in zip(labels, self._holds(), strict=True)]

    def _holds(self) -> list[bool | None]:
        """Whether each row's label is present. A row per label may say that it is absent."""
        if found := self.roles["present"]:
            return list(map(self._ticks(found, "present").get, self._cells(*found)))
        has_repeats = len({row.image for row in self.rows}) < len(self.rows)
        if has_repeats and not self.options.headings.get("present"):
            scores = self.options.columns("present", self.unused)
            doubtful = [h for h in self.unused if h in scores or self._are_ticks(h)]
            if doubtful := [h for h in doubtful if len(set(self._cells(h))) > 1]:
                raise self._ask("present", "a column may say that a label is absent", doubtful)
        return [True] * len(self.rows)

    def _groups(self, labels: list[set[str]]) -> Sequence[str | None]:
        """Of each row, if a column holds them."""
        found = self.roles["group"]
        is_open = len(found) != 1 and not self.options.headings.get("group")
        if is_open and (may := found or [h for h in self.unused if self._may_be_groups(h, labels)]):
            doubt = "a column may name patients, slides or videos, which no split may divide"
            raise self._ask("group", doubt, may)
        advice = "Write it on every row, or pass --group-column none (group_column='none')"
        self._refuse({""}, found, f"name no group. {advice}")
        return [as_number(cell) for cell in self._cells(*found)]

    def _may_be_groups(self, heading: str, labels: list[set[str]]) -> bool:
        """Whether images share its values, which are ids, many names, or give the label away."""
        cells = zip(self.rows, self._cells(heading), map(frozenset, labels), strict=True)
        images = {row.image: (cell, own) for row, cell, own in cells}
        pairs = set(images.values())
        values, n_labels = {cell for cell, _ in pairs}, len({own for _, own in pairs})
        if len(values - {""}) in (0, 1, len(images)) or len(values) == len(pairs) == n_labels:
            return False  # the last are the classes under other names
        are_codes = all(re.fullmatch(r"([^\W\d_]+[ _-]?\d[\w-]*)?", cell) for cell in values)
        are_names = len(values) > 5 and not all(re.fullmatch(r"[\d.,e+-]*", c) for c in values)
        gives_away = n_labels < len(values) and len(pairs) <= 1.2 * len(values)
        are_shared = len(values) <= len(images) / 2
        is_id = bool(re.search(r"\bu?id\b|^(person|individual)$", words(heading)))
        return is_id or are_codes or (are_shared and (are_names or gives_away))

    def _split(self, row: Row) -> str | None:
        for heading in self.roles["split"]:
            if not (side := side_of(cell := row.cells.get(heading, ""))):
                raise InputError(f"In {row}, the split is {cell!r}. It must be train, val or test.")
            return side
        return None


def _folder_groups(folders: list[Record], n_labels: int) -> Sequence[str | None]:
    """Numbered folders such as patient7/, or else subfolders, if they outnumber the labels."""
    tops = [min(folder.labels, default="") for folder in folders]
    numbered = {
        t for t in set(tops) if re.search(r"\D\d|\d{3}", t) and not PART.fullmatch(words(t))
    }
    if len(numbered) > n_labels:
        return [top if top in numbered else None for top in tops]
    groups = [folder.group for folder in folders]
    return groups if len(set(groups) - {None}) > n_labels else [None] * len(folders)


def _agree(records: dict[Path, Record], by_folder: dict[Path, Record]) -> bool:
    """Whether any class folders part the images as the table does, under whatever names."""
    pairs = {
        (min(folder.labels), frozenset(records[path].labels) if path in records else None)
        for path, folder in by_folder.items()
        if folder.labels
    }
    classes, labels = {name for name, _ in pairs}, {own for _, own in pairs}
    return len(classes) < 2 or (len(pairs) == len(classes) == len(labels) and None not in labels)
