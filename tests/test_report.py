"""The page of `--report`, as a real browser shows it."""

import csv
import json

import numpy as np
import pytest
from sklearn.metrics import mean_pinball_loss, mean_poisson_deviance, r2_score

from benchmarks.command import ROOT
from tests.browser import Browser
from tests.tools import require

HOSTILE = [
    "<script>window.ran=1</script>",
    "</td><img src=absent.png onerror=window.ran=1>",
    "</text></svg><svg onload=window.ran=1>",
]
PHONE = 360


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    program = require("chromium", "chromium-browser")
    browser = Browser(program, tmp_path_factory.mktemp("profile"))
    # Without the page's own policy to block it, any markup that got through would show.
    browser.call("Page.setBypassCSP", enabled=True)
    yield browser
    browser.close()


@pytest.fixture
def report(aitken, browser, tmp_path):
    """Runs a command with `--report`, and checks the page. Returns its lead and the JSON."""

    def report(*args):
        page = tmp_path / "page.html"
        printed = json.loads(aitken.run(*args, "--report", page, "--json"))
        assert browser.open(page, PHONE) == [page.as_uri()]
        assert browser.evaluate("window.ran") is None
        assert browser.evaluate("document.querySelectorAll('script, img, [onload]').length") == 0
        browser.evaluate("document.querySelectorAll('details').forEach(own => own.open = true)")
        assert browser.evaluate("document.documentElement.scrollWidth") <= PHONE
        sizes = browser.evaluate(
            "[...document.querySelectorAll('svg')].map(svg => svg.getBoundingClientRect())"
            ".map(box => Math.min(box.width, box.height))"
        )
        assert all(size > 150 for size in sizes)
        assert browser.evaluate("document.querySelector('h1 + *').id") == "lead"
        return browser.evaluate("document.querySelector('#lead').innerText"), printed

    return report


def texts(browser, selector):
    found = f"document.querySelectorAll({json.dumps(selector)})"
    return browser.evaluate(f"[...{found}].map(own => own.textContent)")


def table(path, names, columns):
    with path.open("w", newline="") as out:
        csv.writer(out).writerows([names, *zip(*columns, strict=True)])
    return path


def test_a_rare_class_leads_with_average_precision_and_text_stays_text(
    report, browser, aitken, tmp_path
):
    x = np.random.default_rng(0).normal(size=(2, 600))
    labels = np.where(x[0] + x[1] > 2, HOSTILE[0], HOSTILE[1])
    data = table(tmp_path / "<b>.csv", [HOSTILE[2], "label"], [x[0], labels])
    lead, summary = report(
        "train", "linear", data, "-o", aitken.model, "--test-last", 0.5, "--threshold", 0.25
    )
    assert lead.startswith(f"Average precision {summary['test']['average_precision']:.4f}")
    assert f"Baseline: {np.mean(labels[300:] == HOSTILE[0]):.4f}" in lead
    assert "from a probability of 0.25," in texts(browser, "figcaption")[0]
    assert all(own in browser.evaluate("document.body.innerText") for own in HOSTILE)
    sections = ["Precision against recall", "Calibration", "Scores by label", "Confusion"]
    ending = ["Worst mistakes", "What matters most", "Settings", "Optimiser"]
    assert texts(browser, "h2") == ["Data", *sections, *ending]
    assert len(texts(browser, "svg")) >= 2 and "errors" not in summary["test"]


def test_a_tagger_of_spans_leads_with_span_f1(report, aitken):
    train, test = (ROOT / "examples" / f"references.{part}.txt" for part in ["train", "test"])
    lead, _ = report("train", "crf", train, "-o", aitken.model, "--passes", 1)
    assert lead.startswith("No held-out scores")
    lead, scores = report("eval", aitken.model, test)
    assert lead.startswith(f"Span F1 {scores['f1']:.2%}") and "errors" not in scores


def test_a_regressor_that_has_learned_nothing_says_so(report, browser, aitken, tmp_path):
    x, y = np.random.default_rng(0).normal(size=(2, 100))
    data = table(tmp_path / "noise.csv", ["x", "y"], [x, 1e9 + y])
    lead, summary = report("train", "linear", data, "-o", aitken.model, "--folds", 4)
    folds = summary["folds"]
    assert lead.startswith(f"RMSE {folds['rmse']:.4f} ± {folds['std']['rmse']:.4f}")
    assert "no better" in lead and "Residuals" in texts(browser, "h2")
    assert len(texts(browser, "circle")) >= 200


def test_a_hundred_classes_fit_a_phone(report, aitken, tmp_path):
    labels = [f"{'long_' * 12}{number % 100}" for number in range(400)]
    words = [f"w{number % 100 // 2}" for number in range(400)]
    data = table(tmp_path / "many.csv", ["word", "label"], [words, labels])
    lead, summary = report("train", "linear", data, "-o", aitken.model, "--test", data)
    assert lead.startswith(f"Accuracy {summary['test']['accuracy']:.2%}")
    assert "Baseline: 1.00%" in lead and "not held-out" in lead


@pytest.mark.parametrize("quantile", [None, 0.9])
def test_counts_and_quantiles_lead_with_their_own_loss(report, aitken, tmp_path, quantile):
    random = np.random.default_rng(0)
    x = random.normal(size=400).round(3)
    y = random.poisson(np.exp(3 + x))
    data = table(tmp_path / "counts.csv", ["x", "y"], [x, y])
    loss = ["poisson"] if quantile is None else ["quantile", "--quantile", quantile]
    aitken.run("train", "linear", data, "-o", aitken.model, "--loss", *loss)
    predicted = np.array(aitken.run("predict", aitken.model, data).split(), float)
    lead, scores = report("eval", aitken.model, data, "--errors=1")
    if quantile is None:
        name, baseline = "Poisson deviance", mean_poisson_deviance(y, np.full(400, y.mean()))
    else:
        constant = np.full(400, np.quantile(y, quantile, method="inverted_cdf"))
        name, baseline = "Pinball loss", mean_pinball_loss(y, constant, alpha=quantile)
        assert scores["coverage"] == np.mean(y <= predicted) and "90.00% should be" in lead
    assert lead.startswith(name) and "no better" not in lead
    shown = float(lead.split("Baseline: ")[1].split(". ")[0])
    assert shown == pytest.approx(baseline, rel=1e-3)
    assert scores["r2"] == pytest.approx(r2_score(y, predicted), abs=1e-4)
    [worst], errors = scores["errors"], predicted - y
    assert worst["error"] == pytest.approx(errors[np.abs(errors).argmax()], rel=1e-4)


def test_a_model_with_trees_shows_its_curves_and_crosses(report, browser, aitken, tmp_path):
    random = np.random.default_rng(0)
    x, shop = random.normal(size=1000).round(3), random.choice(HOSTILE[:2], 1000)
    y = 3 * np.abs(x) + np.where(shop == HOSTILE[0], 1 + x, -x) + random.normal(size=1000) / 5
    data = table(tmp_path / "bent.csv", [HOSTILE[2], "shop", "y"], [x, shop, y])
    report("train", "linear", data, "-o", aitken.model, "--nonlinear")
    captions = texts(browser, "figcaption")
    assert captions[:2] == [f"The effect of {name}." for name in [HOSTILE[2], "shop"]]
    assert {f"{HOSTILE[2]} × shop", *HOSTILE} <= set(texts(browser, "th"))
    assert not any("e-1" in tick for tick in texts(browser, "svg text"))
