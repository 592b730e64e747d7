import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from sparsecast.files import read, write

TABLE = [[1.5, -2], [0.001, 4], [5, 6.25]]


def text_file(folder, text, name="a.csv"):
    (folder / name).write_bytes(text.encode())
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
        ("1.234,5;2\n3;4\n", "thousands"),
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


def test_a_column_or_a_variable_can_be_picked(tmp_path):
    path = text_file(tmp_path, "lead I,lead II,note\n1.5,2,fine\n3,4,\n")
    assert read(f"{path}:lead II").tolist() == read(f"{path}:2").tolist() == [[2], [4]]
    scipy.io.savemat(tmp_path / "data.mat", {"phi": TABLE, "y": [1.0], "note": "text"})
    assert read(f"{tmp_path}/data.mat:phi").tolist() == TABLE
    with pytest.raises(ValueError, match=r"several variables.*data\.mat:phi"):
        read(tmp_path / "data.mat")


def test_matlab_7_3(tmp_path):
    sparse = scipy.sparse.csc_array(np.array(TABLE))
    with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
        file["A"] = np.transpose(TABLE)
        file["z"] = np.array([[(3, 4)]], [("real", float), ("imag", float)])
        group = file.create_group("S")
        group.attrs["MATLAB_sparse"] = 3
        group["data"], group["ir"], group["jc"] = (
            sparse.data,
            np.uint64(sparse.indices),
            np.uint64(sparse.indptr),
        )
    assert read(f"{tmp_path}/a.mat:A").tolist() == read(f"{tmp_path}/a.mat:S").toarray().tolist() == TABLE
    assert read(f"{tmp_path}/a.mat:z").tolist() == [[3 + 4j]]


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.mtx", scipy.io.mmwrite),
        ("a.npz", scipy.sparse.save_npz),
        ("a.mat", lambda path, A: scipy.io.savemat(path, {"A": A})),
    ],
)
def test_sparse_matrices_stay_sparse(name, save, tmp_path):
    save(tmp_path / name, scipy.sparse.csr_array(np.array(TABLE)))
    assert read(tmp_path / name).toarray().tolist() == TABLE


@pytest.mark.parametrize("suffix", [".png", ".TIF"])
def test_images_keep_their_grey_levels(suffix, tmp_path):
    levels, path = np.array([[0, 17, 255], [90, 3, 200]], np.uint8), tmp_path / f"a{suffix}"
    for image, expected in [
        (Image.fromarray(levels), levels), (Image.fromarray(levels * np.uint16(257)), levels * 257.0),
        (Image.fromarray(levels).convert("RGBA"), levels), (Image.fromarray(levels).convert("P"), levels),
    ]:  # fmt: skip
        image.save(path)
        assert read(path) == pytest.approx(expected, abs=1e-4)


@given(
    arrays(
        st.sampled_from([float, complex]),
        st.tuples(st.integers(1, 6), st.integers(1, 6)),
        elements=st.floats(-1e300, 1e300),
    ),
    st.sampled_from([".npy", ".npz", ".mat", ".mtx", ".csv", ".tsv", ".txt"]),
)
def test_what_is_written_is_read_back(tmp_path_factory, values, suffix):
    path = tmp_path_factory.mktemp("files") / f"a{suffix}"
    write(path, values)
    assert np.array_equal(read(path), values)


@pytest.mark.parametrize("suffix", [".npy", ".npz", ".mat", ".mtx", ".png", ".tif"])
@pytest.mark.parametrize("kept", [0, 0.1, 0.7])
def test_truncated_and_corrupt_files(suffix, kept, tmp_path, rng):
    path = tmp_path / f"a{suffix}"
    write(path, rng.standard_normal((30, 30)))
    whole = path.read_bytes()
    path.write_bytes(whole[: int(kept * len(whole))] or rng.bytes(500))
    with pytest.raises(ValueError, match=f"a{suffix} is damaged"):
        read(path)


def test_nothing_is_unpickled(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "sprung").touch, ()

    np.save(tmp_path / "a.npy", np.array([Trap()]))
    np.savez(tmp_path / "a.npz", np.array([Trap()]))
    for name in ("a.npy", "a.npz"):
        with pytest.raises(ValueError, match=name):
            read(tmp_path / name)
    assert not (tmp_path / "sprung").exists()


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = text_file(tmp_path, "old", "a.npz")
    with pytest.raises(ValueError, match="pickle"):
        write(path, np.array([object()]))
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"
