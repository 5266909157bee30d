"""`hoiedge build`."""

from typing import Annotated

import typer
from typer import Argument, Option

app = typer.Typer()


@app.command()
def build(
    model: Annotated[str, Argument(help="'starter', or a bundle's folder.")] = "starter",
    precision: Annotated[str, Option(help="fp32, fp16 or int8.")] = "",
    force: Annotated[bool, Option(help="Build again what the cache already has.")] = False,
) -> None:
    """Build and check a model's TensorRT engines for this GPU; in FP16 unless told otherwise."""
    from hoiedge.backends.loader import Engines
    from hoiedge.backends.tensorrt.backend import TensorRtBackend
    from hoiedge.backends.tensorrt.gpu import open_gpu
    from hoiedge.bundles.starter import open_model

    backend = TensorRtBackend(open_gpu(), rebuild=force, retry=True)
    bundle = open_model(model)
    print(f"{'graph':<20}{'precision':<11}{'off FP32':>8}  engine")
    for role in bundle.manifest.graphs:
        # Engines of their own, so that each is let go before the next is built.
        engines = Engines(bundle, backend, precision or None)
        engines[role]
        _, accepted = backend.accepted.popitem()
        made = engines.precisions[role]
        print(f"{role:<20}{made:<11}{accepted.difference:>8.2%}  {accepted.file}", flush=True)
