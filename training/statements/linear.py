"""Fits the linear models: one for each score, each topic and each kind."""

import numpy as np
from corpus import FOLDS
from dataset import Dataset
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from context_mode.strategies.statements.labels import KINDS, SCORES, TOPICS
from context_mode.strategies.statements.model import (
    KIND_COLUMNS,
    SMOOTHING,
    sentence_scores,
)

# Less regularisation fits the examples better, and other people's words worse.
SCORE_C = 6
CLASS_C = 30
# How far a feature is scaled by how lopsided it is between the classes, after Wang and
# Manning's NBSVM (2012).
LOPSIDED_SHARE = 0.8


class LinearModels:
    def __init__(self, data: Dataset) -> None:
        self._data = data
        lengths = np.sqrt(data.matrix.sum(axis=1) + SMOOTHING)
        self._inputs = (sparse.diags_array(1 / lengths) @ data.matrix).tocsr()

    def fit(self, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the weights and the bias of every column, from the chosen rows."""
        data = self._data
        columns = []
        for number in range(len(SCORES)):
            weights = data.weights[:, number] * chosen
            columns.append(self._fit_column(data.values[:, number], weights, SCORE_C))
        for classes, names in ((data.topics, TOPICS), (data.kinds, KINDS)):
            weights = data.example_weights * chosen * (classes >= 0)
            for number in range(len(names)):
                columns.append(self._fit_column(classes == number, weights, CLASS_C))
        weights, bias = zip(*columns, strict=True)
        return np.array(weights, np.float32).T, np.array(bias, np.float32)

    def held_out_scores(self) -> np.ndarray:
        """Score each sentence by models that were not fitted on it."""
        data = self._data
        counts = data.clause_matrix.sum(axis=1)
        columns = KIND_COLUMNS.stop + len(SCORES)
        scores = np.zeros((len(data.folds), columns), np.float32)
        for fold in range(FOLDS):
            held_out = data.folds == fold
            weights, bias = self.fit(~held_out)
            sums = data.clause_matrix @ weights
            found = sentence_scores(sums, counts, data.clause_starts, bias)
            scores[held_out] = found[held_out]
        return scores

    def _fit_column(
        self, values: np.ndarray, weights: np.ndarray, c: float
    ) -> tuple[np.ndarray, float]:
        scales = self._feature_scales(weights * values, weights * ~values)
        used = weights > 0
        inputs = self._inputs[used]
        inputs.data *= scales[inputs.indices]
        model = LogisticRegression(
            C=c, solver="liblinear", dual=True, tol=0.1, random_state=0
        )
        model.fit(inputs, values[used], sample_weight=weights[used])
        return model.coef_[0] * scales, model.intercept_[0]

    def _feature_scales(self, positive: np.ndarray, negative: np.ndarray) -> np.ndarray:
        in_positive = positive @ self._data.matrix + 1
        in_negative = negative @ self._data.matrix + 1
        ratios = (in_positive / in_positive.sum()) / (in_negative / in_negative.sum())
        return LOPSIDED_SHARE * np.abs(np.log(ratios)) + 1 - LOPSIDED_SHARE
