from django.contrib.auth.views import LogoutView
from django.urls import include, path

from webapp.accounts import views as account_pages
from webapp.jobs import api as jobs
from webapp.maps import api as maps
from webapp.photos import api as photos
from webapp.projects import api as projects
from webapp.projects import views as pages

project_pages = [
    path("", pages.workspace, name="project"),
    path("settings", pages.project_settings, name="project-settings"),
    path("delete", pages.delete_project, name="project-delete"),
    path("map/remove", pages.remove_map, name="map-remove"),
    path("cameras", pages.save_camera, name="camera-save"),
    path("cameras/remove", pages.remove_camera, name="camera-remove"),
    path("members", pages.add_member, name="member-add"),
    path("members/<int:user_id>/remove", pages.remove_member, name="member-remove"),
]
project_api = [
    path("locate", photos.locate_many, name="api-locate"),
    path("map", maps.overhead_map, name="api-map"),
    path("map/file", maps.map_file, name="api-map-file"),
    path("map/tiles/<slug:sha256>/<int:level>/<int:column>/<int:row>", maps.tile, name="api-tile"),
    path("map-uploads", maps.begin_upload, name="api-map-uploads"),
    path("map-uploads/<int:upload_id>", maps.upload, name="api-map-upload"),
    path("map-uploads/<int:upload_id>/finish", maps.finish_upload, name="api-map-finish"),
    path("photos", photos.photos, name="api-photos"),
    path("photos/<int:photo_id>", photos.photo, name="api-photo"),
    path("photos/<int:photo_id>/locate", photos.locate_one, name="api-photo-locate"),
    path("photos/<int:photo_id>/original", photos.original, name="api-photo-original"),
    path("photos/<int:photo_id>/expected/<int:rank>", photos.expected, name="api-photo-expected"),
    path("photos/<int:photo_id>/<slug:sha256>/<slug:size>", photos.copy, name="api-photo-copy"),
]
worker_api = [
    path("claim", jobs.claim, name="worker-claim"),
    path("jobs/<int:job_id>/photo", jobs.photo, name="worker-photo"),
    path("jobs/<int:job_id>/map", jobs.overhead_map, name="worker-map"),
    path("jobs/<int:job_id>/heartbeat", jobs.heartbeat, name="worker-heartbeat"),
    path("jobs/<int:job_id>/result", jobs.result, name="worker-result"),
    path("jobs/<int:job_id>/release", jobs.release, name="worker-release"),
]
urlpatterns = [
    path("", pages.project_list, name="projects"),
    path("sign-in", account_pages.SignIn.as_view(), name="sign-in"),
    path("sign-out", LogoutView.as_view(), name="sign-out"),
    path("password", account_pages.ChangePassword.as_view(), name="password"),
    path("setup/<slug:token>", account_pages.setup, name="setup"),
    path("projects/<int:project_id>/", include(project_pages)),
    path("api/v1/projects", projects.projects, name="api-projects"),
    path("api/v1/projects/<int:project_id>", projects.project, name="api-project"),
    path("api/v1/projects/<int:project_id>/", include(project_api)),
    path("api/v1/worker/", include(worker_api)),
]
