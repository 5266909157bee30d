"""The paper's model on seeded weights, exported once and kept in the cache."""

import logging
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

from hoiedge import __version__
from hoiedge.bundles.bundle import MANIFEST
from hoiedge.bundles.manifest import Device
from hoiedge.errors import BundleError, OutputError
from hoiedge.files import cache_folder

log = logging.getLogger(__name__)


def seeded_paper(device: Device) -> Path:
    folder = cache_folder() / f"paper-seeded-{__version__}-{device}"
    if (folder / MANIFEST).exists():
        return folder
    # In a process of its own, so that the export counts in no figure of memory.
    command = [sys.executable, "-m", "hoiedge", "export", "paper", "--seeded"]
    command += ["--device", device, "--output", str(folder)]
    try:
        with FileLock(f"{folder}.lock"):
            if not (folder / MANIFEST).exists():
                log.info("first use: exporting the paper's model on seeded weights to %s", folder)
                subprocess.run(command, stdout=sys.stderr, check=True)
    except OSError as error:
        raise OutputError(
            f"cannot write to the cache {folder.parent}: {error.strerror}; "
            "set HOIEDGE_CACHE to another folder"
        ) from error
    except subprocess.CalledProcessError as error:
        raise BundleError(
            "the seeded model could not be exported here; make it on a workstation with "
            "`hoiedge export paper --seeded --output DIR`, and name DIR with --model"
        ) from error
    return folder
