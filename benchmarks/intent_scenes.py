"""Simulated RGB-D recordings of a person at a table, with the true attention.

Nothing here comes from the model. The eyes fixate and jump by a script, the head follows late and
only part of the way, the hands move with minimum jerk, and a ray tracer draws balls in a room.
Skeleton, depth and boxes are then spoilt as a sensor's are.
"""

from dataclasses import dataclass

import numpy as np

from hoiedge.intent.frames import Frame, Pinhole, Recording
from hoiedge.intent.skeleton import from_order, unit
from hoiedge.results import Entity

RATE = 10
SIZE = (240, 180)
CAMERA = Pinhole(210, 210, 119.5, 89.5)
COLOURS = {
    "mug": (50, 50, 200),
    "jar": (60, 160, 60),
    "kettle": (190, 120, 40),
    "bowl": (60, 190, 210),
}
TASKS = {
    "make_coffee": "locate_jar direct_jar guide_jar_mug locate_kettle check_mug",
    "make_tea": "locate_kettle direct_kettle guide_kettle_mug check_mug",
    "make_porridge": "locate_kettle direct_kettle guide_kettle_bowl locate_jar check_bowl",
    "add_sugar": "check_bowl locate_jar direct_jar guide_jar_bowl check_bowl",
}
_TABLE, _FLOOR, _WALL, _RADIUS = 0.55, 1.35, 3.6, 0.06
_UP = np.array([0, -1.0, 0])
_RAYS = CAMERA.lift(np.indices(SIZE).T, np.ones(SIZE[::-1]))


@dataclass(frozen=True)
class Person:
    height: float
    head_share: float
    """How much of a turn of the gaze the head makes."""
    pace: float
    side: int


def simulate(subjects: int, takes: int = 1, seed: int = 0) -> list[Recording]:
    random = np.random.default_rng(seed)
    recordings = []
    for subject in range(subjects):
        person = Person(
            *random.uniform((0.93, 0.4, 0.8), (1.07, 0.75, 1.2)), random.choice([-1, 1])
        )
        for task in [*TASKS] * takes:
            frames = tuple(_perform(random, person, task))
            recordings.append(Recording(f"{subject}-{len(recordings)}", frames, f"s{subject}"))
    return recordings


def _perform(random, person, task):
    hips = np.array([random.uniform(-0.2, 0.2), _FLOOR - 0.95 * person.height, 2.45])
    columns = random.permutation(np.linspace(-0.5, 0.5, 4)) + random.normal(0, 0.04, 4)
    things = {
        name: np.array([x, _TABLE - _RADIUS, random.uniform(1.8, 2.15)])
        for name, x in zip(COLOURS, columns, strict=True)
    }
    hand = rest = np.add(hips, (0.25 * person.side, 0, -0.1))
    facing, tick = np.array([0, 0.3, -0.95]), 0
    light = random.uniform(0.75, 1.15, 3)
    for intention in TASKS[task].split():
        kind, *names = intention.split("_")
        length = round(RATE * random.uniform(1.0, 2.0) * person.pace)
        start, until = hand, 0
        for step in range(length):
            done = (step + 1) / length
            if step >= until:
                anchor, offset = _fixate(random, kind, names, done)
                until = step + random.integers(2, 5 if kind == "locate" else 9)
            eased = 10 * done**3 - 15 * done**4 + 6 * done**5
            if kind in ("direct", "guide"):
                goal = things[names[-1]] + (0, -0.16 * (kind == "guide"), 0.08)
                hand = start + (goal - start) * eased
            else:
                hand = hand + 0.15 * (rest - hand)
            for name, place in things.items():
                held = kind == "guide" and name == names[0]
                fall = (0, 0.5 * (_TABLE - _RADIUS - place[1]), 0.04 * (place[1] < 0.45))
                things[name] = hand - (0, 0, 0.08) if held else place + fall
            target = things[anchor] + offset
            wanted = unit(target - hips - 0.65 * person.height * _UP) * person.head_share
            facing = unit(0.65 * facing + 0.35 * np.add(wanted, (0, 0, person.head_share - 1)))
            joints = _body(person, hips, facing, hand)
            yield _observe(random, tick / RATE, joints, things, light, intention, task, target)
            tick += 1


