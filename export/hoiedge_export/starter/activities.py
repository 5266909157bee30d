"""What the actions of Stanford 40 and JHMDB say about verbs and posture. Model-labelled."""

from dataclasses import dataclass

_VESSELS = "bottle|cup|wine_glass"
_GENERAL = {"carry", "hold", "lie_on", "sit_at", "sit_on", "stand_on", "watch", "wear"}
"""An action does not rule these verbs out, whatever it is, except for `_TELLING` objects."""
_TELLING = {"tv", "umbrella"}


@dataclass(frozen=True)
class Activity:
    phrase: str
    does: str = ""
    """`verbs:classes`, with `|` between alternatives. Each of these is true of some object."""
    also: str = ""
    """The same for what is often true. A verb alone stands for every class."""
    seated: bool | None = None

    def required(self) -> list[set[tuple[str, str]]]:
        return [_combinations(item) for item in self.does.split()]

    def suggested(self) -> set[tuple[str, str]]:
        items = f"{self.does} {self.also}".split()
        return {pair for item in items if ":" in item for pair in _combinations(item)}

    def rules_out(self, verb: str, name: str) -> bool:
        if verb in _GENERAL and name not in _TELLING:
            return False
        return verb not in self.also.split() and (verb, name) not in self.suggested()


def _combinations(item: str) -> set[tuple[str, str]]:
    verbs, names = item.split(":")
    return {(verb, name) for verb in verbs.split("|") for name in names.split("|")}


_KITCHEN = "cook cut cut_with fill make open peel pour stir use wash"
_SCREEN = "laptop|keyboard|mouse"
ACTIVITIES = {
    "applauding": Activity("applauding"),
    "blowing_bubbles": Activity("blowing bubbles"),
    "brush_hair": Activity("brushing their hair"),
    "brushing_teeth": Activity("brushing their teeth", "brush_with:toothbrush", "hold:toothbrush"),
    "catch": Activity(
        "catching a ball", "catch:sports_ball|frisbee", "block hold:sports_ball", False
    ),
    "cleaning_the_floor": Activity("cleaning the floor"),
    "climb_stairs": Activity("climbing stairs", seated=False),
    "climbing": Activity("rock climbing"),
    "cooking": Activity("cooking", also=_KITCHEN),
    "cutting_trees": Activity("cutting a tree"),
    "cutting_vegetables": Activity(
        "cutting vegetables", "cut_with:knife", "hold:knife cut cook make peel"
    ),
    "drinking": Activity("drinking", f"drink_with:{_VESSELS}", f"hold:{_VESSELS}"),
    "feeding_a_horse": Activity("feeding a horse", "feed:horse", "watch:horse pet"),
    "fishing": Activity("fishing", also="ride"),
    "fixing_a_bike": Activity(
        "repairing a bicycle", "repair:bicycle|motorcycle", "hold|watch:bicycle"
    ),
    "fixing_a_car": Activity("repairing a car", "repair:car|truck", "watch:car|truck"),
    "gardening": Activity("gardening", also="cut_with"),
    "golf": Activity("playing golf", also="hit", seated=False),
    "holding_an_umbrella": Activity(
        "holding an umbrella", "hold:umbrella", "carry|stand_under:umbrella ride"
    ),
    "jumping": Activity("jumping", also="jump", seated=False),
    "kick_ball": Activity("kicking a football", "kick:sports_ball", "dribble", False),
    "looking_through_a_microscope": Activity("looking through a microscope"),
    "looking_through_a_telescope": Activity("looking through a telescope"),
    "phoning": Activity("talking on the phone", "talk_on:cell_phone", "hold:cell_phone"),
    "pick": Activity("picking something up from the ground"),
    "playing_guitar": Activity("playing the guitar"),
    "playing_violin": Activity("playing the violin"),
    "pouring_liquid": Activity("pouring a drink", f"pour:{_VESSELS}|bowl", f"hold|fill:{_VESSELS}"),
    "pullup": Activity("doing pull-ups", seated=False),
    "push": Activity("pushing something", also="push", seated=False),
    "pushing_a_cart": Activity("pushing a cart", also="push pull walk", seated=False),
    "reading": Activity("reading a book", "read:book", "hold|watch|open:book"),
    "riding_a_bike": Activity(
        "riding a bicycle", "ride:bicycle|motorcycle", "hold|sit_on:bicycle jump turn"
    ),
    "riding_a_horse": Activity(
        "riding a horse", "ride:horse", "hold|sit_on:horse jump run train", True
    ),
    "rowing_a_boat": Activity("rowing a boat", "row:boat", "ride|sit_on:boat", True),
    "running": Activity("running", also="run", seated=False),
    "shoot_ball": Activity(
        "shooting a basketball", "throw|dribble:sports_ball", "hold:sports_ball", False
    ),
    "shoot_gun": Activity("shooting a gun"),
    "shooting_an_arrow": Activity("shooting an arrow", seated=False),
    "sit": Activity("sitting down"),
    "smoking": Activity("smoking"),
    "stand": Activity("standing up"),
    "swing_baseball": Activity(
        "swinging a baseball bat", "swing:baseball_bat", "hit:sports_ball hold:baseball_bat", False
    ),
    "taking_photos": Activity("taking a photo with a camera", also="use read"),
    "texting_message": Activity(
        "texting on a phone", "use:cell_phone", "hold|read|watch:cell_phone"
    ),
    "throw": Activity("throwing a ball", "throw:sports_ball|frisbee", "hold:sports_ball", False),
    "throwing_frisby": Activity("throwing a frisbee", "throw|catch:frisbee", "hold:frisbee", False),
    "using_a_computer": Activity(
        "using a computer", f"use:{_SCREEN}", f"type_on|read|watch:{_SCREEN} watch|use:tv", True
    ),
    "walk": Activity("walking", seated=False),
    "walking_the_dog": Activity("walking a dog", "walk:dog", "run train", False),
    "washing_dishes": Activity("washing dishes", also="wash fill pour"),
    "watching_TV": Activity("watching television", "watch:tv", "point use"),
    "waving_hands": Activity("waving"),
    "writing_on_a_board": Activity("writing on a blackboard", also="teach", seated=False),
    "writing_on_a_book": Activity("writing in a notebook", "write_on:book", "watch:book read"),
}
JHMDB_NAMES = {
    "clap": "applauding",
    "jump": "jumping",
    "pour": "pouring_liquid",
    "run": "running",
    "shoot_bow": "shooting_an_arrow",
    "wave": "waving_hands",
}
"""Where Stanford 40 has the same action."""
