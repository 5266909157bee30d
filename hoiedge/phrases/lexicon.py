"""The user's activities and objects: checked, embedded, and stored with a bundle."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
from safetensors.numpy import load_file, save

from hoiedge.bundles.bundle import Bundle
from hoiedge.core.arrays import Floats
from hoiedge.core.labels import Vocabulary, tidy
from hoiedge.errors import BundleError, UsageError
from hoiedge.phrases.bank import of_person, of_thing, with_article
from hoiedge.phrases.example_files import Examples, Given, by_phrase
from hoiedge.phrases.text_encoder import embed_texts

MAX_PHRASES = 1000
Activities = Iterable[str] | Mapping[str, Given]


@dataclass(frozen=True)
class Lexicon:
    activities: dict[str, Floats] = field(default_factory=dict)
    """By phrase: its embedding, and as a second row the mean of its examples, if it has any."""
    objects: dict[str, Floats] = field(default_factory=dict)
    """By label: the embeddings of the thing, and of a person with it."""

    @classmethod
    def stored_in(cls, bundle: Bundle) -> "Lexicon":
        spec, lexicon = bundle.manifest.phrases, cls()
        for key, rows in (
            sorted(load_file(bundle.path(spec.own)).items()) if spec and spec.own else ()
        ):
            kind, _, name = key.partition(":")
            (lexicon.objects if kind == "object" else lexicon.activities)[name] = rows
        return lexicon

    def to_bytes(self) -> bytes:
        kinds = {"activity": self.activities, "object": self.objects}
        return save({f"{k}:{name}": rows for k, by in kinds.items() for name, rows in by.items()})


def checked_activities(activities: Activities | None) -> dict[str, Examples | None]:
    """Each phrase with single spaces, and its examples."""
    paths = activities if isinstance(activities, Mapping) else {}
    return by_phrase((_activity(one), paths.get(one)) for one in _listed(activities, "activities"))


def checked_objects(objects: Iterable[str] | None, bundle: Bundle) -> list[str]:
    """The labels of those that the detector has no class for."""
    detector = bundle.manifest.detector
    known = Vocabulary(detector.labels if detector else ())
    names = (name for listed in _listed(objects, "objects") for name in _checked(listed).split(","))
    labels = dict.fromkeys(re.sub(r"^(an?|the)_", "", tidy(name)) for name in names if name.strip())
    return [
        label
        for label in _listed(labels, "objects")
        if known.find(label) is None and known.find(label.removesuffix("s")) is None
    ]


def _listed(phrases: Iterable[str] | None, kind: str) -> list[str]:
    listed = [phrases] if isinstance(phrases, str) else list(phrases or ())
    if len(listed) > MAX_PHRASES:
        raise UsageError(f"at most {MAX_PHRASES} {kind} can be named, not {len(listed)}")
    return listed


def _checked(phrase: str) -> str:
    if not isinstance(phrase, str):
        raise UsageError(f"a phrase is text, such as 'climbing a ladder', not {phrase!r}")
    words = " ".join(phrase.split())
    if not any(map(str.isalnum, words)):
        raise UsageError(f"the phrase {words!r} has no words; write one like 'climbing a ladder'")
    if not words.isprintable():
        raise UsageError(f"the phrase {words!r} has a character that cannot be printed")
    return words


def _activity(phrase: str) -> str:
    words = _checked(phrase)
    if "=" in words or words.endswith("/"):
        raise UsageError(
            f"{words!r} seems to name examples; give them with a phrase, as in --activity "
            '"sealing a box=examples/" or activities={"sealing a box": "examples/"}'
        )
    return words


def with_phrases(bundle: Bundle, activities: Iterable[str], objects: Iterable[str]) -> Lexicon:
    """What the bundle has stored, with the embeddings of what it lacks of these."""
    lexicon = Lexicon.stored_in(bundle)
    doings = {
        a: [of_person(a.replace("_", " "))] for a in activities if a not in lexicon.activities
    }
    nouns = {o: with_article(o) for o in objects if o not in lexicon.objects}
    things = {o: [of_thing(noun), of_person(f"with {noun}")] for o, noun in nouns.items()}
    if texts := [text for group in (*doings.values(), *things.values()) for text in group]:
        if (spec := bundle.manifest.phrases) is None:
            raise BundleError(
                f"{bundle.manifest.name} cannot judge activities or objects by name; "
                "use the default model, or export it again with `hoiedge export starter`"
            )
        vectors = dict(zip(texts, embed_texts(spec.text, texts), strict=True))
        for target, new in ((lexicon.activities, doings), (lexicon.objects, things)):
            target.update({name: np.stack([vectors[t] for t in new[name]]) for name in new})
    return lexicon
