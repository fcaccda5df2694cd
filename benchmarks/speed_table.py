"""The figures of `speed.py`: all of them as CSV, and a table and a plot of the best peers."""

import pandas as pd
from features.inputs import LARGE, SHAPES, SMALL, USUAL, WIDTHS

_KEY = ["feature", "input", "contender"]
_SIZES = [data.name for data in (SMALL, USUAL, LARGE)]
_ODD = [data.name for data in (*SHAPES, *WIDTHS)]


class Figures:
    def __init__(self, path):
        self._path = path
        path.parent.mkdir(parents=True, exist_ok=True)
        records = pd.read_csv(path).to_dict("records") if path.exists() else []
        self._records = {tuple(record[name] for name in _KEY): record for record in records}

    def __contains__(self, key):
        return key in self._records

    def add(self, feature, data, contender, kind, result):
        """``result`` is seconds and bytes, or why there are none. ``None`` does not apply."""
        if result is None:
            return
        record = dict(zip(_KEY, key := (feature, data, contender), strict=True)) | {"kind": kind}
        if isinstance(result, str):
            record["failure"] = result
        else:
            record |= {"seconds": result[0], "megabytes": result[1] and round(result[1] / 1e6)}
        self._records[key] = record
        print(*record.values(), sep=" | ", flush=True)
        self._frame().to_csv(self._path, index=False, float_format="%.4g")

    def fastest(self, feature, data, peers):
        frame = self._frame().set_index(_KEY).seconds.dropna()
        return sorted(peers, key=lambda peer: frame.get((feature, data, peer), 1e9))[:2]

    def compared(self):
        """A row per feature and input: ours, and the best peer or else the limit."""
        frame = self._frame()
        rivals = frame[frame.kind != "ours"].dropna(subset="seconds")
        rivals = rivals.sort_values(["kind", "seconds"], ascending=[False, True])
        rivals = rivals.drop_duplicates(_KEY[:2])
        both = frame[frame.kind == "ours"].merge(rivals, "left", _KEY[:2], suffixes=("_own", ""))
        return both.assign(ratio=both.seconds / both.seconds_own)

    def publish(self):
        both = self.compared()
        generated = both.input.isin(_SIZES + _ODD)
        tables = [_named(both[~generated]), _generated(both[generated])]
        self._path.with_suffix(".md").write_text("\n\n".join(tables) + "\n", "utf-8")
        _plot(both[both.kind == "peer"], self._path.with_suffix(".svg"))

    def _frame(self):
        columns = [*_KEY, "kind", "seconds", "megabytes", "failure"]
        return pd.DataFrame(self._records.values(), columns=columns).astype({"seconds": float})


def _time(seconds):
    if pd.isna(seconds):
        return ""
    if seconds == float("inf"):
        return "never"
    value, unit = (seconds, "s") if seconds >= 0.9995 else (seconds * 1e3, "ms")
    return f"{_short(value)} {unit}"


def _short(value):
    return f"{value:,.0f}" if value >= 9.95 else f"{value:#.2g}"


def _ratio(row):
    """A speed-up over a peer, in bold if the peer wins, or the share of a limit's speed."""
    if row.kind == "peer":
        return f"{_short(row.ratio)}×" if row.ratio >= 1 else f"**{_short(row.ratio)}×**"
    return f"{100 * row.ratio:.2g}%" if row.ratio < 1 else "100%" if row.kind == "limit" else ""


def _cell(row):
    return ", ".join(filter(None, [_time(row.seconds_own), _ratio(row)])) or row.failure_own


def _memory(megabytes):
    return "" if pd.isna(megabytes) else f"{megabytes:,.0f} MB"


def _markdown(header, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def _named(both):
    header = ["feature", "input", "ours", "memory", "beside", "its time", "its memory", "ratio"]
    rows = [
        [
            r.feature,
            r.input,
            _time(r.seconds_own),
            _memory(r.megabytes_own),
            str(r.contender),
            _time(r.seconds),
            _memory(r.megabytes),
            _ratio(r),
        ]
        for r in both.itertuples()
    ]
    return _markdown(header, rows)


def _generated(both):
    rows = []
    for feature, own in both.groupby("feature", sort=False):
        cells = {row.input: row for row in own.itertuples()}
        first, last = cells.get(USUAL.name, cells.get(SMALL.name)), cells.get(LARGE.name)
        if first is None:
            continue
        odd = [row for name, row in cells.items() if name in _ODD and row.kind == first.kind]
        worst = min(odd, key=lambda row: row.ratio, default=None)
        rows.append(
            [feature, str(first.contender)]
            + [_cell(cells[name]) if name in cells else "" for name in _SIZES]
            + [_memory((last or first).megabytes_own)]
            + [f"{worst.input}: {_cell(worst)}" if worst else ""]
        )
    return _markdown(["feature", "beside", *_SIZES, "memory", "worst shape"], rows)


def _plot(both, path):
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    names = list(dict.fromkeys(both.feature))
    figure = Figure((8, 1.2 + 0.2 * len(names)), layout="constrained")
    axes = figure.subplots()
    groups = both.input.where(both.input.isin(_SIZES), "benchmark")
    groups = groups.mask(both.input.isin(_ODD), "odd shape")
    for (label, own), marker in zip(both.groupby(groups), "^Dxso", strict=False):
        axes.scatter(own.ratio, own.feature.map(names.index), 16, label=label, marker=marker)
    for ratio, style in ((1, "-"), (2, ":")):
        axes.axvline(ratio, color="grey", linestyle=style, linewidth=1)
    axes.set(xscale="log", xlabel="speed-up over the fastest peer", ylim=(len(names), -1))
    axes.set_yticks(range(len(names)), [name.replace("`", "") for name in names], fontsize=8)
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.grid(axis="y", linewidth=0.3)
    figure.legend(loc="outside upper center", ncols=5, frameon=False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "speed"}):
        figure.savefig(path, metadata={"Date": None})
