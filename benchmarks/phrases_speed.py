"""What the user's own words cost, for one person at 720p30: python -m benchmarks.phrases_speed"""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.footage import excerpt, written
from benchmarks.report import Report
from benchmarks.speed import run_seconds
from hoiedge import Pipeline
from hoiedge_export.starter.activities import ACTIVITIES

SECONDS = 8


def main():
    report, plain = Report(), Pipeline(device="cpu")
    phrases = [activity.phrase for activity in ACTIVITIES.values()][:50]
    pipelines = (
        Pipeline(activities=phrases[:1], share=plain),
        Pipeline(activities=phrases, share=plain),
        Pipeline(activities=phrases[:1], objects=["frying pan"], share=plain),
    )
    with TemporaryDirectory() as folder:
        path = written(excerpt("flip_pancake", 0, SECONDS), Path(folder, "cook.mp4"))
        one, fifty, seeking = (run_seconds(pipeline, path) for pipeline in pipelines)
    report.at_least("one phrase: times real time", SECONDS / one, 2)
    report.at_most("fifty phrases: time, as a multiple of that", fifty / one, 1.05)
    report.at_least("a phrase, and an object that is there: times real time", SECONDS / seeking, 2)
    report.finish()


if __name__ == "__main__":
    main()
