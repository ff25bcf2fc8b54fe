"""Telling what kind of input a path is, and keeping the record of what is read from it."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np

from gpcd.data.fetch import file_hash
from gpcd.data.files import conllu
from gpcd.data.files.columns import Wanted, names_of
from gpcd.data.files.dgl import Meta, read_meta
from gpcd.data.files.layouts import EXTRAS, REMARKS, VOTE_COLUMNS
from gpcd.data.files.leaks import named_like_id
from gpcd.data.files.names import TEXT
from gpcd.data.files.networks import is_network, network_tables
from gpcd.data.files.options import Options, column_name
from gpcd.data.files.records import SDF_SUFFIXES
from gpcd.data.files.report import Report, Unusable, name_faults
from gpcd.data.files.rows import open_rows
from gpcd.data.files.tables import SUFFIXES, Table, find_table, read_table
from gpcd.data.listing import Listing
from gpcd.data.reading.categories import natural_order, positions, some
from gpcd.data.reading.folders import File, Frame, list_files
from gpcd.data.sources.tu import tu_files, used_parts
from gpcd.errors import UserError

Kind = Literal["edges", "graphs", "table", "tu", "conllu", "votes"]
Result = TypeVar("Result")
TABLES = ("nodes", "graphs", "labels", "truth", "splits", "reviewed")
_NUMBERS, _FRACTION = re.compile(r"[-+\d.,eE\s\[\]|]+"), re.compile(r"\d[.,]\d")
_EMBEDDING = 16  # fractions in a row
_MEANT_FOR = {"votes": "labels", "annotations": "labels", "vertices": "nodes", "gold": "truth"}


@dataclass
class Input:
    """A user's path, with a record of what has been read from it.

    Attributes:
        main: The table of edges or of graphs, the single table, the CoNLL-U file or the TU folder.
        files: The files among which other tables are looked for.
        features: Each table of features that was read, with the item of each of its rows.
        extras: The `split` and `group` columns of tables of features.
        node_labels: The labels and splits in a node task's table of nodes, as DGL has them.
        lost: The ids of the graphs, or in a node task the nodes, that cannot be built.
        named: Tables that are not found by their names.
        merged: For a row that repeats an earlier one's content, that row's id.
        contents: The id of each text or SMILES.
        order: Sorts the classes, unless they are listed.
    """

    path: Path
    kind: Kind
    main: File
    files: list[File]
    options: Options
    meta: Meta | None = None
    report: Report = field(default_factory=Report)
    used: list[File] = field(default_factory=list)
    features: list[tuple[Table, Any]] = field(default_factory=list)
    extras: list[Table] = field(default_factory=list)
    node_labels: Table | None = None
    lost: set[str] = field(default_factory=set)
    named: dict[str, File] = field(default_factory=dict)
    merged: dict[str, str] = field(default_factory=dict)
    contents: dict[str, str] = field(default_factory=dict)
    order: Callable[[list[str]], list[str]] = list
    _tables: dict[tuple[File, str], Table] = field(default_factory=dict)

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(self.report.notes))

    def find(self, stem: str) -> File | None:
        file = self.named.get(stem) or find_table(self.files, stem)
        return None if file == self.main else file

    def beside(self, stem: str, needed: Sequence[str], *optional: str) -> Table | None:
        return None if (file := self.find(stem)) is None else self.read(file, needed, optional)

    def read(self, file: File, needed: Sequence[str], optional: Sequence[str] = ()) -> Table:
        """A table, without the ignored columns and the rows that `gather` has found unusable."""
        if (key := (file, repr([needed, optional]))) not in self._tables:
            self._tables[key] = self._read(file, needed, optional)
        table, faults = self._tables[key], self.report.faults
        if rows := {fault.row for fault in faults if fault.file == file}:
            table = table.only(np.array([row not in rows for row in table.numbers.tolist()], bool))
        ids = ["graph"] if "graph" in table else {"node", "source", "target"}.intersection(needed)
        for name in ids if self.lost else ():
            table = table.only(table.coded(name, blanks=True).within(list(self.lost)) < 0)
        if table.overlong:
            table.reject_overlong()
        return table

    def wanted(self, file: File, needed: Sequence[str], optional: Sequence[str]) -> Wanted:
        columns = {**(self.meta.columns.get(file, {}) if self.meta else {}), **self.options.columns}
        return Wanted(needed, optional, replace(self.options, columns=columns))

    def _read(self, file: File, needed: Sequence[str], optional: Sequence[str]) -> Table:
        table = read_table(file, self.wanted(file, needed, optional), self.report)
        self.used.append(file)
        if file == self.main and self.kind in ("table", "graphs") and "graph" not in table:
            table.columns["graph"] = np.arange(1, len(table) + 1).astype(TEXT)
        return table

    def gather(self, read: Callable[[], Result]) -> Result:
        """Call `read` until it meets no more unusable rows. Then name them all, or skip them."""
        faults, skip = self.report.faults, self.options.invalid == "skip"
        while True:
            try:
                self.features.clear()
                self.extras.clear()
                result = read()
                break
            except Unusable as error:
                known = {fault[:2] for fault in faults}
                new = {fault[:2]: fault for fault in error.faults if fault[:2] not in known}
                if not new:  # rows that cannot be left out
                    raise
                faults += new.values()
                self.lost.update(fault.graph for fault in new.values() if fault.graph)
            except MemoryError:
                raise UserError(f"{self.path} does not fit in memory. Read a part of it.") from None
            except UserError as error:
                if not faults:
                    raise
                if skip:
                    after = f"Before that, {len(faults):,} unusable row(s) were skipped, such as"
                    raise UserError(f"{error}\n{after} {name_faults(faults[:1])[0]}") from None
                raise Unusable(faults, self._skipping()) from None
        faults.sort(key=lambda fault: (fault.file.name, str(fault.row).zfill(20)))
        if faults and not skip:
            raise Unusable(faults, self._skipping())
        if faults:
            short = [f._replace(file=File(Path(f.file.name)), remedy="") for f in faults]
            named = "\n  ".join(name_faults(short))
            self.report.notes.append(f"{len(faults):,} unusable row(s) are skipped:\n  {named}")
        return result

    def _skipping(self) -> str:
        """The advice to skip the unusable rows, unless they are most of a table."""
        counts = Counter(fault.file for fault in self.report.faults)
        most = any(
            counts[file] > max(5, len(table) / 2) for (file, _), table in self._tables.items()
        )
        return "" if most else "To leave such rows out, add dataset.invalid=skip."

    def listing(self, ids: list[str], key: str = "graph") -> Listing:
        """The rows of the table that lists the items, or else the items as the edges name them."""
        file = self.main if self.kind in ("table", "graphs") else self.find(f"{key}s")
        first = self.named.get("labels", self.main)
        tables = (t for (f, _), t in self._tables.items() if f == (file or first) and key in t)
        names, columns = list[str](), dict[str, Any]()
        if (table := next(tables, None)) is not None:
            codes, names = table.coded(key, blanks=True)
            if file is not None:
                names = [names[code] if code >= 0 else "" for code in codes.tolist()]
                columns = {
                    t: cells for t, cells in table.written.items() if t != table.titles.get(key)
                }
        if rest := natural_order({*ids, *self.lost}.difference(names)):
            names, columns = (
                names + rest,
                {t: np.append(c, [""] * len(rest)) for t, c in columns.items()},
            )
        own = [t for t, c in columns.items() if named_like_id(t) and len(set(c)) == len(c) > 1]
        return Listing(names, positions((self.merged.get(n, n) for n in names), ids), columns, own)

    def single_table(self, content: str = "smiles|text") -> Table:
        return self.read(self.main, [content], ["graph", *VOTE_COLUMNS, *EXTRAS])

    def to_read(self, tables: Sequence[str]) -> list[File]:
        """The files that training reads, given the `tables` that its task knows."""
        beside = {t: self.find(t) for t in tables if t != "nodes" or self.kind == "edges"}
        if self.kind == "table" and beside["labels"] and has_votes(self.single_table()):
            del beside["labels"]
        graphs = used_parts(self.path, None, True) if self.kind == "tu" else [self.main]
        return [*graphs, *filter(None, [*beside.values(), self.meta and self.meta.file])]

    def check_options(self) -> None:
        """Refuse the name of a column that no table has had."""
        known = {column_name(title) for roles in self.report.roles.values() for title in roles}
        known |= {name for table, _ in self.features for name in table.columns}
        options = {f"columns.{role}": [name] for role, name in self.options.columns.items()}
        options |= {
            key: list(getattr(self.options, key)) for key in ("categorical", "ignore", "use")
        }
        for key, names in options.items():
            if unknown := [name for name in names if name not in known]:
                raise UserError(
                    f"dataset.{key} names {unknown[0]!r}, but there is no such column. "
                    f"There are {some(natural_order(known), 20)}."
                )

    def reader(self) -> dict[str, Any]:
        """How new graphs must be read, for a data set's `reader`."""
        seen = replace(self.options, marks=self.report.marks, blanks=self.report.blanks)
        return {"options": asdict(seen)}

    def source(self, start: str = "", tables: Sequence[str] = TABLES) -> dict[str, Any]:
        """For a data set's `source`: a hash of what was read, the notes, and the whole reading."""
        paths = dict.fromkeys(file.path for file in sorted(self.used, key=self._order))
        hashes = map(file_hash, () if isinstance(self.main, Frame) and not self.files else paths)
        own = used_parts(self.path, None, True) if self.kind == "tu" else []
        read = [*own, *self.used, *([self.meta.file] if self.meta else [])]
        unread = [f.name for f in self.files if f not in read and File(self.main.path) != f]
        meant = self._note_unread(unread, tables)
        # The neighbours of a single file are no part of the input.
        unread = meant if self.main == File(self.path) and self.kind != "tu" else unread
        files: dict[str, dict[str, list[str]]] = {file.name: {} for file in read}
        for name, roles in files.items():
            for title, role in self.report.roles.get(name, {}).items():
                roles.setdefault(role, []).append(title)
        skipped = [[f.file.name, f.row, f.graph, f.reason] for f in self.report.faults]
        return {
            "sha256": hashlib.sha256("".join([start, *hashes]).encode()).hexdigest(),
            "notes": self.notes,
            "reading": {"files": files, "ignored": unread[:50], "skipped": skipped},
        }

    def _order(self, file: File) -> int:
        stem = file.name.split(".")[0].lower()
        return TABLES.index(stem) if stem in TABLES and file != self.main else -1

    def _note_unread(self, names: list[str], tables: Sequence[str]) -> list[str]:
        """Warn of the files whose names suggest that they were meant to be read, and list them."""
        stems = {"edges", *tables}
        stems -= set() if self.kind in ("edges", "graphs") else {"edges", "nodes"}
        meant = []
        for name in names:
            words = re.findall("[a-z]+", name.lower().partition(".")[0])
            words = [_MEANT_FOR.get(word, word) for word in words if word not in REMARKS]
            close = [stem for word in words for stem in get_close_matches(word, stems, 1, 0.8)]
            if close and name.lower().endswith(SUFFIXES) and "resolved" not in words:
                why = f"To use it, name it {close[0]}{Path(name).suffix}."
                if name.lower().split(".")[0] == close[0]:
                    why = "Other tables take its place, or it needs an edges.csv."
                elif len(set(words) - {"copy"}) == 1 and self._lacks(close[0], name):
                    raise UserError(
                        f"{self.path} has {name}, which is not read. {why} Or move it away."
                    )
                self.report.notes.append(f"{name} is not read. {why}")
                meant.append(name)
        return meant

    def _lacks(self, stem: str, name: str) -> bool:
        """Whether a folder has no table `stem`, so that the file `name` must be meant as that."""
        apart = name.lower().startswith("gold")  # for `gpcd compare`, and hidden from the run
        return self.path.is_dir() and not (apart or self.find(stem))


