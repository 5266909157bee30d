"""Spreads a folder of videos over Ray: python examples/ray_archive.py ARCHIVE OUTPUT

ARCHIVE/a/b.mp4 becomes OUTPUT/a/b.mp4.jsonl, as `hoiedge run --output` writes it. That file appears
whole or not at all, so after any interruption the same command does only what is left. On a
cluster (--address), every node needs hoiedge, and both folders at the same paths.
"""

import argparse
import glob
import os
import site
import sys
from collections import Counter
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import hoiedge
from hoiedge.core.files import atomic
from hoiedge.outputs.rows import JsonLinesWriter

VIDEOS = {".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ts", ".webm", ".wmv"}


class Worker:
    """Loads the model once, for all the videos that it is given."""

    def __init__(self, model, threads):
        self.model, self.threads, self.pipeline = model, threads, None

    def process(self, video, target):
        """None, or why the video cannot be read."""
        self.pipeline = self.pipeline or hoiedge.Pipeline(self.model, threads=self.threads)
        for remains in target.parent.glob(f".{glob.escape(target.name)}.*.part"):
            remains.unlink()
        try:
            with atomic(target) as draft, closing(JsonLinesWriter(draft)) as lines:
                for result in self.pipeline.run(video):
                    lines.write(result.to_dict())
        except hoiedge.InputError as error:
            return str(error)
        return None


def unfinished(archive, output):
    """Videos with their targets. The largest are last, and are taken first."""
    videos = [p for p in archive.rglob("[!.]*") if p.suffix.lower() in VIDEOS and p.is_file()]
    if not videos:
        raise hoiedge.InputError(f"there is no video in the folder {archive}")
    videos.sort(key=lambda video: video.stat().st_size)
    jobs = [(video, output / f"{video.relative_to(archive)}.jsonl") for video in videos]
    return [(video, target) for video, target in jobs if not target.exists()]


@contextmanager
def connected(address, cores):
    """Ray, joined at `address`, or else started for this machine alone."""
    with TemporaryDirectory() as home:
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        if address is None:
            os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # loopback only; on Linux too
            # Even with its statistics off, Ray asks the clouds' metadata services where it runs,
            # unless the home folder has this file. So it gets a home of its own.
            Path(home, "ray_bootstrap_config.yaml").write_text("{}")
            os.environ.setdefault("XDG_CACHE_HOME", str(Path.home() / ".cache"))
            os.environ.update(PYTHONUSERBASE=site.getuserbase(), HOME=home)
        import ray  # it reads those variables as it loads

        local = {"num_cpus": cores, "include_dashboard": False, "object_store_memory": 100 << 20}
        with ray.init(address) if address else ray.init("local", **local):
            yield ray


def spread(ray, jobs, options):
    """Yields each video as it ends, with None or what went wrong."""
    cluster = ray.cluster_resources()
    room = cluster.get("CPU", 0) / options.threads
    if options.gpus:
        room = min(room, cluster.get("GPU", 0) / options.gpus)
    if room < 1:
        raise hoiedge.UsageError("Ray has too few cores or GPUs for even one worker")
    kind = ray.remote(num_cpus=options.threads, num_gpus=options.gpus)(Worker)
    idle, busy, deaths = [], {}, Counter()
    while jobs or busy:
        while jobs and len(busy) < min(options.workers or room, int(room)):
            worker = idle.pop() if idle else kind.remote(options.model, options.threads)
            video, target = jobs.pop()
            busy[worker.process.remote(video, target)] = worker, video, target
        [call], _ = ray.wait(list(busy))
        worker, video, target = busy.pop(call)
        try:
            yield video, ray.get(call)
            idle.append(worker)
        except (ray.exceptions.RayActorError, ray.exceptions.OutOfMemoryError):
            ray.kill(worker)
            deaths[video] += 1
            if deaths[video] < 3:
                jobs.append((video, target))
            else:
                yield video, f"three workers died on {video}"
        except ray.exceptions.RayTaskError as error:
            raise error.cause from error  # a wrong model or a full disk would fail them all


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--model", default="starter", help="or the full path of a bundle")
    parser.add_argument("--address", help="of a running cluster")
    parser.add_argument("--workers", type=int, help="as many as fit, unless given")
    parser.add_argument("--threads", type=int, default=1, help="cores for each worker")
    parser.add_argument("--gpus", type=float, default=0, help="for each worker; 0.5 shares one")
    options = parser.parse_args()
    if options.threads < 1 or options.gpus < 0 or (options.workers or 0) < 0:
        parser.error("--threads must be at least 1; --workers and --gpus cannot be negative")

    jobs, failed = unfinished(options.archive.resolve(), options.output.resolve()), False
    print(f"videos to do: {len(jobs)}", file=sys.stderr)
    if jobs:
        cores = options.workers * options.threads if options.workers else None
        with connected(options.address, cores) as ray:
            for video, problem in spread(ray, jobs, options):
                print(f"error: {problem}" if problem else f"done: {video}", file=sys.stderr)
                failed |= bool(problem)
    return int(failed)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except hoiedge.HoiEdgeError as error:
        sys.exit(f"error: {error}")
