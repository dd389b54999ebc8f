"""Closing the loop on a microscope that pymmcore-plus drives. See docs/micro-manager.md."""

from cellcue.errors import import_extra

import_extra("pymmcore_plus", "micromanager")

from cellcue.client.micromanager.experiment import Experiment  # noqa: E402
from cellcue.client.micromanager.responses import Follow, FollowUp  # noqa: E402
from cellcue.client.micromanager.storage import take_calibration_frames  # noqa: E402

__all__ = ["Experiment", "Follow", "FollowUp", "take_calibration_frames"]
