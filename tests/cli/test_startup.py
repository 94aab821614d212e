import subprocess
import sys
from types import SimpleNamespace

import pytest

from demosaic_cli.cli import startup


@pytest.mark.parametrize(
    ("version", "expected"),
    [("2.9.1", False), ("2.11.0+cu128", True), ("2.16.3", True), ("2.17.0a0", False), ("3.0.0", False)],
)
def test_only_tested_torch_versions_are_stubbed(monkeypatch, version, expected):
    monkeypatch.setattr("importlib.metadata.version", lambda name: version)
    monkeypatch.setattr(startup, "sys", SimpleNamespace(modules={}))
    startup.stub_meta_registrations()
    assert ("torch._meta_registrations" in startup.sys.modules) == expected


def test_decoders_are_silenced_without_being_imported():
    script = """
import logging, sys, warnings
from demosaic_cli.cli import startup
startup.configure_process(["--help"])
assert not {"cv2", "PIL", "tifffile", "torch"} & sys.modules.keys()
logging.getLogger("tifffile").warning("invalid tag")
warnings.warn_explicit("corrupt EXIF", UserWarning, "file", 1, module="PIL.TiffImagePlugin")
import cv2
assert cv2.utils.logging.getLogLevel() == cv2.utils.logging.LOG_LEVEL_SILENT
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