def _fixate(random, kind, names, done):
    """The thing that the next fixation is tied to, and its offset from that."""
    if kind == "locate" and done < 0.6:
        if random.random() < 0.5:
            return random.choice(list(COLOURS)), np.zeros(3)
        return names[0], np.array([random.uniform(-0.5, 0.5), _RADIUS, random.uniform(-0.15, 0.1)])
    if random.random() < 0.08:  # a glance at something that does not matter
        return random.choice(list(COLOURS)), np.zeros(3)
    return names[0 if done < 0.25 else -1], random.uniform(-0.04, 0.04, 3)


def _body(person, hips, facing, hand):
    """Nine joints, as `upper_body` orders them."""
    turn = 0.4 * np.arctan2(facing[0], -facing[2])
    across = np.array([np.cos(turn), 0, np.sin(turn)])
    lean = 0.25 * np.maximum(np.linalg.norm(hand - hips) - 0.4, 0) * unit(hand - hips)
    neck = hips + 0.48 * person.height * _UP + lean
    shoulders = neck + np.outer([0.19, -0.19], across)
    wrists = hips + np.outer([0.25, -0.25], across) - (0, 0, 0.1)
    wrists[int(person.side < 0)] = hand
    elbows = (shoulders + wrists) / 2 + np.outer([0.06, -0.06], across) + (0, 0.05, 0.05)
    head = neck + 0.17 * _UP + 0.1 * facing
    return np.vstack([head, shoulders, elbows, wrists, hips + np.outer([0.1, -0.1], across)])


def _render(balls, light):
    """Colour and depth of the room with its (centre, radius, colour) balls."""
    with np.errstate(divide="ignore"):
        drop = np.where(_RAYS[..., 1] > 0, 1 / _RAYS[..., 1], np.inf)
    table = (abs(_TABLE * drop - 1.95) < 0.35) & (abs(_RAYS[..., 0] * _TABLE * drop) < 0.9)
    depth = np.where(table, _TABLE * drop, np.minimum(_FLOOR * drop, _WALL))
    color = np.where(table[..., None], (70.0, 105, 140), (170.0, 175, 180))
    for centre, radius, paint in balls:
        (x, y), reach = CAMERA.project(centre).astype(int), int(1.3 * 210 * radius / centre[2]) + 2
        window = np.s_[max(y - reach, 0) : y + reach, max(x - reach, 0) : x + reach]
        along, square = _RAYS[window] @ centre, (_RAYS[window] ** 2).sum(-1)
        chord = along**2 - square * (centre @ centre - radius**2)
        near = (along - np.sqrt(chord.clip(0))) / square
        hit = (chord > 0) & (near < depth[window])
        depth[window][hit] = near[hit]
        color[window][hit] = np.outer(0.5 + 0.5 * np.sqrt(chord[hit]) / radius, paint)
    return color * light, depth


def _observe(random, time, joints, things, light, intention, task, target):
    bones = ((1, 3), (3, 5), (2, 4), (4, 6), (1, 7), (2, 8), (1, 2))
    limbs = [p for a, b in bones for p in np.linspace(joints[a], joints[b], 4)]
    balls = [(joints[0], 0.1, (130, 160, 210)), *((p, 0.055, (110, 80, 70)) for p in limbs)]
    color, depth = _render(balls + [(p, _RADIUS, COLOURS[n]) for n, p in things.items()], light)
    color = (color + random.integers(-8, 9, color.shape, np.int8)).clip(0, 255).astype(np.uint8)
    depth = (depth + random.uniform(-0.002, 0.002, depth.shape) * depth**2).astype(np.float32)
    depth[np.kron(random.random((30, 40)) < 0.04, np.ones((6, 6), bool))] = np.nan
    noisy = joints + random.normal(0, 0.012, joints.shape)
    noisy[random.random(len(joints)) < 0.03] = np.nan
    objects = []
    for number, (name, place) in enumerate(things.items()):
        reach = 210 * _RADIUS / place[2]
        box = np.tile(CAMERA.project(place), 2) + np.repeat([-reach, reach], 2)
        if random.random() > 0.1:
            corners = tuple((box + random.normal(0, 0.7, 4)).tolist())
            objects.append(Entity(number, name, corners, random.uniform(0.6, 1)))
    return Frame(
        time,
        from_order(noisy, "upper_body"),
        objects=tuple(objects),
        size=SIZE,
        camera=CAMERA,
        color=lambda: color,
        depth=lambda: depth,
        intention=intention,
        task=task,
        attention=tuple(target.tolist()),
    )
