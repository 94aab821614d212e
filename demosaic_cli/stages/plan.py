"""The registry of stages, and the plan that holds those which a clip needs."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from threading import Lock
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from demosaic_cli.color.curves import SRGB
from demosaic_cli.core.box import Box
from demosaic_cli.core.mosaic import Mosaic
from demosaic_cli.core.profile import CameraProfile
from demosaic_cli.errors import DemosaicError
from demosaic_cli.settings import Settings
from demosaic_cli.stages import (
    color_conversion,
    lens,
    levels,
    mean_color,
    noise_map,
    shading,
    transfer,
    white_balance,
)
from demosaic_cli.stages.analysis import ClipAnalysis
from demosaic_cli.stages.base import Stage, bind_stages, get_source_boxes, run_stages
from demosaic_cli.stages.optics import aberration, sharpening
from demosaic_cli.stages.rendering import highlights, tone
from demosaic_cli.utils.tensors import convert_to_numpy, convert_to_tensor

Planner = Callable[[ClipAnalysis], list[Stage]]
"""Returns the stages of one processing step: none if the step would change nothing."""

SENSOR_PLANNERS: tuple[Planner, ...] = (
    levels.plan_levels,
    transfer.plan_input_decoding,
    noise_map.plan_noise_map,
    highlights.plan_reconstruction,
    shading.plan_shading,
    white_balance.plan_white_balance,
    highlights.plan_clipping,
    transfer.plan_model_encoding,
    aberration.plan_aberration,
)
RGB_PLANNERS: tuple[Planner, ...] = (
    transfer.plan_model_decoding,
    lens.plan_lens_correction,
    sharpening.plan_sharpening,
    color_conversion.plan_color_conversion,
    tone.plan_tone,
    color_conversion.plan_output_primaries,
    transfer.plan_output_encoding,
)
PIXEL_DTYPES = {8: np.uint8, 16: np.uint16, 32: np.float32}


@dataclass(frozen=True, eq=False)
class ProcessingPlan:
    sensor_stages: tuple[Stage, ...]
    rgb_stages: tuple[Stage, ...]
    settings: Settings
    get_output_profile: Callable[[Mosaic], CameraProfile]
    """Returns the profile of a frame's output."""
    notes: tuple[str, ...]
    _bound_stages: WeakKeyDictionary[Mosaic, tuple[list[Stage], list[Stage]]] = field(
        default_factory=WeakKeyDictionary
    )
    _lock: Lock = field(default_factory=Lock)

    def get_stages(self, frame: Mosaic) -> tuple[list[Stage], list[Stage]]:
        """Return the sensor stages and the RGB stages of `frame`, which are bound on first use."""
        with self._lock:
            if frame not in self._bound_stages:
                self._bound_stages[frame] = (
                    omit_srgb_round_trip(bind_stages(self.sensor_stages, frame)),
                    omit_srgb_round_trip(bind_stages(self.rgb_stages, frame)),
                )
            return self._bound_stages[frame]

    def preprocess_tile(self, frame: Mosaic, box: Box, device: torch.device) -> Tensor:
        """Return the model's input (1, C, H, W) on `device`, for the region `box` of `frame`."""
        stages = self.get_stages(frame)[0]
        boxes = get_source_boxes(stages, box)
        samples = convert_to_tensor(device, np.atleast_3d(frame.extract_samples(boxes[0])))
        return run_stages(stages, samples.permute(2, 0, 1), boxes, frame)[None]

    def postprocess_tile(self, frame: Mosaic, box: Box, demosaic_box: Callable[[Box], Tensor]) -> np.ndarray:
        """Return the output pixels (H, W, 3) of the region `box` of `frame`.

        Args:
            demosaic_box: Returns the model's output (3, H, W) for any region.
        """
        stages = self.get_stages(frame)[1]
        boxes, depth = get_source_boxes(stages, box), self.settings.depth
        rgb = demosaic_box(boxes[0])
        total = rgb.sum()
        pixels = run_stages(stages, rgb, boxes, frame).permute(1, 2, 0).contiguous()
        if depth < 32:
            pixels.mul_(2**depth - 1).clamp_(0, 2**depth - 1).round_()
        with np.errstate(invalid="ignore"):
            output = convert_to_numpy(pixels, PIXEL_DTYPES[depth])
        # Tested last, since reading it waits for the device.
        if not math.isfinite(total):
            raise DemosaicError("the model produced values that are not finite; check its weights")
        return output


def create_processing_plan(analysis: ClipAnalysis) -> ProcessingPlan:
    rgb_stages, sensor_stages = (
        tuple(stage for planner in planners for stage in planner(analysis))
        for planners in (RGB_PLANNERS, SENSOR_PLANNERS)
    )
    # A denoiser's output is compared with its input directly after the first RGB stage has decoded it.
    rgb_stages = (*rgb_stages[:1], *mean_color.plan_mean_color(analysis, sensor_stages), *rgb_stages[1:])
    return ProcessingPlan(
        sensor_stages,
        rgb_stages,
        analysis.settings,
        analysis.get_output_profile,
        tuple(analysis.notes),
    )


def omit_srgb_round_trip(stages: list[Stage]) -> list[Stage]:
    """Drop sRGB decoding and encoding if only clipping at 1, a fixed point of the curve, lies between."""
    round_trip = transfer.Decode(SRGB), transfer.Encode(SRGB)
    if round_trip[0] in stages and stages[-1] == round_trip[1]:
        between = stages[stages.index(round_trip[0]) + 1 : -1]
        if all(
            isinstance(stage, highlights.ClipHighlights) and set(stage.limits) == {1} for stage in between
        ):
            return [stage for stage in stages if stage not in round_trip]
    return stages
