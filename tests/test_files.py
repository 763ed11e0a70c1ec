from contextlib import suppress

import numpy as np
import pytest

from streamface import UsageError
from streamface.files import load_arrays, save_arrays


@pytest.mark.filterwarnings("ignore:Overlapped entries")
def test_no_damaged_byte_in_a_file_of_arrays_changes_a_number_unnoticed(tmp_path):
    path = tmp_path / "a.npz"
    save_arrays(path, "model", 1, {}, {"x": np.arange(5)})
    whole, found = path.read_bytes(), set()
    for index, byte in enumerate(whole):
        path.write_bytes(whole[:index] + bytes([byte ^ 0x55]) + whole[index + 1 :])
        with suppress(UsageError):
            found |= {tuple(values) for values in load_arrays(path, "model", 1)[1].values()}
    assert found == {(0, 1, 2, 3, 4)}
