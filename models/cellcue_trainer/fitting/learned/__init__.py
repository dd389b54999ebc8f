"""Learned groups: small convolutional networks, their training and their export."""
