import bz2
import gzip
import io
import lzma
import re
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
import xlwt

from pujax.cli.cells import opened
from pujax.cli.options import Source
from pujax.cli.reading import TableFile, delimited, packing

pytestmark = pytest.mark.filterwarnings("ignore:left out")


@pytest.fixture
def saved(tmp_path):
    def save(content, name="t.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def whole(path, *wanted, **options):
    return TableFile(Source(path, **options), wanted).whole()


def zipped(content, names=("t.csv", "__MACOSX/._t.csv")):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return file.getvalue()


def old_excel(table):
    sheet = (book := xlwt.Workbook()).add_sheet("data")
    for i, row in enumerate([table.columns, *table.to_numpy(object)]):
        for j, cell in enumerate(row):
            sheet.write(i, j, cell)
    book.save(file := io.BytesIO())
    return file.getvalue()


def spreadsheet(table, engine, **options):
    """The same bytes on each run: without the time of writing."""
    table.to_excel(stamped := io.BytesIO(), index=False, engine=engine, **options)
    with zipfile.ZipFile(stamped) as parts, zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name in parts.namelist():
            part = re.sub(rb"[-\d]{10}T[\d:]{8}Z", b"2020-01-01T00:00:00Z", parts.read(name))
            archive.writestr(zipfile.ZipInfo(name), part, zipfile.ZIP_DEFLATED)
    return file.getvalue()


CLEAN = "size,day,town,y\n1250.5,2020-01-13,Ayr,1\n-0.25,2020-02-01,Bø,0\n,2020-02-02,Ayr,0\n"
EXPECTED = (
    [1250.5, -0.25, 9],
    pd.to_datetime(["2020-01-13", "2020-02-01", "2020-02-02"]).tolist(),
    ["Ayr", "Bø", "Ayr"],
    [True, False, False],
)


def read(path, **options):
    file, cells = opened(Source(path, **options), ["y"])
    table = file.whole()
    x = cells.typed(table, *cells.kinds(table.drop(columns="y")))
    return (
        x["size"].fillna(9).tolist(),
        x.day.tolist(),
        x.town.str.strip().tolist(),
        cells.labels(x.y, None)[0].tolist(),
    )


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace("1250.5", "1.250,5").replace("0.25", "0,25"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\n\n,,,\n  \n"),
        "Cases, by town\n\nExported,,,\n" + CLEAN,
        '"Cases by y and town\n' + CLEAN,
        "# size, day, town, y, and more\n" * 60 + CLEAN.replace("Ayr,1\n", "Ayr,1\n#paused\n# 1,2,3,4\n# a, b\n"),
        CLEAN.replace("1250.5", '"$1,250.50"').replace("-0.25", "−25%").replace("\n,", "\nN/A,"),
        CLEAN.replace("2020-01-13", "13.01.2020")
        .replace("2020-02-01", "01.02.2020")
        .replace("2020-02-02", "2 Feb 2020"),
        CLEAN.replace(",1\n", ",TRUE\n").replace(",0\n", ",no\n", 1).replace(",0\n", ",\n"),
        CLEAN.replace(",0\n", ",-1\n"),
        CLEAN.replace(",y\n", ",Y\n").replace("-0.25", "0.25-"),
        CLEAN.replace(",1\n", ",1,\n").replace(",0\n", ",0,\n"),
        CLEAN.replace(",y\n", ",y,\n"),
        CLEAN.replace(",y\n", ",y\nkg,(date),,\n"),
        CLEAN.replace("Ayr,1\n", "Ayr,1\nsize,day,town,y\n"),
        CLEAN + "1250.25,,Total,1\n",
        CLEAN.replace(",y\n", ",y\n-,,,-\n"),
        CLEAN + "1250,,Total,1\n,,,\nSource: the census,,,\n",
        CLEAN + "Total,,,1\n",
        CLEAN + "1250.25,,,1\n",
        '"size" "day" "town" "y"\n"a" 1250.5 2020-01-13 "Ayr" 1\n"b" -.25  2020-02-01 "Bø" 0\n"c" NA 2020-02-02 Ayr 0',
    ],
)
def test_text_files_as_people_save_them(text, saved):
    assert read(saved(text)) == EXPECTED


