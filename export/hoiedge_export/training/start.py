"""The weights that training starts from: a backbone, and a new transformer or an earlier one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from hoiedge.core.files import sha256
from hoiedge.core.labels import Vocabulary
from hoiedge.errors import InputError
from hoiedge_export.paper.config import Config
from hoiedge_export.paper.transformer import Transformer
from hoiedge_export.paper.weights import download_backbone, load_transformer
from hoiedge_export.training.recipe import SIZES, Recipe
from hoiedge_export.training.runs import Run


def backbone_file(name: str) -> Path:
    path = Path(name)
    if path.is_file():
        return path
    if path.suffix.lower() in (".safetensors", ".pt", ".pth") or name.count("/") != 1:
        raise InputError(f"the backbone {name} is neither a file nor a name on the model hub")
    return download_backbone(name, "name that file with --backbone")


@dataclass(frozen=True)
class EarlierModel:
    """A model to fine-tune."""

    recipe: Recipe
    config: Config
    models: Mapping[float, Callable[[], Transformer]]
    digest: str
    backbone: str | None = None
    """The digest of the backbone that it was trained on, where that is known."""

    @classmethod
    def open(cls, path: Path) -> "EarlierModel":
        """A bundle of `hoiedge train` or its working folder, or one of the authors' `.pt` files."""
        if path.is_file():
            config = load_transformer(path).config
            recipe = replace(SIZES["paper"], width=config.width, window=config.window)
            return cls(recipe, config, {0: partial(load_transformer, path)}, sha256(path))
        run = Run(path) if Run(path).exists() else Run.beside(path)
        if not run.exists():
            raise InputError(
                f"{path} cannot be fine-tuned: name a .training folder of `hoiedge train`, "
                "or a checkpoint such as f0_final.pt"
            )
        settings = run.settings()
        done = [h for h in settings.recipe.horizons if run.checkpoint(h).exists()]
        if not done:
            raise InputError(f"{run.folder} has no checkpoint yet; finish that run first")
        digest = "".join(sha256(run.checkpoint(horizon))[:16] for horizon in done)
        models = {horizon: partial(run.model, horizon) for horizon in done}
        recipe = replace(settings.recipe, epochs=Recipe.epochs, batch=Recipe.batch, windows=None)
        return cls(recipe, settings.config, models, digest, settings.digests["backbone"])

    def nearest(self, horizon: float) -> Transformer:
        return self.models[min(self.models, key=lambda other: abs(other - horizon))]()


@torch.no_grad()
def new_model(config: Config, seed: int) -> Transformer:
    """Random weights, but for two choices without which a small data set never teaches gaze."""
    torch.manual_seed(seed)
    model = Transformer(config)
    attention, gaze = model.glocal_transformer, config.gaze_width
    # The gaze feature has a length of 1, and would drown among values of about 1 each.
    attention.pos_encoding_cross[:, :gaze] = 0
    attention.cross.norm_kv.weight[:gaze] = gaze**0.5
    # A pair's row starts out attending to the context of its own keyframe.
    attention.pos_encoding_cross[:, gaze:] = attention.pos_encoding_query
    same = torch.eye(config.width)
    attention.cross.cross_attn.q_proj_weight.copy_(same)
    attention.cross.cross_attn.k_proj_weight.copy_(torch.nn.functional.pad(same, (gaze, 0)))
    return model


def _outputs(model: Transformer) -> dict[str, tuple[Tensor, Tensor]]:
    """Each predicate's weights and bias, as views."""
    return {
        name: (
            model.get_parameter(f"{classifier.name}.weight")[row],
            model.get_parameter(f"{classifier.name}.bias")[row],
        )
        for classifier in model.config.classifiers
        for row, name in enumerate(classifier.predicates)
    }


@torch.no_grad()
def carry_over(old: Transformer, new: Transformer) -> None:
    """Copy the weights. Classes and predicates go by name; those that are new stay as they are."""
    named = {"obj_embed", *(c.name for model in (old, new) for c in model.config.classifiers)}
    target = new.state_dict()
    for name, tensor in old.state_dict().items():
        if name.split(".")[0] not in named:
            target[name].copy_(tensor)
    vocabulary = Vocabulary(old.config.classes)
    for row, name in enumerate(new.config.classes):
        if (known := vocabulary.find(name)) is not None:
            new.obj_embed.weight[row] = old.obj_embed.weight[known]
    learnt = _outputs(old)
    for name, parts in _outputs(new).items():
        for part, value in zip(parts, learnt.get(name, parts), strict=True):
            part.copy_(value)
