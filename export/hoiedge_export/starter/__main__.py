"""Makes the starter model anew: python -m hoiedge_export.starter --help"""

import logging
from pathlib import Path
from typing import Annotated

import torch
import typer

from hoiedge.backends.loader import Engines
from hoiedge.backends.onnx_runtime import CpuBackend, CpuEngine
from hoiedge.bundles.starter import starter_bundle
from hoiedge.detection.detector import Detector
from hoiedge.evaluation.gaze import pictures, read_labels
from hoiedge.gaze.body import PersonNetwork
from hoiedge.phrases.text_encoder import embed_texts
from hoiedge_export.starter import pack as packing
from hoiedge_export.starter import train_gaze, train_person, train_reach, train_verbs, weights
from hoiedge_export.starter.appearance import Phrases
from hoiedge_export.starter.cad120 import Kitchen, read_videos
from hoiedge_export.starter.engine_cache import CachingBackend
from hoiedge_export.starter.fuse import fit_all
from hoiedge_export.starter.people import People
from hoiedge_export.starter.person_graph import PersonGraph, quantised
from hoiedge_export.starter.person_network import CROP
from hoiedge_export.starter.placement import train_placement
from hoiedge_export.starter.scenes import vcoco
from hoiedge_export.starter.siglip import TEXT
from hoiedge_export.starter.slip import fit_slip
from hoiedge_export.starter.train_bank import fit_bank, sightings
from hoiedge_export.starter.train_contact import train_contact
from hoiedge_export.starter.train_general import train_general
from hoiedge_export.starter.train_reid import described, fit_reid
from hoiedge_export.training.loop import Schedule

app = typer.Typer(no_args_is_help=True, add_completion=False)

Data = Annotated[Path, typer.Argument(help="The folder of data sets.", exists=True)]
Work = Annotated[Path, typer.Option(help="For features and checkpoints, to resume from.")]
_WORK = Path("build/training")


@app.command()
def verbs(
    data: Data, work: Work = _WORK, epochs: int = 24, gamma: float = 0, beta: float = 0
) -> None:
    """Train the verb network on hico_det/ and vcoco/."""
    recipe = train_verbs.Recipe(Schedule(epochs, 3e-3, weight_decay=0.05), gamma, beta)
    weights.save("verbs", *train_verbs.train_verbs(data, recipe, work / "verbs-checkpoint.pt"))


@app.command()
def general(data: Data) -> None:
    """Train the network for objects of any class on hico_det/ and vcoco/."""
    weights.save("general", train_general(data))


@app.command()
def person(data: Data, work: Work = _WORK) -> None:
    """Train the person network's decoder on people_crops/ and stanford40/."""
    people = People(data / "people_crops", data / "stanford40")
    weights.save("person", train_person.train_person(people, work), people.actions)


@app.command()
def reid(data: Data) -> None:
    """Fit the appearance vector on stanford40/, after `person`."""
    weights.save("reid", fit_reid(described(People(data / "stanford40"), weights.person())))


@app.command()
def gaze(
    data: Data,
    work: Work = _WORK,
    keep_eyes: Annotated[
        bool, typer.Option(help="Keep the eyes' shift, and with it the person graph.")
    ] = False,
) -> None:
    """Fit the gaze and `watch` weights on gaze/ and vcoco/, after the other two."""
    examples, actions = gaze_examples(data, work, unshifted_person()), weights.actions()
    eye_shift = weights.gaze().eye_shift if keep_eyes else None
    weights.save("gaze", train_gaze.fit_gaze(examples, actions, eye_shift))
    weights.save("watch", train_gaze.fit_watch(examples, actions, weights.box_verbs()))


def unshifted_person() -> PersonNetwork:
    graph = PersonGraph(weights.person(), weights.reid(), torch.zeros(2))
    engine = CpuEngine(quantised(graph.to_onnx()).SerializeToString(), torch.get_num_threads())
    return PersonNetwork(engine, CROP)


def gaze_examples(data: Path, work: Path, network: PersonNetwork) -> train_gaze.Examples:
    bundle, actions, folder = starter_bundle(), weights.actions(), data / "gaze"
    assert bundle.manifest.detector
    engines = Engines(bundle, CachingBackend(CpuBackend(torch.get_num_threads()), work))
    detector = Detector.load(engines, bundle.manifest.detector)
    return train_gaze.Examples(
        train_gaze.sight(pictures(folder, read_labels(folder)), network, actions, detector),
        train_gaze.sight(train_gaze.onlookers(vcoco(data, work, "train")), network, actions),
    )


@app.command()
def reach(data: Data) -> None:
    """Train the anticipation network on cad120/, and fit how much a slip counts against a hold."""
    kitchen = Kitchen(read_videos(data / "cad120" / "videos.jsonl.gz"))
    weights.save("slip", fit_slip(kitchen))
    weights.save("reach", train_reach.train_reach(kitchen))


@app.command()
def contact(data: Data) -> None:
    """Train the contact network on vcoco/'s poses."""
    weights.save("contact", train_contact(data))


@app.command()
def placement(data: Data) -> None:
    """Train the network that guesses a class from a box, on hico_det/ and vcoco/."""
    weights.save("placement", train_placement(data, weights.box_verbs().classes))


@app.command()
def phrases() -> None:
    """Embed the built-in phrases."""
    words = Phrases(weights.box_verbs())
    for name, texts in words.texts.items():
        words.get_buffer(name)[:] = torch.from_numpy(embed_texts(TEXT, texts)).T
    weights.save("phrases", words)


@app.command()
def fuse(data: Data, work: Work = _WORK) -> None:
    """Fit all that reads the encoder, on what the packed model sees of the training splits."""
    for name, module in fit_all(data, work).items():
        weights.save(name, module)


@app.command()
def bank(data: Data, work: Work = _WORK) -> None:
    """Fit how the user's own phrases are judged, straight into the packed model."""
    packing.pack(None, fit_bank(*sightings(data, work)))


@app.command()
def pack(
    calibration: Annotated[
        Path | None, typer.Option(help="Export the frozen networks too.")
    ] = None,
) -> None:
    """Write the graphs that ship in the package."""
    packing.pack(calibration)


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    logging.getLogger("hoiedge").setLevel(logging.INFO)
    app()
