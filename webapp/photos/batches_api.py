from pathlib import Path
from typing import Any

from django.db import transaction
from django.shortcuts import get_object_or_404
from django.utils import timezone
from rest_framework import serializers
from rest_framework.response import Response

from webapp import locks
from webapp.datasets import trash
from webapp.limits import NAME_CHARS
from webapp.paging import Paged, page_of
from webapp.photos import receipts
from webapp.photos.describing import photos_json
from webapp.photos.models import Batch, Outcome
from webapp.projects.models import Can
from webapp.routing import Call, created, endpoint
from webapp.shapes import Id, Shape
from webapp.uploads import services as uploads
from webapp.uploads.api import upload_for


class Named(Shape):
    name = serializers.CharField(max_length=NAME_CHARS)


class Offer(Named):
    size = Id()
    sha256 = serializers.RegexField(r"\A[0-9a-f]{64}\Z", required=False)


class Offers(Shape):
    files = serializers.ListField(child=Offer(), max_length=500)


class NewPhoto(Shape):
    # The reader has a better message for an empty file.
    file = serializers.FileField(allow_empty_file=True)
    # Django strips the folders from an upload's own name.
    name = serializers.CharField(max_length=NAME_CHARS, required=False)
    batch = Id(required=False)


class Unpack(Shape):
    batch = Id()
    start = Id(default=0)


@endpoint("GET", Can.VIEW, Paged)
def list_batches(call: Call) -> dict[str, Any]:
    batches = call.project.batches.order_by("-id")
    return {"batches": receipts.summaries(page_of(batches, call.data)), "total": batches.count()}


@endpoint("POST", Can.OPERATE, Named)
def open_batch(call: Call) -> Response:
    return created(receipts.summaries([_batch_named(call, call.data["name"])])[0])


@endpoint("GET", Can.VIEW)
def show_batch(call: Call, batch_id: int) -> dict[str, Any]:
    batch = _batch_for(call, batch_id)
    lines = receipts.exceptions(batch).values("name", "outcome", "reason")
    return receipts.summaries([batch])[0] | {"exceptions": list(lines)}


@endpoint("PATCH", Can.OPERATE, Named)
def rename_batch(call: Call, batch_id: int) -> None:
    batch = _batch_for(call, batch_id)
    call.record("renamed a batch", f"{batch} to {call.data['name']}")
    batch.name = call.data["name"]
    batch.save(update_fields=["name"])


@endpoint("DELETE", Can.MANAGE)
def delete_batch(call: Call, batch_id: int) -> None:
    trash.delete_batch(_batch_for(call, batch_id), call.user)


@endpoint("POST", Can.OPERATE, Offers)
def offer_files(call: Call, batch_id: int) -> dict[str, Any]:
    batch, files = _batch_for(call, batch_id), call.data["files"]
    if count := sum("sha256" not in file for file in files):
        call.record("offered files", f"{count} to the batch {batch}")
    return {"files": [receipts.offer(batch, **file) for file in files]}


@endpoint("POST", Can.OPERATE, NewPhoto, slow=True)
def add_photo(call: Call) -> Response:
    file = call.data["file"]
    if "batch" in call.data:
        batch = _batch_for(call, call.data["batch"])
    else:
        batch = _batch_named(call, f"Uploads by {call.user}, {timezone.now().date()}")
    source, name = Path(file.temporary_file_path()), call.data.get("name", file.name)
    photo, line = receipts.receive(batch, source, name)
    duplicate = line["outcome"] == Outcome.DUPLICATE
    reply = photos_json([photo])[0] | {"duplicate": duplicate, "receipt": line}
    return Response(reply, 200 if duplicate else 201)


@endpoint("POST", Can.OPERATE, Unpack, slow=True)
def unpack(call: Call, upload_id: int) -> dict[str, Any]:
    upload, start = upload_for(call, upload_id), call.data["start"]
    batch = _batch_for(call, call.data["batch"])
    lines, total = receipts.unpack(batch, uploads.whole(upload), start)
    if start == 0:
        call.record("offered files", f"{total} from {upload} to the batch {batch}")
    return {"files": lines, "next": start + len(lines), "total": total}


@transaction.atomic
def _batch_named(call: Call, name: str) -> Batch:
    """The same name again is the same batch, which is how a drop resumes and a batch grows."""
    locks.project(call.project.pk)
    batch = call.project.batches.filter(name=name).first()
    if batch is None:
        batch = call.project.batches.create(name=name)
        call.record("started a batch", name)
    return batch


def _batch_for(call: Call, batch_id: int) -> Batch:
    return get_object_or_404(call.project.batches, pk=batch_id)