def test_workbooks_parquet_and_other_encodings(saved):
    table = pd.read_csv(io.StringIO(CLEAN), parse_dates=["day"])
    assert read(saved(spreadsheet(table, "openpyxl", startrow=2, startcol=1), "t.xlsm")) == EXPECTED
    assert read(saved(spreadsheet(table, "odf", startrow=2, startcol=1), "t.ods")) == EXPECTED
    assert read(saved(table.to_parquet(), "t.parquet")) == EXPECTED
    assert read(saved(CLEAN, "text named as a workbook.xls")) == EXPECTED
    assert read(saved(CLEAN.encode("cp1252")), encoding="cp1252") == EXPECTED
    with pytest.raises(ValueError, match="--encoding"):
        read(saved(CLEAN.encode("cp1252")))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("size;y\n1.250;1\n3;0\n", "--decimal"),
        ('size,y\n"1,250",1\n3,0\n', "--decimal"),
        ("day,y\n01/02/2020,1\n", "--day-first"),
        ("size,y\n1,1\n\n,\n# a note\n2,0,7\n", r"data row 2 of .* has 3 cells, but the table has 2 columns: '2,0,7'"),
        ("size,y\n" + "1,1,\n" * 60 + "2,0,7\n", "data row 61 .* beyond the last column"),
        ('n,note,y\n1,ok,1\n2,"so he said,0\n3,ok,1\n4,a 12",0\n', "data row 2 .* 'note' that takes in 2 more rows"),
        ('n,y,note\n1,1,ok\n2,0,"\n3,1,"\n', "data row 2 .* takes in 1 more rows"),
        ('n,y,note\n1,1,ok\n2,0,"\n\n3,1,"\n', "data row 2 .* takes in 1 more rows"),
        ("y\tnote\n" + "no\tok\n" * 60 + 'no\t"\n' + "yes\tok\n" * 20 + 'no\t"\n', "data row 61 .* 21 more rows"),
        ("y,y\n1,1\n", "more than one column"),
        ("size,y\n", "no rows"),
        ("", "empty"),
        (zipped(CLEAN, ["a.csv", "b.csv"]), "holds 2 files"),
        (gzip.compress(CLEAN.encode())[:-12], "cannot read"),
        (spreadsheet(pd.DataFrame(columns=["size", "y"]), "openpyxl"), "no rows"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_what_is_ambiguous_or_broken_is_refused(content, message, saved):
    with pytest.raises(ValueError, match=message):
        read(saved(content))


@pytest.mark.parametrize("delimiter", ["\t", ","])
@pytest.mark.parametrize("strays", [[60], [60, 310], [399], range(400)])
def test_stray_quotes_are_text(strays, delimiter, saved):
    notes = ['"so he said' if i in strays else "fine" for i in range(400)]
    notes[5:7] = '"Great" he said', 'a 12" disc'
    lines = [delimiter.join([str(i), note, "1"]) for i, note in enumerate(notes)]
    assert whole(saved("\n".join([delimiter.join("nty"), *lines])), "y").t.tolist() == notes


def test_quoted_cells_keep_their_line_breaks_beside_a_stray_quote(saved):
    text = 'n,t\n1,"open\n2,"hello\nworld, again"\n3, "1,250.5" \n4,"a ""b""\r\n\r\n# c"\n'
    assert whole(saved(text), "n").t.tolist() == ['"open', "hello\nworld, again", "1,250.5", 'a "b"\r\n\r\n# c']


@pytest.mark.parametrize(
    ("text", "wanted", "options", "expected"),
    [
        ("# cell: A\n# unit: µs\n1200\n10485\n", "1", {}, ["1200", "10485"]),
        ("39,Ayr,no\n3,Bø,yes\n", "3", {}, ["no", "yes"]),
        (" 1.5  20\n11.5 300\n", "2", {}, ["20", "300"]),
        ("2020-01-01 10:00\n2020-01-02 11:00\n", "1", {}, ["2020-01-01 10:00", "2020-01-02 11:00"]),
        ("1,2\n5,6\n", "1", {"header": False}, ["1", "5"]),
        ("1,2\n5,6\n", "1", {"header": True}, ["5"]),
        ("0,1,2\n5,6,7\n", "1", {}, ["6"]),
        ("town,2019,2020\nAyr,6,7\n", "2019", {}, ["6"]),
        ("# x y\n1.5 2\n", "x", {}, ["1.5"]),
        ("# x,y\n1.5,2\n", "x", {}, ["1.5"]),
        ('"x"\t"y"\n"1"\t0.5\t0.8\n"2"\t0.3\t0.1\n', "x", {}, ["0.5", "0.3"]),
        ('"x"\n"1" 0.5\n"2" 0.3\n', "x", {}, ["0.5", "0.3"]),
        ('"x"\n"1",0.5\n"2",0.3\n', "x", {}, ["0.5", "0.3"]),
        ('text\n"Great" he said\nbad\n', "text", {}, ['"Great" he said', "bad"]),
        ("tag,y\n#1,0\n# 2 pencil,1\nred,0\n", "tag", {}, ["#1", "# 2 pencil", "red"]),
        ("firm,size\nBP,5\nShell,7\nTotal,3\n", "firm", {}, ["BP", "Shell", "Total"]),
        ("firm,size\nBP,5\nShell,7\nTotal,12\n", "firm", {}, ["BP", "Shell"]),
        ("a,b,c\nx,u,1\nx total,,1\ny,v,2\ny total,,2\nGrand Total,,3\n", "a", {}, ["x", "y"]),
        ("a,b,c\nGood,u,1\nAverage,,2\nAverage,v,3\nPoor,v,4\n", "c", {}, ["1", "2", "3", "4"]),
        ("b,a,c\nu,Average,1\nu,Good,5\n,Average,2\n", "c", {}, ["1", "5", "2"]),
        ("size,town\nunknown,Ayr\n5,Ayr\n", "size", {}, ["unknown", "5"]),
    ],
)
def test_which_rows_are_data(text, wanted, options, expected, saved):
    assert whole(saved(text), wanted, **options)[wanted].tolist() == expected


@pytest.mark.parametrize("wanted", ["1200", "1"])
def test_a_first_value_is_not_taken_for_a_name(wanted, saved):
    with pytest.raises(ValueError, match="--no-header"):
        whole(saved(f"{wanted}\n10485\n"), wanted)


def test_totals_are_added_up_over_all_chunks_and_reported(saved, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", 700)
    text = "name,size\n" + "".join(f"n{i},{i}.5\n" for i in range(500)) + "Total,125000\n"
    with pytest.warns(UserWarning, match="left out the totals in data row 501"):
        assert len(whole(saved(text), "size")) == 500


@pytest.mark.parametrize("cell", ["XFD3", "Z1048576", "XFD1048576"])
def test_a_stray_far_cell_is_not_laid_out(cell, tmp_path):
    sheet = (book := openpyxl.Workbook()).active
    for row in [["x", "y"], *([i, i % 2] for i in range(40))]:
        sheet.append(row)
    sheet[cell] = "x"  # the last of these spans 17 billion cells
    book.save(tmp_path / "far.xlsx")
    assert whole(tmp_path / "far.xlsx", "y").x.tolist() == [str(i) for i in range(40)]


def test_a_stray_far_cell_in_opendocument(saved):
    blank = '<table:table-row table:number-rows-repeated="1048000"><table:table-cell/></table:table-row>'
    stray = '<table:table-cell table:number-columns-repeated="1000"/><table:table-cell office:value="1"/>'
    far = f"{blank}<table:table-row>{stray}</table:table-row></table:table>".encode()
    near = zipfile.ZipFile(io.BytesIO(spreadsheet(pd.DataFrame({"y": [1, 0]}), "odf")))
    with zipfile.ZipFile(path := saved(b""), "w") as archive:
        for name in near.namelist():
            archive.writestr(name, near.read(name).replace(b"</table:table>", far))
    assert whole(path, "y").to_dict("list") == {"y": ["1", "0"]}


@pytest.mark.parametrize(
    "content",
    [
        *(pack(b"y\n" + b"1\n" * 10**6) for pack in (gzip.compress, bz2.compress, lzma.compress, zipped)),
        pd.DataFrame({"y": np.zeros(10**6)}).to_parquet(),
        pd.DataFrame({"y": ["long " * 1000] * 1000}).to_parquet(),
        pd.DataFrame({"y": pd.Categorical(["long " * 1000] * 1000)}).to_parquet(),
        pd.DataFrame({"y": [["long " * 1000]] * 1000}).to_parquet(),
    ],
    ids=["gz", "bz2", "xz", "zip", "numbers", "texts", "categories", "lists"],
)
def test_the_limit_is_on_the_unpacked_size(content, saved, monkeypatch):
    monkeypatch.setattr(packing, "MAX_BYTES", 10**6)
    assert len(content) < 10**5
    with pytest.raises(ValueError, match="the limit is"):
        whole(saved(content), "y")


def test_parquet_columns_that_are_not_features(tmp_path):
    table = pa.Table.from_pandas(pd.DataFrame({"y": [1, 0]}, index=[7, 7]))
    for name, values in {"tags": [["a"], []], "point": [{"x": 1}, None], "photo": [b"\xff", b""]}.items():
        table = table.append_column(name, pa.array(values))
    pyarrow.parquet.write_table(table, tmp_path / "t.parquet")
    file = TableFile(Source(tmp_path / "t.parquet"), ["y"])
    nested = dict.fromkeys(["tags", "point"], "lists or structs")
    assert file.not_features == {"__index_level_0__": "a pandas index", "photo": "binary", **nested}
    assert file.whole().y.tolist() == [1, 0]


def test_text_is_read_without_the_other_readers(saved):
    script = "import sys, pathlib, pujax.cli.cells as c; c.opened(c.Source(pathlib.Path(sys.argv[1])), [])[0].whole()"
    script += "; assert not {'jax', 'sklearn', 'openpyxl', 'python_calamine', 'pyarrow.parquet'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script, saved(CLEAN)], check=True)


def as_text(table, rng):
    delimiter, line_end = rng.choice(list(",;\t|")), rng.choice(["\n", "\r\n"])
    title = rng.choice(["", "\ufeff", "Cases by town\n\n", "# made by hand\n"])
    return (title + table.to_csv(index=False, sep=delimiter, lineterminator=line_end, quoting=rng.choice(2))).encode()


def as_r_writes(table, rng):
    return table.to_csv(sep=rng.choice(["\t", " "]), index_label=False, quoting=1).encode()


FORMS = {
    "text": as_text,
    "R": as_r_writes,
    "gz": lambda table, rng: gzip.compress(as_text(table, rng), mtime=0),
    "bz2": lambda table, rng: bz2.compress(as_text(table, rng)),
    "xz": lambda table, rng: lzma.compress(as_text(table, rng)),
    "zip": lambda table, rng: zipped(as_text(table, rng)),
    "parquet": lambda table, rng: table.to_parquet(compression=rng.choice([None, "snappy"])),
    "zipped parquet": lambda table, rng: zipped(table.to_parquet()),
    "xlsx": lambda table, rng: spreadsheet(table, "openpyxl", startrow=rng.integers(3)),
    "xls": lambda table, rng: old_excel(table),
    "ods": lambda table, rng: spreadsheet(table, "odf"),
}


def random_table(rng):
    n, pieces = rng.integers(3, 40), [*"ab,;|\"'#é字", "\n", " x", '""', "\\"]
    days = pd.Timestamp("1990-01-01") + pd.to_timedelta(rng.integers(9000, size=n), "D")
    notes = ["".join(rng.choice(pieces, rng.integers(8))) + "z" for _ in range(n)]
    table = {"size": rng.normal(size=n).round(3), "day": days.astype(str), "note": notes, "y": rng.integers(2, size=n)}
    return pd.DataFrame(table)[rng.permutation(list(table))]


@pytest.mark.parametrize("form", FORMS)
def test_any_table_reads_back_whole(form, saved, monkeypatch):
    for seed in range(20 if form == "text" else 4):
        table = random_table(rng := np.random.default_rng(seed))
        monkeypatch.setattr(delimited, "BLOCK", rng.integers(200, 400))  # so that cells lie across blocks
        file, cells = opened(Source(saved(FORMS[form](table, rng))), ["y", "note"])
        found = cells.typed(file.whole(), ["size", "y"], ["day"])
        expected = table.assign(day=pd.to_datetime(table.day))
        assert found[list(table)].to_dict("list") == expected.to_dict("list"), seed


@pytest.mark.parametrize("trials", [15, pytest.param(100, marks=pytest.mark.slow)])
@pytest.mark.parametrize("form", FORMS)
def test_any_damage_gives_rows_or_a_clear_error(form, trials, saved):
    rng = np.random.default_rng(0)
    sound = FORMS[form](random_table(rng), rng)
    for trial in range(trials):
        start = rng.integers(len(sound))
        noise = rng.choice([rng.bytes(1), rng.bytes(3), b'"', b"\n", b",", b""])
        end = rng.choice([start, start + len(noise), start + len(noise), start + 9, len(sound)])
        path = saved(sound[:start] + noise + sound[end:])
        try:
            file, cells = opened(Source(path), ["y"])
            table = file.whole()
            outcome = len(cells.typed(table, *cells.kinds(table))) > 0
        except ValueError as error:
            outcome = str(path) in str(error) or "data row" in str(error) or error
        assert outcome is True, trial
