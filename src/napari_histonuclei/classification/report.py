"""A training's report: as lines for the terminal, as JSON, and as a page."""

import base64
import io
import json
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from typing import Any

from napari_histonuclei.classification.model import Description
from napari_histonuclei.files.atomic import write_text

type Report = dict[str, Any]
SHOWN_WEIGHTS = 12


def report_lines(report: Report) -> list[str]:
    if report["confusion"] is None:
        return [report["split"], "The model works, but its probabilities are not calibrated."]
    low, high = report["balanced_accuracy_interval"]
    per_class = ", ".join(f"{name} {value:.2f}" for name, value in report["f1"].items())
    lines = [
        f"Held out: {report['split']}.",
        f"Balanced accuracy {report['balanced_accuracy']:.3f} "
        f"(95% interval {low:.2f} to {high:.2f}).",
        f"Accuracy {report['accuracy']:.3f}; "
        f"always guessing the largest class gives {report['largest_class_accuracy']:.3f}.",
        f"{'Dice' if 'dice' in report else 'F1'}: {per_class}; mean {report['macro_f1']:.3f}. "
        f"AUC {report['auc']:.3f}.",
    ]
    if report.get("ssim") is not None:
        lines.append(f"UIQI {report['uiqi']:.3f}, SSIM {report['ssim']:.3f}.")
    return lines


def model_summary(about: Description) -> str:
    text = f"A model of {about.kind} ({about.recipe}, {about.classifier}): {', '.join(about.classes)}. "
    if about.score is None:
        return text + "It has not been scored. Train and score gives figures from held-out data."
    return (
        text
        + f"Balanced accuracy {about.score['balanced_accuracy']:.3f}, held out: {about.score['split']}."
    )


def report_html(report: Report) -> str:
    """Narrow enough for a dock. The link of a misclassified case is `#` and its place in the list."""
    parts = ["<p>" + "<br>".join(map(escape, report_lines(report))) + "</p>"]
    if report["confusion"] is not None:
        rows = (
            [name, *counts]
            for name, counts in zip(report["classes"], report["confusion"], strict=True)
        )
        parts += [
            _table("Confusion", ["true ↓ predicted →", *report["classes"]], rows),
            _roc_picture(report),
        ]
    if comparison := report.get("comparison"):
        titles = ["classifier", "accuracy", "balanced", "Dice"]
        parts.append(
            _table(
                "Comparison on the same folds", titles, (list(row.values()) for row in comparison)
            )
        )
    if search := report.get("search"):
        parts.append(f"<h4>Genetic search</h4><p>{escape(search_text(search))}</p>")
    if weights := report.get("feature_weights"):
        heaviest = list(weights.items())[:SHOWN_WEIGHTS]
        parts.append(_table("Feature weights", ["feature", "share"], heaviest))
    if cases := report.get("misclassified"):
        parts.append("<h4>Misclassified, the most confident first</h4>")
        for number, case in enumerate(cases):
            name = Path(case["image"]).name + (
                f", nucleus {case['label']}" if "label" in case else ""
            )
            verdict = f"{case['class']} taken for {case['predicted']} ({case['probability']:.0%})"
            parts.append(
                f'<a href="#{number}" style="color:#2196f3">{escape(name)}</a>: {escape(verdict)}<br>'
            )
    return "\n".join(parts)


def renamed_report(report: Report, old: str, new: str) -> Report:
    """The same figures, with another name for one class."""

    def name(class_name: str) -> str:
        return new if class_name == old else class_name

    changes: Report = {"classes": [*map(name, report["classes"])]}
    for part in report.keys() & {"f1", "dice", "roc"}:
        changes[part] = {name(key): value for key, value in report[part].items()}
    if cases := report.get("misclassified"):
        changes["misclassified"] = [
            case | {side: name(case[side]) for side in ("class", "predicted")} for case in cases
        ]
    return report | changes


def search_text(search: Report) -> str:
    text = f"Held-out fitness {search['fitness'][-1][0]:.3f} in generation {len(search['fitness']) - 1}. "
    if variance := search.get("explained_variance"):
        text += f"{len(variance)} components explain {sum(variance):.1%} of the variance. "
    return text + f"{len(search['features'])} features: {', '.join(search['features'])}."


def report_files(path: Path) -> tuple[Path, Path]:
    """The JSON, and a page of the same name beside it. `path` names either."""
    is_page = path.suffix.lower() == ".html"
    return (path.with_suffix(".json"), path) if is_page else (path, path.with_suffix(".html"))


def save_report(path: Path, report: Report) -> None:
    figures_path, page_path = report_files(path)
    write_text(figures_path, json.dumps(report, indent=2) + "\n")
    page = report_html(report)
    for number, case in enumerate(report.get("misclassified", ())):
        page = page.replace(
            f'href="#{number}"', f'href="{escape(Path(case["image"]).resolve().as_uri())}"'
        )
    head = '<!doctype html><meta charset="utf-8"><title>Training report</title>'
    head += '<body style="font-family:sans-serif">'
    write_text(page_path, head + page)


def _table(title: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    def cell(value: Any) -> str:
        text = (
            escape(value)
            if isinstance(value, str)
            else f"{value:.3f}"
            if isinstance(value, float)
            else f"{value:,}"
        )
        return f"<td align={'left' if isinstance(value, str) else 'right'}>{text}</td>"

    top = "".join(
        f"<th align={'right' if n else 'left'}>{escape(name)}</th>" for n, name in enumerate(header)
    )
    body = "".join(f"<tr>{''.join(map(cell, row))}</tr>" for row in rows)
    return f"<h4>{title}</h4><table cellpadding=2><tr>{top}</tr>{body}</table>"


def _roc_picture(report: Report) -> str:
    from matplotlib.figure import Figure

    figure = Figure((3.2, 2.8), dpi=100, layout="constrained")
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], ":", color="grey")
    curves = list(report["roc"].items())
    curves = curves[1:] if len(curves) == 2 else curves  # two classes' curves mirror each other
    lines = [
        axes.plot(curve["false_positive_rate"], curve["true_positive_rate"])[0]
        for _, curve in curves
    ]
    titles = [f"{name} (AUC {curve['auc']:.2f})".replace("$", r"\$") for name, curve in curves]
    axes.legend(lines, titles, fontsize=8, loc="lower right")
    axes.set(xlabel="False positive rate", ylabel="True positive rate")
    figure.savefig(buffer := io.BytesIO(), format="png")
    return f'<h4>ROC</h4><img src="data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}">'
