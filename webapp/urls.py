from django.contrib.auth.views import LogoutView
from django.urls import URLPattern, URLResolver, include, path, re_path
from rest_framework.parsers import MultiPartParser

from webapp.accounts import api as accounts
from webapp.accounts import views as account_pages
from webapp.audit import api as audit
from webapp.calls import api as calls
from webapp.datasets import api as datasets
from webapp.error_replies import no_such_call
from webapp.maps import api as maps
from webapp.maps import placing_api as placing
from webapp.photos import api as photos
from webapp.photos import batches_api as batches
from webapp.photos import places_api as places
from webapp.photos import positions_api as positions
from webapp.projects import api as projects
from webapp.projects import members_api as members
from webapp.projects import views as pages
from webapp.registry import api as registry
from webapp.registry.views import models_page
from webapp.reviews import api as reviews
from webapp.reviews import evidence_api as evidence
from webapp.reviews import marks_api as marks
from webapp.routing import Endpoint, JsonBody, route
from webapp.schema import views as schema
from webapp.uploads import api as uploads
from webapp.webhooks import api as webhooks
from webapp.workers import api as workers
from webapp.workers import protocol
from webapp.workers.tiles import tile
from webapp.workers.views import server_page


def api(pattern: str, name: str, *endpoints: Endpoint, files: bool = False) -> URLPattern:
    parsers = [JsonBody, MultiPartParser] if files else [JsonBody]
    return path(pattern, route(*endpoints, parser_classes=parsers), name=f"api-{name}")


