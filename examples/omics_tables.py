"""Read a folder of CSV or TSV tables, one for each assay, and their labels.

Two layouts are understood:

- Tables with a header row. If the label table has a column of sample identifiers, the assays are
  matched on them, with samples in rows or in columns. If not, every table lists the same samples
  in the same order.
- MOGONET's: K_tr.csv, K_te.csv and K_featname.csv for each view K, and labels_tr.csv and
  labels_te.csv, all without headers. Samples are then indexed by part ("train", "test") and row.
"""

import codecs
import csv
import io
import re
import unicodedata
from pathlib import Path

import pandas as pd

ID_HEADER = re.compile(r"(?i)|(sample|patient|subject|case)s?|(.*[ _.-]|sample|patient)?id")
BLANKS = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"]


def read_folder(
    folder: Path, labels: str = "labels", column: str | None = None
) -> tuple[dict[str, pd.DataFrame], pd.Series]:
    """The assays by name, and the labels of the samples that are in at least one of them."""
    if (folder / "labels_tr.csv").exists():
        return read_mogonet(folder)
    files = [
        path
        for path in sorted(folder.iterdir())
        if path.suffix.lower() in (".csv", ".tsv") and not path.name.startswith((".", "~"))
    ]
    paths = {path.stem: path for path in files}
    if len(paths) < len(files):
        raise ValueError(f"Two tables in {folder} differ only in their extension; keep one.")
    if Path(labels).stem not in paths:
        raise ValueError(f"Name the table of labels with --labels: one of {list(paths)}.")
    y = read_labels(paths.pop(Path(labels).stem), column)
    assays = {name: read_assay(path, y) for name, path in paths.items()}
    assays = {name: table for name, table in assays.items() if table is not None}
    if not assays:
        raise ValueError(f"{folder} has no table of numbers.")
    measured = {key for table in assays.values() for key in table.dropna(how="all").index}
    usable = y.notna() & y.index.isin(measured)
    if not usable.all():
        print(f"Left out, for lack of a label or of any assay: {y.index[~usable].tolist()}")
    return assays, y[usable]


def read_mogonet(folder: Path) -> tuple[dict[str, pd.DataFrame], pd.Series]:
    def pooled(name: str) -> pd.DataFrame:
        paths = {"train": folder / f"{name}_tr.csv", "test": folder / f"{name}_te.csv"}
        parts = {part: to_numbers(read_cells(path), path) for part, path in paths.items()}
        return pd.concat(parts, names=["part", "row"])

    y = pooled("labels")[0].astype(int).rename("class")
    assays = {}
    for path in sorted(folder.glob("*_featname.csv")):
        name = path.name.removesuffix("_featname.csv")
        table = pooled(name).set_axis(read_cells(path)[0].tolist(), axis=1)
        for part in ("train", "test"):
            check_same_rows(table.loc[part], y.loc[part], f"The {part} table of view {name}")
        assays[f"assay {name}"] = table
    return assays, y


def read_labels(path: Path, column: str | None) -> pd.Series:
    table = with_header(read_cells(path), path)
    keys = [name for name in table if ID_HEADER.fullmatch(name)]
    if table.shape[1] > 1 and (keys or table.iloc[:, 0].is_unique):
        table = indexed(table, (keys or table.columns)[0], path)
    if column is None and table.shape[1] == 1:
        column = table.columns[0]
    if column not in table:
        raise ValueError(f"Name the label column of {path.name} with --column: {list(table)}.")
    y = table[column].mask(table[column].isin(BLANKS))
    classes = sorted(set(y.dropna()))
    if len({unicodedata.normalize("NFKC", c).casefold().strip(".") for c in classes}) < len(
        classes
    ):
        raise ValueError(f"{path.name} spells one label in two ways: {classes}.")
    if len(classes) < 2:
        raise ValueError(f"Column {column!r} of {path.name} needs two classes; it has {classes}.")
    return y


