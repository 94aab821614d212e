"""Every demosaicing method. A new one is a module here and an entry in `METHODS`."""

from dataclasses import replace

from demosaic_cli.core.cfa import FAMILY_TITLES
from demosaic_cli.errors import SettingError
from demosaic_cli.methods.legacy.specs import create_legacy_specs
from demosaic_cli.methods.rrdb_shape import RRDBShape
from demosaic_cli.methods.spec import MethodSpec, Recipe
from demosaic_cli.methods.unet_shape import UNET_SIZES

DEFAULT_METHOD = "fast"
DEFAULT_VIDEO_METHOD = "motion"
DEFAULT_STEM = "timm/resnet50.a1_in1k"

_FAST_CFA = MethodSpec(
    name="fast-cfa",
    summary="The network of fast for X-Trans and Quad Bayer",
    citation="This project",
    factory="spatial.cfa_unet:CfaUNet",
    weight_format=4,
    recommended=True,
    tile=1152,
    alignment=8,
    recipe=Recipe(learning_rate=2.5e-3, batch=9, patch=72, loss="log-rmse", scales=2, generated=0.02),
).replace_shape(UNET_SIZES["small"])

METHODS = {
    spec.name: spec
    for spec in (
        MethodSpec(
            name="fast",
            summary="Small two-scale network; the default",
            citation="This project",
            factory="spatial.fast:FastNet",
            weight_format=3,
            recommended=True,
            halo=48,
            tile=768,
            alignment=8,
            macs=12_723,
            parameters=107_884,
            cfa_variant="fast-cfa",
            recipe=Recipe(learning_rate=4e-3, batch=32, scales=2, generated=0.005),
        ),
        MethodSpec(
            name="fast-denoise",
            summary="Denoising variant of fast",
            citation="This project",
            factory="spatial.fast_denoise:Denoiser",
            recommended=True,
            halo=80,
            tile=768,
            alignment=8,
            macs=22_882,
            parameters=576_000,
            cfa_variant="fast-cfa-denoise",
            keeps_samples=False,
            denoises=True,
            recipe=Recipe(learning_rate=2e-3, batch=12, patch=64, scales=2, generated=0.01),
        ),
        MethodSpec(
            name="best",
            summary="Large two-scale network of gated blocks",
            citation="This project",
            factory="spatial.best:BestNet",
            recommended=True,
            halo=40,
            tile=704,
            alignment=4,
            macs=85_232,
            parameters=692_656,
            recipe=Recipe(learning_rate=3.5e-3, batch=12, patch=64, scales=2, generated=0.01),
        ),
        MethodSpec(
            name="best-denoise",
            summary="Denoising variant of best",
            citation="This project",
            factory="spatial.best_denoise:BestDenoiser",
            recommended=True,
            halo=64,
            tile=768,
            alignment=8,
            macs=70_632,
            parameters=1_096_912,
            keeps_samples=False,
            denoises=True,
            recipe=Recipe(learning_rate=3.5e-3, batch=12, patch=64, scales=2, generated=0.01),
        ),
        _FAST_CFA,
        replace(
            _FAST_CFA,
            name="fast-cfa-denoise",
            summary="fast-cfa with a noise level input",
            shares_weights_with="fast-cfa",
            denoises=True,
            keeps_samples=False,
        ),
        MethodSpec(
            name="tiny",
            summary="fast at a third of the size, for previews and live video",
            citation="This project",
            factory="spatial.fast:FastNet",
            arguments=(True,),
            weight_format=4,
            recommended=True,
            halo=48,
            tile=1024,
            alignment=8,
            macs=4_356,
            parameters=35_868,
            recipe=Recipe(learning_rate=4e-3, batch=32, scales=2, generated=0.005, distil=True),
        ),
        MethodSpec(
            name="rrdbnet",
            summary="Residual-in-residual dense network",
            citation="Fischer 2020, algorithms 6 to 8",
            factory="spatial.rrdbnet:RRDBNet",
            recommended=True,
            tile=768,
            recipe=Recipe(learning_rate=2e-3, batch=16),
        ).replace_shape(RRDBShape()),
        MethodSpec(
            name="rrdbnet-large",
            summary="rrdbnet at three times the depth and twice the width",
            citation="Fischer 2020, algorithms 6 to 8",
            factory="spatial.rrdbnet:RRDBNet",
            tile=768,
            recipe=Recipe(learning_rate=1e-3, batch=16),
        ).replace_shape(RRDBShape(groups=3, outer=64)),
        MethodSpec(
            name="dbpn",
            summary="Deep back-projection network",
            citation="Fischer 2020, algorithms 9 to 11",
            factory="spatial.dbpn:DBPN",
            halo=24,
            tile=320,
            macs=157_080,
            parameters=495_955,
            recipe=Recipe(learning_rate=2e-3, batch=8),
        ),
        MethodSpec(
            name="mmnet",
            summary="One denoiser, iterated by majorization-minimization",
            citation="Kokkinos and Lefkimmiatis 2018; Fischer 2020, algorithm 2",
            factory="spatial.mmnet:MMNet",
            halo=38,
            tile=384,
            macs=70_284,
            parameters=93_510,
            recipe=Recipe(learning_rate=3e-3, batch=12),
        ),
        MethodSpec(
            name="bilinear-bypass",
            summary="Plain network, joined to the bilinear image",
            citation="Fischer 2020, algorithm 5",
            factory="spatial.bypass:BilinearBypass",
            halo=32,
            tile=384,
            macs=125_882,
            parameters=493_071,
            recipe=Recipe(learning_rate=1.5e-3, batch=8),
        ),
        MethodSpec(
            name="identity-bypass",
            summary="Plain network, joined to the mosaic",
            citation="Fischer 2020, algorithm 4",
            factory="spatial.bypass:IdentityBypass",
            halo=32,
            tile=384,
            macs=125_882,
            parameters=493_071,
            recipe=Recipe(learning_rate=1.5e-3, batch=8),
        ),
        MethodSpec(
            name="excite-squeeze-0",
            summary="Convolutions through 3, 9 and 3 channels",
            citation="Nkansah and Archila, figures 5 and 6",
            factory="spatial.squeeze:ExciteSqueeze",
            arguments=(0,),
            halo=16,
            tile=384,
            macs=608,
            parameters=498,
            recipe=Recipe(learning_rate=1e-2, batch=8),
        ),
        MethodSpec(
            name="excite-squeeze-1",
            summary="Convolutions through 3, 9, 27, 9 and 3 channels",
            citation="Nkansah and Archila, figures 5 and 6",
            factory="spatial.squeeze:ExciteSqueeze",
            arguments=(1,),
            halo=18,
            tile=384,
            macs=4_982,
            parameters=4_908,
            recipe=Recipe(learning_rate=5e-3, batch=8),
        ),
        MethodSpec(
            name="excite-squeeze-2",
            summary="Convolutions through 3, 9, 27, 81, 27, 9 and 3 channels",
            citation="Nkansah and Archila, figures 5 and 6",
            factory="spatial.squeeze:ExciteSqueeze",
            arguments=(2,),
            halo=20,
            tile=384,
            macs=44_348,
            parameters=44_382,
            recipe=Recipe(learning_rate=3e-3, batch=8),
        ),
        MethodSpec(
            name="resnet-squeeze",
            summary="A frozen ResNet stem, then three layers",
            citation="Nkansah and Archila, figure 7",
            factory="spatial.squeeze:ResNetSqueeze",
            halo=22,
            tile=384,
            macs=8_792,
            parameters=27_635,
            recipe=Recipe(learning_rate=5e-3, batch=16, stem=DEFAULT_STEM),
        ),
        MethodSpec(
            name="autoencoder-resnet-squeeze",
            summary="resnet-squeeze behind an autoencoder",
            citation="Nkansah and Archila, figures 8 and 9",
            factory="spatial.squeeze:ResNetSqueeze",
            arguments=(True,),
            halo=26,
            tile=384,
            macs=9_764,
            parameters=28_637,
            recipe=Recipe(learning_rate=5e-3, batch=16, stem=DEFAULT_STEM),
        ),
        MethodSpec(
            name="pattern-blind",
            summary="Infers the green sites",
            citation="This project, after Nkansah and Archila",
            factory="spatial.pattern_blind:PatternBlind",
            arguments=(2,),
            weight_format=2,
            halo=76,
            tile=512,
            alignment=4,
            macs=22_782,
            parameters=98_000,
            keeps_samples=False,
            blind=True,
            recipe=Recipe(learning_rate=5e-3, batch=6, patch=128),
        ),
        MethodSpec(
            name="motion",
            summary="fast, fused with four aligned frames; the default for video",
            citation="This project",
            factory="temporal.motion:Motion",
            weight_format=3,
            recommended=True,
            halo=16,
            tile=640,
            alignment=4,
            macs=36_650,
            parameters=199_276,
            context=4,
            first_pass="fast",
            recipe=Recipe(learning_rate=3e-3, batch=12, windows=2000),
        ),
        MethodSpec(
            name="motion-denoise",
            summary="Denoising variant of motion",
            citation="This project",
            factory="temporal.motion_denoise:MotionDenoiser",
            recommended=True,
            halo=36,
            tile=384,
            alignment=4,
            macs=81_330,
            parameters=870_528,
            keeps_samples=False,
            denoises=True,
            context=4,
            first_pass="fast-denoise",
            recipe=Recipe(learning_rate=2e-3, batch=8, windows=2000),
        ),
        MethodSpec(
            name="rbpn4",
            summary="Recurrent back-projection over three other frames",
            citation="Fischer 2020, algorithm 13",
            factory="temporal.rbpn:RBPN4",
            halo=48,
            tile=320,
            macs=414_680,
            parameters=413_091,
            context=3,
            recipe=Recipe(learning_rate=1.5e-3, batch=6, windows=8000, nudged=0.45),
        ),
        MethodSpec(
            name="rbpn2",
            summary="Recurrent back-projection over one other frame",
            citation="Fischer 2020, algorithm 13",
            factory="temporal.rbpn:RBPN2",
            halo=48,
            tile=320,
            macs=344_760,
            parameters=1_246_147,
            context=1,
            recipe=Recipe(learning_rate=1.5e-3, batch=6, windows=8000, nudged=0.45),
        ),
        MethodSpec(
            name="mfdnet",
            summary="Softmax mix of four aligned frames, over fast",
            citation="Fischer 2020, algorithm 12",
            factory="temporal.mfdnet:MFDNet",
            arguments=(3,),
            weight_format=3,
            halo=12,
            tile=320,
            macs=108_771,
            parameters=193_528,
            context=4,
            first_pass="fast",
            recipe=Recipe(learning_rate=3e-3, batch=12, windows=2000),
        ),
        MethodSpec(
            name="mfdnet-bilinear",
            summary="Softmax mix of four aligned frames, over bilinear",
            citation="Fischer 2020, algorithm 12",
            factory="temporal.mfdnet:MFDNetBilinear",
            halo=12,
            tile=320,
            macs=96_156,
            parameters=85_644,
            context=4,
            first_pass="bilinear",
            recipe=Recipe(learning_rate=3e-3, batch=12, windows=2000),
        ),
        MethodSpec(
            name="malvar",
            summary="Gradient-corrected linear filter",
            citation="Malvar, He and Cutler 2004",
            factory="classical.linear:Malvar",
            halo=2,
            tile=1024,
            macs=108,
        ),
        MethodSpec(
            name="malvar-ycbcr",
            summary="malvar, then a low-pass on chroma",
            citation="Nkansah and Archila",
            factory="classical.heuristic:MalvarYCbCr",
            halo=4,
            macs=108,
            keeps_samples=False,
        ),
        MethodSpec(
            name="edge",
            summary="Green along edges, then smooth hue",
            citation="Adams, as in Fischer 2020, section 5.4",
            factory="classical.heuristic:Edge",
            halo=4,
            macs=108,
        ),
        MethodSpec(
            name="hue",
            summary="Bilinear green, then smooth hue",
            citation="Cok 1987",
            factory="classical.heuristic:Hue",
            halo=4,
            macs=216,
        ),
        MethodSpec(
            name="bilinear-ycbcr",
            summary="bilinear, then a low-pass on chroma",
            citation="Nkansah and Archila",
            factory="classical.heuristic:BilinearYCbCr",
            halo=4,
            macs=108,
            keeps_samples=False,
        ),
        MethodSpec(
            name="bilinear",
            summary="Mean of the nearest samples",
            citation="Textbook baseline",
            factory="classical.linear:Bilinear",
            halo=2,
            tile=1024,
            macs=108,
        ),
    )
}