def open_input(path: str | Path | Frame, options: Options) -> Input:
    if isinstance(path, Frame):
        return Input(path.path, _kind_of(path, options), path, [], options)
    path = Path(path).expanduser()
    if not path.exists():
        raise UserError(f"There is no file or folder {path.absolute()}. Check the path.")
    if path.is_file() and path.suffix.lower() != ".zip":
        main, files = File(path), list_files(path.parent)
        if is_network(main):
            return _network(path, main, files, options)
        if main.name != "meta.yaml":
            return Input(path, _kind_of(main, options), main, files, options)
    else:
        files = list_files(path)
        if path.is_file():  # labels may also lie beside an archive
            beside = [file for file in list_files(path.parent) if file.path != path]
            outer = [find_table(beside, t) for t in TABLES[2:] if not find_table(files, t)]
            files += filter(None, outer)
    if meta := read_meta(files):
        return Input(path, "edges", meta.tables["edges"], files, options, meta, named=meta.tables)
    edges, networks = find_table(files, "edges"), list(filter(is_network, files))
    if len(networks) == 1 and edges in (None, networks[0]):
        return _network(path, networks[0], files, options)
    if edges:
        return Input(path, "edges", edges, files, options)
    trees = [file for file in files if file.suffix in conllu.SUFFIXES]
    if len(trees) == 1:
        return Input(path, "conllu", trees[0], files, options)
    if tu_files(path):
        return Input(path, "tu", File(path), files, options)
    tables = [file for file in files if file.suffix in (*SUFFIXES, *SDF_SUFFIXES)]
    tables = [
        f for f in tables if f.suffix != ".txt" and f.name.lower().split(".")[0] not in TABLES
    ]
    alone = len(tables) == 1 and _has_content(tables[0], options)
    if only := (tables[0] if alone else find_table(files, "graphs")):
        return Input(path, _kind_of(only, options), only, files, options)
    if len(tables) == 1 and not tables[0].member:
        return Input(path, "graphs", tables[0], files, options)
    if path.is_file() and tables and tables == [file for file in files if file.member]:
        return Input(path, "table", File(path), list_files(path.parent), options)
    raise UserError(
        f"{path} holds no edges.csv, no graphs.csv, no TU data set and no single CoNLL-U file "
        f"(it has {some([file.name for file in files]) or 'no files'}). "
        "For a single table, give the path of the file itself."
    )


