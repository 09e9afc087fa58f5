"""Make the pictures in docs/images, from the comparisons that their pages run."""

from pathlib import Path

import matplotlib.pyplot as plt

import bestwhere as bw

ROOT = Path(__file__).parent.parent


def compared(features: list[str]) -> bw.Comparison:
    return bw.compare(
        bw.read_table(ROOT / "examples/temperatures.csv"),
        actual="actual",
        models=["persistence", "yesterday", "same_change", "week_mean"],
        features=features,
        time="issued",
        loss="absolute",
    )


def main() -> None:
    title = "Which temperature forecast to use, by hours ahead"
    ax = compared(["horizon", "origin"]).plot("profile", features="horizon", title=title)
    ax.set(xlabel="Hours ahead", ylabel="Mean absolute error (°F)")
    ax.figure.savefig(ROOT / "docs/images/demo.png", dpi=120)
    grid = compared(["horizon", "hour", "origin"]).plot("regions")
    grid.figure.savefig(ROOT / "docs/images/regions.png", dpi=100)
    plt.close("all")


if __name__ == "__main__":
    main()
