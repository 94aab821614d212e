"""Listing, selecting and ordering input files."""

from pathlib import Path

import pytest

from demosaic_cli.errors import FileError
from demosaic_cli.io.discovery import find_numbering_gaps, list_files, resolve_frame_files, select_photo_files


@pytest.fixture
def create_files(tmp_path):
    def create_named_files(names):
        paths = [tmp_path / name for name in names.split()]
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
        return paths

    return create_named_files


def resolve_names(sources, notes=None):
    return " ".join(path.name for path in resolve_frame_files(sources, False, (), notes))


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("DSC_9998.png DSC_9999.png DSC_0001.png", None),
        ("3.png 2.png 1.png", None),
        ("a.png b.tif", None),
        ("1.png 10.png 2.png", "1.png 2.png 10.png"),
        ("f10.png f1.png f2.png", "f1.png f2.png f10.png"),
        ("1.dng 1.jpg 1.xmp 2.dng 2.jpg", "1.dng 2.dng"),
    ],
)
def test_listed_files_keep_their_order_unless_a_shell_sorted_them(create_files, given, expected):
    assert resolve_names(create_files(given)) == (expected or given)


@pytest.mark.parametrize(
    ("frames", "ignored"),
    [
        ("f0.png f1.png f2.tif f3.png f4.pgm", ""),
        ("1.0.png 1.25.png 1.5.png 2.0.png 10.0.png", ""),
        ("take2.9.png take2.10.png take2.11.png", ""),
        ("f0.png f1.png", "poster.tif"),
        ("f0.png f1.png", "f1.tif"),
        ("f0.dng f1.dng", "thumb0.png thumb1.png thumb2.png"),
        ("a.ser", "a.png b.png"),
        (" ".join(f"{index}.png" for index in range(12)), "dark.fits"),
    ],
)
def test_directory_gives_its_frames_and_reports_the_rest(tmp_path, create_files, frames, ignored):
    paths, notes = create_files(frames), []
    create_files(ignored)
    assert resolve_names([tmp_path], notes) == frames
    assert [note.split()[1].rstrip(",") for note in notes] == ignored.split()[:1]
    assert find_numbering_gaps(paths) == []


@pytest.mark.parametrize(
    ("photos", "others"), [("a.cr2 b.fits c.dng", "d.png e.mp4"), ("a.png b.tif", "c.jpg")]
)
def test_photos_of_several_formats_are_selected(create_files, photos, others):
    assert select_photo_files(create_files(f"{others} {photos}"), False, ()) == create_files(photos)


def test_linked_directories_are_listed_once(tmp_path, create_files):
    own, *_ = create_files("card/z/a.dng card/.trash/b.dng elsewhere/c.dng outside.dng")
    for name, target in {"alias": "card/z", "link": "elsewhere", "z/loop": "card", "parent": ""}.items():
        (tmp_path / "card" / name).symlink_to(tmp_path / target, target_is_directory=True)
    assert sorted(list_files(tmp_path / "card", recursive=True)) == [tmp_path / "card/link/c.dng", own]


def test_unreadable_directory_is_reported(tmp_path, create_files, monkeypatch):
    readable, private = create_files("a/1.dng private/2.dng")
    list_directory, errors = Path.iterdir, []

    def deny_private_directory(path):
        if path == private.parent:
            raise PermissionError(13, "Permission denied")
        return list_directory(path)

    monkeypatch.setattr(Path, "iterdir", deny_private_directory)
    assert list_files(tmp_path, recursive=True, on_error=errors.append) == [readable]
    assert list(map(str, errors)) == [f"{private.parent}: Permission denied"]
    with pytest.raises(FileError, match="Permission denied"):
        list_files(tmp_path, recursive=True)
