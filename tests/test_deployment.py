"""A trained model in C, in JavaScript and on the demo page, against the command."""

import ctypes
import fcntl
import gzip
import json
import os
import re
import shutil
import subprocess
import sys
import textwrap

import numpy as np
import pytest

import aitken as package
from benchmarks.command import ROOT, TARGET, Aitken
from tests.browser import Browser
from tests.deployed_models import json_lines, make_cases
from tests.tools import require, stop

LIBRARY = ROOT / "crates" / "aitken-c"
BUILD = TARGET / "debug"
NPM = TARGET / "npm"
MAX_MODULE_BYTES = 600_000
MARKUP = "<img src=absent.png onerror=window.ran=1>"


def output(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, encoding="utf-8", **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def cases(binary, tmp_path_factory):
    return make_cases(Aitken(binary, tmp_path_factory.mktemp("models")))


@pytest.fixture(scope="module")
def tarball():
    require("npm")
    NPM.mkdir(exist_ok=True)
    # Each worker of pytest-xdist comes here, and only the first builds.
    with open(NPM / "tests.lock", "a+") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        lock.seek(0)
        run = os.environ.get("PYTEST_XDIST_TESTRUNUID")
        if run is None or lock.read() != run:
            built = subprocess.run([ROOT / "scripts/build-npm"], capture_output=True, text=True)
            if "Rust lacks the target" in built.stderr:
                stop(built.stderr)
            assert built.returncode == 0, built.stderr
            lock.truncate(0)
            lock.write(run or "")
    return NPM / f"aitken-{package.__version__}.tgz"


@pytest.fixture(scope="module")
def node(tarball, tmp_path_factory):
    """Runs a script in a project that has installed the packed file."""
    project = tmp_path_factory.mktemp("project")
    (project / "package.json").write_text("{}")
    output("npm", "install", "--offline", "--no-audit", "--no-fund", tarball, cwd=project)

    def node(script, *args, **options):
        (project / "script.mjs").write_text(textwrap.dedent(script), encoding="utf-8")
        return output(require("node"), project / "script.mjs", *args, **options)

    return node


class CLibrary:
    def __init__(self):
        suffix = "dylib" if sys.platform == "darwin" else "so"
        self.c = ctypes.CDLL(str(BUILD / f"libaitken_c.{suffix}"))
        for name in ["open", "predict", "predict_with_probabilities"]:
            getattr(self.c, f"aitken_{name}").restype = ctypes.c_void_p
        self.c.aitken_error.restype = ctypes.c_char_p

    def lines(self, path, records, function="predict"):
        """The answer for each record, or its error."""
        model, lines = ctypes.c_void_p(self.c.aitken_open(bytes(path))), []
        for record in records:
            answer = getattr(self.c, f"aitken_{function}")(model, json.dumps(record).encode())
            lines.append((ctypes.string_at(answer) if answer else self.c.aitken_error()).decode())
            self.c.aitken_free(ctypes.c_void_p(answer))
        self.c.aitken_close(model)
        return lines


def python_answers(case):
    """What the estimator answers, under the keys of the command's JSON."""
    model = package.load(case.model)
    if isinstance(model, package.CRF):
        if "text" in case.records[0]:
            return [{"spans": own} for own in model.extract([own["text"] for own in case.records])]
        x = [own["tokens"] for own in case.records]
        pairs = zip(model.predict(x), model.predict_marginals(x), strict=True)
        return [{"labels": labels, "probabilities": marginals} for labels, marginals in pairs]
    if case.for_python is None:
        rows = [(model.predict_one(own), model.predict_proba_one(own)) for own in case.records]
        return [
            {"label": str(label), "probabilities": {str(key): own[key] for key in own}}
            for label, own in rows
        ]
    x = case.for_python(case.records)
    if isinstance(model, package.LinearRegressor):
        return [{"label": value} for value in model.predict(x).tolist()]
    answers = []
    for label, probabilities in zip(model.predict(x), model.predict_proba(x), strict=True):
        decided = {"labels": sorted(label)} if np.ndim(label) else {"label": str(label)}
        by_label = dict(zip(map(str, model.classes_), probabilities.tolist(), strict=True))
        answers.append({**decided, "probabilities": by_label})
    return answers


def roughly(value, key=None):
    """An answer whose probabilities may be off by 1e-5, and a regressor's number by that share."""
    if isinstance(value, dict):
        return {key: roughly(own, key) for key, own in value.items()}
    if isinstance(value, list):
        return [roughly(own) for own in value]
    if isinstance(value, float):
        return pytest.approx(value, rel=1e-5) if key == "label" else pytest.approx(value, abs=1e-5)
    return value


ANSWER_ALL = """
    import { readFileSync } from "node:fs";
    import { open } from "aitken";
    const answers = {};
    for (const [name, [path, records]] of Object.entries(JSON.parse(readFileSync(0)))) {
      const model = await open(readFileSync(path));
      answers[name] = records.map((record) => model.predict(record, { probabilities: true }));
    }
    console.log(JSON.stringify(answers));
"""


@pytest.mark.parametrize("way", ["rust", "python", "c", "webassembly"])
def test_every_way_answers_as_the_command_does(way, cases, aitken, tmp_path, request):
    if way == "webassembly":
        table = json.dumps({name: [str(own.model), own.records] for name, own in cases.items()})
        of_node = json.loads(request.getfixturevalue("node")(ANSWER_ALL, input=table))
    for name, case in cases.items():
        command = ["predict", case.model, case.write_for_command(tmp_path), "--json"]
        flags = [] if name == "regression" else ["--probabilities"]
        expected = list(map(json.loads, aitken.run(*command, *flags).splitlines()))
        assert len(expected) == len(case.records), name
        if way == "rust":
            lines = output(BUILD / "examples/json", case.model, input=json_lines(case.records))
            found = list(map(json.loads, lines.splitlines()))
        elif way == "c":
            plain = CLibrary().lines(case.model, case.records)
            assert plain == aitken.run(*command).splitlines(), name
            lines = CLibrary().lines(case.model, case.records, "predict_with_probabilities")
            found = list(map(json.loads, lines))
        elif way == "python":
            found = python_answers(case)
            expected = [{key: line[key] for key in found[0]} for line in expected]
            # Python orders a set of labels otherwise where their probabilities are equal.
            for line in expected if name.endswith("sets") else []:
                line["labels"].sort()
        else:
            found = of_node[name]
        assert found == roughly(expected), name


def test_a_record_that_does_not_fit_is_told_what_the_model_reads(cases):
    for name, record, cause, reads in [
        ("table", {"tokens": ["a"]}, "no key", 'the keys "plan", "months", "spent", "note"'),
        ("table", {"months": "many"}, '"many" in column "months"', '"plan"'),
        ("table", [1, 2], "2 columns", '"plan"'),
        ("libsvm", {"size": 1}, '"size" is not an index', "indices and values"),
        ("libsvm", {"1": 1, "01": 2}, "comes twice", "indices and values"),
        ("array", [1, 2], "2 columns", "an array of 4 numbers"),
        ("array", {"a": 1, "b": 2}, "not an array", "an array of 4 numbers"),
        ("net", [[1, 2], [3, 4]], "2x2x1", "[8, 8, 3]"),
        ("net", [[1, 2], [3]], "differ in length", "[8, 8, 3]"),
        ("texts", {"note": "a"}, "no text", '{"text"'),
        ("spans", {"plan": "a"}, "no text", '{"text"'),
        ("columns", {"text": "a"}, "2 columns for each token", "tokens of 2 columns"),
        ("attributes", {"tokens": ["a"]}, "token 1", "tokens of attributes"),
        ("attributes", {"tokens": [{"a": 1e30}]}, '"a"', "tokens of attributes"),
    ]:
        [error] = CLibrary().lines(cases[name].model, [record])
        found_cause, _, found_reads = error.partition("\nhelp: the model reads ")
        assert cause in found_cause and reads in found_reads, error


def test_records_have_several_spellings_and_leave_nothing_behind(cases, aitken, tmp_path):
    row, image = cases["table"].records[0], cases["net"].records[0]
    reviews = tmp_path / "reviews.csv"
    reviews.write_text("review,label\n" + "a very fine film,good\na very dull film,bad\n" * 30)
    aitken.run("train", "linear", reviews, "--text", "review", "-o", aitken.model, "--quiet")
    respelled = {key.title(): value for key, value in row.items()}
    for model, records in [
        (cases["table"].model, [row, respelled, {**row, "id": 7, "outcome": "left"}, respelled]),
        (cases["net"].model, [image, {"pixels": image}, np.ravel(image).tolist()]),
        (aitken.model, [{"review": "so fine"}, {"text": "so fine"}]),
    ]:
        with_faults = [own for record in records for own in [record, {"x": [[]], "y": 1}]]
        lines = CLibrary().lines(model, with_faults, "predict_with_probabilities")
        assert len(set(lines[::2])) == 1 and lines[0].startswith('{"label"'), lines


def test_the_header_is_current():
    require("cbindgen")
    assert output(ROOT / "scripts/c-header") == (LIBRARY / "include/aitken.h").read_text()


def test_misuse_from_c_gives_errors_and_no_leak(cases, tmp_path):
    program, flags = tmp_path / "misuse", ["-Wall", "-Wextra", "-Werror", "-g", "-pthread"]
    link = [f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-laitken_c"]
    source = [f"-I{LIBRARY / 'include'}", LIBRARY / "tests/misuse.c"]
    output(require("cc"), *flags, *source, *link, "-o", program)
    names = ["nonlinear", "compact", "liblinear", "net", "texts", "segmenter", "crfsuite", "crfpp"]
    pairs = [
        own for name in names for own in [cases[name].model, json.dumps(cases[name].records[0])]
    ]
    checks = ["--quiet", "--error-exitcode=1", "--leak-check=full"]
    output(require("valgrind"), *checks, program, tmp_path / "cut", *pairs)


def test_the_module_is_small(tarball):
    assert len(gzip.compress((NPM / "demo/aitken/aitken.wasm").read_bytes())) <= MAX_MODULE_BYTES


def test_javascript_gets_errors_and_a_trap_stops_only_its_model(node, cases):
    script = """
        import assert from "node:assert/strict";
        import { readFileSync } from "node:fs";
        import { open } from "aitken";
        const bytes = readFileSync(process.argv[2]);
        await assert.rejects(open(bytes.subarray(0, 200)), /the model is damaged/);
        await assert.rejects(open("a path"), TypeError);
        await assert.rejects(open(new Response("", { status: 404 })), /status 404/);
        const model = await open(new Blob([bytes]));
        assert.deepEqual(model.description.shape, [4]);
        const answer = model.predict([1, 0, 0.5, 2]);
        assert.deepEqual(model.predict(new Float32Array([1, 0, 0.5, 2])), answer);
        assert.throws(() => model.predict("[1, 0, 0.5, 2]"), TypeError);
        for (const record of [undefined, [1], [Infinity, 0, 0, 0]])
          assert.throws(() => model.predict(record), /the model reads an array of 4 numbers/);

        // This instance's memory is full, so the allocations for a long record trap.
        const { instantiate } = WebAssembly;
        let memory;
        WebAssembly.instantiate = async (module, imports) => {
          const instance = await instantiate(module, imports);
          if (imports?.host) memory = instance.exports.memory;
          return instance;
        };
        const doomed = await open(bytes);
        const long = JSON.stringify(Array(100_000).fill(0));
        assert.throws(() => doomed.predictJson(" ".repeat(2 * long.length)), /the model reads/);
        memory.grow(65536 - memory.buffer.byteLength / 65536);
        assert.throws(() => doomed.predictJson(long), /run out of memory/);
        assert.throws(() => doomed.predict([1, 0, 0.5, 2]), /has stopped/);
        assert.deepEqual(model.predict([1, 0, 0.5, 2]), answer);
    """
    node(script, cases["array"].model)


class Page:
    """The demo page in a browser."""

    def __init__(self, browser):
        self.browser = browser

    def texts(self, selector):
        found = f"document.querySelectorAll({json.dumps(selector)})"
        return self.browser.evaluate(f"Array.from({found}, (own) => own.textContent)")

    def wait_for(self, file):
        shown = f"document.getElementById('name').textContent === {json.dumps(file.name)}"
        waiting = f"new Promise((done) => setInterval(() => {shown} && done(), 10))"
        self.browser.call("Runtime.evaluate", expression=waiting, awaitPromise=True)

    def choose(self, file):
        field = self.browser.call("Runtime.evaluate", expression="document.getElementById('file')")
        handle = field["result"]["objectId"]
        self.browser.call("DOM.setFileInputFiles", files=[str(file)], objectId=handle)
        self.wait_for(file)

    def drop(self, file):
        data = {"items": [], "files": [str(file)], "dragOperationsMask": 1}
        for step in ["dragEnter", "dragOver", "drop"]:
            self.browser.call("Input.dispatchDragEvent", type=step, x=100, y=150, data=data)
        self.wait_for(file)

    def type(self, *texts):
        for at, text in enumerate(texts):
            self.browser.evaluate(f"document.forms[0].elements[{at}].select()")
            self.browser.call("Input.insertText", text=text)


@pytest.fixture
def demo(tarball):
    """The address at which the last line of `scripts/demo` serves the page."""
    serve = (ROOT / "scripts/demo").read_text().splitlines()[-1]
    command = ["bash", "-c", serve, "demo", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=ROOT, text=True, **pipes) as server:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+/", server.stdout.readline())[0]
        finally:
            server.terminate()


def test_the_demo_shows_classes_and_spans_as_text(demo, cases, aitken, tmp_path):
    data = tmp_path / "markup.csv"
    data.write_text(f"{MARKUP},label\n" + f"<b>a,{MARKUP}\n<i>b,plain\n" * 20)
    aitken.run("train", "linear", data, "--header", "on", "-o", aitken.model, "--quiet")
    browser = Browser(require("chromium", "chromium-browser"), tmp_path / "profile")
    try:
        page = Page(browser)
        browser.open(demo, 360)
        page.choose(data)
        assert "not an aitken model" in page.texts("#error")[0]

        page.drop(cases["table"].model)
        row = cases["table"].records[0]
        assert page.texts("form span") == list(row)
        page.type(*map(str, row.values()))
        [line] = CLibrary().lines(cases["table"].model, [row], "predict_with_probabilities")
        answer = json.loads(line)
        assert page.texts(".label") == [answer["label"]]
        assert f"{answer['probabilities'][answer['label']]:.1%}" in page.texts("#answer td")
        page.type("monthly", MARKUP)
        assert MARKUP in page.texts(".error")[0]

        page.choose(aitken.model)
        page.type("<b>a")
        assert page.texts("form span") == page.texts(".label") == [MARKUP]
        assert browser.evaluate("document.querySelectorAll('img, b, i').length") == 0

        page.drop(cases["spans"].model)
        text = f"😀𝒳 {MARKUP} A table for 3 tomorrow at 13:15, please"
        page.type(text)
        [line] = CLibrary().lines(cases["spans"].model, [{"text": text}])
        assert page.texts("mark") == [span["text"] for span in json.loads(line)["spans"]]
        assert "13:15" in page.texts("mark") and page.texts(".text") == [text]
        assert browser.evaluate("document.querySelectorAll('img').length") == 0
        assert browser.evaluate("document.documentElement.scrollWidth") <= 360

        sent = [own for own in browser.events if own["method"] == "Network.requestWillBeSent"]
        addresses = {event["params"]["request"]["url"] for event in sent}
        assert f"{demo}aitken/aitken.wasm" in addresses
        assert all(address.startswith((demo, "data:")) for address in addresses), addresses
    finally:
        browser.close()


def test_the_guide_runs(tarball, binary, tmp_path):
    """Its blocks run in a copy of the checkout whose release build is the tests' own build."""
    require("cc")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    shutil.copytree(LIBRARY, tmp_path / "crates/aitken-c")
    (tmp_path / "target").mkdir()
    (tmp_path / "target/release").symlink_to(BUILD)
    (tmp_path / "target/npm").symlink_to(NPM)
    (tmp_path / "package.json").write_text("{}")
    path = os.pathsep.join([str(binary.parent), os.environ["PATH"]])
    options = {"cwd": tmp_path, "env": {**os.environ, "PATH": path, "npm_config_offline": "true"}}
    sources = {"c": LIBRARY / "examples/predict.c", "rust": ROOT / "crates/aitken/examples/json.rs"}
    # The fixtures have built what these commands build.
    built = re.compile(r"^(cargo build|scripts/build-npm|scripts/demo).*\n", re.M)
    page = (ROOT / "docs/guide/deployment.md").read_text(encoding="utf-8")
    printed = ""
    for language, code in re.findall(r"^```(\w*)\n(.*?)^```", page, re.M | re.S):
        if language == "sh":
            printed = output("bash", "-euo", "pipefail", "-c", built.sub("", code), **options)
        elif language == "js":
            printed = output("node", "--input-type=module", input=code, **options)
        elif language == "json":
            assert printed.endswith(code)
        else:
            lines = [line.strip() for line in sources[language].read_text().splitlines()]
            assert all(line.strip() in lines for line in code.splitlines()), code
