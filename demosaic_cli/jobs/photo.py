"""Batch conversion of mosaic files to image files."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from threading import Event, Lock
from typing import TYPE_CHECKING, NamedTuple

from demosaic_cli.core.clip import Clip
from demosaic_cli.errors import DemosaicError, FileError
from demosaic_cli.io.writers.image import write_strips
from demosaic_cli.jobs.photo_plan import BatchPlan, PlannedOutput
from demosaic_cli.pipeline.input import prepare_clip
from demosaic_cli.utils.atomic_write import OutputExistsError

if TYPE_CHECKING:
    from demosaic_cli.pipeline.demosaicer import Demosaicer

# While one file's tiles are computed, the other thread finishes the previous file and decodes the next.
FILE_THREAD_COUNT = 2


class WrittenOutput(NamedTuple):
    source: Path
    target: Path
    width: int
    height: int
    notes: tuple[str, ...]


class SkippedOutput(NamedTuple):
    """An existing output with the same source and settings."""

    target: Path


Outcome = WrittenOutput | SkippedOutput | FileError


@dataclass
class PhotoJob:
    plan: BatchPlan
    report_outcome: Callable[[Outcome], None]
    """Called in the calling thread, once per image and per invalid file."""
    report_progress: Callable[[float], None]

    def __post_init__(self) -> None:
        self._demosaicer: Future[Demosaicer] = Future()
        self._tile_lock, self._cancelled, self._completed_fraction = Lock(), Event(), 0.0

    def process_files(self, sources: Sequence[Path]) -> None:
        """Write the images of `sources`, which belong to `plan`. An invalid file does not stop the job."""
        # Read all headers first, so that their errors are reported before a long run.
        openers = {}
        for source in sources:
            with _report_errors(source, self.report_outcome):
                if path := self.plan.find_complete_output(source):
                    self.report_outcome(SkippedOutput(path))
                else:
                    openers[source] = prepare_clip([source], self.plan.config.input_options)
        if openers:
            self._process_clips(openers)

    def _process_clips(self, openers: dict[Path, Callable[[], Clip]]) -> None:
        executor, queues = ThreadPoolExecutor(FILE_THREAD_COUNT), []
        try:
            for index, (source, opener) in enumerate(openers.items()):
                queues.append(queue := SimpleQueue[Outcome | None]())
                report_progress = partial(self._report_file_progress, index, len(openers))
                executor.submit(self._process_file, source, opener, queue.put, report_progress)
            # The first files are decoded while torch is imported.
            import torch

            from demosaic_cli.pipeline.demosaicer import Demosaicer

            self._restore_thread_count = partial(torch.set_num_threads, torch.get_num_threads())
            self._demosaicer.set_result(Demosaicer(**self.plan.config.engine))
            for queue in queues:
                for outcome in iter(queue.get, None):
                    self.report_outcome(outcome)
        finally:
            # After an interrupt, each thread stops at its next tile and deletes its temporary file.
            self._cancelled.set()
            self._demosaicer.cancel()
            executor.shutdown(cancel_futures=True)

    def _report_file_progress(self, index: int, file_count: int, fraction: float) -> None:
        if self._cancelled.is_set():
            raise CancelledError
        # A file that is decoded quickly can overtake the previous one.
        self._completed_fraction = max(self._completed_fraction, (index + fraction) / file_count)
        self.report_progress(self._completed_fraction)

    def _process_file(
        self,
        source: Path,
        opener: Callable[[], Clip],
        put_outcome: Callable[[Outcome | None], None],
        report_progress: Callable[[float], None],
    ) -> None:
        """Pass the outcomes of `source` to `put_outcome`, and then None."""
        try:
            with _report_errors(source, put_outcome):
                clip = opener()
                pending = dict(enumerate(self.plan.list_outputs(source, clip)))
                while pending:
                    for outcome in self._write_frames(source, clip, pending, report_progress):
                        put_outcome(outcome)
        finally:
            put_outcome(None)

    def _write_frames(
        self, source: Path, clip: Clip, pending: dict[int, PlannedOutput], report: Callable[[float], None]
    ) -> Iterator[Outcome]:
        """Write or skip the frames in `pending`. Those whose path another process takes remain in it."""
        demosaicer = self._demosaicer.result()
        claims = {index: self.plan.claim_path(source, output) for index, output in pending.items()}
        for index in [index for index, claim in claims.items() if claim.is_complete]:
            del pending[index]
            yield SkippedOutput(claims.pop(index).path)
        if not claims:
            return

        def report_tile(fraction: float) -> None:
            report(fraction)
            if fraction >= 1:
                tile_section.close()

        # MPS must not be used by two threads at once, and planning may load a model.
        with self._tile_lock if demosaicer.runner.device.type == "mps" else nullcontext():
            renderers = demosaicer.create_renderers(clip, self.plan.settings, claims, report_tile)
        with ExitStack() as tile_section:
            tile_section.enter_context(self._tile_lock)
            # A thread that first uses torch while a tile pool starts inherits that pool's thread count.
            self._restore_thread_count()
            report(0)
            for renderer, (index, claim) in zip(renderers, claims.items(), strict=True):
                output = pending[index]
                try:
                    with renderer.render_strips() as image:
                        image = image._replace(profile=output.fingerprint.store_in(image.profile))
                        write_strips(image, claim.path, claim.overwrite, self.plan.config.write_options)
                except OutputExistsError:
                    continue
                del pending[index]
                notes = clip.notes + renderer.plan.notes
                if claim.path != output.target:
                    notes += (f"{output.target} is taken by another source or other settings",)
                height, width = image.pixels.shape[:2]
                yield WrittenOutput(source, claim.path, width, height, notes)


@contextmanager
def _report_errors(source: Path, report_error: Callable[[FileError], None]) -> Iterator[None]:
    """Pass any exception of the block to `report_error`, as a one-line error that names a file."""
    try:
        yield
    except FileError as error:
        # The traceback would keep the file's samples in memory.
        report_error(FileError(error.path, error.cause))
    except DemosaicError as error:
        report_error(FileError(source, str(error)))
    except MemoryError:
        report_error(FileError(source, "cannot be processed: out of memory"))
    except Exception as error:
        cause = " ".join(str(error).split())
        report_error(FileError(source, f"cannot be processed: {type(error).__name__}: {cause}"))
