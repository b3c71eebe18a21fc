"""with_numpy.py PROGRAM LAUNCHER...: coll loads and checks what NumPy has written, and NumPy what coll has."""
import io
import itertools
import pathlib
import re
import subprocess
import sys
import tempfile

import numpy as np


def pattern(code, shape):
    """As `pattern` of jobs.cpp."""
    number = np.arange(int(np.prod(shape)), dtype=np.int64) * 37 % 251 - 100
    values = {"b": number % 3 != 0, "f": number / 4, "c": number / 4 + 1j * (number + 1000.5)}
    return values.get(code[0], number * 0x0102030405060708).astype(code).reshape(shape)


def written(write, *arguments, **options):
    file = io.BytesIO()
    write(file, *arguments, **options)
    return file.getvalue()


def forms(array):
    """The files of one array: in each byte order, order of axes and version, and as Python 2 wrote them."""
    for order, layout, version in itertools.product("<>", "CF", (1, 2, 3)):
        if version == 1 or (array.ndim, order, layout) in [(2, ">", "F"), (2, "<", "C")]:
            stored = array.astype(array.dtype.newbyteorder(order), order=layout)
            yield written(np.lib.format.write_array, stored, (version, 0))
    if array.ndim == 2:
        words = "{'descr': u'%s', 'fortran_order': False, 'shape': (%dL, %dL), }" % (array.dtype.str, *array.shape)
        words += " " * (-(len(words) + 11) % 16) + "\n"
        yield b"\x93NUMPY\1\0" + bytes([len(words), 0]) + words.encode() + array.tobytes()
        yield written(np.save, array) + written(np.save, array + 1)


CASES = {(code, 3): [(3, 5, 4)] for code in "b1 i1 i2 u4 i8 f2 f4 c8 c16".split()}
CASES["f8", 0] = [()]
CASES["f8", 1] = [(0,), (1001,)]
CASES["f8", 2] = [(7, 2), (0, 10**15)]
CASES["f8", 8] = [(2, 1, 3, 1, 2, 1, 2, 5)]

REFUSED = [
    (written(np.savez, a=np.ones(3)), r"zip archive, such as an \.npz"),
    (written(np.savetxt, np.ones(3)), r'no \.npy file: it begins with "1\.000'),
    (written(np.save, np.zeros(3, "f8,i4")), "structured type"),
    (written(np.save, np.array([{}, None])), r"holds '\|O', but the call loads float64"),
    (written(np.save, np.zeros(3, "datetime64[s]")), r"holds '.M8\[s\]'"),
    (written(np.save, np.array(["ab"])), "holds '.U2'"),
    (written(np.save, np.arange(3, dtype=">i8")), r"holds int64 \('>i8'\)"),
    (written(np.save, np.ones((1,) * 9)), "more than 8 axes"),
    (written(np.save, np.float64(1)), r"has shape \(\), but the call loads 1 axis"),
]

with tempfile.TemporaryDirectory() as name:
    folder = pathlib.Path(name)
    (folder / "out").mkdir()
    expected = {}
    for (code, ndim), shapes in CASES.items():
        arrays = [pattern(code, shape) for shape in shapes]
        for i, (array, data) in enumerate((array, data) for array in arrays for data in forms(array)):
            assert np.array_equal(np.load(io.BytesIO(data)), array)
            (folder / f"{code}_{ndim}_{i}.npy").write_bytes(data)
            expected[f"{code}_{ndim}_{i}.npy"] = array
    for i, (data, _) in enumerate(REFUSED):
        (folder / f"refused_{i}").write_bytes(data)

    job = subprocess.run([*sys.argv[2:], "2", sys.argv[1], "copy", name], stdout=subprocess.PIPE, text=True, check=True)

    for file, array in expected.items():
        if array.dtype == np.float16 and "no _Float16" in job.stdout:
            continue
        loaded = np.load(folder / "out" / file, mmap_mode="r" if array.size else None)
        assert loaded.dtype == array.dtype and loaded.shape == array.shape and np.array_equal(loaded, array), file
        # Older ones leave no room for the shape to grow.
        if np.lib.NumpyVersion(np.__version__) >= "1.24.0":
            assert (folder / "out" / file).read_bytes() == written(np.save, array), file
    for i, (_, cause) in enumerate(REFUSED):
        assert re.search(f'refused_{i}" .*{cause}', job.stdout), (cause, job.stdout)
    print(f"{len(expected)} files both ways, and {len(REFUSED)} refusals, with NumPy {np.__version__}")
