"""The words with which the image encoder's embeddings are compared."""

from hoiedge.phrases.bank import with_article

_SPOKEN = {
    "brush_with": "brushing their teeth with",
    "cut_with": "cutting with",
    "drink_with": "drinking from",
    "eat_with": "eating with",
    "hop_on": "getting on",
    "jump": "jumping with",
    "lie_on": "lying on",
    "pour": "pouring a drink with",
    "run": "running with",
    "stick": "spearing food with",
    "tie": "tying",
    "toast": "making a toast with",
    "watch": "looking at",
    "write_on": "writing in",
}
_DOUBLING = {"cut", "flip", "hit", "hug", "pet", "sit", "stir"}
_NOUNS = {
    "dining_table": "a table",
    "hair_drier": "a hair dryer",
    "mouse": "a computer mouse",
    "person": "another person",
    "remote": "a remote control",
    "scissors": "scissors",
    "skis": "skis",
    "sports_ball": "a ball",
    "tv": "a television",
}

POSTURES = ("sitting", "lying down", "standing", "walking", "jumping in the air")

EVERYDAY = """
    standing still, talking, smiling at the camera, posing for a photo, dancing, singing, sleeping,
    stretching, exercising, doing yoga, lifting weights, swimming, ice skating, roller skating,
    hiking with poles, running a marathon, jumping on a bed, jumping on a trampoline, bowling,
    playing tennis, playing table tennis, playing badminton, playing hockey, playing volleyball,
    boxing,
    doing gymnastics, doing martial arts, skipping rope, juggling, playing the piano, playing drums,
    playing a flute, playing cards, playing a video game, playing with toys, painting, sewing,
    knitting, ironing, folding clothes, putting on makeup, shaving, washing their hands,
    drying their hair, getting dressed, tying their shoes, shopping, paying at a counter, queueing,
    opening a door, carrying a box, holding a sheet of paper, holding a microphone, holding a tool,
    holding a frying pan, holding a stick, holding a sign, holding flowers, with empty hands,
    with their arms crossed, with their hands in their pockets, touching their face, pointing,
    shaking hands, giving a talk, sitting in a meeting, working at a bench, working in a factory,
    hammering, drilling, sawing wood, digging, shovelling snow, mowing the lawn, climbing a ladder,
    pushing a pram, riding a scooter, in a wheelchair, kneeling, bending over, falling down,
    crossing a street, waiting, looking at a shelf, seen from behind, in a crowd
"""
"""Ordinary things that people do, against which a phrase must stand out."""

OTHER_THINGS = """
    hand, arm, face, shoe, bare foot, leg, shirt, jacket, hat, pair of glasses, head of hair, badge,
    wristwatch, glove, towel, sheet of paper, pen, cigarette, camera, microphone, guitar, violin,
    bow and arrow, gun, golf club, fishing rod, walking stick, broom, hand tool, hairbrush, oar,
    frying pan, cooking pot, kettle, jug, drink can, plate, cutting board, box, bucket, plastic bag,
    toy, telescope, microscope, cart, wheel, rope, pair of ice skates, pillow, blanket, lamp,
    cupboard, shelf, kitchen counter, door, window, wall, floor, blackboard, picture frame, sign,
    staircase, railing, rock, tree, patch of grass, shadow, blur
"""
"""What the detector has no class for, and so often takes for something else."""


def listed(text: str) -> list[str]:
    return [" ".join(item.split()) for item in text.split(",")]


def noun(name: str) -> str:
    return _NOUNS.get(name) or with_article(name)


def doing(predicate: str, name: str) -> str:
    """`sit_on`, `chair` as "sitting on a chair"."""
    verb, *rest = predicate.split("_")
    stem = verb + verb[-1] if verb in _DOUBLING else verb.removesuffix("e")
    return f"{_SPOKEN.get(predicate) or ' '.join([f'{stem}ing', *rest])} {noun(name)}"
