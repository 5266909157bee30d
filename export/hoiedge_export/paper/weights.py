"""Where the model's weights come from: the authors' files, or a seed."""

import zlib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial
from http.client import HTTPException
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn

from hoiedge.core.files import atomic, cache_folder, sha256
from hoiedge.errors import InputError, UsageError
from hoiedge.intent.patches import BACKBONE
from hoiedge_export.paper.backbone import Backbone
from hoiedge_export.paper.chong import Chong
from hoiedge_export.paper.config import PUBLISHED_BACKBONE, VIDHOI, Config
from hoiedge_export.paper.rewriting import Model
from hoiedge_export.paper.transformer import Transformer, sinusoids

HORIZONS = (0, 1, 3, 5, 7)
_AUTHORS = "the link in the README of https://github.com/nizhf/hoi-prediction-gaze-transformer"
_RESNET101 = (
    "https://download.pytorch.org/models/resnet101-63fe2227.pth",
    "63fe2227b86e8f1f2063f43a75c84d195911b6a0eace650907dd3dc62dd49a0a",
)
"""The address and hash of the file that the authors' program downloads."""

State = Mapping[str, Tensor]


@dataclass(frozen=True)
class Weights:
    """Each network as a function that loads it, so that they need not all be in memory at once."""

    backbone: Callable[[], Backbone]
    transformers: Mapping[float, Callable[[], Transformer]]
    """By horizon in seconds."""
    gaze: Callable[[], Chong] | None
    kind: Literal["trained", "seeded"]
    provenance: Mapping[str, str]
    name: str = "paper"
    keyframe_rate: float = 1.0


