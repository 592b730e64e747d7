"""Text tables and sheets, as people and instruments save them."""

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparsecast.files import read
from sparsecast.files.formats import text as text_format

TABLE = [[1.5, -2], [0.001, 4], [5, 6.25]]
VOLTS = [0.5, -1.25, 2.0, 0.75, -3.5, 1.5]


@pytest.fixture(autouse=True, params=["short", "long"])
def both_parsers(request, monkeypatch):
    if request.param == "long":
        monkeypatch.setattr(text_format, "_LONG", 0)


def rows(pattern):
    return "".join(pattern.format(at=at, t=at / 1000, v=v) + "\n" for at, v in enumerate(VOLTS))


def text_file(folder, text, name="a.csv", encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    return folder / name


@pytest.mark.parametrize(
    "text",
    [
        "1.5,-2\n0.001,4\n5,6.25",
        "1,5;-2\n0,001;4\n5;6,25\n",
        "\ufeff1.5,-2\r\n1E-3,4\r\n5,6.25\r\n",
        "\n1.5,-2\n\n,\n0.001,4\n5,6.25\n\n",
        "a,b\n1.5,-2\n.001,+4\n5,6.25\n",
        "1.5\t-2\n0.001\t4\n5\t6.25\n",
        "Run 3, Monday\n# by the bench\n% too\nleft,right\n1.5, -2\n0.001, 4\n5, 6.25\n",
        ",0,1\n0,1.5,-2\n1,0.001,4\n2,5,6.25\n",
        "0,1\n1.5,-2\n0.001,4\n5,6.25\n",
        "0,1.5,-2\n1,0.001,4\n2,5,6.25\n",
        "  1.5e+00  -2\n 1e-3   4\n 5 6.25\n",
        "1,5 -2\n0,001 4\n5 6,25\n",
        '"1,5","-2"\n"0,001","4"\n"5","6,25"\n',
        "Title;;\n1,5;−2;\n0,001;4;\n5;6,25;\n",
        '"","V1","V2"\n"1",1.5,-2\n"2",0.001,4\n"3",5,6.25\n',
        "time (s),a,b\n0.1,1.5,-2\n0.2,0.001,4\n0.3,5,6.25\n",
        "1.5,-2\r0.001,4\r5,6.25\r",
    ],
)
def test_a_table_as_people_save_it(text, tmp_path):
    assert read(text_file(tmp_path, text, "A.CSV")).tolist() == TABLE


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0,05\n-1,5\n3\n", [0.05, -1.5, 3]),
        ("y\n0,05\n-1,5\n3,25\n", [0.05, -1.5, 3.25]),
        ("0.05,-1.5,3\n", [0.05, -1.5, 3]),
        ("0,05;-1,5;3\n", [0.05, -1.5, 3]),
        ("0\n0.05\n-1.5\n3.0\n", [0.05, -1.5, 3]),
        ("0\n-1.5\n3.5\n", [0, -1.5, 3.5]),
        (",0\n0,7\n1,8\n2,9\n", [7, 8, 9]),
        ("3+4i\n-2i\n1.5 - 1e-3i\n", [3 + 4j, -2j, 1.5 - 0.001j]),
        ('"1,234.5"\n"2,534"\n829\n', [1234.5, 2534, 829]),
        ("t;y\n0;1.234,5\n1;2.534\n2;0,125\n", [1234.5, 2534, 0.125]),
        ("1\xa0234,5\n-2\xa0534\n0,5\n", [1234.5, -2534, 0.5]),
        ("t,y\n0,1.5 mV\n1,-2e-3 mV\n2,4mV\n", [1.5, -0.002, 4]),
        ("(1.5)\n2.5-\n3\n", [-1.5, -2.5, 3]),
        ("t,I,Q\n1,3,4\n2,0,-2\n3,1,0\n", [3 + 4j, -2j, 1]),
        (" (3+4j)\n (0-2j)\n (1+0j)\n", [3 + 4j, -2j, 1]),
    ],
)
def test_three_readings(text, expected, tmp_path):
    assert read(text_file(tmp_path, text), length=3).tolist() == [[value] for value in expected]


