"""Stored pictures: whole, and small enough to go inside a page."""

import asyncio
import base64
from functools import lru_cache

import cv2
import numpy as np
from fastapi import APIRouter
from fastapi.responses import Response

from millsight.dashboard.history.database import History
from millsight.dashboard.history.pictures import stored_picture
from millsight.dashboard.web.site import ThisSite, found
from millsight.errors import InputError
from millsight.vision.pictures import decode_picture, encode_jpeg

router = APIRouter()

THUMBNAIL_PX = 64


@router.get("/api/pictures/{picture_id:path}", response_class=Response)
async def get_picture(site: ThisSite, picture_id: str) -> Response:
    """A crop, a face or a recent preview, as JPEG."""

    def stored() -> bytes | None:
        with site.history.reading() as db:
            return stored_picture(db, picture_id)

    # Every viewer asks for every preview, so those are answered without waking a thread.
    jpeg = site.stage.cameras.picture(picture_id) or await asyncio.to_thread(stored)
    headers = {"cache-control": "private, max-age=600"}
    return Response(found(jpeg, "picture"), headers=headers, media_type="image/jpeg")


@lru_cache(maxsize=64)
def thumbnail(history: History, picture_id: str) -> str | None:
    """A stored crop as a `data:` address, or None if it is gone or is no picture."""
    with history.reading() as db:
        jpeg = stored_picture(db, picture_id)
    try:
        crop = decode_picture(jpeg or b"")
    except InputError:
        return None
    small = np.asarray(
        cv2.resize(crop, (THUMBNAIL_PX, THUMBNAIL_PX), interpolation=cv2.INTER_AREA), np.uint8
    )
    return f"data:image/jpeg;base64,{base64.b64encode(encode_jpeg(small, 75)).decode()}"
