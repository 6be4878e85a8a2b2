"""Reading each image's labels, group and side of a split from the columns of a label table.

A column has one of four roles: "label", "group", "split", or "present", which says whether the
row's label holds. The user's options decide the roles, then the usual headings, and then the cells.
"""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from bowlab.core.errors import InputError, listing, suggestion
from bowlab.reading.label_cells import as_number, labels_of, require_one_case, yes_or_no
from bowlab.reading.layouts import FolderLabels, Record
from bowlab.reading.names import is_part, side_of, words
from bowlab.reading.table_options import TableOptions, usual_columns
from bowlab.reading.table_rows import Row
from bowlab.reading.table_search import NAMED_TABLES
from bowlab.reading.workbooks import UNCALCULATED

_NO_VALUE = re.compile(rf"#(N/A|(REF|VALUE|DIV/0|NUM|NULL|SPILL|CALC)!|NAME\?)|{UNCALCULATED}")
_MAYBE_MISSING = {"NA", "na", "N/A", "n/a", "<NA>", "NaN", "nan", "NULL", "null", "?"}
_CLASS_NUMBER_HEADING = re.compile(r"(label|class|category) ?(id|index|idx|no|number)s?")
_ID_HEADING = re.compile(r"\bu?id\b|^(person|individual)$")
_CODE = re.compile(r"[^\W\d_]+[ _-]?\d[\w-]*")  # letters and then a number, such as P07
_NUMBER = re.compile(r"[\d.,e+-]*")


