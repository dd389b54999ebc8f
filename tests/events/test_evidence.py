import tifffile

from cellcue.sim.disturbances import with_debris
from tests.scenes import play


def test_debris_that_floats_off_a_nucleus_is_no_sister(data):
    paths = sorted((data / "movies/hela/02").glob("*.tif"))
    planes = [with_debris(tifffile.imread(paths[k])[:500, :700], 25 * k) for k in range(11, 20)]
    results = play(planes, diameter=25)
    for result, place_px in ((results[4], 354 + 468j), (results[8], 452 + 227j)):
        near = [e for e in result.events if abs(complex(e.x_px, e.y_px) - place_px) < 25]
        assert all(event.confidence < 0.3 for event in near)
