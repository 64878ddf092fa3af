"""The one catalogue of sentences for findings: on cases, fits, rules and their life in use."""

from collections.abc import Iterable

from bayesroc.errors import ReliabilityWarning, emit
from bayesroc.findings import Finding

# Importing these fills the table.
from bayesroc.text.findings import on_cases, on_fits, on_production, on_rules  # noqa: F401
from bayesroc.text.findings.catalogue import SENTENCES


def sentence(finding: Finding) -> str:
    if finding.cause == "stored":
        text = str(finding.facts["message"])
    else:
        text = SENTENCES[finding.code, finding.cause](**finding.facts)
    if finding.action is not None:
        text = f"At the threshold where {finding.action!r} begins: {text}"
    return ": ".join([*finding.names, text])


def as_warnings(findings: Iterable[Finding]) -> tuple[ReliabilityWarning, ...]:
    return tuple(ReliabilityWarning(sentence(finding), finding.code) for finding in findings)


def warn(findings: Iterable[Finding]) -> None:
    emit(as_warnings(findings))
