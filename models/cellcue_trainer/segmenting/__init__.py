"""Training the segmenter: the shipped one from public data, or a lab's own from a few masks."""
