"""The classes and predicates of VidHOI and Action Genome, in their checkpoints' order."""


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.split())


VIDHOI_CLASSES = _names("""
    person car guitar chair handbag toy baby_seat cat bottle backpack motorcycle
    ball/sports_ball laptop table surfboard camera sofa screen/monitor bicycle vegetables dog
    fruits cake cellphone cup bench snowboard skateboard bread bus/truck ski suitcase stool bat
    elephant fish baby_walker dish watercraft scooter pig refrigerator horse crab bird piano
    cattle/cow lion chicken camel electric_fan toilet sheep/goat rabbit train penguin
    hamster/rat snake frisbee aircraft oven racket faucet antelope duck stop_sign sink kangaroo
    stingray turtle tiger crocodile bear microwave traffic_light panda leopard squirrel
""")
VIDHOI_PREDICATES = _names("""
    lean_on watch above next_to behind away towards in_front_of hit hold wave pat carry point_to
    touch play(instrument) release ride grab lift use press inside caress pull get_on cut hug
    bite open close throw kick drive get_off push wave_hand_to feed chase kiss speak_to beneath
    smell clean lick squeeze shake_hand_with knock hold_hand_of shout_at
""")
VIDHOI_SPATIAL = _names("""
    above next_to behind away towards in_front_of inside beneath
""")
ACTION_GENOME_CLASSES = _names("""
    __background__ person bag bed blanket book box broom chair closet/cabinet clothes
    cup/glass/bottle dish door doorknob doorway floor food groceries laptop light medicine
    mirror paper/notebook phone/camera picture pillow refrigerator sandwich shelf shoe
    sofa/couch table television towel vacuum window
""")
ACTION_GENOME_PREDICATES = _names("""
    looking_at not_looking_at unsure above beneath in_front_of behind on_the_side_of in carrying
    covered_by drinking_from eating have_it_on_the_back holding leaning_on lying_on
    not_contacting other_relationship sitting_on standing_on touching twisting wearing wiping
    writing_on
""")
