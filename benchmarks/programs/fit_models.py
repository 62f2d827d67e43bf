"""scikit-learn: fits five kinds of model to so many generated samples."""

import sys

from sklearn.cluster import KMeans
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

features, labels = make_classification(
    int(sys.argv[1]), 200, n_informative=40, n_classes=8, random_state=0
)
reduced = PCA(40, svd_solver="full").fit_transform(features)
print(KMeans(32, n_init=2, random_state=0).fit(reduced).inertia_)
print(LogisticRegression().fit(features, labels).score(features, labels))
boosted = HistGradientBoostingClassifier(max_iter=20, random_state=0)
print(boosted.fit(reduced, labels).score(reduced, labels))
network = MLPClassifier((256, 128), max_iter=10, random_state=0)
print(network.fit(features, labels).score(features, labels))
