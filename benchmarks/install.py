"""Every way to install, and how soon an installation answers.

python -m benchmarks.install matrix FOLDER --oldest python3.10 --newest python3.14
python -m benchmarks.install start FOLDER/git
python -m benchmarks.install resolve FOLDER
python -m benchmarks.install jetpack FOLDER --oldest python3.10

`matrix` installs the last commit, with the `cpu` extra alone, in new environments under FOLDER.
`resolve` finds the packages of each GPU recipe for its platform and Python, without installing.
`jetpack` follows the Jetson's recipe on a mock of JetPack 6's Python. PyCUDA is not compiled.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

from benchmarks.report import DATA, Report

ROOT = Path(__file__).resolve().parents[1]
CLIP = DATA / "clips/store_aisle_shoppers.mp4"
JETPACK_6 = ("numpy==1.21.5", "packaging==21.3", "opencv-python-headless==4.8.0.76")
"""Of its system packages, those that matter here."""
RTX_RECIPES = ("cuda", "cuda12", "cpu,tensorrt", "cpu,tensorrt-cu12")
RTX_RECIPES += ("cpu,tensorrt-rtx", "cpu,tensorrt-rtx-cu12")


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


def judge(report, name, venv, *options):
    """Prepares the model anew, so that the libraries behind the first run are tried too."""
    files = [path for path in venv.rglob("*") if path.is_file() and not path.is_symlink()]
    report.at_most(f"{name}: MB", sum(path.stat().st_size for path in files) / 1e6, 600)
    with TemporaryDirectory() as cache:
        # At the default threshold, nothing is foretold in this clip.
        command = (venv / "bin/hoiedge", "run", CLIP, "--threshold=0.1", "--output=-", *options)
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


def resolve(report, folder):
    uv = install(sys.executable, folder / "resolver", "uv") / "bin/uv"
    # JetPack 6 and 7, or Ubuntu 22.04 and 24.04; then the newest Python, which no JetPack has.
    systems = [("3.10", "manylinux_2_35"), ("3.12", "manylinux_2_39"), ("3.14", "manylinux_2_39")]
    for machine, extras in [("aarch64", "jetson"), *(("x86_64", r) for r in RTX_RECIPES)]:
        for python, libc in systems[:2] if extras == "jetson" else systems:
            command = [
                uv,
                "pip",
                "compile",
                "--no-annotate",
                "--no-python-downloads",
                ROOT / "pyproject.toml",
            ]
            command += [f"--extra={extra}" for extra in extras.split(",")]
            command += ["--python-version", python, "--python-platform", f"{machine}-{libc}"]
            pins = call(*command)
            chosen = re.findall(
                r"^(?:numpy|onnxruntime|tensorrt\S*-libs|nvidia-cudnn)\S*", pins, re.M
            )
            name = f"{extras}, {machine}, Python {python} ({' '.join(chosen)})"
            too_new = len(re.findall(r"^\S*cu13", pins, re.M)) if extras.endswith("12") else 0
            report.at_most(f"{name}: packages too new for the driver", too_new, 0)


def mock_jetpack(python, system):
    """A Python whose own packages are JetPack 6's, and whose kernel calls itself a Jetson's."""
    code = "import sys, sysconfig; print(sys.executable, sysconfig.get_path('stdlib'))"
    program, library = map(Path, call(python, "-c", code).split())
    packages = system / "lib" / library.name / "site-packages"
    packages.mkdir(parents=True)
    for path in set(library.iterdir()) - {library / "site-packages"}:
        (packages.parent / path.name).symlink_to(path)
    (system / "include").symlink_to(library.parents[1] / "include")
    (system / "bin").mkdir()
    call(python, "-m", "pip", "install", "--quiet", "--target", packages, *JETPACK_6)
    shutil.rmtree(next(packages.glob("opencv*.dist-info")))  # pip does not know of JetPack's
    (pycuda := packages / "pycuda-2026.1.dist-info").mkdir()  # which would need the CUDA toolkit
    (pycuda / "METADATA").write_text("Metadata-Version: 2.1\nName: pycuda\nVersion: 2026.1\n")
    (packages / "tegra.pth").write_text("import platform; platform.release = lambda: '5.15-tegra'")
    return shutil.copy(program, system / "bin")


def jetpack(report, folder, oldest):
    python, project = mock_jetpack(oldest, folder / "system"), folder / "project"
    call("git", "clone", "--quiet", ROOT, project)
    venv = folder / "jetpack"
    call(python, "-m", "venv", "--system-site-packages", venv)
    pip = (venv / "bin/pip", "install", "--quiet")
    call(*pip, "pip==22.0.2")
    failed = subprocess.run([*pip, "--no-deps", project], capture_output=True, check=False)
    report.note("exit status under JetPack's own pip", failed.returncode)
    call(*pip, "--upgrade", "pip")
    call(*pip, f"{project}[jetson]")
    opencv = call(venv / "bin/python", "-c", "import cv2; print(cv2.__version__)").strip()
    report.at_least("JetPack's OpenCV is the one in use", opencv == "4.8.0", 1)
    judge(report, "JetPack 6", venv, "--device", "cpu")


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
    parser.add_argument("job", choices=["matrix", "start", "resolve", "jetpack"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--oldest", default="python3.10")
    parser.add_argument("--newest", default="python3.14")
    options, report = parser.parse_args(), Report()
    if options.job == "matrix":
        matrix(report, options.folder.resolve(), options.oldest, options.newest)
    elif options.job == "jetpack":
        jetpack(report, options.folder.resolve(), options.oldest)
    else:
        (start if options.job == "start" else resolve)(report, options.folder.resolve())
    report.finish()


if __name__ == "__main__":
    main()
