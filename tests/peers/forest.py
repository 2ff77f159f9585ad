"""Trains scikit-learn's forest on a given matrix, and gives its trees and predictions."""

import importlib.util
import json
import sys
import time
import timeit
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier


def preorder(tree: Any, node: int = 0) -> Iterator[list[float]]:
    if tree.children_left[node] < 0:
        yield [tree.value[node][0][1]]
    else:
        yield [int(tree.feature[node]), tree.threshold[node]]
        yield from preorder(tree, tree.children_left[node])
        yield from preorder(tree, tree.children_right[node])


def compiled_seconds(forest: Any, rows: Any, folder: Path) -> float:
    import tl2cgen
    import treelite

    library = folder / "forest.so"
    model = treelite.sklearn.import_model(forest)
    tl2cgen.export_lib(model, toolchain="gcc", libpath=library, params={"parallel_comp": 8})
    predictor, batch = tl2cgen.Predictor(library, nthread=1), tl2cgen.DMatrix(rows.astype(np.float64))
    return min(timeit.repeat(lambda: predictor.predict(batch), number=1, repeat=20)) / len(rows)


path = Path(sys.argv[1])
question = json.loads(path.read_text())
rows, test = (np.array(question[part], dtype=np.float32) for part in ("rows", "test"))
start = time.perf_counter()
forest = RandomForestClassifier(random_state=1, **question["options"]).fit(rows, question["labels"])
answer = {
    "seconds": time.perf_counter() - start,
    "nodes": [node for estimator in forest.estimators_ for node in preorder(estimator.tree_)],
    "predicted": forest.predict_proba(test)[:, 1].tolist(),
}
if question["compile"] and importlib.util.find_spec("tl2cgen"):
    answer["compiled_seconds"] = compiled_seconds(forest, test, path.parent)
print(json.dumps(answer))