class LabelTable:
    """The rows of one or several tables, and the role of each column.

    Parameters
    ----------
    rows : list of Row
        The rows that name an image.
    options : TableOptions
        What the user has said about the tables.
    is_given : bool
        Whether the user named the table. It then overrules any class folders.

    Attributes
    ----------
    roles : dict of str to list of str
        The headings of the columns that have each role.
    unused : list of str
        The headings of the columns that have no role.
    """

    def __init__(self, rows: list[Row], options: TableOptions, is_given: bool) -> None:
        self.rows = rows
        self.options = options
        self.unused = list(dict.fromkeys(heading for row in rows for heading in row.cells))
        self.roles: dict[str, list[str]] = {}
        # The roles that the user named go first, so that no usual heading takes their columns.
        for role in sorted(["label", "group", "split"], key=lambda role: not self._is_named(role)):
            self._assign(role, self._find(role))

        is_surely_for_labels = all(row.table.name.lower() in NAMED_TABLES for row in rows)
        if not self.roles["label"] and self.unused and not self._is_named("label"):
            is_surely_for_labels &= len(self.unused) > 1  # a lone column could hold anything
            self._assign("label", self._likely_label_columns())
        self._overrules_folders = is_given or is_surely_for_labels or self._is_named("label")

        if label_columns := set(self.roles["label"]):  # a competition's test.csv lacks them
            self.rows = [row for row in rows if not label_columns.isdisjoint(row.cells)]
        self._assign("present", self._find("present"))

    @property
    def name(self) -> str:
        """The names of the tables' files, for messages."""
        return " and ".join(dict.fromkeys(row.table.name for row in self.rows))

    def records(self, folders: FolderLabels) -> dict[Path, Record]:
        """Return a record for each labelled image. `folders` supply what the table does not say."""
        self._require_values()
        has_labels = bool(self.roles["label"])
        if folders.doubt and not has_labels:
            raise InputError(folders.doubt)
        by_folder = [folders.records.get(row.image, Record()) for row in self.rows]
        labels = self._labels() if has_labels else [record.labels for record in by_folder]
        groups = self._groups(labels) or _groups_from_folders(by_folder, labels)
        splits = self._splits(by_folder)

        records: dict[Path, Record] = {}
        for row, own_labels, split, group in zip(self.rows, labels, splits, groups, strict=True):
            if not (own_labels or has_labels):
                continue
            record = records.setdefault(row.image, Record(set(), split, group))
            record.labels |= own_labels
            if (record.split, record.group) != (split, group):
                raise InputError(
                    f"In {row}, the image has another split or group than in an earlier row. "
                    "Give it the same one in each of its rows."
                )
        if not (self._overrules_folders or folders.doubt or _agree(records, folders.records)):
            raise InputError(
                f"{self.name} and the class folders differ on the images or their labels. To use "
                "the table, name it with --labels (labels=), or name its column of labels with "
                "--label-column (label_column=). To use the folders, pass --labels none "
                "(labels='none')."
            )
        return records

    # The role of each column.

    def _is_named(self, role: str) -> bool:
        """Return whether the user has named a column for `role`, or has said that there is none."""
        return bool(self.options.headings.get(role))

    def _assign(self, role: str, headings: list[str]) -> None:
        """Give `role` to the columns with these `headings`, which are then no longer unused."""
        self.roles[role] = headings
        self.unused = [heading for heading in self.unused if heading not in headings]

    def _find(self, role: str) -> list[str]:
        """Return the unused columns that have `role`, by the user's word or by their headings."""
        found = self.options.columns(role, self.unused)
        if named := self.options.headings.get(role):
            if named != "none" and not found:
                choices = suggestion(named, self.unused)
                raise InputError(f"{self.name} has no {role} column {named!r}. {choices}")
        elif role == "group":  # but 0 and 1 under a heading such as "lesion" are labels
            return [name for name in found if words(name) == "group" or not self._is_yes_no(name)]
        elif role == "present":
            return [heading for heading in found if self._is_yes_no(heading)][:1]
        elif role == "split" and not found:
            found = [heading for heading in self.unused if self._holds_sides(heading)]
        if role != "label" and len(found) > 1:
            raise InputError(
                f"{self.name} has {len(found)} {role} columns: {', '.join(found)}. Keep only one."
            )
        return found

    def _likely_label_columns(self) -> list[str]:
        """Find labels without a usual heading: class numbers, a lone column, or 0/1 columns."""
        numbered = [name for name in self.unused if _CLASS_NUMBER_HEADING.fullmatch(words(name))]
        if numbered:
            return numbered[:1]
        values = {heading: set(self._cells(heading)) for heading in self.unused}
        most_classes = len(self.rows) / 2  # a column with more distinct values holds no classes
        if len(values) == 1 and len(values[self.unused[0]]) <= max(10, most_classes):
            return self.unused
        with_a_yes = [
            heading
            for heading, cells in values.items()
            if UNCALCULATED in cells or any(yes_or_no(cells).values())
        ]
        rivals = [
            heading
            for heading, cells in values.items()
            if heading not in with_a_yes and 1 < len(cells) <= most_classes
        ]
        # Without a header, columns of 0 and 1 name no labels, and one of them may be the class.
        have_no_names = all(re.fullmatch(r"column \d+", heading) for heading in self.unused)
        if len(with_a_yes) < 2 or rivals or have_no_names:
            raise self._ask("label", "no column is headed label", self.unused)
        return with_a_yes

    def _cells(self, *headings: str) -> list[str]:
        """Return the cells of these columns, one column after another."""
        return [row.cells.get(heading, "") for heading in headings for row in self.rows]

    def _is_yes_no(self, heading: str) -> bool:
        """Return whether a column holds both yes and no, and nothing else."""
        return set(yes_or_no(self._cells(heading)).values()) == {True, False}

    def _holds_sides(self, heading: str) -> bool:
        """Return whether a column has few values, no blanks, and at least two sides of a split."""
        values = set(self._cells(heading))
        if len(values) > 5 or "" in values:
            return False
        return len({side_of(value) for value in values} - {None}) > 1

    # The labels.

    def _labels(self) -> list[set[str]]:
        """Return the labels of each row."""
        headings = self.roles["label"]
        if len(headings) > 1 and not usual_columns("label", headings):
            return self._labels_from_headings(headings)
        labels = self._labels_from_cells(headings)
        is_present = self._is_present()
        return [own if holds else set() for own, holds in zip(labels, is_present, strict=True)]

    def _labels_from_headings(self, headings: list[str]) -> list[set[str]]:
        """Read a table that has a column of yes and no for each label."""
        require_one_case(headings, self.name)
        is_yes = self._require_yes_no(headings, "label")
        return [{name for name in headings if is_yes[row.cells.get(name, "")]} for row in self.rows]

    def _labels_from_cells(self, headings: list[str]) -> list[set[str]]:
        """Read one column of labels, or numbered ones such as label1 and label2."""
        if len({re.sub(r"[\d ]", "", words(heading)) for heading in headings}) > 1:
            raise self._ask("label", "several columns could be the labels", headings)
        in_cell = labels_of(set(self._cells(*headings)) - {""}, self.options.separator, self.name)
        if not any(in_cell.values()):
            raise self._ask("label", "the label column is empty", self.unused)
        labels = [
            {label for heading in headings for label in in_cell.get(row.cells.get(heading, ""), ())}
            for row in self.rows
        ]
        pairs = {
            (row.image, label) for row, own in zip(self.rows, labels, strict=True) for label in own
        }
        is_single_label = len(pairs) == len({image for image, _ in pairs})
        if is_single_label and not self.options.separator:
            problem = (
                "name no label, and no image has two. Label these images or delete their rows. If "
                'they show none of the labels, pass --separator ";" (separator=";")'
            )
            self._refuse({""}, headings[:1], problem)
        return labels

    def _is_present(self) -> list[bool | None]:
        """Return whether each row's label holds. A table may also list labels that are absent."""
        if headings := self.roles["present"]:
            is_yes = self._require_yes_no(headings, "present")
            return [is_yes[cell] for cell in self._cells(*headings)]
        has_row_per_label = len({row.image for row in self.rows}) < len(self.rows)
        if has_row_per_label and not self._is_named("present"):
            scores = usual_columns("present", self.unused)
            doubtful = [
                heading
                for heading in self.unused
                if self._is_yes_no(heading)
                or (heading in scores and len(set(self._cells(heading))) > 1)
            ]
            if doubtful:
                raise self._ask("present", "a column may say that a label is absent", doubtful)
        return [True] * len(self.rows)

    # Groups and splits.

    def _groups(self, labels: list[set[str]]) -> Sequence[str | None]:
        """Return the group of each row, or an empty list if no column holds groups."""
        headings = self.roles["group"]
        if len(headings) != 1 and not self._is_named("group"):
            choices = headings or [
                name for name in self.unused if self._may_be_groups(name, labels)
            ]
            if choices:
                doubt = "a column may name patients, slides or videos, which no split may divide"
                raise self._ask("group", doubt, choices)
        advice = "Write it on every row, or pass --group-column none (group_column='none')"
        self._refuse({""}, headings, f"name no group. {advice}")
        return [as_number(cell) for cell in self._cells(*headings)]

    def _may_be_groups(self, heading: str, labels: list[set[str]]) -> bool:
        """Return whether a column could name patients, though its heading is not a usual one.

        Images must share its values. Those must be ids, or many names, or give the label away.
        """
        by_image = {
            row.image: (row.cells.get(heading, ""), frozenset(own))
            for row, own in zip(self.rows, labels, strict=True)
        }
        value_and_labels = set(by_image.values())
        values = {value for value, _ in value_and_labels}
        n_label_sets = len({own for _, own in value_and_labels})
        if len(values - {""}) in (0, 1, len(by_image)):  # nothing is shared, or everything is
            return False
        if len(values) == len(value_and_labels) == n_label_sets:  # the classes, under other names
            return False
        if _ID_HEADING.search(words(heading)) or all(map(_CODE.fullmatch, values - {""})):
            return True
        are_names = len(values) > 5 and not all(map(_NUMBER.fullmatch, values))
        # A value gives the label away if it nearly always comes with one set of labels.
        give_labels_away = n_label_sets < len(values) and len(value_and_labels) <= 1.2 * len(values)
        return len(values) <= len(by_image) / 2 and (are_names or give_labels_away)

    def _splits(self, by_folder: list[Record]) -> list[str | None]:
        """Return each row's side of the split: from a column, its table's name or its folder."""
        if self.roles["split"]:
            return [_side_in(row, self.roles["split"][0]) for row in self.rows]
        side_of_table = {table: side_of(table.stem) for table in {row.table for row in self.rows}}
        if len(side_of_table) == 1:  # a lone val.txt divides nothing
            return [record.split for record in by_folder]
        pairs = zip(self.rows, by_folder, strict=True)
        return [side_of_table[row.table] or record.split for row, record in pairs]

    # Refusals.

    def _require_values(self) -> None:
        """Refuse cells such as #N/A and NaN in any column that has a role."""
        headings = [heading for some in self.roles.values() for heading in some]
        cells = set(self._cells(*headings))
        advice = "Fill them in a spreadsheet program, or delete their rows"
        self._refuse(set(filter(_NO_VALUE.fullmatch, cells)), headings, f"have no value. {advice}")
        if not self.options.keep_na:
            advice += ", or pass --keep-na (keep_na=True) if that is a name"
            self._refuse(cells & _MAYBE_MISSING, headings, f"may mark a missing value. {advice}")

    def _require_yes_no(self, headings: list[str], role: str) -> dict[str, bool | None]:
        """Return whether each distinct cell of these columns means yes. It must be yes or no."""
        meanings = yes_or_no(self._cells(*headings))
        problem = (
            f"are not 0 or 1. Correct them, or name other columns with --{role}-column "
            f"({role}_column=), from among: {', '.join(self.rows[0].cells)}"
        )
        self._refuse({cell for cell in meanings if meanings[cell] is None}, headings, problem)
        return meanings

    def _refuse(self, values: Collection[str], headings: Sequence[str], problem: str) -> None:
        """Raise an InputError that names each cell under `headings` with one of these `values`."""
        if not values:
            return
        places = [
            f"{row}: {heading} is {row.cells.get(heading) or 'blank'}"
            for row in self.rows
            for heading in headings
            if row.cells.get(heading, "") in values
        ]
        if places:
            raise InputError(f"Some cells of {self.name} {problem}:{listing(places)}")

    def _ask(self, role: str, doubt: str, choices: Sequence[str]) -> InputError:
        """Make the error that asks the user which of the columns `choices` has `role`."""
        meaning_of_none = {
            "label": "to take the labels from the folders",
            "group": "if there are no groups",
            "present": "if every row's label holds",
        }
        advice = f"Pass --{role}-column ({role}_column=) with none {meaning_of_none[role]}"
        ending = f", or with a heading from among: {', '.join(choices)}" if choices else "."
        return InputError(f"In {self.name}, {doubt}. {advice}{ending}")