def checkpoints(
    folder: Path, horizons: Collection[float] | None = None, gaze: bool = True
) -> Weights:
    """The files of a folder in the authors' layout. All that are missing are named at once."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; name the authors' `weights` folder")
    wanted = sorted(set(horizons or HORIZONS))
    files = {h: folder / "sttrangaze" / f"f{h:g}_final.pt" for h in wanted}
    gaze_files = [folder / "detecting_attended" / "model_videoatttarget.pt"] if gaze else []
    if missing := [str(path) for path in (*files.values(), *gaze_files) if not path.is_file()]:
        raise InputError(
            f"missing {', '.join(missing)}; download from {_AUTHORS}, "
            "or export less with --horizons or --gaze none"
        )
    backbone = _backbone_file(folder / "backbone")
    provenance = {path.name: sha256(path) for path in (*files.values(), *gaze_files)}
    return Weights(
        partial(load_backbone, backbone),
        {horizon: partial(load_transformer, path) for horizon, path in files.items()},
        partial(load_gaze, gaze_files[0]) if gaze else None,
        "trained",
        {**provenance, "backbone": sha256(backbone)},
    )


def _backbone_file(folder: Path) -> Path:
    files = [path for path in folder.glob("*") if path.suffix in (".pth", ".pt", ".safetensors")]
    found = [path for path in files if path.name.startswith("resnet101")] or files
    if len(found) > 1:
        raise UsageError(f"{folder} has several backbones; keep one of {sorted(map(str, found))}")
    return found[0] if found else download_backbone(PUBLISHED_BACKBONE, f"put it in {folder}")


def download_backbone(name: str, advice: str) -> Path:
    """The published model's, or one of the model hub's.

    `advice` says what to do with a copy that was downloaded elsewhere.
    """
    if name == PUBLISHED_BACKBONE:
        return _download(*_RESNET101, advice)
    revision = BACKBONE[1] if name == BACKBONE[0] else None
    try:
        return Path(hf_hub_download(name, "model.safetensors", revision=revision))
    except Exception as error:  # the hub client's errors share no narrower base
        raise InputError(
            f"cannot download {name} from huggingface.co; "
            f"fetch its model.safetensors elsewhere, and {advice}"
        ) from error


def _download(url: str, digest: str, advice: str) -> Path:
    path = cache_folder() / "weights" / url.rpartition("/")[2]
    if not (path.exists() and sha256(path) == digest):
        with atomic(path) as draft:
            try:
                torch.hub.download_url_to_file(url, str(draft), digest)
            except (OSError, HTTPException, RuntimeError) as error:  # the last for a wrong hash
                raise InputError(
                    f"cannot download {url} ({error}); fetch it elsewhere, and {advice}"
                ) from error
    return path


def _read(path: Path, key: str | None = None) -> State:
    try:
        if path.suffix == ".safetensors":
            return load_file(path)
        state = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # a damaged archive can raise nearly anything
        raise InputError(
            f"{path} is damaged, or holds more than tensors and so is unsafe to load; "
            "download it again"
        ) from error
    if key and isinstance(state, dict):
        state = state.get(key)
    if not isinstance(state, dict) or not all(isinstance(v, Tensor) for v in state.values()):
        raise InputError(f"{path} has no state dict{f' under the key {key!r}' if key else ''}")
    return state


def _assign(model: nn.Module, state: State) -> None:
    """Give a model that was made on the meta device its tensors, strictly and without a copy."""
    exact = {name: t.float() if t.is_floating_point() else t for name, t in state.items()}
    model.load_state_dict(exact, assign=True)


def _load(path: Path, what: str, build: Callable[[State], Model], key: str | None = None) -> Model:
    state = _read(path, key)
    try:
        with torch.device("meta"):
            model = build(state)
        if isinstance(model, Chong):  # whose authors' loader lets any tensor be missing
            state = {**model.unused_state(), **state}
        _assign(model.resnet if isinstance(model, Backbone) else model, state)
    except (KeyError, IndexError, AssertionError, RuntimeError) as error:
        detail = " ".join(str(error).split())[:300]
        cause = f"it has no {detail}" if isinstance(error, KeyError) else detail
        raise InputError(f"{path} is not {what} ({cause})") from error
    if broken := [name for name, tensor in state.items() if not tensor.isfinite().all()]:
        raise InputError(f"{path} is damaged: {broken[0]} is not finite")
    return model.eval()


def load_transformer(path: Path) -> Transformer:
    """A VidHOI or an Action Genome checkpoint, at the widths that it has."""
    return _load(path, "a gaze transformer", lambda state: Transformer(Config.of(state)))


def load_backbone(path: Path) -> Backbone:
    return _load(path, "an ImageNet ResNet", Backbone.shaped_like)


def load_gaze(path: Path) -> Chong:
    return _load(path, "the gaze model of Chong et al.", lambda _: Chong(), "model")


def _seeded_tensor(name: str, like: Tensor) -> Tensor:
    """Values that depend on the name and shape alone, and keep activations of ordinary size."""
    if not like.is_floating_point():
        return torch.zeros(like.shape, dtype=like.dtype)
    if "pos_encoding" in name:
        return sinusoids(*like.shape)
    if like.ndim > 1:
        centre, spread = 0.0, (4.5 / like[0].numel()) ** 0.5
    else:
        kinds = {"running_var": (1.0, 0.5), ".bn3.weight": (0.3, 0.1), "weight": (1.0, 0.2)}
        centre, spread = next((v for end, v in kinds.items() if name.endswith(end)), (0.0, 0.02))
    noise = np.random.RandomState(zlib.crc32(name.encode())).uniform(-1, 1, like.shape)
    return torch.from_numpy(centre + spread * noise).float()


def seeded_model(build: Callable[[], Model]) -> Model:
    with torch.device("meta"):
        model = build()
    target = model.resnet if isinstance(model, Backbone) else model
    _assign(target, {k: _seeded_tensor(k, v) for k, v in target.state_dict().items()})
    return model.eval()


def seeded(horizons: Collection[float] = HORIZONS, gaze: bool = True) -> Weights:
    """The published shapes with meaningless values, the same for every horizon: for timing."""
    transformer = partial(seeded_model, partial(Transformer, VIDHOI))
    return Weights(
        partial(seeded_model, Backbone),
        dict.fromkeys(horizons, transformer),
        partial(seeded_model, Chong) if gaze else None,
        "seeded",
        {},
    )
