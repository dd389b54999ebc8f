"""A bundle: one `.cue` file with a classifier, a segmenter and event detectors, or some of them."""

from cellcue.bundle.loading import DEFAULT_BUNDLE, Bundle, load_bundle
from cellcue.bundle.part import Part
from cellcue.bundle.writing import build_bundle

__all__ = ["DEFAULT_BUNDLE", "Bundle", "Part", "build_bundle", "load_bundle"]