DENOISERS = {name.removesuffix("-denoise"): spec for name, spec in METHODS.items() if spec.denoises}
"""The denoising variant that `--denoise` selects, by model name."""


FORMAT_VERSION = 4
LEGACY_SPECS = create_legacy_specs(METHODS)


def get_method_spec(name: str, weight_format: int = FORMAT_VERSION) -> MethodSpec:
    """Return the spec of model `name`, with the architecture that `weight_format` stores."""
    if name not in METHODS:
        raise SettingError(f"there is no model '{name}'; choose from {', '.join(METHODS)}")
    specs = METHODS[name], *LEGACY_SPECS
    return next(
        (spec for spec in specs if spec.name == name and spec.weight_format <= weight_format), specs[0]
    )


def select_cfa_spec(spec: MethodSpec, family: str, has_own_weights: bool = False) -> MethodSpec:
    """Return the model that demosaics the CFA `family` when `spec` is requested.

    A weight file serves only its own model, so with `has_own_weights` no variant is substituted.
    """
    if family in spec.cfa_families:
        return spec
    if spec.cfa_variant and not has_own_weights:
        return METHODS[spec.cfa_variant]
    capable = [
        name
        for name, other in METHODS.items()
        if other.recommended and not other.denoises and (family in other.cfa_families or other.cfa_variant)
    ]
    subject = f"these '{spec.name}' weights" if has_own_weights else f"'{spec.name}'"
    raise SettingError(
        f"{subject} cannot demosaic {FAMILY_TITLES[family]} sensors; these models can: {', '.join(capable)}"
    )
