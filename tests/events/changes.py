"""Events as a faulty producer might send them: a real one, with one value changed or left out."""

import json
from functools import cache, reduce
from operator import getitem

from hypothesis import strategies as st
from tests.dashboard import mill

from millsight.events.frames import CameraStatus
from millsight.streams.messages import Message

_TIMES = ["0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59-12:00", "2026-06-15T12:00:00"]
_EXTREMES = [None, "", " ", 0, -1, 2**63, 1e-320, 1e308, -1e308, float("nan"), [], {}, *_TIMES]
_LEFT_OUT = object()
_VALUES = st.sampled_from([*_EXTREMES, _LEFT_OUT]) | st.floats() | st.text(max_size=5)


@cache
def real_messages():
    """One of each type, all about the same load."""
    at_gate, on_belt = mill.logs("T-1", 2), mill.logs("T-1", 1, kind="conveyor")
    status = CameraStatus(id="1", camera_id="belt", kind="truck", at=mill.NOON, state="streaming")
    events = [
        *(*at_gate, mill.load_of(at_gate), *on_belt, mill.load_of(on_belt)),
        *(mill.decision(on_belt[0]), mill.manifest("T-1", log_count=2, volume_m3=1)),
        *(mill.verdict("T-1"), mill.alert("T-1", at_gate), mill.frame("belt", "p"), status),
    ]
    return [*map(Message.of, events), mill.face_end(at_gate)]


@cache
def real_revisions():
    loads = [mill.load_of(mill.logs("T-1", 2, kind=kind)) for kind in ("truck", "conveyor")]
    return [sent for sent in mill.Volume().with_revisions(loads) if sent.topic == "deliveries"]


@st.composite
def changed_messages(draw, real=real_messages):
    message = draw(st.sampled_from(real()))
    event = json.loads(message.value)
    *parents, last = draw(st.sampled_from(list(_paths(event))))
    holder, value = reduce(getitem, parents, event), draw(_VALUES)
    if value is _LEFT_OUT:
        del holder[last]
    else:
        holder[last] = value
    return Message(message.topic, message.key, json.dumps(event).encode(), message.headers)


def _paths(part):
    if isinstance(part, dict | list):
        for key in part if isinstance(part, dict) else range(len(part)):
            yield (key,)
            yield from ((key, *rest) for rest in _paths(part[key]))
