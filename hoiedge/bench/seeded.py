"""The paper's model on random weights, exported once and kept in the cache."""

import subprocess
import sys
from pathlib import Path

from hoiedge import __version__
from hoiedge.bundles.manifest import FORMAT, Device
from hoiedge.bundles.starter import cached_bundle
from hoiedge.core.files import cache_folder
from hoiedge.errors import BundleError


def seeded_paper(device: Device) -> Path:
    def export(folder: Path) -> None:
        # In a process of its own, so that the export counts in no figure of memory.
        command = [sys.executable, "-m", "hoiedge", "export", "paper", "--seeded"]
        command += ["--device", device, "--output", str(folder)]
        if subprocess.run(command, stdout=sys.stderr, check=False).returncode:
            raise BundleError(
                "the seeded model could not be exported here; make it on a workstation with "
                "`hoiedge export paper --seeded --output DIR`, and name DIR with --model"
            )

    folder = cache_folder() / f"paper-seeded-{__version__}-{FORMAT}-{device}"
    return cached_bundle(folder, "exporting the paper's model on random weights", export)
