"""The report as one HTML file that needs no other."""

from importlib.util import find_spec
from pathlib import Path

from rbfgen.emit.environment import environment
from rbfgen.files import check_replaceable
from rbfgen.report.measure import Report
from rbfgen.report.tables import center_table, cost_table, describe_model, printable, remarks

_MARK = '<meta name="generator" content="rbfgen">'
_MAX_CELLS = 20_000  # of the centres' table, beyond which a browser crawls
NO_PLOTS = "The page has no plots: they need matplotlib, which rbfgen's `plot` extra installs."


def can_plot() -> bool:
    return find_spec("matplotlib") is not None


def check_page_destination(path: Path) -> None:
    check_replaceable(path, "a report", lambda content: _MARK.encode() in content[:500])


def render_page(report: Report, title: str) -> str:
    network, notes, plots = report.network, remarks(report), []
    if can_plot():
        from rbfgen.report.plots import draw_plots

        plots = draw_plots(report)
    else:
        notes.append(NO_PLOTS)
    centers = center_table(network)
    if len(centers.rows) > (most := max(10, _MAX_CELLS // len(centers.header))):
        del centers.rows[most : network.n_centers]
        centers.notes.append(f"The first {most:,} centres are shown; --centers prints them all.")
    template = environment().overlay(autoescape=True).get_template("report/page.html.j2")
    return template.render(
        mark=_MARK,
        title=printable(title),
        summary=describe_model(network),
        network=network,
        printable=printable,
        costs=cost_table(report),
        remarks=notes,
        plots=plots,
        has_truth=report.sample.truth is not None,
        centers=centers,
    )
