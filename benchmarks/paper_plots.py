"""The figures of papers.py."""

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

_STYLES = {"per slot": "-", "per triple": ":", "oracle": "--"}


def against_width(results, path):
    figure = Figure(figsize=(10, 4), layout="constrained")
    hits, rank = figure.subplots(1, 2)
    for i, (model, by_width) in enumerate(results.items()):
        for protocol, style in _STYLES.items():
            if points := [own[protocol] for own in by_width.values() if protocol in own]:
                (share, mean, _), look = np.array(points).T, {"color": f"C{i}", "linestyle": style}
                hits.plot(list(by_width), 100 * share, label=model if style == "-" else "", **look)
                rank.plot(list(by_width), mean, **look)
    for protocol, style in _STYLES.items():
        hits.plot([], [], style, color="black", label=protocol)
    hits.set(xlabel="width", ylabel="raw hits@10 (%)")
    rank.set(xlabel="width", ylabel="raw mean rank")
    figure.legend(loc="outside right center", frameon=False)
    save(figure, path)


def fact_vectors(panels, path):
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    for axes, (model, (points, relations)) in zip(
        figure.subplots(1, len(panels)), panels.items(), strict=True
    ):
        for name in dict.fromkeys(relations):
            own = np.array(points)[np.array(relations) == name]
            axes.scatter(*own.T, s=6, label=name, rasterized=True)
        axes.set(title=model, xticks=[], yticks=[], aspect="equal", adjustable="datalim")
    legend = axes.get_legend_handles_labels()
    figure.legend(*legend, loc="outside lower center", ncols=2, frameon=False, markerscale=2)
    save(figure, path)


def save(figure, path):
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "0"}):
        figure.savefig(path, metadata={"Date": None}, dpi=130)
