"""The file suffixes of each input format."""

TIFF_SUFFIXES = {".tif", ".tiff"}
JPEG_SUFFIXES = {".jpg", ".jpeg"}
IMAGE_SUFFIXES = TIFF_SUFFIXES | JPEG_SUFFIXES | {".png", ".bmp", ".webp", ".ppm", ".pgm", ".pnm"}
VIDEO_SUFFIXES = {f".{name}" for name in "avi m2ts m4v mkv mov mp4 mpg mts mxf nut ogv ts webm y4m".split()}
FITS_SUFFIXES = {".fits", ".fit", ".fts", ".fz"}
HEADERLESS_SUFFIXES = {".raw", ".bin", ".bayer", ".dat", ".raw8", ".raw10", ".raw12", ".raw16"}
RAW_SUFFIXES = {
    f".{name}"
    for name in (
        "3fr arw bay cap cr2 cr3 crw cs1 dcr dcs dng erf fff gpr iiq k25 kdc mdc mef mos mrw nef nrw orf ori"
        " pef raf raw rw2 rwl sr2 srf srw x3f"
    ).split()
}