def read_assay(path: Path, y: pd.Series) -> pd.DataFrame | None:
    """A table of numbers indexed like `y`, or None for a table of text."""
    cells = read_cells(path)
    if isinstance(y.index, pd.RangeIndex):
        table = with_header(cells, path)
        if ID_HEADER.fullmatch(table.columns[0]):
            raise ValueError(f"{path.name} has sample identifiers; give the labels them too.")
        if pd.to_numeric(table.columns, errors="coerce").notna().all():
            raise ValueError(f"{path.name} starts with numbers; give each table a header row.")
        check_same_rows(table, y, path.name)
    else:
        in_columns = cells.iloc[0].isin(y.index).sum() > cells[0].isin(y.index).sum()
        table = with_header(cells.T if in_columns else cells, path)
        key = y.index.name if y.index.name in table else table.columns[0]
        table = indexed(table, key, path)
        if not table.index.isin(y.index).any():
            raise ValueError(
                f"{path.name} has none of the labels' samples: {table.index[:3].tolist()} "
                f"against {y.index[:3].tolist()}."
            )
        if strangers := table.index.difference(y.index).tolist():
            print(f"{path.name}: {len(strangers)} samples have no label, such as {strangers[:3]}")
    if all(cell[:1].isalpha() or not cell for cell in table.to_numpy().flat):
        print(f"{path.name} holds only text, so it is not used as a view.")
        return None
    return to_numbers(table, path)


def read_cells(path: Path) -> pd.DataFrame:
    """Every cell as stripped text, however a spreadsheet, R or pandas saved the file."""
    raw = path.read_bytes()
    try:
        is_utf16 = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = raw.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f"{path.name} is not Unicode text; save it as 'CSV UTF-8'.") from None
    text = unicodedata.normalize("NFC", text).replace("−", "-")
    text = re.sub(r"\A(sep=.)?[\r\n]*", "", text)
    header = re.sub(r'"[^"]*"', "", text).splitlines()[:1]
    separator = next((mark for mark in "\t;" if mark in "".join(header)), ",")
    lines = (line for line in io.StringIO(text, newline="") if line.strip())
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = [[cell.strip() for cell in row] for row in reader]
    while rows and not any(rows[-1]):
        rows.pop()
    if not rows:
        raise ValueError(f"{path.name} is empty.")
    width = len(rows[-1])
    if len(rows[0]) == width - 1:  # R gives its column of row names no header.
        rows[0].insert(0, "")
    for number, row in enumerate(rows, start=1):
        if len(row) != width:
            raise ValueError(f"Row {number} of {path.name} has {len(row)} cells, not {width}.")
    cells = pd.DataFrame(rows, dtype=object)
    cells = cells.loc[:, (cells != "").any()]
    cells.attrs["decimal"] = "," if separator == ";" else "."
    return cells.set_axis(range(cells.shape[1]), axis=1)


def with_header(cells: pd.DataFrame, path: Path) -> pd.DataFrame:
    if (cells.iloc[0, 1:] == "").any():
        raise ValueError(f"{path.name} must start with one row that names every column.")
    return cells.iloc[1:].set_axis(cells.iloc[0].tolist(), axis=1).reset_index(drop=True)


def indexed(table: pd.DataFrame, key: str, path: Path) -> pd.DataFrame:
    table = table[(table != "").any(axis=1)]
    if list(table.columns).count(key) > 1 or (table[key] == "").any() or key in set(table[key]):
        raise ValueError(f"{path.name} needs one header row, and an identifier for every sample.")
    if repeats := table[key][table[key].duplicated()].tolist():
        raise ValueError(f"{path.name} lists samples twice, such as {repeats[:3]}.")
    return table.set_index(key)


def to_numbers(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    cells = pd.Series(table.to_numpy().ravel(), dtype=object)
    # With both marks in one file, one of them groups thousands, and the cell is refused below.
    if table.attrs["decimal"] == "," and not any("." in cell for cell in cells):
        cells = cells.str.replace(",", ".")
    numbers = pd.to_numeric(cells, errors="coerce")
    bad = numbers.isna() & ~cells.isin(BLANKS)
    if bad.any():
        row, column = divmod(bad.argmax(), table.shape[1])
        raise ValueError(
            f"{path.name} has {table.iat[row, column]!r}, which is not a number, for sample "
            f"{table.index[row]!r} in column {table.columns[column]!r}."
        )
    return pd.DataFrame(numbers.to_numpy(float).reshape(table.shape), table.index, table.columns)


def check_same_rows(table: pd.DataFrame, y: pd.Series, name: str) -> None:
    if len(table) != len(y):
        raise ValueError(
            f"{name} has {len(table)} samples and the labels have {len(y)}. Without sample "
            "identifiers, every table must list the same samples."
        )
