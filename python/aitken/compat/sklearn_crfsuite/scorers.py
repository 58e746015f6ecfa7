"""Values for the `scoring` argument of scikit-learn's searches and cross-validation."""

from sklearn.metrics import make_scorer

from aitken.compat.sklearn_crfsuite.metrics import flat_accuracy_score, sequence_accuracy_score

flat_accuracy = make_scorer(flat_accuracy_score)
sequence_accuracy = make_scorer(sequence_accuracy_score)
