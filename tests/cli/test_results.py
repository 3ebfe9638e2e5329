from tests.dashboard import mill

from millsight.cli.results import Results
from millsight.cli.wording import describe
from millsight.streams.messages import Message


def test_a_load_is_printed_with_its_interval_and_its_notes():
    load = mill.load_of(mill.logs("T-1", 10)).model_dump(mode="json")
    doubts = {"volume_interval_m3": [2.5, 3], "notes": ["logs may count twice"]}
    assert describe(load | doubts).splitlines() == [
        "truck load T-1: 10 logs, 2.83 m3 (95%: 2.50 to 3.00), 10 spruce",
        "  note: logs may count twice",
    ]


def test_each_revision_is_printed_once_and_its_load_counted_once(capsys):
    results = Results("text")
    load = mill.load_of(mill.logs("T-1", 2))
    for revision in (2, 2, 3):
        results.take(Message.of(load.model_copy(update={"revision": revision})))
    results.sum_up()
    *loads, total = capsys.readouterr().out.splitlines()
    assert (len(loads), total) == (2, "0 frames, 0 logs, 1 load, 0 alerts")
