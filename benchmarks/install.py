"""Every way to install, and how soon an installation answers.

python -m benchmarks.install matrix FOLDER --oldest python3.10 --newest python3.13
python -m benchmarks.install start FOLDER/git

`matrix` installs the last commit, with the `cpu` extra alone, in new environments under FOLDER.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

from benchmarks.report import DATA, Report

ROOT = Path(__file__).resolve().parents[1]
CLIP = DATA / "clips/store_aisle_shoppers.mp4"


def call(*command, **options):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, **options).stdout


def install(python, venv, *requirements):
    call(python, "-m", "venv", "--clear", venv)
    call(venv / "bin/pip", "install", "--quiet", *requirements)
    return venv


def lower_bounds(project):
    """The runtime's requirements, each at the oldest version that it allows."""
    text = (project / "pyproject.toml").read_text()
    lists = re.findall(r"^(?:dependencies|cpu) = \[(.*?)\]", text, re.M | re.S)
    return [bound.replace(">=", "==") for bound in re.findall(r'"(.*?)"', "".join(lists))]


def judge(report, name, venv):
    """Prepares the model anew, so that the libraries behind the first run are tried too."""
    files = [path for path in venv.rglob("*") if path.is_file() and not path.is_symlink()]
    report.at_most(f"{name}: MB", sum(path.stat().st_size for path in files) / 1e6, 600)
    with TemporaryDirectory() as cache:
        command = (venv / "bin/hoiedge", "run", CLIP, "--output", "-")
        lines = call(*command, cwd=cache, env=os.environ | {"HOIEDGE_CACHE": cache}).splitlines()
    results = [json.loads(line) for line in lines]
    horizons = [i["horizon"] for result in results for i in result["interactions"]]
    report.at_least(f"{name}: interactions", horizons.count(0), 1)
    report.at_least(f"{name}: anticipated interactions", len(horizons) - horizons.count(0), 1)
    gazes = sum(bool(entity.get("gaze")) for result in results for entity in result["entities"])
    report.at_least(f"{name}: gazes", gazes, 1)


def matrix(report, folder, oldest, newest):
    project, dist = folder / "project", folder / "dist"
    call("git", "clone", "--quiet", ROOT, project)
    call(install(newest, folder / "builder", "build") / "bin/pyproject-build", "-o", dist, project)
    [wheel], [sdist] = dist.glob("*.whl"), dist.glob("*.tar.gz")
    report.note("wheel: MB", wheel.stat().st_size / 1e6)
    # The newest Python's wheel goes to the oldest, which is the hard direction for a stable ABI.
    ways = {
        "wheel": ("oldest Python and libraries", oldest, f"{wheel}[cpu]", *lower_bounds(project)),
        "sdist": ("oldest Python, NumPy 1", oldest, f"{sdist}[cpu]", "numpy<2"),
        "git": ("newest Python and libraries", newest, f"hoiedge[cpu] @ git+{project.as_uri()}"),
    }
    for way, (setting, python, *requirements) in ways.items():
        judge(report, f"{way}, {setting}", install(python, folder / way, *requirements))


def first_line(*command, **options):
    """Seconds until the command prints something."""
    start, pipe = perf_counter(), subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, **options) as process:
        line, seconds = process.stdout.readline(), perf_counter() - start
        process.terminate()
        errors = process.communicate()[1]
    if not line:
        sys.exit(errors.decode())
    return seconds


def start(report, venv):
    """The hub's files must be downloaded already, as they are after `matrix`."""
    run = (venv / "bin/hoiedge", "run", CLIP, "--output", "-")
    with TemporaryDirectory() as cache:
        place = {"cwd": cache, "env": os.environ | {"HOIEDGE_CACHE": cache}}
        report.at_most("first result of the first run, s", first_line(*run, **place), 30)
        # From here on the hub is off limits, and its files are gone.
        place["env"] |= {"HF_HUB_OFFLINE": "1", "HF_HOME": cache, "HF_HUB_CACHE": cache}
        for name, command, target in (
            ("first result of later runs, offline", run, 2),
            ("import hoiedge", (venv / "bin/python", "-c", "import hoiedge; print()"), 0.3),
            ("hoiedge --help", (venv / "bin/hoiedge", "--help"), 0.3),
        ):
            seconds = median(first_line(*command, **place) for _ in range(5))
            report.at_most(f"{name}, s", seconds, target)


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("job", choices=["matrix", "start"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--oldest", default="python3.10")
    parser.add_argument("--newest", default="python3.13")
    options, report = parser.parse_args(), Report()
    if options.job == "matrix":
        matrix(report, options.folder.resolve(), options.oldest, options.newest)
    else:
        start(report, options.folder.resolve())
    report.finish()


if __name__ == "__main__":
    main()
