"""A bundle's model card, in words."""

from itertools import zip_longest

from cellcue.bundle.classifier import Bundle


def card_text(bundle: Bundle) -> str:
    manifest, card = bundle.manifest, bundle.manifest.card
    side = manifest.crop_px
    facts = {
        "Bundle": f"{manifest.name} (format {manifest.format})",
        "SHA-256": bundle.sha256,
        "Input": f"{manifest.channel_count} channel(s), {side} x {side} px, "
        f"around nuclei of {manifest.diameter_px:g} px",
        "Groups": f"{', '.join(bundle.groups)} ({manifest.feature_count} features)",
        "Model": card.model,
        "Cost": card.cost_us and f"about {card.cost_us:g} us a cell for groups and model",
        "Trained on": ", ".join(card.trained_on),
        "Pretrained on": ", ".join(card.pretrained_on) or "nothing",
        "Seed": card.seed,
        "Accuracy": None
        if card.balanced_accuracy is None
        else f"{card.balanced_accuracy:.3f} balanced, by {card.validation}",
    }
    lines = [f"{key:<14}{value}" for key, value in facts.items() if value not in (None, "")]
    width = max(map(len, ("Class", *manifest.classes)))
    lines += ["", f"{'Class':<{width}}  Labels  Recall  Share of a live field"]
    columns = (manifest.classes, manifest.field_shares, card.label_counts, card.recalls)
    for name, share, count, recall in list(zip_longest(*columns))[: len(manifest.classes)]:
        shown = "-" if recall is None else f"{recall:.2f}"
        lines.append(f"{name:<{width}}  {count or '-':>6}  {shown:>6}  {share:.1%}")
    return "\n".join([*lines, "", *card.notes]).rstrip()
