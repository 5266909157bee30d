"""A robot that hands over a cup: python examples/hand_over.py /dev/video0

It stops moving when it is forecast that somebody will take the cup, opens its gripper once they
hold it, and carries on if they do not. `Arm` stands for your robot's own interface. Forecasts are
often wrong, so let the gripper's force sensor have the last word.
"""

import sys

import hoiedge

# Stopping in vain costs little, and letting go in vain costs a cup.
LIKELY, SURE = 0.2, 0.8


class Arm:
    def hold_still(self):
        print("hold still")

    def release(self):
        print("release")

    def carry_on(self):
        print("carry on")


class HandOver:
    """It goes by each result, since an event would start only on the second keyframe."""

    def __init__(self, arm):
        self._arm = arm
        self._awaited = None
        """The IDs of the person and of the cup."""
        self._released = False

    def update(self, result):
        held, forecast = {}, {}
        for i in result.interactions:
            (forecast if i.horizon else held)[i.subject.id, i.object.id] = i.score
        if self._awaited is None:
            if forecast:
                self._awaited, self._released = max(forecast, key=forecast.get), False
                self._arm.hold_still()
        elif self._awaited not in held | forecast:
            self._awaited = None
            self._arm.carry_on()
        elif held.get(self._awaited, 0) >= SURE and not self._released:
            self._released = True
            self._arm.release()


def new_pipeline():
    return hoiedge.Pipeline(classes=["cup"], predicates=["hold"], horizons=[0, 1], threshold=LIKELY)


if __name__ == "__main__":
    robot = HandOver(Arm())
    for result in new_pipeline().run(sys.argv[1]):
        robot.update(result)
