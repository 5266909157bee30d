"""The graph that judges a pair over the last keyframes: the present, handling, and what comes."""

import onnx
import torch
from torch import Tensor, nn

from hoiedge_export.starter.box_verbs import BoxVerbs, rivals_of
from hoiedge_export.starter.reach_network import (
    GEOMETRY,
    LOOK_BACK,
    WINDOW,
    ReachNetwork,
)
from hoiedge_export.starter.slip import JITTER, Slip
from hoiedge_export.starter.watching import log_odds
from hoiedge_export.tracing import trace

_STILL_HELD = (0.87, 0.66)
"""The share of what is held in CAD-120 that still is after 1 and 3 s."""
_NOW, _BEFORE = slice(-1, None), slice(-2, -1)
_OF_ONE_OBJECT = ("lie_on", "ride", "sit_at", "sit_on")
IN_MOTION = {"catch", "dribble", "hit", "kick", "swing", "throw"}
# The reach network knows no classes, and learnt from things that one picks up from a table.
_HANDY = {
    *("apple", "banana", "baseball_bat", "book", "bottle", "bowl", "broccoli", "cake", "carrot"),
    *("cell_phone", "cup", "donut", "fork", "frisbee", "hair_drier", "hot_dog", "knife", "mouse"),
    *("orange", "pizza", "remote", "sandwich", "scissors", "spoon", "teddy_bear", "tennis_racket"),
    *("toothbrush", "vase", "wine_glass"),
}
PORTABLE = _HANDY | {"backpack", "handbag", "laptop", "sports_ball", "suitcase", "umbrella"}
_LARGEST_HANDY = 3.0
"""In head heights, for the general class: the root of the box's area. Of the portable things that
are held in V-COCO's training pictures, 95% are smaller."""


def _motion(tracks: Tensor, first: slice, second: slice) -> Tensor:
    """[P, keyframes]: 0 to 1, whether the object moved by more than a box's jitter between them."""
    middle = (tracks[..., :2] + tracks[..., 2:4]) / 2
    steps = (middle[:, first] - middle[:, second]) / tracks[:, -1:, 14:15].clamp(min=1)
    return 1 - (-steps.square().sum(2) / JITTER**2).exp()


class Smoothing(nn.Module):
    """From each keyframe's verbs to those of the present. A single picture passes unchanged."""

    def __init__(self, verbs: BoxVerbs) -> None:
        super().__init__()
        self.fade = nn.Parameter(torch.zeros(2))
        """Log-odds of a keyframe's weight against the next one's: lasting verbs, then the brief."""
        self.new = nn.Parameter(torch.zeros(2))
        """Log-odds that an object seen on one keyframe alone deserves its verbs; the same two."""
        self.at_rest = nn.Parameter(torch.zeros(1))
        """Log-odds that a brief verb is true all the same of an object that has not moved."""
        self._brief = torch.tensor([int(name in IN_MOTION) for name in verbs.predicates])

    def forward(self, window: Tensor, present: Tensor, observed: Tensor) -> Tensor:
        """[P, predicates] from tokens [P, L, width], [P, L] and [P or 1, L]."""
        verbs, tracks = torch.split(window, [len(self._brief), GEOMETRY + 1], 2)
        ages = torch.arange(WINDOW - 1, -1, -1)[:, None]
        weights = present[..., None] * (ages * self.fade.sigmoid().log()[self._brief]).exp()
        # A kick shows on one keyframe, so it is held for a moment and not averaged away.
        mean, peak = (verbs * weights).sum(1) / weights.sum(1), (verbs * weights).amax(1)
        now = mean + (peak - mean) * self._brief

        moving = _motion(tracks, _BEFORE, _NOW)
        at_rest = (1 - moving) * present[:, _BEFORE] * self._brief
        now = now * (1 - at_rest * (1 - self.at_rest.sigmoid()))
        is_new = observed[:, -2:-1] * (1 - present[:, :-1].amax(1, keepdim=True))
        return now * (1 - is_new * (1 - self.new.sigmoid()[self._brief]))


