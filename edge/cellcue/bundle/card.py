"""A bundle's model card, in words."""

from itertools import zip_longest

from cellcue.bundle.classifier import Classifier
from cellcue.bundle.loading import Bundle
from cellcue.bundle.part import Card


def card_text(bundle: Bundle) -> str:
    """One section for the bundle, and one for each part that it runs."""
    own = bundle.own
    summary = {
        "Bundle": f"{bundle.name} (format {bundle.manifest.format})",
        "SHA-256": bundle.sha256,
        "Channels": bundle.channel_count,
        "Events": ", ".join(bundle.events),
        "Nuclei": None if bundle.needs_nuclei else "not needed",
    }
    sections = [_table(summary)]
    if bundle.needs_nuclei:
        sections.append(_classifier_section(bundle.classifier, own.classifier is not None))
        card = bundle.segmenter.entry.card
        sections.append(_section("Segmenter", own.segmenter is not None, card))
    for detector in bundle.detectors:
        entry = detector.entry
        sections.append(
            _section("Detector", detector in own.detectors, entry.card, Event=entry.event)
        )
    return "\n\n".join("\n".join(lines) for lines in sections)


def _classifier_section(classifier: Classifier, own: bool) -> list[str]:
    entry, card = classifier.entry, classifier.entry.card
    side, groups = entry.crop_px, ", ".join(group.name for group in entry.groups)
    lines = _section(
        "Classifier",
        own,
        card,
        Input=f"{entry.channel_count} channel(s), {side} x {side} px, "
        f"around nuclei of {entry.diameter_px:g} px",
        Groups=f"{groups} ({entry.feature_count} features)",
        Cost=card.cost_us and f"about {card.cost_us:g} us a cell for groups and model",
        Cascade=entry.cascade
        and f"the groups and model see about {entry.cascade.doubtful_share:.0%} of a field, "
        f"with {entry.cascade.rare_kept:.1%} of its rare cells",
    )
    width = max(map(len, ("Class", *entry.classes)))
    lines += ["", f"{'Class':<{width}}  Labels  Recall  Share of a live field  Role"]
    columns = (entry.classes, entry.field_shares, card.label_counts, card.recalls)
    for name, share, count, recall in list(zip_longest(*columns))[: len(entry.classes)]:
        shown = "-" if recall is None else f"{recall:.2f}"
        role = classifier.roles.by_class.get(name, "-")
        lines.append(f"{name:<{width}}  {count or '-':>6}  {shown:>6}  {share:>21.1%}  {role}")
    return lines


def _section(kind: str, own: bool, card: Card, **first: object) -> list[str]:
    scores = [f"{name} {value:.3g}" for name, value in card.figures.items()]
    if card.balanced_accuracy is not None:
        scores.insert(0, f"{card.balanced_accuracy:.3f} balanced")
    facts = {
        kind: "its own" if own else "the shipped one",
        **first,
        "Model": card.model,
        "Trained on": ", ".join(card.trained_on),
        "Pretrained on": ", ".join(card.pretrained_on) or "nothing",
        "Seed": card.seed,
        "Accuracy": ", ".join([*scores, f"by {card.validation}"]) if scores else None,
    }
    return [*_table(facts), *card.notes]


def _table(facts: dict[str, object]) -> list[str]:
    return [f"{key:<14}{value}" for key, value in facts.items() if value not in (None, "")]
