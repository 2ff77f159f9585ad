"""Scores a given stream with River's Half-Space Trees, at leafscore's settings."""

import json
import sys
import time
from pathlib import Path

from river.anomaly import HalfSpaceTrees

points = [dict(enumerate(point)) for point in json.loads(Path(sys.argv[1]).read_text())]
trees = HalfSpaceTrees(n_trees=25, height=8, window_size=250, seed=1)
scores = []
start = time.perf_counter()
for point in points:
    scores.append(trees.score_one(point))
    trees.learn_one(point)
print(json.dumps({"scores": scores, "seconds": time.perf_counter() - start}))
