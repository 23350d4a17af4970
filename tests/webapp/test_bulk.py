import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from rasterio.transform import Affine

from tests.webapp import files, staged
from tests.webapp.calls import error_code


def test_the_list_is_in_natural_order_and_paged_and_filtered(operator, placed):
    for name, status in [("10.jpg", "located"), ("b/1.jpg", "failed"), ("2.jpg", "located")]:
        placed(status, name)
    assert operator.names() == ["2.jpg", "10.jpg", "b/1.jpg"]
    assert operator.names(offset=1, limit=1) == operator.names(name="0.J") == ["10.jpg"]
    assert operator.ask("photos", status="located", limit=1)["total"] == 2
    assert operator.names(within="440,90,460,110") == ["2.jpg", "10.jpg"]


def test_a_mistyped_filter_selects_nothing(operator, placed):
    placed()
    assert "Use status," in operator.send("delete", statu="failed").json()["error"]["message"]
    assert operator.do("delete", ids=[]) == {"deleted": 0}
    assert len(operator.photos()) == 1


def test_a_camera_and_an_area_reach_the_chosen_photos_jobs(operator, worker, placed):
    placed(name="other.jpg")
    device = placed(name="hawk.jpg", content=files.tagged(model="Hawk"))["device"]
    operator.do("cameras", name="spot", height_m=0.6)
    assert operator.do("options", device=device, camera="spot") == {"queued": 1}
    operator.do("options", device=device, area_px=[10, 20, 110, 220])
    job = worker.claim()
    options = job["options"]
    assert (job["photo"]["name"], options["area_px"]) == ("hawk.jpg", [10, 20, 110, 220])
    assert (options["camera"], options["profiles"][0]["height_m"]) == ("spot", 0.6)
    operator.do("options", device=device, area_px=None, camera=None)
    options = worker.claim()["options"]
    assert (options["area_px"], options["camera"]) == (None, None)


@pytest.mark.parametrize(
    "options", [{"camera": "nobody"}, {"area_px": [9, 9, 1, 1]}, {"area_px": [900, 0, 999, 9]}]
)
def test_options_that_no_job_could_use_are_refused(operator, placed, options):
    placed()
    assert error_code(operator.send("options", **options)) == 4005
    assert operator.photos()[0]["status"] == "located"


def test_an_area_follows_the_ground_to_a_new_map(admin, worker, placed):
    placed()
    admin.do("options", area_px=[100, 100, 200, 200])
    admin.add_map(files.geotiff(files.NORTH_UP @ Affine.translation(20, 0) @ Affine.scale(2)))
    assert worker.claim()["options"]["area_px"] == pytest.approx([40, 50, 90, 100], abs=0.01)


def test_cancelling_gives_the_earlier_result_back(operator, worker, placed):
    earlier = placed(name="old.jpg")
    operator.do("locate")
    operator.add_photo(name="new.jpg")
    running = worker.claim()
    assert operator.do("cancel") == {"cancelled": 2}
    assert worker.report(running, "result", staged.result("failed")).status_code == 409
    assert worker.claim() is None
    new, old = operator.photos()
    assert (new["status"], old["result"], old["pose"]) == (
        "cancelled",
        earlier["result"],
        earlier["pose"],
    )
    assert operator.do("locate", status="cancelled") == {"queued": 1}


def test_the_map_gathers_photos_by_cell_and_says_which_are_trusted(operator, placed):
    for status, x in [("located", 10), ("uncertain", 30), ("located", 900), ("located", 70)]:
        alone = placed(status, pose_3dof={"x": x, "y": -5, "theta": 2})
    points = operator.ask("points", box="3,-20,100,100", cell_px=50)["points"]
    assert sorted(points, key=lambda point: point["x"]) == [
        {"x": 20, "y": -5, "count": 2, "trusted": 1},
        {"x": 70, "y": -5, "count": 1, "trusted": 1, "photo": alone["id"], "theta": 2},
    ]


def test_the_number_of_queries_does_not_grow_with_the_photos(reviewer, placed):
    def counts():
        calls = {"": {}, "photos": {}, "marks": {}, "points": {"box": "0,0,600,400", "cell_px": 9}}
        found = []
        for path, query in [*calls.items(), ("queue", None)]:
            with CaptureQueriesContext(connection) as queries:
                reviewer.do(path) if query is None else reviewer.ask(path, **query)
            found.append(len(queries))
        return found

    def grow(count):
        for _ in range(count):
            photo = placed()
            reviewer.do(f"photos/{photo['id']}/marks", u=0.5, v=0.9)

    grow(2)
    few = counts()
    grow(8)
    assert counts() == few
