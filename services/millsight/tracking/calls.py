"""The weighbridge's calls, which name a camera's frames from when it opens a load until it closes.

A call comes on the frames topic, so a replay meets it between the same two frames. It comes on
every partition, and is kept apart from the camera's state, which it may precede and outlive.
"""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import TypeVar

from millsight.tracking.frames import ArrivedFrame, EncodedFrame, Frame
from millsight.tracking.saved import Saved, Store

FrameT = TypeVar("FrameT", EncodedFrame, ArrivedFrame, Frame)


class Call(Saved):
    load_id: str
    opened_at: datetime
    has_frames: bool = False


@dataclass(frozen=True)
class Calls:
    state: Store

    def get(self, camera_id: str) -> Call | None:
        return self.state.get(_key(camera_id), Call)

    def open(self, camera_id: str, load_id: str, opened_at: datetime) -> None:
        """Nothing else happens until the next frame, which shows whether the truck is there."""
        call = self.get(camera_id)
        if call is None or call.load_id != load_id:
            self.state.put(_key(camera_id), Call(load_id=load_id, opened_at=opened_at))

    def close(self, camera_id: str, load_id: str | None) -> Call | None:
        """The call that ended, if the one that is open is that load's, or no load is named."""
        call = self.get(camera_id)
        if call is None or load_id not in (None, call.load_id):
            return None
        self.state.delete(_key(camera_id))
        return call

    def labelled(self, frame: FrameT) -> FrameT:
        """A frame that names its own load keeps it."""
        call = self.get(frame.camera_id)
        if call is None or frame.headers.load_id:
            return frame
        return replace(frame, headers=frame.headers.model_copy(update={"load_id": call.load_id}))

    def starting_with(self, frame: Frame) -> Call | None:
        """The call whose first frame this is."""
        call = self.get(frame.camera_id)
        if call is None or call.has_frames or call.load_id != frame.headers.load_id:
            return None
        call.has_frames = True
        self.state.put(_key(frame.camera_id), call)
        return call


def _key(camera_id: str) -> str:
    return f"call/{camera_id}"
