"""The experiments of Huang et al., and an ablation of CoRelatE.

    python benchmarks/papers.py links            # Table 4, with Figures 3 and 4
    python benchmarks/papers.py classification   # Table 5
    python benchmarks/papers.py ablation
    python benchmarks/papers.py nodes            # Fact vectors under each constraint
    python benchmarks/papers.py published        # 1,000 epochs with the paper's settings

Each finished run is kept under `--keep`, so a second call goes on where the first one stopped.
`--quick` runs every model for a moment on the example table. See docs/papers.md.
"""

import argparse
import hashlib
import json
import time
from functools import cache
from pathlib import Path

import numpy as np
import paper_plots
import torch
from harness import header, row

import torch_nary as tn
from torch_nary.files import replacing
from torch_nary.models.correlate import correlate

BINARY = ("transe", "transh", "transr")
GROUPED = ("m-transh-id", "gm-transh-zero", "gm-transh-radius", "gm-transh-cosine")
TABLE_5 = {
    "ntn": (68.2, 51.3),
    "transe uniform": (77.3, 54.4),
    "transe bernoulli": (79.8, 58.5),
    "transh uniform": (74.2, 55.6),
    "transh bernoulli": (79.9, 59.1),
    "transr uniform": (81.1, 60.7),
    "transr bernoulli": (82.1, 63.4),
    "m-transh": (83.2, 72.5),
    "m-transh-id": (84.7, 76.7),
    "gm-transh-zero": (90.4, 89.2),
    "gm-transh-radius": (89.3, 88.9),
    "gm-transh-cosine": (90.1, 91.3),
}
ABLATIONS = {
    "ER alone": {"weights": (4, 0, 0), "fr": 0},
    "EF alone": {"weights": (0, 4, 0), "fr": 0},
    "FR alone": {"weights": (0, 0, 4)},
    "ER and EF": {"weights": (4, 4, 0), "fr": 0},
    "all three": {},
    "no layer": {"layers": 0},
    "two layers": {"layers": 2},
    "8 bases in place of blocks": {"bases": 8},
}


