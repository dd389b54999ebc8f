"""Damaged bundles. `python -m tests.bundle.fuzzing COUNT` is the long run."""

import json
import random
import sys
from collections import Counter

import numpy as np

from cellcue.bundle import Part, archive, build_bundle
from cellcue.bundle.classifier import Classifier
from cellcue.bundle.classifier_entry import ClassifierEntry
from cellcue.bundle.detector_entry import DetectorEntry
from cellcue.bundle.loading import bundle_bytes, parse_bundle
from cellcue.bundle.taught_view import ChannelScale, TaughtView
from cellcue.errors import CellcueError
from cellcue.features import TABLE
from cellcue_trainer.fitting.onnx_graph import GraphWriter

GROUP = TABLE["Cell Brightness"]
ODD_VALUES = (None, True, -1, 0, 2, 10**30, 1e-320, float("nan"), "", "\x1b[2J", "x" * 3000, [], {})


def small_bundle():
    """A bundle of a few kilobytes, with a table group, a learned one and a detector."""
    weights = np.random.default_rng(0).normal(size=(GROUP.size + 2, 3))
    learned = GraphWriter((1, 32, 32))
    filtered = learned.add("Conv", learned.input, weights[:2].reshape(2, 1, 1, 3))
    pooled = learned.add("Flatten", learned.add("GlobalMaxPool", filtered))
    classifier = GraphWriter([len(weights)])
    scores = classifier.add("MatMul", classifier.input, weights)
    entry = ClassifierEntry(
        classes=("a", "b", "c"),
        channel_count=1,
        crop_px=16,
        diameter_px=6,
        groups=[
            {"name": GROUP.name, "version": GROUP.version, "size": GROUP.size},
            {"name": "Learned", "version": 1, "size": 2},
        ],
        learned_groups=[{"name": "Learned", "size": 2}],
        field_shares=(0.8, 0.1, 0.1),
    )
    parts = Classifier(entry, classifier.finish(scores, 3), [learned.finish(pooled, 2)])
    return build_bundle("small", parts, detectors=[small_detector("blink")])


def small_graph(gain=1.0):
    graph = GraphWriter((1, 32, 32))
    pooled = graph.add("Flatten", graph.add("GlobalMaxPool", graph.input))
    return graph.finish(graph.add("Mul", pooled, np.array(gain)), 1)


def small_detector(event, channel_count=1):
    scales = [ChannelScale(lowest=0, highest=1)] * channel_count
    view = TaughtView(diameter_px=12, interval_s=60, channels=scales)
    entry = DetectorEntry(event=event, needs_nuclei=False, channel_count=channel_count, view=view)
    return Part(entry, small_graph())


def with_manifest(bundle, change):
    """The bundle's bytes after `change` has edited its manifest."""
    values = json.loads(bundle.members[archive.MANIFEST])
    change(values)
    return archive.pack(bundle.members | {archive.MANIFEST: json.dumps(values).encode()})


def damaged(bundle, seed):
    """Damage to the file itself, to one member inside a sound zip, or to a manifest's value."""
    dice = random.Random(seed)
    kind = dice.randrange(3)
    if kind == 0:
        return _scrambled(bundle_bytes(bundle), dice)
    if kind == 1:
        name = dice.choice(sorted(bundle.members))
        return archive.pack(bundle.members | {name: _scrambled(bundle.members[name], dice)})

    def change(node):
        key = dice.choice(list(node) if isinstance(node, dict) else range(len(node)))
        if isinstance(node[key], dict | list) and node[key] and dice.random() < 0.7:
            change(node[key])
        elif dice.random() < 0.2:
            del node[key]
        else:
            node[key] = dice.choice(ODD_VALUES)

    return with_manifest(bundle, change)


def _scrambled(content, dice):
    data = bytearray(content)
    for _ in range(dice.randint(1, 3)):
        at = dice.randrange(len(data) + 1)
        data[at : at + dice.choice([0, 1, 1, 1, 4, 10**6])] = dice.randbytes(
            dice.choice([0, 1, 1, 4])
        )
    return bytes(data)


def outcome(packed):
    """A damaged bundle is either refused in words, or works."""
    try:
        bundle = parse_bundle(packed, "damaged.cue")
    except CellcueError as error:
        assert str(error).startswith("damaged.cue")
        return "refused"
    pixels = np.random.default_rng(0).random(
        (3, bundle.classifier.channel_count, *[bundle.crop_px] * 2)
    )
    assert np.allclose(bundle.classify(pixels).sum(axis=1), 1)
    return "works"


if __name__ == "__main__":
    sound = small_bundle()
    print(Counter(outcome(damaged(sound, seed)) for seed in range(int(sys.argv[1]))))
