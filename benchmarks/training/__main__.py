"""Print one table of training figures. DATA holds `matrices/`, `boosting/` and `text/`."""

import argparse
import tempfile
from functools import partial
from pathlib import Path
from statistics import geometric_mean

from sklearn.datasets import load_iris

from benchmarks.training import costs, default_train, problems, single_fit, sparse_fit, text_fit
from tests.support.server import Server


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*cells):
    print_row(*cells)
    print_row(*["---"] * len(cells))


def duration(seconds):
    return f"{seconds:.1f} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def print_races(races, *more_titles):
    print_header("Set", "Ours", "Peer", "Ratio", "The peer's best set-up", *more_titles)
    ratios = []
    for name, (ours, peer, *rest) in races:
        ratios.append(peer / ours)
        print_row(name, duration(ours), duration(peer), f"{peer / ours:.1f}×", *rest)
    mean = f"{geometric_mean(ratios):.1f}×"
    print_row("Geometric mean", "", "", mean, "", *[""] * len(more_titles))


def chosen(names, arguments):
    return [name for name in names if not arguments.only or name in arguments.only]


def matrices(arguments):
    loaders = problems.matrices(arguments.data, arguments.fashion_mnist)
    return ((name, loaders[name]()) for name in chosen(loaders, arguments))


def standardised(arguments):
    return (problems.standardised(name, data["X"], data["y"]) for name, data in matrices(arguments))


def texts(arguments):
    paths = {
        path.stem.removesuffix("_train"): path for path in arguments.data.glob("text/*_train.csv")
    }
    return [(name, paths[name]) for name in chosen(sorted(paths), arguments)]


def fit(arguments):
    def race(problem):
        ours, *peer = single_fit.race(problem, arguments.peers)
        glmnet = single_fit.glmnet_seconds(problem, arguments.peers, arguments.patience)
        return ours, *peer, f"{duration(glmnet)}, {glmnet / ours:.1f}×" if glmnet else ""

    print_races(((one.name, race(one)) for one in standardised(arguments)), "glmnet")


def shapes(arguments):
    names = chosen(problems.SHAPES, arguments)
    print_races((name, single_fit.race(problems.made_up(name), arguments.peers)) for name in names)


def text(arguments):
    print_races((name, text_fit.race(path, arguments.peers)) for name, path in texts(arguments))


def http(arguments):
    print_header("Set", "Ours", "Peer", "Ratio", "Our log-loss", "The peer's")
    iris = dict(zip("Xy", load_iris(return_X_y=True), strict=True))
    with tempfile.TemporaryDirectory() as folder, Server(folder) as server:
        for name, data in [("iris", iris), *matrices(arguments)]:
            ours, peer, *losses = default_train.race(server.client, data)
            ratio = f"{peer / ours:.1f}×"
            print_row(
                name, duration(ours), duration(peer), ratio, *(f"{loss:.4f}" for loss in losses)
            )


def lasso(arguments):
    racers = "ours", "glmnet", "adelie", "saga"
    print_header("Set", "Ours", *racers[1:], "Our log-loss", "glmnet's", "adelie's", "Gap")
    loaders = problems.matrices(arguments.data, None)
    loaders |= {f"wide_{n}": partial(sparse_fit.wide, n) for n in (2, 4)}
    for name in chosen(loaders, arguments):
        results, gap = sparse_fit.race(loaders[name](), arguments.adelie, arguments.patience)
        ours, *peers = (results.get(racer) for racer in racers)
        times = (p and f"{duration(p.seconds)}, {p.seconds / ours.seconds:.1f}×" for p in peers)
        losses = (one and f"{one.log_loss:.4f}" for one in (ours, *peers[:2]))
        cells = duration(ours.seconds), *times, *losses, gap and f"{gap:.0e}"
        print_row(name, *(cell or "" for cell in cells))


def memory(arguments):
    print_header("Set", "Peak", "Allowed")
    for problem in standardised(arguments):
        print_row(problem.name, *(f"{size / 1e6:,.0f} MB" for size in costs.peak_memory(problem)))


def epochs(arguments):
    print_header("Set", "gd", "sgd", "SGDClassifier")
    for problem in standardised(arguments):
        print_row(problem.name, *map(duration, costs.seconds_per_epoch(problem)))


def main():
    tables = {table.__name__: table for table in (fit, shapes, text, http, lasso, memory, epochs)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("data", type=Path)
    parser.add_argument("--fashion-mnist", type=Path, help="a folder of its four .gz files")
    parser.add_argument("--adelie", type=Path, help="a Python that has adelie")
    parser.add_argument("--patience", type=float, default=60, help="seconds for glmnet or adelie")
    parser.add_argument("--only", nargs="+", help="the sets to run")
    parser.add_argument(
        "--peers",
        type=Path,
        default=Path(".peers.json"),
        help="where the peer's best set-ups are kept between runs",
    )
    arguments = parser.parse_args()
    tables[arguments.table](arguments)


if __name__ == "__main__":
    main()