class Experiments:
    def __init__(self, args):
        self.args, self.quick = args, args.quick

    @cache  # noqa: B019
    def data(self, name):
        if self.quick:
            return tn.read(tn.datasets.EXAMPLE).select(slice(150)).split()
        return tn.datasets.load(name)

    def kept(self, function, *job, **options):
        key = repr((function.__name__, job, options, self.quick, self.args.ranked)).encode()
        path = self.args.keep / f"{hashlib.sha256(key).hexdigest()[:16]}.json"
        if not path.exists():
            result = function(*job, **options)
            with replacing(path) as temporary:
                temporary.write_text(json.dumps(result))
        return json.loads(path.read_text())

    def fit(self, data, model, validate=True, **options):
        """The predictor, and for a binary model on wider facts, the one on their triples."""
        parts, options = self.data(data), options | {"progress": False}
        if self.quick:
            options |= {"epochs": 1, "passes": 2}

        def fitted(train, valid, test):
            if validate:
                return tn.fit(train, valid, test, model=model, **options)
            last = tn.fit(train, model=model, **options)
            return tn.Predictor(last.model, train, valid, test, last.record)

        if model not in (*BINARY, "ntn") or parts[0].arity.max() == 2:
            return fitted(*parts), None
        triples = fitted(*(kb.star_to_clique() for kb in parts))
        return triples.per_slot(*parts), triples

    def sample(self, kb):
        return kb.select(np.random.default_rng(0).permutation(len(kb))[: self.args.ranked])

    def ranks(self, predictor, **options):
        test = self.sample(predictor.test)
        raw = predictor.evaluate(test, filtered=False, **options)
        return [raw["hits@10"], raw["mean_rank"], predictor.evaluate(test, **options)["mrr"]]

    def link(self, model, **options):
        predictor, triples = self.fit("jf17k", model, **options)
        result = {"per slot": self.ranks(predictor)}
        if triples:
            result["per triple"] = self.ranks(triples)
        if model in GROUPED:
            result["oracle"] = self.ranks(predictor, oracle=True)
        if options.get("paper"):
            result |= self.judge(model, triples or predictor)
        return result | {"seconds": predictor.record["history"][-1]["seconds"]}

    def links(self):
        dims, results = (4, 8) if self.quick else (25, 50, 100, 150, 200, 250), {}
        for model in (*BINARY, "m-transh", *GROUPED, "correlate"):
            options = {"epochs": self.args.epochs or 5, "negatives": 256, "hard_negatives": 0.5}
            if model in BINARY:  # An epoch opens one of a triple's two slots.
                options |= {"open_slots": "bernoulli"}
            widths = [d for d in dims if model != "transr" or d <= self.args.transr]
            results[model] = {d: self.kept(self.link, model, dim=d, **options) for d in widths}
        paper_plots.against_width(results, self.args.figures / "links.svg")
        for dim in dims if self.quick else (25, 100):
            print(f"\nWidth {dim}: raw hits@10, raw mean rank, filtered MRR.\n")
            self.show_links({model: own[dim] for model, own in results.items()})

    def show_links(self, results):
        protocols = ("per slot", "per triple", "oracle")
        header("model", *protocols, "training")
        for model, own in results.items():
            cells = [
                "{:.1%}, {:,.0f}, {:.3f}".format(*own[p]) if p in own else "" for p in protocols
            ]
            row([f"`{model}`", *cells, f"{own['seconds']:.0f} s"])

    def published(self):
        options = {"dim": 25, "paper": True, "epochs": self.args.epochs or 1000}
        names = self.args.model or ("m-transh", *GROUPED)
        results = {model: self.kept(self.link, model, **options) for model in names}
        self.show_links(results)
        print()
        header("model", "classification", "oracle")
        for model, result in results.items():
            row([f"`{model}`", *accuracies(result)])

    def classify(self, data, model, **options):
        predictor, triples = self.fit(data, model, model == "default", **options)
        return self.judge(model, triples or predictor)

    def judge(self, model, predictor):
        test, draws = self.sample(predictor.test), 2 if self.quick else self.args.draws
        result = {"honest": predictor.evaluate_classification(test, draws=draws)}
        if model != "default":  # The paper's own rule: raw scores, and the group's node.
            rule = {"raw": True, "oracle": model in GROUPED}
            result["told"] = predictor.evaluate_classification(test, draws=draws, **rule)
        return result

    def classification(self):
        header(
            "model", *(f"{d}{x}" for d in ("FB15k", "JF17K") for x in ("", ", its rule", ", paper"))
        )
        for name, published in (TABLE_5 | {"correlate": (), "default": ()}).items():
            model, _, opening = name.partition(" ")
            cells = []
            for i, (data, epochs) in enumerate((("fb15k", 2), ("jf17k", 8))):
                options = {"dim": 32, "epochs": self.args.epochs or epochs, "negatives": 256}
                options |= {"hard_negatives": 0.5, "open_slots": opening or "all"}
                if not published and data == "fb15k":
                    cells += [""] * 3
                    continue
                own = {} if model == "default" and not self.quick else options
                result = self.kept(self.classify, data, model, **own)
                cells += accuracies(result)
                cells.append(published[i] if published else "")
            row([name, *cells])

    def ablate(self, epochs, **options):
        train, valid, _ = self.data("jf17k")
        torch.manual_seed(0)
        model, settings = correlate(train, 8 if self.quick else 64, **options)
        start = time.perf_counter()
        changed = vars(settings) | {"epochs": epochs, "negatives": 512, "hard_negatives": 0.5}
        predictor = tn.fit(train, model=model, progress=False, **changed)
        seconds = time.perf_counter() - start
        return predictor.evaluate(self.sample(valid), also_true=[valid])["mrr"], seconds

    def ablation(self):
        header("CoRelatE", "valid MRR", "fit")
        for name, options in ABLATIONS.items():
            mrr, seconds = self.kept(
                self.ablate, 1 if self.quick else self.args.epochs or 8, **options
            )
            row([name, f"{mrr:.3f}", f"{seconds:.0f} s"])

    def project(self, model):
        """Some training facts of the five commonest relations, on their two main axes."""
        options = {"dim": 25, "epochs": self.args.epochs or 10, "negatives": 256}
        predictor, _ = self.fit("jf17k", model, False, **options)
        kb = predictor.train
        common = np.bincount(kb.relation).argsort()[-5:]
        kb = kb.select(np.concatenate([np.flatnonzero(kb.relation == r)[:150] for r in common]))
        x = predictor.fact_vectors(kb)
        x = x - x.mean(0)
        points = x @ torch.linalg.svd(x, full_matrices=False).Vh[:2].T
        return points.tolist(), [kb.vocabulary.relations[r] for r in kb.relation]

    def nodes(self):
        panels = {model: self.kept(self.project, model) for model in GROUPED}
        paper_plots.fact_vectors(panels, self.args.figures / "fact-vectors.svg")


def accuracies(result):
    return [f"{100 * result[k]['accuracy']:.1f}" if k in result else "" for k in ("honest", "told")]


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "what", choices=["links", "classification", "ablation", "nodes", "published"]
    )
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--epochs", type=int, help="In place of each experiment's own.")
    parser.add_argument("--model", nargs="+", help="For `published`.")
    parser.add_argument("--ranked", type=int, default=3000, help="Held-out facts to judge on.")
    parser.add_argument("--transr", type=int, default=100, help="Its greatest width in `links`.")
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument("--keep", type=Path, default=Path("runs/papers"))
    parser.add_argument("--figures", type=Path, default=Path("runs/papers"))
    args = parser.parse_args(argv)
    args.figures.mkdir(parents=True, exist_ok=True)
    getattr(Experiments(args), args.what)()


if __name__ == "__main__":
    main()
