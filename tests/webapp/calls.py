"""The API calls that many tests make."""

from asgiref.sync import async_to_sync
from django.core.files.uploadedfile import SimpleUploadedFile
from rest_framework.test import APIClient

from tests.webapp import files
from webapp.jobs.workers import issue_token


def error_code(response):
    error = response.json()["error"]
    assert error["message"]
    assert error["hint"]
    return error["code"]


@async_to_sync
async def streamed(response):
    return b"".join([block async for block in response.streaming_content])


class Member(APIClient):
    def __init__(self, user, project, **options):
        super().__init__(**options)
        self.force_login(user)
        self.user = user
        self.api = f"/api/v1/projects/{project.pk}"
        self.pages = f"/projects/{project.pk}"

    def add_photo(self, content=None, name="a.jpg"):
        file = SimpleUploadedFile("photo", files.photo() if content is None else content)
        return self.post(f"{self.api}/photos", {"file": file, "name": name})

    def photos(self):
        return self.get(f"{self.api}/photos").json()["photos"]

    def begin_map(self, size, name="map.tif"):
        return self.post(f"{self.api}/map-uploads", {"name": name, "size": size}, "json")

    def put_chunk(self, url, offset, chunk):
        return self.put(f"{url}?offset={offset}", chunk, content_type="application/octet-stream")

    def send_map(self, content, name="map.tif"):
        url = self.begin_map(len(content), name).json()["url"]
        assert self.put_chunk(url, 0, content).status_code == 200
        return url

    def finish_map(self, url, sidecars=None, metres_per_pixel=""):
        sent = [SimpleUploadedFile(name, content) for name, content in (sidecars or {}).items()]
        return self.post(f"{url}/finish", {"sidecars": sent, "metres_per_pixel": metres_per_pixel})

    def add_map(self, content=None, name="map.tif", **options):
        content = files.geotiff() if content is None else content
        return self.finish_map(self.send_map(content, name), **options)


class WorkerClient(APIClient):
    def __init__(self, name):
        super().__init__()
        self.credentials(HTTP_AUTHORIZATION=f"Bearer {issue_token(name)[1]}")

    def claim(self):
        response = self.post("/api/v1/worker/claim")
        return None if response.status_code == 204 else response.json()

    def report(self, job, kind, body):
        headers = {"Crossfix-Attempt": job["attempt_token"]}
        return self.post(job["report"][kind], body, "json", headers=headers)

    def fetch(self, job, kind):
        return self.get(job[kind]["url"], headers={"Crossfix-Attempt": job["attempt_token"]})
