"""The ordered registry of frame readers, used both to discover files and to open them."""

from collections.abc import Sequence, Set
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple

from demosaic_cli.io import suffixes
from demosaic_cli.io.input_options import InputOptions
from demosaic_cli.io.readers.base import FrameReader, is_pipe
from demosaic_cli.io.readers.limits import translate_read_errors

PREVIEW_WEIGHT, SENSOR_WEIGHT = 0, 8


class ReaderSpec(NamedTuple):
    """The registry entry of one input format."""

    factory: str
    """`module:Class`, relative to this package. The module is imported on first use."""
    suffixes: Set[str]
    family: str | None = None
    """The name under which discovery groups all of `suffixes`. By default each suffix is its own family."""
    headerless: bool = False
    """Whether the reader applies with `InputOptions.size`, rather than without it."""
    weight: int = 1
    """Among mixed files, discovery takes the family with the highest product of weight and file count."""

    def import_reader(self) -> type[FrameReader]:
        return resolve_name(f"{__package__}.{self.factory}")


# The first match wins. The last entry for each value of `headerless` also opens files that match none.
READERS = (
    ReaderSpec("headerless:HeaderlessReader", suffixes.HEADERLESS_SUFFIXES, headerless=True),
    ReaderSpec("mosaic_video:VideoReader", suffixes.VIDEO_SUFFIXES),
    ReaderSpec("image:ImageReader", suffixes.JPEG_SUFFIXES, "jpeg", weight=PREVIEW_WEIGHT),
    ReaderSpec("image:ImageReader", suffixes.IMAGE_SUFFIXES, "image"),
    ReaderSpec("ser:SerReader", {".ser"}, weight=SENSOR_WEIGHT),
    ReaderSpec("fits.reader:FitsReader", suffixes.FITS_SUFFIXES, "fits", weight=SENSOR_WEIGHT),
    ReaderSpec("mlv.reader:MlvReader", {".mlv"}, weight=SENSOR_WEIGHT),
    ReaderSpec("raw.reader:RawReader", suffixes.RAW_SUFFIXES, "raw", weight=SENSOR_WEIGHT),
)
_PIPE_READER = ReaderSpec("headerless:PipeReader", set())


class FormatFamily(NamedTuple):
    """Files that can form one clip."""

    weight: int
    name: str


def get_format_family(path: Path, headerless: bool) -> FormatFamily | None:
    """Return the family of the suffix of `path`, or None if no reader declares that suffix."""
    suffix = path.suffix.lower()
    matches = (spec for spec in READERS if spec.headerless == headerless and suffix in spec.suffixes)
    return next((FormatFamily(spec.weight, spec.family or suffix) for spec in matches), None)


def open_reader(paths: Sequence[Path], options: InputOptions) -> FrameReader:
    """Create the reader that matches `paths[0]`, and validate the headers of all `paths` with it."""
    if any(map(is_pipe, paths)):
        return _PIPE_READER.import_reader()(paths, options)
    for path in paths:
        with translate_read_errors(path):
            path.open("rb").close()
    *specs, fallback = (spec for spec in READERS if spec.headerless == bool(options.size))
    for spec in (spec for spec in specs if paths[0].suffix.lower() in spec.suffixes):
        reader_class = spec.import_reader()
        with translate_read_errors(paths[0]):
            is_match = reader_class.can_read(paths[0])
        if is_match:
            return reader_class(paths, options)
    return fallback.import_reader()(paths, options)
