"""Survey two positions every minute, and take a z-stack of each cell that starts anaphase."""

from pymmcore_plus import CMMCorePlus
from useq import MDASequence

from cellcue.client import Client
from cellcue.client.micromanager import Experiment

core = CMMCorePlus.instance()
core.loadSystemConfiguration("microscope.cfg")
survey = MDASequence(
    stage_positions=[(0, 0), (250, 0)], channels=["H2B"], time_plan={"interval": 60, "loops": 30}
)
follow_up = MDASequence(channels=["H2B"], z_plan={"range": 10, "step": 2})
with Client() as client:
    Experiment(core, client, survey, follow_up, folder="images").run()
