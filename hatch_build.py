"""Puts the built-in detector's weights into our wheel, from the package of YuNet's authors.

That package, `yuface`, installs only on Pythons that are older than ours. Its weights are a table in a Linux library,
which is read here and never run, so this works on any system.
"""

import itertools
import struct
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from elftools.elf.elffile import ELFFile
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

VERSION, SHA256 = "2023.5.1", "fd03270a672da75b89809a2c999d5728ef19c6e701408a4d0bc9c00480c864a0"
WHEEL_TAGS = ("--python-version=3.11", "--implementation=cp", "--platform=manylinux2014_x86_64")
ROW = struct.Struct("<ii?23x")
"""libfacedetection's `ConvInfoStruct`: the inputs, the outputs and whether the layer is depthwise."""
FILTERS_AT, BIAS_AT = 16, 24
"""Where a row's two pointers are."""


def download_wheel(folder: Path) -> Path:
    wanted = folder / "requirements.txt"
    wanted.write_text(f"yuface=={VERSION} --hash=sha256:{SHA256}\n")
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--disable-pip-version-check", "--no-deps"]
    if subprocess.run([*pip, *WHEEL_TAGS, "--requirement", wanted, "--dest", folder], check=False).returncode:
        sys.exit("pip could not download yuface, which holds the built-in detector's weights")
    return next(folder.glob("*.whl"))


def layers_in(library: bytes) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each convolution's (outputs, inputs, rows, columns) filters and its bias, in the table's order."""
    elf = ELFFile(BytesIO(library))
    symbols = elf.get_section_by_name(".dynsym")
    pointees = {
        each["r_offset"]: symbols.get_symbol(each["r_info_sym"])
        for each in elf.get_section_by_name(".rela.dyn").iter_relocations()
    }

    def bytes_of(symbol: Any) -> bytes:
        (start,) = elf.address_offsets(symbol["st_value"])
        return library[start : start + symbol["st_size"]]

    (table,) = symbols.get_symbol_by_name("param_pConvInfo")
    for index, (inputs, outputs, is_depthwise) in enumerate(ROW.iter_unpack(bytes_of(table))):
        row = table["st_value"] + index * ROW.size
        filters, bias = (np.frombuffer(bytes_of(pointees[row + at]), "<f4") for at in (FILTERS_AT, BIAS_AT))
        if is_depthwise:
            yield filters.reshape(3, 3, 1, outputs).transpose(3, 2, 0, 1), bias
        else:
            yield filters.reshape(outputs, inputs, 1, 1), bias


class DetectorHook(BuildHookInterface):
    """The weights get a folder beside the package, since an editable install copies nothing into that."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = tempfile.TemporaryDirectory()
        folder = Path(self._scratch.name)
        weights, licence = folder / "layers.npz", folder / "LICENSE"
        with zipfile.ZipFile(download_wheel(folder)) as wheel:
            np.savez(weights, *itertools.chain(*layers_in(wheel.read("yuface/libfacedetection.so"))))
            licence.write_bytes(wheel.read(f"yuface-{VERSION}.dist-info/LICENSE"))
        build_data["force_include"] |= {str(each): f"streamface_yunet/{each.name}" for each in (weights, licence)}

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()