@pytest.mark.parametrize(
    "options", [{}, {"index": False}, {"header": False}, {"sep": ";", "decimal": ","}, {"sep": "\t"}]
)
@pytest.mark.parametrize("shape", [(12, 1), (12, 7), (1, 12)])
def test_whatever_pandas_writes(options, shape, tmp_path, rng):
    values = rng.standard_normal(shape)
    pd.DataFrame(values).to_csv(tmp_path / "a.csv", **options)
    assert np.array_equal(read(tmp_path / "a.csv", length=12), values.reshape(12, -1))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1.0,2,3\n4,,6\n7,8,9\n", "line 2, column 2: the cell is empty"),
        ("1.0,,3\n4,5,6\n", "line 1, column 2"),
        ("1.0,2,3\n4,5\n7,8,9\n", "line 2: it has 2 cells"),
        ("1.0,2,3\n4,5,6\n7,8", "line 3: it has 2 cells"),
        ("1.0,2\n4,5,6\n7,8,9\n", "line 2: it has 3 cells"),
        ("1.0,oops\n4.0,5\n", "line 1, column 2: 'oops'"),
        ("1.2x\n4.0\n", "line 1"),
        ("1.5\n#N/A\n4.0\n", "line 2"),
        ("NA\n1.5\n4.0\n", "line 1"),
        ("1.5\nnan\n4.0\n", "line 2"),
        ("12,5\n13,7\n14,2\n", "one number or two"),
        ('"1,234",2.5\n3,4\n', "thousands"),
        ("a;b\n829;2.534\n1.200;4.001\n", "thousands"),
        ("1.5 V\n200 mV\n1.2 V\n", "mixes V and mV"),
        ("7,1.5 V\n3,200 mV\n4,1.2 V\n", "line 2, column 2: '200 mV'"),
        ("day,value\n2024-01-05,n/a\n2024-01-06,2.5\n2024-01-07,1\n", "line 2, column 2"),
        ("day,value\nMon,1.5\nTue,2.5\nTotal,4\n", "line 4: 'Total' is no reading"),
        ("1,7,7\n2,5,3\n3,1,1\n4,0,2\n5,8,8\n", "index or data"),
        ("a,b\n1.5,\n2.5,\n", "line 2, column 2: the cell is empty"),
        ("1.5,2\n3,4\nThe end\n", "line 3"),
        ("", "no table"),
        ("a,b\n", "no table"),
    ],
)
def test_an_ambiguous_table_names_the_place(text, message, tmp_path):
    with pytest.raises(ValueError, match=f"a.csv.*{message}"):
        read(text_file(tmp_path, text))


def test_columns_can_be_picked(tmp_path):
    path = text_file(tmp_path, "lead I,lead II,note\n1.5,2,fine\n3,4,\n")
    assert read(f"{path}:lead II").tolist() == read(f"{path}:2").tolist() == [[2], [4]]
    assert read(f"{path}:1-2").tolist() == read(path).tolist() == [[1.5, 2], [3, 4]]
    with pytest.raises(ValueError, match="no column '4'; use 'lead I', 'lead II', 'note', 1 to 3"):
        read(f"{path}:4")


TEKTRONIX = "Model,MSO4104\nFirmware Version,2.48\n\nSample Interval,0.001\nRecord Length,6\nTIME,CH1\n"
LABVIEW = (
    "LabVIEW Measurement\t\nWriter_Version\t2\nDate\t2024/01/05\n***End_of_Header***\t\n\t\nChannels\t1\t\n"
    "Samples\t6\t\nX0\t0.0000E+0\t\nDelta_X\t0.001\t\n***End_of_Header***\t\t\nX_Value\tVoltage\tComment\n"
)


