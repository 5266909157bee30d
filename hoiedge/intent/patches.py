"""What a picture looks like around a point, by the first three stages of the hub's ResNet-18."""

from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from hoiedge.backends.backend import Backend
from hoiedge.bundles.manifest import DEVICES, Graph, Variant
from hoiedge.core.arrays import Floats, Image
from hoiedge.core.engine import Engine
from hoiedge.core.files import atomic, cache_folder, sha256
from hoiedge.errors import BundleError
from hoiedge.intent.frames import Frame

BACKBONE = (
    "timm/resnet18.a1_in1k",
    "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
)
"""Repository, revision and hash of the weights."""
WEIGHTLESS = Path(__file__).with_name("patches.onnx")
SIDE = 64
_SHARE = 1 / 12
"""Of the picture's longer side that a patch covers."""
_BATCH = 64


class Patches:
    """A `PatchEncoder`. Unless `eager`, the backbone is fetched only when a patch is asked for."""

    def __init__(self, backend: Backend, eager: bool = False) -> None:
        self._backend = backend
        if eager:
            _ = self._engine

    def __call__(self, frame: Frame, pixels: Floats) -> Floats:
        assert frame.color is not None
        assert frame.size is not None
        image = frame.color()
        centres = (pixels + 0.5) / frame.size * image.shape[1::-1] - 0.5
        return np.asarray(self._engine.run({"patches": cut(image, centres)})["features"])

    @cached_property
    def _engine(self) -> Engine:
        path = cache_folder() / f"patches-{sha256(WEIGHTLESS)[:16]}.onnx"
        if not path.exists():
            import onnx  # these two are slow to import, and needed once

            from hoiedge.bundles.hub import HubFile, bound

            try:
                tensors = HubFile(*BACKBONE).tensors()
            except BundleError as error:
                raise BundleError(
                    f"cannot get {BACKBONE[0]} for the patch term ({error.__cause__ or error}); "
                    f"copy {path} from a machine with a network, or fit with --no-patches"
                ) from error
            with atomic(path) as draft:
                draft.write_bytes(b"".join(bound(onnx.load(WEIGHTLESS), tensors)))
        variant = Variant(path.name, sha256(path), "fp32", DEVICES)
        return self._backend.load(path, Graph((variant,), {"count": (1, 32, _BATCH)}, "count"))


def cut(image: Image, centres: Floats) -> Image:
    """[N, SIDE, SIDE, 3] around the image's pixels [N, 2]; past an edge, the edge repeats."""
    side = max(round(_SHARE * max(image.shape[:2])), 1)
    inside = centres.clip(0, np.array(image.shape[1::-1]) - 1)
    squares = (cv2.getRectSubPix(image, (side, side), centre) for centre in inside.tolist())
    method = cv2.INTER_AREA if side > SIDE else cv2.INTER_LINEAR
    return np.array([cv2.resize(s, (SIDE, SIDE), interpolation=method) for s in squares], np.uint8)
