"""What a segmenter's network says about each cell of 4 x 4 working pixels.

A cell holds four squares of 2 x 2 pixels. Pixels and squares come in reading order.
"""

CELL_PX = 4
SQUARE_PX = 2

COVER = 0  # For each pixel: the logit of lying in a nucleus.
TO_CENTRE_X, TO_CENTRE_Y = 16, 20  # For each square: the way to its nucleus's centre, in squares.
HEAT = 24  # For each square: the logit of being at that centre.
RIGHT_SIZE = 28  # The logit of lying in a nucleus, in an image that is at the working scale.
LOG_ZOOM = 29  # The log of the typical diameter over the working one. It only guides training.
COUNT = 30