@pytest.mark.parametrize(
    "text",
    [
        "Second,Volt\n" + rows("{t},{v}"),
        "timestamp,value\n" + rows("170000000{at},{v}"),
        "timestamp,value\n" + rows("2024-01-05 12:00:0{at},{v}"),
        "Zeit;Wert\n" + rows("{t};{v}").replace(".", ","),
        "value,Elapsed time (s)\n" + rows("{v},{t}"),
        "Volt,Second\n" + rows("{v},{t}"),
        "index,time,value,unit\n" + rows("{at},{t},{v},V"),
        "# time value\n" + rows("{t} {v}"),
        "t (s)  U (V)\n" + rows("{t} {v}"),
        "Time,Channel A\n(ms),(V)\n\n" + rows("{t},{v}"),
        "x-axis,1\nsecond,Volt\n" + rows("{t:+E},{v:+E}"),
        "X,CH1,Start,Increment,\nSequence,Volt,-6e-3,1e-3\n" + rows("{at},{v},"),
        TEKTRONIX + rows("{t},{v}"),
        LABVIEW + rows("{t}\t{v}"),
        LABVIEW + rows("\t{v}"),
        LABVIEW + rows("{t}\t{v}").replace(".", ",").replace("\n", "\tstart\n", 1),
        ">>>>>Begin Spectral Data<<<<<\n" + rows("{v}") + ">>>>>End Spectral Data<<<<<\n\x1a",
        "Gain: 20\nPoints: 6\n" + rows("{v}"),
        rows("{v:E}").replace("E", "D"),
    ],
)
def test_an_instruments_export_is_one_signal(text, tmp_path):
    assert read(text_file(tmp_path, text), length=6).tolist() == [[value] for value in VOLTS]


@pytest.mark.parametrize("header", ["", "a,b\n", "Gain,20\nPoints,6\n"])
def test_a_rising_first_column_with_no_telling_name_is_refused(header, tmp_path):
    path = text_file(tmp_path, header + rows("{t},{v}"))
    with pytest.raises(ValueError, match=r"column 1 may be time.*a\.csv:2-.*a\.csv:1-"):
        read(path, length=6)
    assert read(f"{path}:2-", length=6)[:, 0].tolist() == VOLTS
    assert read(f"{path}:1-", length=6).shape == (6, 2)


def test_settings_beside_the_table_cost_no_rows(tmp_path):
    text = rows(",,,{t},{v},").replace(",,,", "Record Length,6,,", 1).replace(",,,", "Source,CH1,,", 1)
    with pytest.raises(ValueError, match=r"column 4 may be time.*a\.csv:5-"):
        read(text_file(tmp_path, text), length=6)
    assert read(f"{text_file(tmp_path, text)}:5-", length=6)[:, 0].tolist() == VOLTS


@pytest.mark.parametrize(
    "text", [rows("{t},{v}"), "time,x\n" + rows("{t},{v}"), "n,x\n" + rows("{at},{v}"), rows("{at}.0,{v}")]
)
def test_a_matrix_loses_no_column(text, tmp_path):
    assert read(text_file(tmp_path, text), matrix=True).shape == (6, 2)


def test_a_matrix_loses_only_a_named_index(tmp_path):
    for header in (",a\n", "pattern,a\n"):
        assert read(text_file(tmp_path, header + rows("{at},{v}")), matrix=True)[:, 0].tolist() == VOLTS
    with pytest.raises(ValueError, match="an index or data"):
        read(text_file(tmp_path, rows("{at},{v}")), matrix=True)
    with pytest.raises(ValueError, match="line 2, column 2: 'red'"):
        read(text_file(tmp_path, "a,b,c\n" + rows("{t},red,{v}")), matrix=True)


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("Real (V),Imag (V)", [1 + 2j]),
        ("Im(S11),Re(S11)", [2 + 1j]),
        ("y_real,y_imag", [1 + 2j]),
        ("re1,re2,im1,im2", [1 + 3j, 2 + 4j]),
        ("lead I,lead II", [1, 2]),
    ],
)
def test_parts_pair_up_by_name(header, expected, tmp_path):
    row = ",".join(["1.0", "2", "3", "4"][: header.count(",") + 1])
    assert read(text_file(tmp_path, f"{header}\n{row}\n{row}\n")).tolist() == [expected] * 2


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_encodings(encoding, tmp_path):
    path = text_file(tmp_path, "Zeit (µs)\tHöhe\r\n" + rows("{t}\t{v}"), encoding=encoding)
    assert read(f"{path}:Höhe")[:, 0].tolist() == read(path, length=6)[:, 0].tolist() == VOLTS


