"""Training at the smallest size, in this process."""

import torch
from typer.main import get_command

from hoiedge.bundles.bundle import Bundle
from hoiedge.cli.commands.train import app
from hoiedge.core.files import sha256
from hoiedge.formats.datasets.faults import Faults
from hoiedge.formats.datasets.reading import Reader
from hoiedge_export.paper.weights import load_backbone
from hoiedge_export.training.features import FeatureCache

SHORT_SIDE = 32


def tiny(scenes):
    return [
        *("--base", scenes / "base", "--backbone", scenes / "resnet.pth", "--device", "cpu"),
        *("--short-side", SHORT_SIDE, "--width", 64, "--window", 3),
    ]


def train(*arguments):
    get_command(app).main([*map(str, arguments)], standalone_mode=False)


def cached(scenes, labels, flip=False):
    backbone = load_backbone(scenes / "resnet.pth")
    backbone.short_side = SHORT_SIDE
    base, cpu = Bundle.open(scenes / "base"), torch.device("cpu")
    cache = FeatureCache(backbone, sha256(scenes / "resnet.pth"), base, cpu)
    return cache.fill(Reader().read([labels]).clips, 1.0, flip, Faults())
