from datetime import UTC, datetime

import pytest
from tests.species.woods import crops

from millsight.config.settings import Settings
from millsight.errors import InputError
from millsight.events.base import Topic
from millsight.events.frames import Ellipse
from millsight.events.logs import End, FaceEnd, Log
from millsight.species.stage import SpeciesStage
from millsight.streams.messages import Message, Received
from millsight.streams.state import State
from millsight.telemetry import health
from millsight.vision.crops import encode_crop

NOW = datetime(2026, 3, 2, tzinfo=UTC)
PLACE = {"camera_id": "belt-7", "kind": "conveyor", "load_id": "L1", "face_id": "f"}
OAK = encode_crop(crops(1, 1, ["emberoak"], 95)["emberoak"][0])
SMALL = encode_crop(crops(1, 1, ["emberoak"], 40)["emberoak"][0])


def end(*views):
    ellipse = Ellipse(x=1, y=1, major=95, minor=95, angle_deg=0)
    return End(
        **PLACE,
        id="e1",
        number=1,
        seen_at=NOW,
        read_at=NOW,
        frame_id="1",
        frame_count=5,
        score=0.9,
        ellipse=ellipse,
        diameter_px=95,
        volume_m3=0.2,
        under_bark=True,
        crops=list(views),
    )


def send(stage, event, headers=None):
    value = Message.of(event).value
    message = Received(
        Topic.ENDS, "L1", value, headers or {}, True, partition=0, offset=0, written_at=NOW
    )
    return list(stage.apply(stage.prepare(message), State()))


@pytest.fixture
def stage(model_file):
    yield SpeciesStage(Settings(species_model=model_file))
    health.clear("species for camera belt-7")


def test_an_end_becomes_an_urgent_log_behind_its_evidence(stage, model):
    picture, message = send(stage, end(OAK, OAK))
    log = message.parse(Log)
    assert (log.id, log.species, log.volume_m3) == ("e1", "emberoak", 0.2)
    assert log.species_model == model.profile.version
    assert log.species_confidence == log.species_candidates[0].probability
    assert (message.topic, message.key, message.urgent) == (Topic.LOGS, "L1", True)
    assert (picture.topic, picture.key, picture.value) == (Topic.PICTURES, log.picture_id, OAK)
    assert picture.headers == {"camera_id": "belt-7", "role": "crop"}


def test_with_no_model_species_is_null_and_crops_can_be_saved(tmp_path):
    stage = SpeciesStage(Settings(), save_crops=tmp_path / "oak")
    for _ in range(2):
        log = send(stage, end(OAK, SMALL))[-1].parse(Log)
    assert (log.species, log.species_model, log.volume_m3) == (None, None, 0.2)
    assert [file.read_bytes() for file in sorted((tmp_path / "oak/L1").iterdir())] == [OAK, SMALL]


def test_a_log_goes_on_when_its_crops_cannot_be_saved(tmp_path):
    (tmp_path / "oak").write_text("a file where the folder should be")
    stage = SpeciesStage(Settings(), save_crops=tmp_path / "oak")
    assert send(stage, end(OAK))[-1].parse(Log).id == "e1"
    assert "not being saved" in health.problems()["saving crops"]
    (tmp_path / "oak").unlink()
    send(stage, end(OAK))
    assert "saving crops" not in health.problems()
    assert len(list(tmp_path.glob("oak/L1/*"))) == 1


@pytest.mark.parametrize("views", [(), (OAK[:500],)])
def test_a_log_with_no_readable_crop_is_still_counted(stage, views):
    log = send(stage, end(*views))[-1].parse(Log)
    assert log.species is None
    assert log.species_reason.startswith("no picture")


@pytest.mark.parametrize("headers", [{}, {"type": "face_end"}])
def test_the_end_of_a_face_is_passed_on(stage, headers):
    face_end = FaceEnd(
        **PLACE,
        id="f",
        started_at=NOW,
        ended_at=NOW,
        log_count=1,
        ends_load=True,
        closed_by="quiet",
    )
    [message] = send(stage, face_end, headers)
    assert (message.topic, message.urgent, message.parse(FaceEnd)) == (Topic.LOGS, True, face_end)


def test_another_event_is_a_dead_letter(stage):
    with pytest.raises(InputError, match="not a valid End"):
        send(stage, send(stage, end(OAK))[-1].parse(Log))


def test_health_says_when_a_cameras_ends_are_outside_the_models_sizes(stage):
    def problem_after(*views):
        for view in views:
            send(stage, end(view))
        return health.warnings().get("species for camera belt-7")

    assert problem_after(OAK, SMALL, OAK) is None
    assert "too small: 40 px" in problem_after(SMALL, SMALL)
    assert problem_after(*[OAK] * 7) is None
