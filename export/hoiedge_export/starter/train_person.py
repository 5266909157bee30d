"""Training of the person network's decoder, on features that are computed once."""

from dataclasses import fields
from pathlib import Path

import numpy as np
import torch
from rich.console import Console
from rich.progress import track
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn import functional

from hoiedge.backends.onnx_runtime import CpuEngine
from hoiedge.core.files import atomic
from hoiedge.gaze.body import EYES
from hoiedge_export.precision import to_dynamic_int8
from hoiedge_export.starter.dino import WIDTH, Dino
from hoiedge_export.starter.people import People, PersonView
from hoiedge_export.starter.person_network import BLOCKS, CROP, GRID, Estimate, PersonDecoder
from hoiedge_export.tracing import trace
from hoiedge_export.training.loop import Schedule, fit

SCHEDULE = Schedule(epochs=9, learning_rate=2e-3, weight_decay=0.1)
_VIEWS = 4
_HELD_OUT = 20
_BATCH = 48


def cache_examples(people: People, path: Path) -> dict[str, Tensor]:
    """Tokens and targets: altered views of each person, or a plain one of those held out."""
    if not path.exists():
        example = torch.zeros(2, *CROP.size[::-1], 3, dtype=torch.uint8)
        graph = trace(
            Dino(BLOCKS, CROP.size), {"crops": (example, ["n"])}, {"tokens": ["n"]}, False
        )
        engine = CpuEngine(to_dynamic_int8(graph).SerializeToString(), torch.get_num_threads())
        rng = np.random.default_rng(0)
        rows = [r for r in range(len(people.lines)) for _ in range(_VIEWS if r % _HELD_OUT else 1)]
        tokens = torch.empty(len(rows), 1 + int(GRID.prod()), WIDTH, dtype=torch.float16)
        targets: dict[str, list[object]] = {
            f.name: [] for f in fields(PersonView) if f.name != "crop"
        }
        for k, row in enumerate(track(rows, "features", console=Console(stderr=True))):
            view = people.view(row, rng if row % _HELD_OUT else None)
            tokens[k] = torch.from_numpy(engine.run({"crops": view.crop[None]})["tokens"][0])
            for name, values in targets.items():
                values.append(getattr(view, name))
        cached = {name: torch.tensor(np.array(values)).float() for name, values in targets.items()}
        with atomic(path) as draft:
            save_file(
                {**cached, "tokens": tokens, "held_out": torch.tensor(rows) % _HELD_OUT == 0}, draft
            )
    return load_file(path)


def _loss(decoder: PersonDecoder, estimate: Estimate, truth: dict[str, Tensor]) -> Tensor:
    visible, has_head = truth["visible"], truth["visible"][:, 0]
    points = truth["points"][:, None]
    near = (-((decoder.cells[:, None] - points) * GRID).square().sum(3) / 0.5).softmax(1)
    cell = -(near * estimate.cell_logits.log_softmax(1)).sum(1)
    vote = (near * ((estimate.votes - points) * GRID).abs().sum(3)).sum(1)
    # The labels' errors are few but large, which an unsquared distance shrugs off.
    direction = (estimate.direction - truth["direction"]).norm(dim=1)
    size = (estimate.log_head_size - truth["head_size"].log()).abs()
    skeleton = (estimate.skeleton - truth["skeleton"]).abs().sum(2).mean(1)
    action = functional.cross_entropy(
        estimate.action_logits, truth["action"].long(), reduction="none", label_smoothing=0.05
    )
    seen = functional.binary_cross_entropy_with_logits(
        estimate.visible_logits, visible, reduction="none"
    )
    per_point = ((cell + vote) * visible + seen).mean(1) + seen[:, 0]
    total: Tensor = per_point + size + has_head * (3 * direction + 0.5 * action + 2 * skeleton)
    return total.mean()


def _scores(estimate: Estimate, truth: dict[str, Tensor]) -> dict[str, float]:
    """Medians, in head heights and degrees, against the labels."""
    apart = ((estimate.points() - truth["points"]) * GRID / GRID[1]).norm(dim=2)
    apart, visible = apart / truth["head_size"][:, None], truth["visible"] > 0
    cosines = functional.cosine_similarity(estimate.direction, truth["direction"]).clamp(-1, 1)
    figures = {
        "eyes": apart[:, EYES][visible[:, EYES]].median(),
        "wrists": apart[:, 5:7][visible[:, 5:7]].median(),
        "knees and ankles": apart[:, -4:][visible[:, -4:]].median(),
        "degrees": cosines.acos().rad2deg().median(),
        "joint metres": (estimate.skeleton - truth["skeleton"]).norm(dim=2).median(),
        "action accuracy": (estimate.action_logits.argmax(1) == truth["action"]).float().mean(),
    }
    return {name: float(value) for name, value in figures.items()}


def train_person(people: People, work: Path, schedule: Schedule = SCHEDULE) -> PersonDecoder:
    cached = cache_examples(people, work / "person-features.safetensors")
    held_out = cached["held_out"]
    training = (~held_out).nonzero()[:, 0].numpy()

    def take(rows: object) -> dict[str, Tensor]:
        return {name: values[rows].float() for name, values in cached.items()}  # type: ignore[index]

    torch.manual_seed(schedule.seed)
    decoder = PersonDecoder(len(people.actions))
    sample = decoder.norm(take(training[:: 1 + len(training) // 500])["tokens"])
    decoder.mean[:], decoder.deviation[:] = sample.mean((0, 1)), sample.std((0, 1))

    def epoch(rng: np.random.Generator) -> list[object]:
        return list(np.array_split(rng.permutation(training), -(-len(training) // _BATCH)))

    def loss(rows: object) -> Tensor:
        truth = take(rows)
        with torch.autocast("cpu"):
            estimate = decoder(truth["tokens"])
        return _loss(decoder, estimate, truth)

    def validate() -> dict[str, float]:
        truth = take(held_out)
        return _scores(decoder(truth["tokens"]), truth)

    fit(decoder, schedule, epoch, loss, validate, work / "person-checkpoint.pt")
    return decoder
