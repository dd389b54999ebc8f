from cellcue.demo.daemon_process import DaemonProcess
from cellcue_trainer.labelling.export import labelled_cells
from cellcue_trainer.labelling.modes import Mode
from cellcue_trainer.labelling.opening import open_pool
from cellcue_trainer.labelling.session import Session
from tests.service.support import fired, movie, play


def test_last_nights_triggers_and_frames_can_be_labelled(tmp_path):
    state, labels = tmp_path / "state", tmp_path / "night.labels"
    daemon = DaemonProcess("--record", "--diameter", 22, state_dir=state)
    with daemon, daemon.client() as client:
        triggers = fired(play(client, movie("A1")))
    with open_pool(labels, [state]) as (project, pool):
        journal, run = pool.sources
        assert len(journal.names) >= len(triggers) > 0
        assert len(run.names) == 10
        session, mistake = Session(project, pool), project.add_class("not dividing")
        captions = []
        for source in range(2):
            place = pool.place(next(image.start for image in pool.images if image.source == source))
            captions.append(session.revisit("tab", Mode(), place)["caption"])
            session.answer("tab", Mode(), place, "picked", mistake)
    assert ["rule anaphase_onset" in caption for caption in captions] == [True, False]
    assert [image.shape for image in labelled_cells(labels).images] == [(1, 64, 64)] * 2
