"""The trainer that a `CRF` uses unless it is given another."""

from typing import Any

from aitken.compat.pycrfsuite import Trainer

# The figures of an iteration that are shown, where it has them.
SHOWN = {
    "time": "time={:<5.2f}",
    "loss": "loss={:<8.2f}",
    "active_features": "active={:<5}",
    "avg_precision": "precision={:.3f} ",
    "avg_recall": "recall={:.3f} ",
    "avg_f1": "F1={:.3f} ",
    "item_accuracy_float": "Acc(item/seq)={:.3f}",
    "instance_accuracy_float": "{:.3f} ",
    "feature_norm": "feature_norm={:.2f}",
}


class LinePerIterationTrainer(Trainer):
    """Prints one line for each iteration, and at the end any scores on held-out data."""

    def on_iteration(self, log: str, info: dict[str, Any]) -> None:
        figures = (form.format(info[key]) for key, form in SHOWN.items() if key in info)
        print(f"Iter {info['num']:<3}", *figures)

    def on_optimization_end(self, log: str) -> None:
        last = self.logparser.last_iteration if self.logparser else None
        if last and last["scores"]:
            width = max(map(len, ["Label", *last["scores"]]))
            print(f"{'Label':{width}}  Precision  Recall     F1  Support")
            for label, score in last["scores"].items():
                shares = f"{score.precision:9.3f}  {score.recall:6.3f}  {score.f1:5.3f}"
                print(f"{label:{width}}  {shares}  {score.ref:7}")
        super().on_optimization_end(log)
