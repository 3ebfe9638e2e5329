from millsight.events.manifests import Manifest

EARLIER = Manifest(load_id="L1", species="oak", supplier="Skog AB", log_count=30)


def test_a_correction_changes_only_what_it_gives():
    later = Manifest(load_id="L1", species="ash", unreadable=["log_count", "volume_m3"])
    assert EARLIER.corrected_by(later) == Manifest(
        load_id="L1", species="ash", supplier="Skog AB", log_count=30, unreadable=later.unreadable
    )
    assert EARLIER.corrected_by(later).corrected_by(EARLIER).unreadable == ["volume_m3"]


def test_a_correction_that_lost_a_row_replaces_no_sum():
    later = Manifest(load_id="L1", species="ash", log_count=9, plate="AB 1", incomplete=True)
    assert EARLIER.corrected_by(later) == Manifest(
        load_id="L1", plate="AB 1", unreadable=["species", "log_count"], **EARLIER.given
    )


def test_a_manifest_keeps_the_id_that_the_first_release_gave_it():
    assert EARLIER.id == "c1496557e1635e12aaa43e68"