class Temporal(nn.Module):
    """Only `hold` is anticipated."""

    def __init__(
        self, reach: ReachNetwork, slip: Slip, smoothing: Smoothing, verbs: BoxVerbs
    ) -> None:
        super().__init__()
        self.reach, self.slip, self.smoothing = reach, slip, smoothing
        self._hold = verbs.predicates.index("hold")
        columns = [verbs.predicates.index(name) for name in ("hold", "pick_up", "put_down")]
        self._handled = torch.eye(len(verbs.predicates))[columns]
        self._allowed, self._split = verbs.allowed, verbs.split
        self._exclusive = torch.eye(len(verbs.predicates))[
            [verbs.predicates.index(name) for name in _OF_ONE_OBJECT]
        ]
        self._is_carry, self._is_pour = (
            torch.eye(len(verbs.predicates))[verbs.predicates.index(name)]
            for name in ("carry", "pour")
        )
        self._handy, self._portable, self._in_hand = (
            torch.tensor([[float(name in names)] for name in verbs.classes])
            for names in (_HANDY, PORTABLE, _HANDY | {"sports_ball"})
        )

    def forward(
        self,
        pair_window: Tensor,
        pair_present: Tensor,
        observed: Tensor,
        pairs: Tensor,
        classes: Tensor,
    ) -> Tensor:
        now = self.smoothing(pair_window, pair_present, observed[None])
        kinds, tracks = classes[pairs[:, 1]], pair_window[..., -GEOMETRY - 1 : -1]
        latest, (named, is_general) = tracks[:, -1], self._split(kinds)
        extent = (latest[:, 2:4] - latest[:, :2]).clamp(min=1)
        size = (extent[:, :1] * extent[:, 1:]).sqrt()
        small = (size < _LARGEST_HANDY * latest[:, 14:]).float()
        handy, portable = (
            torch.where(is_general > 0, small, by_class[named])
            for by_class in (self._handy, self._portable)
        )
        same_person = (pairs[:, :1] == pairs[:, 0]).float()
        linked = (same_person * portable[:, 0] * rivals_of(is_general))[None]
        judged = (latest[:, 14:] > 0).float() * torch.maximum(latest[:, 10:11], latest[:, 13:14])

        # One sits on one thing: the others can be right only if the likeliest is wrong.
        claims = now @ self._exclusive.T
        best = (same_person[..., None] * claims).amax(1)
        now = now * (1 - (best * ((best - claims) * 1e3).clamp(0, 1)) @ self._exclusive)

        # What motion adds is the network's verdict, less its verdict on this keyframe alone.
        found = self.reach(tracks[None], linked)
        still = self.reach((tracks * torch.eye(WINDOW)[-1, :, None])[None], linked)
        # Two verdicts of "surely not" may differ by much in log-odds, and mean the same.
        moving, alone = (log_odds(one.held[0].sigmoid(), 0.1) for one in (found, still))
        # What moves with the hand is held, though on a path that the network has never seen.
        slip = self.slip(tracks)
        gripped = _motion(tracks, _BEFORE, _NOW) * pair_present[:, _BEFORE] * slip.exp()
        by_motion = (moving - alone + (alone - moving).relu() * gripped + slip) * judged * portable
        held = (log_odds(now[:, self._hold, None]) + by_motion).sigmoid()
        # Motion says whether a thing is held, and not whether it is there.
        holding = pair_window[..., self._hold]
        held = torch.minimum(held, holding[:, -2:].amax(1, keepdim=True))

        # To pick up is to move what lay free and still; to put down is to leave it still.
        earlier, later = slice(-2 - LOOK_BACK, -2), slice(-1 - LOOK_BACK, -1)
        lay = (
            (1 - _motion(tracks, earlier, later))
            * pair_present[:, earlier]
            * pair_present[:, later]
        )
        lifted = (lay * _motion(tracks, later, _NOW)).amax(1, keepdim=True)
        was_free = ((1 - holding) * pair_present)[:, :-1].amax(1, keepdim=True)
        lies = (1 - _motion(tracks, _BEFORE, _NOW)) * pair_present[:, _BEFORE]
        was_held = holding[:, later].amax(1, keepdim=True)
        changes = [
            torch.minimum(held * found.picked_up[0].sigmoid(), torch.minimum(lifted, was_free)),
            torch.minimum((1 - held) * found.put_down[0].sigmoid(), torch.minimum(lies, was_held)),
        ]
        handled = torch.cat([held, *(change * portable * judged for change in changes)], 1)
        now = now * (1 - self._handled.sum(0)) + handled @ self._handled
        # One carries a small thing, or pours from a vessel, only while holding it.
        by_hand = self._is_pour + self._is_carry * self._in_hand[named] * (1 - is_general)
        now = now - (now - held).relu() * by_hand
        known = torch.maximum(self._allowed[kinds], portable * self._handled.sum(0))

        # Without a hand to go by, what is held is likely to stay so.
        lasting = held * torch.tensor(_STILL_HELD)
        # The network has seen neither phantoms nor a second person.
        by_others = ((pairs[:, 1:] == pairs[:, 1]).float() @ held - held).clamp(max=1)
        free = (pair_window[:, -1, -1:] - held).relu() * (1 - by_others)
        taken = free * found.taken[0].sigmoid() * judged * handy
        # Nor has it seen a crowded table, where one reach can still end in only one thing.
        reached = held * found.kept[0].sigmoid() + taken / (linked[0] @ taken).clamp(min=1)
        ahead = judged * reached + (1 - judged) * lasting
        said = handy[..., None] * self._handled[0]
        return torch.cat(
            [(now * known + known - 1)[:, None], ahead[..., None] * said + said - 1], 1
        )

    def to_onnx(self) -> onnx.ModelProto:
        inputs = {
            "pair_window": (
                torch.rand(2, WINDOW, self._handled.shape[1] + GEOMETRY + 1),
                ["pairs"],
            ),
            "pair_present": (torch.ones(2, WINDOW), ["pairs"]),
            "observed": (torch.ones(WINDOW), []),
            "pairs": (torch.tensor([[0, 1], [0, 2]]), ["pairs"]),
            "classes": (torch.tensor([0, 1, 2]), ["entities"]),
        }
        return trace(self, inputs, {"probabilities": ["pairs"]})
