"""The starter's trained weights, from which its graphs are packed."""

from pathlib import Path
from typing import Any, TypeVar

import msgspec
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import nn

from hoiedge.core.files import atomic
from hoiedge_export.starter.appearance import Phrases, Probes
from hoiedge_export.starter.box_verbs import BoxVerbs
from hoiedge_export.starter.contact_network import ContactNetwork
from hoiedge_export.starter.gaze_graph import GazeGraph
from hoiedge_export.starter.identifier_graph import Identifier, IdentityWeights
from hoiedge_export.starter.person_network import PersonDecoder
from hoiedge_export.starter.photos import Verbs
from hoiedge_export.starter.placement import Placement
from hoiedge_export.starter.reach_network import ReachNetwork
from hoiedge_export.starter.reid_network import ReidNetwork
from hoiedge_export.starter.slip import Slip
from hoiedge_export.starter.spatial_graph import Spatial, VerbWeights
from hoiedge_export.starter.temporal_graph import Smoothing, Temporal
from hoiedge_export.starter.verb_network import GeneralNetwork, VerbNetwork

FOLDER = Path(__file__).parent / "trained"
Module = TypeVar("Module", bound=nn.Module)


def save(name: str, module: nn.Module, notes: object = None) -> None:
    """`notes` is whatever else it takes to make the module again."""
    halves = {key: weight.half() for key, weight in module.state_dict().items()}
    with atomic(FOLDER / f"{name}.safetensors") as draft:
        save_file(halves, draft, {"notes": msgspec.json.encode(notes).decode()})
        draft.chmod(0o644)


def notes_of(name: str, kind: Any) -> Any:
    with safe_open(FOLDER / f"{name}.safetensors", "pt") as file:
        return msgspec.json.decode(file.metadata()["notes"], type=kind)


def fill(name: str, module: Module) -> Module:
    module.load_state_dict(load_file(FOLDER / f"{name}.safetensors"))
    return module.eval()


def verbs() -> tuple[VerbNetwork, Verbs]:
    known: Verbs = notes_of("verbs", Verbs)
    return fill("verbs", VerbNetwork(len(known.classes), len(known.verbs))), known


def general() -> GeneralNetwork:
    return fill("general", GeneralNetwork())


def box_verbs() -> BoxVerbs:
    return BoxVerbs(*verbs(), general())


def actions() -> tuple[str, ...]:
    return tuple(notes_of("person", list[str]))


def person() -> PersonDecoder:
    return fill("person", PersonDecoder(len(actions())))


def reid() -> ReidNetwork:
    return fill("reid", ReidNetwork())


def gaze() -> GazeGraph:
    return fill("gaze", GazeGraph(actions()))


def contact() -> ContactNetwork:
    return fill("contact", ContactNetwork())


def placement() -> Placement:
    return fill("placement", Placement(len(verbs()[1].classes)))


def phrases() -> Phrases:
    return fill("phrases", Phrases(box_verbs()))


def probes() -> Probes:
    return fill("probes", Probes())


def identifier() -> Identifier:
    known = box_verbs()
    fitted = fill("identity", IdentityWeights(len(known.classes)))
    return Identifier(known, contact(), placement(), phrases(), probes(), fitted).eval()


def spatial() -> Spatial:
    known = box_verbs()
    fitted = fill("fusion", VerbWeights(known))
    return Spatial(known, contact(), watch(), phrases(), probes(), fitted).eval()


def temporal() -> Temporal:
    smoothing = fill("smoothing", Smoothing(box_verbs()))
    return Temporal(reach(), fill("slip", Slip()), smoothing, box_verbs()).eval()


def reach() -> ReachNetwork:
    return fill("reach", ReachNetwork())


def watch() -> nn.Linear:
    return fill("watch", nn.Linear(3, 1))
