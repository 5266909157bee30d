"""The schema of `manifest.json`. docs/bundles.md describes each role's inputs and outputs."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

FORMAT = 3
"""Each format only adds fields, whose defaults are what the one before meant."""

Precision = Literal["fp32", "fp16", "int8"]
PRECISIONS: tuple[Precision, ...] = ("fp32", "fp16", "int8")
Device = Literal["cpu", "cuda", "tensorrt"]
DEVICES: tuple[Device, ...] = ("cpu", "cuda", "tensorrt")

Count = Annotated[int, Meta(gt=0)]
Rate = Annotated[float, Meta(gt=0)]
Probability = Annotated[float, Meta(ge=0, le=1)]
FileName = Annotated[str, Meta(pattern=r"^\w[\w.+-]*\Z")]
"""A name without folders, so that a manifest cannot point outside its bundle."""


class Schema(Struct, frozen=True, forbid_unknown_fields=True):
    """Unknown fields are refused: ignoring what a newer export meant could give wrong answers."""


class Stored(Schema, frozen=True):
    """A file of the bundle."""

    file: FileName
    sha256: str


class Variant(Stored, frozen=True):
    """One ONNX file of a graph."""

    precision: Precision
    devices: tuple[Device, ...]


class Graph(Schema, frozen=True):
    variants: Annotated[tuple[Variant, ...], Meta(min_length=1)]
    """In order of preference: by default a device takes the first that names it."""
    dimensions: dict[str, tuple[int, int, int]] = {}
    """The least, usual and greatest size of each named dynamic axis."""
    batch: str | None = None
    """An axis along which the work can be split and joined with the same result."""
    resident: tuple[str, ...] = ()
    """Outputs that only other graphs read, and so may stay on the device."""


class Resize(Schema, frozen=True):
    """How a frame is scaled for a graph.

    `fit` keeps the proportions, with the short side at most `size[1]` and the long side at most
    `size[0]`. `stretch` and `letterbox` (centred, on grey) give width and height `size` exactly.
    `short_side` makes the short side `size[1]`, squeezes the long one to at most `size[0]`, and
    samples bilinearly however far it scales down, as the published model does.
    """

    mode: Literal["fit", "stretch", "letterbox", "short_side"]
    size: tuple[Count, Count]
    enlargement: Annotated[float, Meta(ge=1)] | None = None
    """The most by which `fit` scales a small frame up."""


class Tiling(Schema, frozen=True):
    """Declares that a backbone may be run on parts of a picture, and their maps pasted together."""

    stride: Annotated[int, Meta(gt=0, multiple_of=4)]
    """Pixels of its input per cell of its map."""
    margin: Annotated[int, Meta(ge=0)]
    """Cells of context that a part needs on each side."""
    reach: Annotated[int, Meta(ge=0)] = 0
    """Cells around a change that are computed anew with it, since it alters their features."""


class DetectorSpec(Schema, frozen=True):
    graph: str
    labels: tuple[str, ...]
    resize: Resize
    low: Probability
    """Detections from this score up may continue a track."""
    high: Probability
    """Detections from this score up may start one."""
    overlap: Probability = 0.7
    """Of two boxes of a class with a greater IoU, the weaker is dropped."""
    backbone: str | None = None
    """A graph that turns the picture into the `feature_map` that `graph` then takes."""
    tiling: Tiling | None = None

    @property
    def roles(self) -> tuple[str, ...]:
        """The graphs that this section names. Whoever copies the section copies these."""
        return (self.backbone, self.graph) if self.backbone else (self.graph,)


class CropSpec(Schema, frozen=True):
    """What the person network is shown of a person."""

    size: tuple[Count, Count] = (126, 154)
    legs: bool = False
    """Whether a tall person's legs are included."""


class GazeSpec(Schema, frozen=True):
    follower: str | None
    """The graph that turns heads into gaze heatmaps."""
    person: str | None = None
    """A network that finds head, hands and skeleton in each person's crop."""
    actions: tuple[str, ...] = ()
    """The names of that network's actions."""
    always: bool = True
    """Whether it also looks at people whose heads are known, for their hands and actions."""
    budget: Count = 6
    """People that it looks at per keyframe; more take turns."""
    head_detector: DetectorSpec | None = None
    """A detector for the whole frame, whose class `head` is matched to people."""
    crop: CropSpec = CropSpec()

    @property
    def roles(self) -> tuple[str, ...]:
        heads = self.head_detector.roles if self.head_detector else ()
        return tuple(role for role in (self.follower, self.person, *heads) if role)


class Predictor(Schema, frozen=True):
    """A spatial and a temporal graph that together predict some horizons."""

    horizons: Annotated[tuple[int | float, ...], Meta(min_length=1)]
    spatial: str
    temporal: str


class TextSpec(Schema, frozen=True):
    """Where on the model hub the text tower lies that goes with the image encoder."""

    repository: str
    revision: str
    parts: tuple[tuple[int, int], ...]
    """Its byte ranges in the file of weights."""
    sha256: str
    tokenizer: str
    """The hash of `tokenizer.json`."""


class PhraseSpec(Schema, frozen=True):
    """What it takes to judge the user's own words."""

    text: TextSpec
    bank: Stored
    own: Stored | None = None
    """The activities and objects that the bundle was exported with."""


class AppearanceSpec(Schema, frozen=True):
    """An image encoder for crops of people and objects, and the graph that identifies objects."""

    encoder: str
    identifier: str
    side: Count
    """Of the encoder's square input, in pixels."""
    widths: tuple[Count, Count]
    """Of an embedding, and of the person network's `features`."""


class RelationSpec(Schema, frozen=True):
    classes: tuple[str, ...]
    predicates: tuple[str, ...]
    window: Count
    """Keyframes that the temporal graphs see."""
    threshold: Probability
    max_pairs: Count
    predictors: Annotated[tuple[Predictor, ...], Meta(min_length=1)] = field(name="heads")
    features: tuple[str, ...] = ()
    """Graphs that run once per keyframe, in this order, before the predictors that share them."""
    appearance: AppearanceSpec | None = None
    general_class: bool = False
    """Whether the predictors take the row after those of `classes` for any other object."""
    event_threshold: Probability = 0
    """The score from which an event starts, unless the user chooses a threshold."""
    resize: Resize | None = None
    """For a feature graph that takes the scaled `image` and gives a `feature_map`."""
    tiling: Tiling | None = None
    """Of that graph. Its variants that take the `frame` itself always run on all of it."""

    @property
    def horizons(self) -> tuple[float, ...]:
        return tuple(horizon for predictor in self.predictors for horizon in predictor.horizons)

    @property
    def roles(self) -> tuple[str, ...]:
        looks = (self.appearance.encoder, self.appearance.identifier) if self.appearance else ()
        predicting = (role for p in self.predictors for role in (p.spatial, p.temporal))
        return (*looks, *self.features, *predicting)


class Manifest(Schema, frozen=True, kw_only=True):
    format: int = FORMAT
    name: str
    weights: Literal["trained", "seeded"]
    """Seeded weights serve for timing and tests; their answers mean nothing."""
    provenance: dict[str, str]
    keyframe_rate: Rate
    detector: DetectorSpec | None
    gaze: GazeSpec | None = None
    phrases: PhraseSpec | None = None
    relations: RelationSpec
    graphs: dict[str, Graph]
