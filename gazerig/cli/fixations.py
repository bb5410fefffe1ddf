"""Commands for fixation maps."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gazerig.cli.common import one_line_errors
from gazerig.common.words import counted

if TYPE_CHECKING:
    from gazerig.implicit.viewings import Viewings

Folder = Annotated[Path, typer.Argument(help="OSIE, MIT1003, or stimuli/ with fixations.csv.")]
Maps = Annotated[
    str,
    typer.Argument(
        metavar="MODEL", help="A trained model, a folder of maps, centre, spectral or gbvs."
    ),
]
PixelsPerDegree = Annotated[
    float | None,
    typer.Option(min=1, max=1000, help="As viewed. Unset, a picture is 33° wide, as in OSIE."),
]
KIND, FORMAT = "maps", 1


def train(
    folder: Folder,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The file to write.")],
    kind: Annotated[str, typer.Option(help="resnet, or the paper's patch network.")] = "resnet",
    weights: Annotated[
        Path | None, typer.Option(help="ResNet-18 weights, in place of the hub's.")
    ] = None,
    epochs: Annotated[
        int | None,
        typer.Option(min=1, max=1000, help="Passes over the pictures: 5, or 6 for patch."),
    ] = None,
    px_per_deg: PixelsPerDegree = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32)] = 0,
) -> None:
    """Train a fixation model, and score it on the pictures that it has not seen."""
    with one_line_errors():
        from gazerig.common.errors import InputError
        from gazerig.common.progress import progress
        from gazerig.implicit.maps.model import FixationModel
        from gazerig.implicit.viewings import Viewings

        if out.exists():
            raise InputError(f"--out: {out} already exists; name a new file")
        if weights and kind != "resnet":
            raise InputError("--weights: only the resnet starts from weights")
        viewings = Viewings.open(folder, px_per_deg)
        out.parent.mkdir(parents=True, exist_ok=True)
        typer.echo(
            f"Training on {_span(viewings.training)}, at {viewings.px_per_deg:.3g} px a degree"
        )
        with progress({"train": 1000}) as update:
            model = FixationModel.train(
                viewings,
                kind,
                weights,
                epochs,
                seed,
                lambda share: update("train", round(1000 * share)),
            )
        model.save(out)
        _print_scores(viewings, str(out.resolve()), kind)
        typer.echo(f"Model: {out}")


def score(maps: Maps, folder: Folder, px_per_deg: PixelsPerDegree = None) -> None:
    """Score maps on a folder's test pictures, beside the baselines."""
    with one_line_errors():
        from gazerig.implicit.viewings import Viewings

        _print_scores(Viewings.open(folder, px_per_deg), maps, Path(maps).name)


def predict(
    maps: Maps,
    images: Annotated[list[Path], typer.Argument(metavar="IMAGE...")],
    out: Annotated[Path, typer.Option(help="A new or empty folder, or one that this wrote.")],
    width_deg: Annotated[
        float, typer.Option(min=5, max=120, help="The pictures' longer side, as they are viewed.")
    ] = 33.3,
) -> None:
    """Write a density for each picture, as STEM.npy."""
    with one_line_errors():
        import numpy as np

        from gazerig.common.errors import InputError
        from gazerig.common.folders import claim, writing_whole
        from gazerig.common.images import read_header
        from gazerig.implicit.maps.sources import MapSource

        by_stem: dict[str, Path] = {}
        for image in images:
            read_header(image)
            if (other := by_stem.setdefault(image.stem.casefold(), image)) != image:
                raise InputError(f"{other} and {image} would both be {image.stem}.npy; rename one")
        source = MapSource.open(maps)
        with claim(out, KIND, FORMAT):
            for image in by_stem.values():
                with writing_whole(out / f"{image.stem}.npy", sync=False) as file:
                    np.save(file, source.density(image, width_deg))
        typer.echo(f"{counted(len(by_stem), 'map')}: {out}")


def _span(names: list[str]) -> str:
    return f"{len(names):,} pictures ({' to '.join(dict.fromkeys(names[:1] + names[-1:]))})"


def _print_scores(viewings: "Viewings", maps: str, label: str) -> None:
    from gazerig.common.progress import progress
    from gazerig.implicit.maps.baselines import BASELINES
    from gazerig.implicit.maps.scores import score_sources
    from gazerig.implicit.maps.sources import MapSource

    sources = {name: MapSource.open(name) for name in BASELINES} | {label: MapSource.open(maps)}
    names = viewings.unseen(sources[label].trained_on)
    with progress({"score": len(names)}) as update:
        table = score_sources(viewings, sources, names, lambda done: update("score", done))
    typer.echo(f"Tested on {_span(names)}")
    typer.echo(table.rename_axis(None).to_string(float_format="{:.3f}".format))