def holds_one_graph(path: str | Path, options: Options) -> bool:
    """Whether the edges belong to no `graph`, so that the task is to classify nodes."""
    with suppress(UserError):
        if (given := open_input(path, options)).kind == "edges" and not given.find("graphs"):
            wanted = given.wanted(given.main, ["source", "target"], ["graph"])
            with open_rows(given.main, wanted.score) as rows:
                graph = wanted.roles(names_of(rows.header)).get("graph", "id")
            stem = "nodes" if given.find("nodes") else "labels"
            if graph == "id" and (file := given.find(stem)):
                with open_rows(file, Wanted(["graph|node"], [], options).score) as rows:
                    found = Wanted([], ["graph", "node"], options).roles(names_of(rows.header))
                return bool(rows.header) and found.get("graph", "id") == "id"
            return graph == "id" and isinstance(given.main, Frame)
    return False


def _network(path: Path, file: File, files: list[File], options: Options) -> Input:
    tables = network_tables(file)
    named = (
        {"nodes": tables["nodes"]} if "nodes" in tables and not find_table(files, "nodes") else {}
    )
    return Input(path, "edges", tables["edges"], files, options, named=named)


def _kind_of(file: File, options: Options) -> Kind:
    if file.suffix in conllu.SUFFIXES:
        return "conllu"
    if find_table([file], "edges"):
        return "edges"
    named = options.columns.keys() & {"smiles", "text"} or file.suffix in SDF_SUFFIXES
    return "table" if named or _has_content(file, options) else "graphs"


def _has_content(file: File, options: Options) -> bool:
    """Whether it has SMILES or texts to make graphs of. Texts beside an embedding only describe."""
    if file.suffix == ".zip":
        return file.member is None
    with open_rows(file, (wanted := Wanted(["smiles|text"], [], options)).score) as rows:
        if not rows.header or "description" in options.columns:
            return False
        numbers = sum(
            len(_FRACTION.findall(cell)) for cell in next(rows.body, []) if _NUMBERS.fullmatch(cell)
        )
    return "smiles" in wanted.roles(names_of(rows.header)) or numbers < _EMBEDDING


def has_votes(table: Table) -> bool:
    return "label" in table or "candidates" in table