def _side_in(row: Row, heading: str) -> str:
    """Return "train", "val" or "test" from a row's split column, and refuse any other cell."""
    cell = row.cells.get(heading, "")
    side = side_of(cell)
    if side is None:
        raise InputError(f"In {row}, the split is {cell!r}. It must be train, val or test.")
    return side


def _groups_from_folders(by_folder: list[Record], labels: list[set[str]]) -> Sequence[str | None]:
    """Return each row's group from its folders, for a table that has no column of groups.

    Numbered top folders such as patient7/ are groups if they outnumber the labels. Otherwise
    subfolders are, on the same condition.
    """
    n_labels = len(set().union(*labels))
    top_folders = [min(record.labels, default="") for record in by_folder]
    numbered = {
        name for name in set(top_folders) if re.search(r"\D\d|\d{3}", name) and not is_part(name)
    }
    if len(numbered) > n_labels:
        return [name if name in numbered else None for name in top_folders]
    subfolders = [record.group for record in by_folder]
    return subfolders if len(set(subfolders) - {None}) > n_labels else [None] * len(by_folder)


def _agree(by_table: dict[Path, Record], by_folder: dict[Path, Record]) -> bool:
    """Return whether the class folders, if there are any, divide the images as the table does.

    The two may use different names for a class.
    """
    class_and_labels = {
        (min(record.labels), frozenset(by_table[path].labels) if path in by_table else None)
        for path, record in by_folder.items()
        if record.labels
    }
    classes = {name for name, _ in class_and_labels}
    label_sets = {labels for _, labels in class_and_labels}
    is_one_to_one = len(class_and_labels) == len(classes) == len(label_sets)
    return len(classes) < 2 or (is_one_to_one and None not in label_sets)
