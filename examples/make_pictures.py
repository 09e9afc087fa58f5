"""Make the pictures in docs/images from the comparison that `make demo` runs."""

from pathlib import Path

import matplotlib.pyplot as plt

import bestwhere as bw

ROOT = Path(__file__).parent.parent


def main() -> None:
    comparison = bw.compare(
        bw.read_table(ROOT / "examples/temperatures.csv"),
        actual="actual",
        models=["persistence", "yesterday", "same_change", "week_mean"],
        features=["horizon", "hour", "origin"],
        time="issued",
        loss="absolute",
    )
    title = "Which temperature forecast to use, by hours ahead"
    ax = comparison.plot("profile", features="horizon", title=title)
    ax.set(xlabel="Hours ahead", ylabel="Mean absolute error (°F)")
    ax.figure.savefig(ROOT / "docs/images/demo.png", dpi=120)
    comparison.plot("regions").figure.savefig(ROOT / "docs/images/regions.png", dpi=100)
    plt.close("all")


if __name__ == "__main__":
    main()
