"""Photos and manifests go into the stream, and come back as results like any others."""

import asyncio
import sqlite3
from dataclasses import replace
from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import APIRouter, Form, Query, Request, Response, UploadFile
from pydantic import BaseModel, Field

from millsight.dashboard.history.uploads import SentPhoto, UploadOutcome, outcome_of
from millsight.dashboard.uploads import PhotoDetails, frames_of_photos
from millsight.dashboard.web.access import Caller, needs
from millsight.dashboard.web.site import ThisSite
from millsight.events.deliveries import SENT_BY
from millsight.events.frame_headers import picture_limit_bytes
from millsight.events.manifests import Manifest
from millsight.manifests.parsing import parse_manifests
from millsight.streams.messages import Message
from millsight.streams.publisher import publish_all
from millsight.vision.pictures import decode_picture, encode_jpeg

router = APIRouter()


class PhotoUpload(PhotoDetails):
    photo: list[UploadFile] = Field(min_length=1)


class SentManifests(BaseModel):
    load_ids: list[str]
    problems: list[str]
    """Rows that could not be read. The others were sent."""
    notes: list[str]
    """Columns, totals and sheets that were passed over."""


@router.get("/upload", include_in_schema=False)
@needs("scaler")
def upload_page(request: Request, site: ThisSite) -> Response:
    return site.page(request, "upload.html", lambda db: {})


@router.get("/upload/sent", include_in_schema=False)
def upload_sent_page(
    request: Request, site: ThisSite, sent: Annotated[SentPhoto, Query()]
) -> Response:
    def gather(db: sqlite3.Connection) -> dict[str, Any]:
        return {"load_id": sent.load_id, "outcome": outcome_of(db, sent, list(site.stage.uploads))}

    return site.page(request, "upload_sent.html", gather, "loads", "logs", ticking=True)


@router.post("/api/photos", status_code=202)
@needs("scaler")
async def upload_photo(
    site: ThisSite, upload: Annotated[PhotoUpload, Form(media_type="multipart/form-data")]
) -> SentPhoto:
    """Measure a stack, from one photo or from several that overlap."""
    limit_bytes = picture_limit_bytes(site.settings.streams.max_message_mb)
    async with site.sending_photos:
        photos, now = [await photo.read() for photo in upload.photo], datetime.now(UTC)
        frames = await asyncio.to_thread(frames_of_photos, photos, upload, limit_bytes, now)
        for frame in frames:
            await site.publish(frame)
    return SentPhoto.model_validate(frames[-1].headers)


@router.post("/api/photos/preview", response_class=Response)
@needs("scaler")
async def preview_photo(site: ThisSite, photo: UploadFile) -> Response:
    """A photo as an upright JPEG of the same size, for a browser that cannot show its format."""
    async with site.sending_photos:
        picture = await asyncio.to_thread(decode_picture, await photo.read())
        return Response(await asyncio.to_thread(encode_jpeg, picture), media_type="image/jpeg")


@router.get("/api/photos")
def get_upload(site: ThisSite, sent: Annotated[SentPhoto, Query()]) -> UploadOutcome:
    """What has become of an upload, by the two fields that it was answered with."""
    with site.history.reading() as db:
        return outcome_of(db, sent, list(site.stage.uploads))


@router.post("/api/manifests", status_code=202)
@needs("scaler")
async def upload_manifests(site: ThisSite, caller: Caller, file: UploadFile) -> SentManifests:
    """Send manifests as CSV, JSON or a workbook. A later one corrects the earlier."""
    name = file.filename or "the manifest"
    parsed = await asyncio.to_thread(parse_manifests, await file.read(), name)
    await publish_all(site.publish, (sent_by_hand(each, caller.name) for each in parsed.manifests))
    load_ids = [manifest.load_id for manifest in parsed.manifests]
    return SentManifests(load_ids=load_ids, problems=parsed.problems, notes=parsed.notes)


def sent_by_hand(manifest: Manifest, by: str) -> Message:
    message = Message.of(manifest)
    return replace(message, headers={**message.headers, SENT_BY: by})
