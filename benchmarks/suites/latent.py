"""Each non-Gaussian likelihood against exact MCMC over the latent values and the parameters.

Needs the test extra: this is a long run of the oracle in tests/statistical/latent_oracle.py.
"""

from argparse import ArgumentParser, Namespace

from benchmarks.harness.report import Report


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--steps", type=int, default=10_000, help="per exact chain")
    parser.add_argument("--cases", nargs="+", help="by default, all")


def run_suite(args: Namespace, report: Report) -> None:
    from tests.statistical.latent_oracle import CASES, LONG_CASES, compute_errors

    cases = CASES | LONG_CASES
    for name in args.cases or cases:
        report.record_row(case=name, **compute_errors(cases[name](4000, "auto"), args.steps))
    report.add_table("gpwidget against the exact posterior", report.rows.set_index("case").T)
