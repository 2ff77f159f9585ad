"""Gives the scores of scikit-learn's models for the test rows. Higher is odder."""

import json
import sys
from pathlib import Path

import numpy as np
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import LocalOutlierFactor
from sklearn.svm import SVC, OneClassSVM

question = json.loads(Path(sys.argv[1]).read_text())
rows, labels, test = (np.array(question[part]) for part in ("rows", "labels", "test"))
usual = rows[~labels]
scores = [
    LogisticRegression().fit(rows, labels).decision_function(test),
    SVC().fit(rows, labels).decision_function(test),
    -IsolationForest(random_state=1).fit(usual).score_samples(test),
    -OneClassSVM(nu=0.1).fit(usual).decision_function(test),
    -LocalOutlierFactor(novelty=True).fit(usual).score_samples(test),
]
print(json.dumps([list(column) for column in scores]))
