"""The procedures of the two papers that cellcue builds on."""
