import subprocess
import sys

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from forecase.compiled import count_below


def test_a_change_in_another_file_is_compiled_again(tmp_path):
    """Numba's own cache looks only at the file of the function that is called."""
    (tmp_path / "outer.py").write_text(
        "from forecase.compiled import compiled\nfrom inner import step\n"
        "@compiled\ndef twice(x):\n    return step(step(x))\nprint(twice(0))"
    )
    for size in (1, 20):
        (tmp_path / "inner.py").write_text(
            f"from forecase.compiled import inlined\nSIZE = {size}\n"
            "@inlined\ndef step(x):\n    return x + SIZE"
        )
        done = subprocess.run([sys.executable, "outer.py"], cwd=tmp_path, capture_output=True)
        assert int(done.stdout) == 2 * size, done.stderr


@given(st.lists(st.integers(0, 9)).map(sorted), st.integers(-1, 10), st.booleans())
def test_the_binary_search_is_numpys(ordered, value, or_equal):
    expected = np.searchsorted(ordered, value, "right" if or_equal else "left")
    assert count_below(np.array(ordered), value, or_equal) == expected
