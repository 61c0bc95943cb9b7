"""Text through a real server: `python -m benchmarks.text TABLE DATA`.

DATA holds `text/*_{train,test}.csv`. The table `speed` needs the program `fasttext`, and
`embedding` the package fastembed.
"""

import argparse
import re
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd

from benchmarks.quality import scores
from benchmarks.training.__main__ import duration, print_header, print_row
from model_core.cores import available_cores
from service.embedding import find_source
from tests.support.calls import BASE, probabilities, train
from tests.support.server import Server

FASTTEXT = ["-epoch", "25", "-lr", "1", "-wordNgrams", "2", "-thread", str(available_cores())]


def sets(arguments):
    for path in sorted(arguments.data.glob("text/*_train.csv")):
        name = path.stem.removesuffix("_train")
        if not arguments.only or name in arguments.only:
            paths = path, path.with_stem(f"{name}_test")
            yield name, *(pd.read_csv(each, keep_default_na=False) for each in paths)


def csv(frame):
    return frame.to_csv(index=False).encode()


def timed(function, *arguments, **options):
    started = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - started, result


def fit_ours(server, rows, **options):
    return timed(train, server.client, "text", csv(rows), target="label", promote=True, **options)


def judge(server, report, test):
    answers = probabilities(server.client, "text", csv(test[["text"]]))
    return scores(report["classes"], answers, test.label)


def for_fasttext(rows, path):
    """In lower case, with punctuation and Chinese characters as words of their own."""
    words = (re.findall(r"[a-z0-9]+|\S", text.lower()) for text in rows.text)
    labels = rows.label.astype(str).str.replace(" ", "_")
    lines = map("__label__{} {}\n".format, labels, map(" ".join, words))
    path.write_text("".join(lines))
    return path


def fit_fasttext(rows, test, folder):
    """Its seconds, which end with the last epoch and so leave out saving; and its accuracy."""
    shuffled = for_fasttext(rows.sample(frac=1, random_state=0), folder / "train.txt")
    command = ["fasttext", "supervised", "-input", shuffled, "-output", folder / "peer", *FASTTEXT]
    started = time.perf_counter()
    with subprocess.Popen([*command, "-verbose", "1"], stderr=subprocess.PIPE) as process:
        ends = [time.perf_counter() for line in process.stderr if b"100.0%" in line]
    command = ["fasttext", "test", folder / "peer.bin", for_fasttext(test, folder / "test.txt")]
    accuracy = re.search(r"P@1\s+(\S+)", subprocess.check_output(command, text=True))[1]
    return ends[0] - started, float(accuracy)


def speed(arguments, folder):
    print_header("Set", "Ours", "fastText", "Ratio", "Accuracy", "fastText's", "Log-loss")
    with Server(folder) as server:
        train(server.client, "warm", BASE)
        for name, rows, test in sets(arguments):
            runs = [
                (*fit_ours(server, rows), *fit_fasttext(rows, test, folder))
                for _ in range(arguments.repeats)
            ]
            ours, reports, peer, peer_accuracies = zip(*runs, strict=True)
            accuracy, log_loss, _ = judge(server, reports[-1], test)
            ours, peer = median(ours), median(peer)
            figures = (f"{x:.3f}" for x in (accuracy, median(peer_accuracies), log_loss))
            print_row(name, duration(ours), duration(peer), f"{peer / ours:.2f}×", *figures)


def quality(arguments, folder):
    print_header("Set", "Rows a class", "Without", "With", "Log-loss", "Mean confidence", "Kept")
    with Server(folder, embedder=arguments.embedder) as server:
        for name, rows, test in sets(arguments):
            for size in 5, 10, None:
                by_class, seeds = rows.groupby("label"), range(arguments.repeats)
                draws = [by_class.sample(size, random_state=s) for s in seeds] if size else [rows]
                without, found, n_kept = [], [], 0
                for draw in draws:
                    without.append(judge(server, fit_ours(server, draw, embed=False)[1], test)[0])
                    found.append(judge(server, report := fit_ours(server, draw)[1], test))
                    n_kept += report["embeddings"][0]["kept"]
                figures = (f"{x:.3f}" for x in (np.mean(without), *np.mean(found, axis=0)))
                print_row(name, size or "all", *figures, f"{n_kept} of {len(draws)}")


def embedding(arguments, folder):
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    source = find_source(arguments.embedder)
    ours = source.read()
    pooling, hub = PoolingType[ours.recipe.pooling.upper()], ModelSource(hf=source.name)
    TextEmbedding.add_custom_model("peer", pooling, True, hub, ours.width, "onnx/model.onnx")
    peer = TextEmbedding("peer", specific_model_path=str(source.folder))
    print_header("Set", "Texts a second", "fastembed's", "Ratio", "Largest difference")
    for name, _, test in sets(arguments):
        texts, runs = test.text.tolist()[:1000], []
        for _ in range(arguments.repeats):
            mine, vectors = timed(ours.embed, texts)
            theirs = [timed(list, peer.embed(texts, batch_size=size)) for size in (32, 256)]
            runs.append((mine, *(seconds for seconds, _ in theirs)))
        mine, *others = len(texts) / np.median(runs, axis=0)
        difference = f"{np.abs(vectors - theirs[0][1]).max():.0e}"
        best = max(others)
        print_row(name, f"{mine:,.0f}", f"{best:,.0f}", f"{mine / best:.2f}×", difference)


def main():
    tables = {table.__name__: table for table in (speed, quality, embedding)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", help="the sets to run")
    parser.add_argument("--embedder", default="Xenova/all-MiniLM-L6-v2")
    parser.add_argument("--repeats", type=int, default=3, help="of a timing, or of a draw of rows")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        tables[arguments.table](arguments, Path(folder))


if __name__ == "__main__":
    main()
