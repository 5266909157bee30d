"""Class names: one spelling, and the synonyms by which one model's names find another's."""

import re
from collections.abc import Sequence
from functools import lru_cache

# Names within a group stand for the same thing. The earlier ones are preferred. A word with
# several meanings (glass, screen, bat) is in none: a user's own class may mean another.
_SYNONYMS = (
    (
        *("person", "people", "persons", "human", "humans", "pedestrian", "pedestrians"),
        *("adult", "adults", "child", "children", "baby", "man", "men", "woman", "women"),
        *("boy", "girl"),
    ),
    ("airplane", "aeroplane", "aircraft"),
    ("bicycle", "bike"),
    ("boat", "watercraft"),
    ("cell_phone", "cellphone", "phone", "mobile_phone", "smartphone"),
    ("couch", "sofa"),
    ("cup", "mug"),
    ("dining_table", "diningtable", "table"),
    ("hair_drier", "hair_dryer"),
    ("motorcycle", "motorbike"),
    ("potted_plant", "pottedplant", "houseplant"),
    ("refrigerator", "fridge"),
    ("remote", "remote_control"),
    ("skis", "ski"),
    ("sports_ball", "ball"),
    ("tennis_racket", "racket"),
    ("tv", "tvmonitor", "television"),
)
# A wider class to fall back on where a vocabulary lacks the name itself.
_KINDS = {
    "apple": "fruits",
    "banana": "fruits",
    "orange": "fruits",
    "broccoli": "vegetables",
    "carrot": "vegetables",
    "teddy_bear": "toy",
    "wine_glass": "cup",
    "sandwich": "bread",
    "baseball_bat": "bat",
    "bowl": "dish",
    "desk": "table",
    "football": "ball",
    "tv": "screen/monitor",
}
_GROUP_OF = {name: group for group in _SYNONYMS for name in group}


def tidy(name: str) -> str:
    """`Cell Phone` as `cell_phone`."""
    return re.sub(r"[\s-]+", "_", name.strip().lower())


@lru_cache(1024)
def spellings(name: str) -> frozenset[str]:
    """The name, tidied, with its synonyms. `bus/truck` has those of either half."""
    parts = tidy(name).split("/")
    return frozenset(other for part in parts for other in _GROUP_OF.get(part, (part,)))


class Vocabulary:
    """A model's classes, looked up by name or synonym. `bus/truck` answers to either half."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = tuple(names)
        self._rows = {part: row for row, name in enumerate(names) for part in tidy(name).split("/")}
        self._rows.update({tidy(name): row for row, name in enumerate(names)})

    def find(self, name: str) -> int | None:
        """The index of the class that `name` means, or None."""
        whole = tidy(name)
        if whole in self._rows:
            return self._rows[whole]
        for part in whole.split("/"):
            group = _GROUP_OF.get(part, (part,))
            for candidate in (part, *group, _KINDS.get(group[0])):
                if candidate in self._rows:
                    return self._rows[candidate]
        return None
