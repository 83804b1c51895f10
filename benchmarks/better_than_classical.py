"""The test accuracies of Bowles, Ahmed and Schuld (2024), through the workflow, on their files.

    python -m benchmarks.better_than_classical FOLDER [settings] [kernels] [others]

FOLDER holds NAME_train.csv and NAME_test.csv for each table, as published in
XanaduAI/qml-benchmarks. The models and grids are those of config/better_than_classical.yaml.

settings  their IQP kernel and RBF machine, at the settings that their search chose
kernels   the whole grids of both quantum kernels and of their controls on every table, timed
others    the grids of the RBF machine, the dressed circuit and the network
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd
import yaml

from benchmarks import studies
from benchmarks.harness import table, use_cores

STUDY = yaml.safe_load(
    (Path(__file__).parents[1] / "config/better_than_classical.yaml").read_text()
)
MODELS = ("iqp", "rbf", "projected", "dressed", "network")
# The accuracy of each of MODELS, the IQP kernel's C and repeats, and the RBF machine's C and gamma.
PUBLISHED = {
    "linearly_separable_2d": ((1.0, 1.0, 0.993, 1.0, 1.0), (100, 1), (100, 0.1)),
    "linearly_separable_10d": ((0.817, 0.983, 0.963, 1.0, 1.0), (10, 1), (100, 0.001)),
    "hidden_manifold-6manifold-2d": ((0.7, 0.7, 0.703, 0.71, 0.697), (1, 1), (100, 0.1)),
    "hidden_manifold-6manifold-10d": ((0.85, 0.9, 0.893, 0.9, 0.847), (1, 1), (100, 0.01)),
    "two_curves-5degree-0.1offset-2d": ((0.8, 0.9, 0.907, 0.563, 0.867), (100, 10), (100, 1)),
    "two_curves-5degree-0.1offset-10d": ((1.0, 1.0, 1.0, 1.0, 1.0), (10, 1), (1, 1)),
    "mnist_3-5_10d-250": ((0.952, 0.944, 0.943), (1, 1), (10, 0.001)),
}


def accuracies(folder, names, models, target="summary", tuned=True, **changes):
    """Of one study, by table and model; and its seconds."""
    files = {
        name: [str(folder / f"{name}_{part}.csv") for part in ("train", "test")] for name in names
    }
    spaces = {name: STUDY["tuning"]["search_spaces"].get(name) for name in models}
    study = STUDY | {
        "output_dir": "results",
        "datasets": {n: {"path": a, "test": b, "target": -1} for n, (a, b) in files.items()},
        "models": models,
        "tuning": STUDY["tuning"] | {"search_spaces": spaces} if tuned else None,
    }
    with tempfile.TemporaryDirectory() as work:
        Path(work, "study.yaml").write_text(yaml.safe_dump(study | changes))
        seconds, _ = studies.run(Path(work), target)
        summary = pd.read_csv(Path(work, "results/summary.csv"))
    return summary.set_index(["dataset", "model"])["accuracy_mean"].to_dict(), seconds


def at_their_settings(folder):
    found = {}
    for model, scaling, place in (("iqp", "minmax", 1), ("rbf", "none", 2)):
        names = {name: "{}-{}-{}".format(model, *row[place]) for name, row in PUBLISHED.items()}
        models = {}
        for name, row in PUBLISHED.items():
            c, other = row[place]
            own = {"n_layers": other, "params": {"C": c}}
            own = own if model == "iqp" else {"params": {"C": c, "gamma": other}}
            models[names[name]] = STUDY["models"][model] | own
        scores, _ = accuracies(folder, PUBLISHED, models, tuned=False, scaling=scaling)
        found |= {(name, model): scores[name, names[name]] for name in PUBLISHED}
    show("At their settings", found)


def kernel_grids(folder):
    names = sorted(path.name.removesuffix("_train.csv") for path in folder.glob("*_train.csv"))
    found, seconds = accuracies(folder, names, _models("iqp", "projected"), "all")
    show("After the grid search", found)
    print(f"\n{len(names)} tables, with controls, final models and the report: {seconds:.0f} s")


def other_grids(folder):
    found, _ = accuracies(folder, PUBLISHED, _models("rbf", "network"), scaling="none")
    for width in (2, 10):
        names = [name for name in PUBLISHED if name.endswith(f"{width}d")]
        dressed = {"dressed": STUDY["models"]["dressed"] | {"n_qubits": width}}
        found |= accuracies(folder, names, dressed, scaling="standard")[0]
    show("After the grid search", found)


def show(title, found):
    theirs = {
        (n, m): a for n, row in PUBLISHED.items() for m, a in zip(MODELS, row[0], strict=False)
    }
    gaps = {cell: abs(round(found[cell], 3) - theirs[cell]) for cell in found if cell in theirs}
    models = [model for model in MODELS if any(model == cell[1] for cell in gaps)]

    def cell(*key):
        return f"{found[key]:.3f}" + (f" ({theirs[key]:.3f})" if key in theirs else "")

    print(f"\n{title}, with the published accuracy in brackets:")
    row = table("table", *models)
    for name in dict.fromkeys(name for name, _ in found):
        row(name, *(cell(name, model) if (name, model) in found else None for model in models))
    means = pd.Series(gaps).groupby(level=1).mean()
    row("mean absolute difference", *(f"{means[model]:.3f}" for model in models))


def _models(*names):
    return {name: STUDY["models"][name] for name in names}


if __name__ == "__main__":
    parts = {"settings": at_their_settings, "kernels": kernel_grids, "others": other_grids}
    if len(sys.argv) < 2 or not Path(sys.argv[1]).is_dir() or set(sys.argv[2:]) - set(parts):
        sys.exit(__doc__)
    use_cores(2)
    for part in sys.argv[2:] or parts:
        parts[part](Path(sys.argv[1]).resolve())