@given(
    st.integers(1, 4), st.sampled_from([(",", "."), (";", ","), ("\t", "."), ("\t", ","), (" ", ".")]),
    st.sampled_from(["utf-8", "utf-16", "cp1252"]), st.sampled_from(["\n", "\r\n"]), st.booleans(),
    st.integers(0, 99),
)  # fmt: skip
def test_any_dialect_of_a_recording(tmp_path_factory, signals, dialect, encoding, ending, has_index, seed):
    values = np.random.default_rng(seed).standard_normal((20, signals))
    frame, path = pd.DataFrame(values).add_prefix("µV"), tmp_path_factory.mktemp("tables") / "a.txt"
    frame.insert(0, "time", np.arange(20) / 8)
    frame.to_csv(
        path, sep=dialect[0], decimal=dialect[1], encoding=encoding, lineterminator=ending,
        index=has_index and dialect[0] != " ",
    )  # fmt: skip
    assert np.array_equal(read(path, length=20), values)


def test_a_fault_far_down_is_placed(tmp_path):
    path = text_file(tmp_path, "1.5,2\n" * 20_000 + "# a remark\n1.5,\n")
    with pytest.raises(ValueError, match="line 20002, column 2: the cell is empty"):
        read(path)


def test_a_sheets_empty_column_is_not_passed_over(tmp_path):
    pd.DataFrame({"Second": [0.1, 0.2, 0.3], "Volt": None}).to_excel(tmp_path / "a.xlsx", index=False)
    openpyxl.load_workbook(tmp_path / "a.xlsx").save(tmp_path / "a.xlsx")
    with pytest.raises(ValueError, match="line 2, column 2: the cell is empty"):
        read(tmp_path / "a.xlsx")


def test_formulas_with_no_results_are_not_an_empty_column(tmp_path):
    book = openpyxl.Workbook()
    for at, volts in enumerate(VOLTS, 1):
        book.active.append([volts, f"=2*A{at}"])
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(ValueError, match="line 1: a formula has no saved result"):
        read(tmp_path / "a.xlsx")


def test_a_workbook(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "a.xlsx"
    book.active.append(["notes only"])
    sheet = book.create_sheet("run 1")
    for row in [
        ["Monday"],
        [],
        [None, "Time (s)", "Volt"],
        *([None, at / 8, v] for at, v in enumerate(VOLTS)),
    ]:
        sheet.append(row)
    book.save(path)
    assert read(path, length=6)[:, 0].tolist() == read(f"{path}:Volt")[:, 0].tolist() == VOLTS
    book.create_sheet("run 2").append([1.5, "#DIV/0!"])
    book.save(path)
    with pytest.raises(ValueError, match=r"several sheets; pick one of .*a\.xlsx:run 1, .*a\.xlsx:run 2"):
        read(path)
    assert read(f"{path}:run 1:Volt")[:, 0].tolist() == VOLTS
    with pytest.raises(ValueError, match="run 2, line 1, column 2: '#DIV/0!'"):
        read(f"{path}:run 2")


@pytest.mark.parametrize("options", [{}, {"index": False}, {"header": False}])
def test_whatever_pandas_puts_in_a_sheet(options, tmp_path, rng):
    values = rng.standard_normal((12, 3))
    pd.DataFrame(values).to_excel(tmp_path / "a.xlsx", **options)
    assert read(tmp_path / "a.xlsx", length=12) == pytest.approx(values, rel=1e-14)


@pytest.mark.parametrize(
    "text",
    [
        "\n1.5\n\n2\n\n\n",
        "Run 3\n\nVolt\n\n1.5\n\n# a remark\n2\n",
        "NaN\n1.5\nn/a\n2\n",
        "time,Volt\n\n0.1,\n0.2,1.5\n\n0.3,#N/A\n0.4,2\n",
        "day;Volt\n2024-01-05;-\n2024-01-06;1,5\n;\n2024-01-08;2\n",
    ],
)
def test_a_missing_reading_keeps_its_place(text, tmp_path):
    values = read(text_file(tmp_path, text), length=4, missing=True)
    assert np.array_equal(values[:, 0], [np.nan, 1.5, np.nan, 2], equal_nan=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [("1.5\n1.2x\n2\n", "line 2, column 1: '1.2x'"), ("y\n\n1.5\n2\n", "line 2.*mere gap")],
)
def test_what_may_not_be_a_missing_reading_is_refused(text, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        read(text_file(tmp_path, text), length=6, missing=True)


def test_a_matrix_of_two_whole_columns_needs_no_header(tmp_path):
    (tmp_path / "places.csv").write_text("0,0\n0,1\n1,0\n1,1\n")
    assert read(tmp_path / "places.csv", matrix=True).tolist() == [[0, 0], [0, 1], [1, 0], [1, 1]]
