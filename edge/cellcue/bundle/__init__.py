"""A bundle: one `.cue` file that holds everything needed to classify a nucleus."""

from cellcue.bundle.classifier import Bundle
from cellcue.bundle.loading import DEFAULT_BUNDLE, load_bundle

__all__ = ["DEFAULT_BUNDLE", "Bundle", "load_bundle"]