project_pages = [
    path("", pages.workspace, name="project"),
    path("review", pages.review, name="project-review"),
    path("data", pages.data, name="project-data"),
    path("batches/<int:batch_id>", pages.receipt, name="project-receipt"),
    path("maps/<int:map_id>", pages.placing, name="project-placing"),
    path("models", models_page, name="project-models"),
    path("dashboard", pages.dashboard, name="project-dashboard"),
    path("people", pages.people, name="project-people"),
    path("audit", pages.audit_log, name="project-audit"),
    path("settings", pages.project_settings, name="project-settings"),
]
photo_api = [
    api("locate", "photo-locate", photos.locate_one),
    api("original", "photo-original", photos.original),
    api("scan", "photo-scan", photos.scan_file, photos.delete_scan),
    api("decisions", "photo-decide", reviews.decide),
    api("undo", "photo-undo", reviews.undo),
    api("snap", "photo-snap", evidence.snap),
    api("marks", "photo-marks", marks.add_mark),
    api("evidence/<slug:kind>", "photo-evidence", evidence.show),
    api("<slug:sha256>/<slug:size>", "photo-copy", photos.copy),
]
map_api = [
    api("use", "map-use", maps.use_map),
    api("placing", "map-placing", placing.place_map),
    api("file", "map-file", maps.map_file),
    api("system", "map-system", maps.system),
    api("tiles/<int:level>/<int:column>/<int:row>", "tile", maps.tile),
    api("layers/<slug:layer>", "map-layer", maps.credit_layer, maps.remove_layer),
    api("layers/<slug:layer>/file", "layer-file", maps.layer_file),
    api(
        "layers/<slug:layer>/tiles/<int:level>/<int:column>/<int:row>",
        "layer-tile",
        maps.layer_tile,
    ),
]
model_api = [
    api("file", "model-file", registry.download_model),
    api("compare", "model-compare", registry.compare_model),
    api("promote", "model-promote", registry.promote_model),
    api("rollback", "model-rollback", registry.roll_back_model),
    api("cancel", "model-cancel", registry.cancel_model_task),
]
project_api: list[URLPattern | URLResolver] = [
    api("basemap", "basemap", projects.set_basemap),
    api("cameras", "cameras", projects.save_camera),
    api("cameras/remove", "camera-remove", projects.remove_camera),
    api("devices", "devices", projects.list_devices),
    api("webhooks", "webhooks", webhooks.list_webhooks, webhooks.add_webhook),
    api("webhooks/<int:webhook_id>", "webhook", webhooks.remove_webhook),
    api("webhooks/<int:webhook_id>/ping", "webhook-ping", webhooks.ping_webhook),
    api("webhooks/<int:webhook_id>/retry", "webhook-retry", webhooks.retry_deliveries),
    api("webhooks/<int:webhook_id>/deliveries", "deliveries", webhooks.list_deliveries),
    api("members", "members", members.list_members, members.set_member),
    api("members/<int:user_id>", "member", members.remove_member),
    api("invitations", "invitations", members.list_invitations, members.invite),
    api("invitations/<int:invitation_id>", "invitation", members.revoke_invitation),
    api("audit", "audit", audit.search),
    api("dashboard", "dashboard", reviews.show_dashboard),
    api("uploads", "uploads", uploads.begin),
    api("uploads/<int:upload_id>", "upload", uploads.put_chunk, uploads.discard),
    api("uploads/<int:upload_id>/unpack", "upload-unpack", batches.unpack),
    api("maps", "maps", maps.list_maps, maps.import_map, files=True),
    api("maps/<int:map_id>", "map-version", maps.show_map, maps.date_map, maps.delete_map),
    path("maps/<int:map_id>/", include(map_api)),
    api("assets", "assets", maps.list_assets, maps.add_assets, files=True),
    api("assets/<int:layer_id>", "asset-layer", maps.delete_assets),
    api("batches", "batches", batches.list_batches, batches.open_batch),
    api(
        "batches/<int:batch_id>",
        "batch",
        batches.show_batch,
        batches.rename_batch,
        batches.delete_batch,
    ),
    api("batches/<int:batch_id>/offers", "offers", batches.offer_files),
    api("photos", "photos", photos.list_photos, batches.add_photo, files=True),
    api("photos/<int:photo_id>", "photo", photos.show_photo, photos.delete_photo),
    path("photos/<int:photo_id>/", include(photo_api)),
    api("locate", "locate", photos.locate_many),
    api("cancel", "cancel", photos.cancel),
    api("options", "options", photos.set_options),
    api("delete", "delete", photos.delete_many),
    api("priors", "priors", positions.set_priors, files=True),
    api("known-poses", "known-poses", positions.accept_known, files=True),
    api("assign", "assign", reviews.assign),
    api("points", "points", places.points),
    api("spot", "spot", places.spot),
    api("export", "export", datasets.export),
    api("queue", "queue", reviews.take_next),
    api("holds", "holds", reviews.change_holds),
    api("samples", "samples", reviews.draw_sample),
    api("samples/<int:sample_id>", "sample", reviews.show_sample),
    api("samples/<int:sample_id>/accept", "sample-accept", reviews.accept_sample),
    api("samples/<int:sample_id>/undo", "sample-undo", reviews.undo_sample),
    api("marks", "marks", marks.list_marks),
    api("marks/<int:mark_id>", "mark", marks.remove_mark),
    api("training-sets", "training-sets", datasets.list_training_sets, datasets.freeze),
    api(
        "training-sets/<int:set_id>",
        "training-set",
        datasets.download_training_set,
        datasets.delete_training_set,
    ),
    api("models", "models", registry.list_models, registry.train_model),
    api("models/<int:model_id>", "model", registry.show_model, registry.delete_model),
    path("models/<int:model_id>/", include(model_api)),
    api("flagged", "flagged", registry.list_flagged),
]
server_api = [
    api("workers", "workers", workers.list_workers),
    api("worker-tokens", "worker-tokens", workers.list_worker_tokens, workers.create_worker_token),
    api("worker-tokens/<int:token_id>", "worker-token", workers.revoke_worker_token),
    api("webhook-origins", "origins", webhooks.list_origins, webhooks.allow_origin),
    api("webhook-origins/<int:origin_id>", "origin", webhooks.forbid_origin),
]
attempt_api = [
    path("photo", protocol.photo, name="worker-photo"),
    path("scan", protocol.scan, name="worker-scan"),
    path("reference", protocol.reference, name="worker-reference"),
    path("map", protocol.overhead_map, name="worker-map"),
    path("road-map", protocol.road_map, name="worker-road-map"),
    path("tile", tile, name="worker-tile"),
    path("heartbeat", protocol.heartbeat, name="worker-heartbeat"),
    path("result", protocol.result, name="worker-result"),
    path("release", protocol.release, name="worker-release"),
]
worker_api: list[URLPattern | URLResolver] = [
    path("hello", protocol.hello, name="worker-hello"),
    path("claim", protocol.claim, name="worker-claim"),
    path("model", protocol.model, name="worker-model"),
    path("model/<slug:sha256>", protocol.model_file, name="worker-model-file"),
    path("<slug:table>/<int:pk>/", include(attempt_api)),
]
version_1: list[URLPattern | URLResolver] = [
    api("localize", "localize", calls.localize),
    api("localize/<uuid:key>", "call", calls.show_call),
    path("worker/", include(worker_api)),
    api("account", "account", accounts.show_account, accounts.change_email),
    api("account/password", "password", accounts.change_password),
    api("account/join", "join", members.accept_invitation),
    api("tokens", "tokens", accounts.list_tokens, accounts.create_token),
    api("tokens/<int:token_id>", "token", accounts.revoke_token),
    api("deletions", "deletions", datasets.list_deletions),
    api("deletions/<int:deletion_id>", "deletion", datasets.erase),
    api("deletions/<int:deletion_id>/restore", "deletion-restore", datasets.restore),
    api("projects", "projects", projects.list_projects, projects.create_project),
    api(
        "projects/<int:project_id>",
        "project",
        projects.show_project,
        projects.change_project,
        projects.delete_project,
    ),
    path("projects/<int:project_id>/", include(project_api)),
    path("server/", include(server_api)),
    path("openapi.json", schema.document, name="schema"),
    path("docs", schema.docs, name="docs"),
]
urlpatterns = [
    path("api/v1/", include(version_1)),
    path("", pages.project_list, name="projects"),
    path("sign-in", account_pages.SignIn.as_view(), name="sign-in"),
    path("sign-out", LogoutView.as_view(), name="sign-out"),
    path("account", account_pages.account, name="account"),
    path("server", server_page, name="server"),
    path("password", account_pages.ChangePassword.as_view(), name="password"),
    path("forgot", account_pages.forgot, name="forgot"),
    path("reset/<slug:uidb64>/<slug:token>", account_pages.Reset.as_view(), name="reset"),
    path("setup/<slug:token>", account_pages.setup, name="setup"),
    path("join/<slug:token>", pages.join, name="join"),
    path("projects/<int:project_id>/", include(project_pages)),
    re_path("^api/", no_such_call, name="no-such-call"),
]
