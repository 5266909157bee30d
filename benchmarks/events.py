"""How many of the default model's events are true: python -m benchmarks.events --help

`draw` writes sheets with four moments of each event, without scores: the person in green and the
object in magenta. Whoever judges them writes `verdicts.txt` there, a line an event, such as
`12 true`, `13 false` or `14 unsure`. `score` counts them.
"""

import json
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
import typer

from benchmarks.accuracy import cached_pipeline
from benchmarks.report import DATA, Report
from hoiedge.core.boxes import sizes, union
from hoiedge.results import HANDLING_PREDICATES, SPATIAL_PREDICATES
from hoiedge_export.starter.scenes import jhmdb

app = typer.Typer(add_completion=False)
TILE, ROWS = 300, 4


def tile(image, result, event):
    now = {entity.id: np.array(entity.box) for entity in result.entities}
    around = union(*(now.get(e.id, np.array(e.box)) for e in (event.subject, event.object)))
    around += 0.15 * sizes(around).max() * np.array([-1, -1, 1, 1])
    left, top, right, bottom = around.clip(0, result.size * 2).astype(int)
    zoom = TILE / max(right - left, bottom - top)
    part = cv2.resize(image[top:bottom, left:right], None, fx=zoom, fy=zoom)[:TILE, :TILE].copy()
    for entity, colour in ((event.subject, (0, 255, 0)), (event.object, (255, 0, 255))):
        if entity.id in now:
            box = ((now[entity.id] - (left, top) * 2) * zoom + (-3, -3, 3, 3)).astype(int).tolist()
            cv2.rectangle(part, box[:2], box[2:], colour, 1 + (entity is event.object))
    return cv2.copyMakeBorder(part, 22, TILE - len(part), 0, TILE + 4 - part.shape[1], 0)


def rows_of(pipeline, path):
    events, keyframes = [], []
    for image, result in pipeline.frames(path, on_end=events.append):
        if result.keyframe:
            keyframes.append((image, result))
    times = np.array([result.time for _, result in keyframes])
    for event in events:
        if event.predicate not in SPATIAL_PREDICATES:
            start = event.start - 1.5 * (event.predicate in HANDLING_PREDICATES)
            moments = np.linspace(start, event.end + event.horizon, 4)
            tiles = [tile(*keyframes[np.abs(times - t).argmin()], event) for t in moments]
            yield event, np.hstack(tiles)


@app.command()
def draw(
    folder: Path, split: str = "test", model: str = "starter", work: Path = Path("build/training")
):
    folder.mkdir()
    pipeline, rows, listed = cached_pipeline(model, work), [], []
    sets = {
        "clips": sorted((DATA / "clips").iterdir()),
        "mot15": sorted((DATA / "mot15").glob("*.mp4")),
        "jhmdb": [scene.path for scene in jhmdb(DATA, work, split)],
    }
    for name, paths in sets.items():
        for event, row in (found for path in paths for found in rows_of(pipeline, path)):
            will = f" within {event.horizon:g} s (forecast)" if event.horizon else ""
            title = f"{len(rows)}: {event.predicate} {event.object.label}{will}"
            rows.append(cv2.putText(row, title, (2, 16), 0, 0.6, (255, 255, 255), 1, cv2.LINE_AA))
            listed.append({"set": name, **event.to_dict()})
    for first in range(0, len(rows), ROWS):
        cv2.imwrite(str(folder / f"{first // ROWS:03}.png"), np.vstack(rows[first : first + ROWS]))
    (folder / "events.json").write_text(json.dumps(listed))


@app.command()
def score(folder: Path):
    events, report = json.loads((folder / "events.json").read_text()), Report()
    verdicts = dict(line.split()[:2] for line in (folder / "verdicts.txt").read_text().splitlines())
    for name in ("clips", "mot15", "jhmdb"):
        counts = Counter(verdicts[str(k)] for k, event in enumerate(events) if event["set"] == name)
        for verdict in ("true", "false", "unsure"):
            report.note(f"{name}: {verdict}", counts[verdict])
        judged = counts["true"] + counts["false"]
        report.at_least(
            f"{name}: true, of those that could be judged", counts["true"] / judged, 0.85
        )
    report.finish()


if __name__ == "__main__":
    app()
