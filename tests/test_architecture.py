"""The shape that docs/architecture.md describes."""

import ast
import graphlib
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import bayesroc as br
from bayesroc.models.registry import FITS
from bayesroc.text.findings.catalogue import SENTENCES

ROOT = Path(br.__file__).parent
SOURCES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(
        ".__init__"
    ): ast.parse(path.read_text("utf-8"))
    for path in ROOT.rglob("*.py")
}
LAYERS = [
    "data",
    "policy",
    "files",
    "models",
    "utility",
    "limits",
    "solvers",
    "text",
    "posterior",
    "fitting",
    "decision",
    "studies",
    "sensitivity",
    "production",
    "plots",
    "reporting",
    "exploring",
    "estimator",
    "cli",
    "__main__",
]
NUMERICS = ["data", "models", "utility", "limits", "solvers"]
MODEL_MODULES = [["beta_binomial"], ["smooth"], ["hierarchical"], ["risk_curve"], ["auto"]]
SOLVERS = {"TriageProblem", "GroupProblem", "PerCaseProblem"}
SOLVERS |= {"TriageSolution", "GroupSolution", "PerCaseSolution"}
SEARCHES = {"startswith", "endswith", "partition", "rpartition", "split", "find", "replace"}
# Two words, or a capitalised one: what our own sentences and labels have, and names and flags lack.
PROSE = re.compile(r"[A-Za-z]{2} [A-Za-z]|\b[A-Z][A-Za-z]{2}")


def layer(module):
    return (module + ".").split(".")[1]


def imports(tree):
    """Every import of the package's own modules, inside functions too."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("bayesroc"):
            for alias in node.names:
                whole = f"{node.module}.{alias.name}"
                yield (whole, "") if whole in SOURCES else (node.module, alias.name)


def test_imports_run_one_way():
    graph = {name: {source for source, _ in imports(tree)} for name, tree in SOURCES.items()}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) >= len(SOURCES)
    rank = {name: index for index, name in enumerate(LAYERS)}
    upward = [
        (name, source)
        for name, sources in graph.items()
        for source in sources
        if rank.get(layer(source), -1) > rank.get(layer(name), -1)
    ]
    assert not upward


def test_private_names_stay_in_their_package():
    def private(name):
        return name.startswith("_") and not name.startswith("__")

    own = {layer(name): {"_replace", "_asdict", "_fields"} for name in SOURCES}  # of named tuples
    for name, tree in SOURCES.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.FunctionDef):
                own[layer(name)].add(node.name)
            elif isinstance(getattr(node, "ctx", None), ast.Store):
                own[layer(name)].add(getattr(node, "attr", getattr(node, "id", "")))
    for name, tree in SOURCES.items():
        used = {node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
        used |= {imported for _, imported in imports(tree)}
        assert not set(filter(private, used)) - own[layer(name)], name


@pytest.mark.parametrize(
    "package",
    ["limits", "solvers", "text", "decision", "sensitivity", "plots", "reporting", "exploring"],
)
def test_no_upper_layer_asks_which_model_it_has(package):
    for name, tree in SOURCES.items():
        if layer(name) == package:
            assert not [s for s, _ in imports(tree) if s.split(".")[2:3] in MODEL_MODULES], name
            for node in ast.walk(tree):
                if isinstance(node, ast.Compare | ast.Dict | ast.Match):
                    texts = {getattr(part, "value", None) for part in ast.walk(node)}
                    assert not texts & FITS.keys(), name


def modules_in(*layers):
    return {name: tree for name, tree in SOURCES.items() if layer(name) in layers}


def test_every_package_has_a_layer():
    packages = {path.parent.name for path in ROOT.glob("*/__init__.py")}
    assert packages - {"datasets"} == set(LAYERS) - {"__main__"}


@pytest.mark.parametrize("package", NUMERICS)
def test_numerics_import_no_wording(package):
    for name, tree in modules_in(package).items():
        for source, imported in imports(tree):
            assert layer(source) != "text", name
            assert imported not in ("ReliabilityWarning", "emit"), name
        assert not [call for call in calls(tree) if ast.unparse(call.func) == "Finding.stored"]


def calls(tree):
    return [node for node in ast.walk(tree) if isinstance(node, ast.Call)]


def test_each_finding_has_a_sentence_that_takes_its_facts():
    made = set()
    for tree in SOURCES.values():
        for call in calls(tree):
            if ast.unparse(call.func) == "Finding":
                code, cause = [*(getattr(given, "value", None) for given in call.args), ""][:2]
                causes = [key[1] for key in SENTENCES if key[0] == code and cause in (None, key[1])]
                assert causes, ast.unparse(call)
                facts = {keyword.arg for keyword in call.keywords}
                for each in causes:
                    wanted = inspect.signature(SENTENCES[code, each]).parameters
                    if facts == wanted.keys() or None in facts:
                        made.add((code, each))
    assert made == SENTENCES.keys()


def holds_prose(node):
    texts = [part.value for part in ast.walk(node) if isinstance(part, ast.Constant)]
    return any(isinstance(text, str) and PROSE.search(text) for text in texts)


def is_printed(node):
    return isinstance(node, ast.Call) and ast.unparse(node.func) in ("str", "repr")


def is_regex(function):
    return (
        ast.unparse(function) in ("re.search", "re.match") or getattr(function, "attr", "") == "sub"
    )


def parses(tree):
    """The places that search in a printout, a message or a label."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and is_regex(node.func):
            yield ast.unparse(node)
        elif isinstance(node, ast.Call) and getattr(node.func, "attr", "") in SEARCHES:
            if is_printed(node.func.value) or any(map(holds_prose, node.args[:1])):
                yield ast.unparse(node)
        elif isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.In | ast.NotIn):
            is_phrase = isinstance(node.left, ast.Constant) and holds_prose(node.left)
            if is_printed(node.comparators[0]) or is_phrase:
                yield ast.unparse(node)


@pytest.mark.parametrize(
    "code",
    [
        "re.sub(pattern, flag, message)",
        "str(result).partition(mark)",
        "row.label.startswith(('TPR', 'FPR'))",
        "'no counts' in message",
        "word in str(error)",
    ],
)
def test_parsing_is_recognised(code):
    assert list(parses(ast.parse(code)))


def test_nothing_parses_a_sentence():
    """The layers under these read users' own text: files, labels and the names of metrics."""
    above = LAYERS[LAYERS.index("limits") :]
    assert not [place for tree in modules_in("models", *above).values() for place in parses(tree)]


def test_audits_sweeps_and_the_page_know_no_kind_of_rule():
    generic = modules_in("sensitivity", "reporting")
    for name in ("decision.auditing", "solvers.judgement", "solvers.standing", "text.audits"):
        generic[name] = SOURCES[f"bayesroc.{name}"]
    # The page on one threshold shows what its groups, or costs by case, would gain over it.
    del generic["bayesroc.reporting.threshold_sections"]
    for name, tree in generic.items():
        assert not {imported for _, imported in imports(tree)} & SOLVERS, name


def test_help_loads_no_numerical_library():
    code = "import sys, bayesroc.cli; print({'numpy', 'pandas', 'scipy'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
