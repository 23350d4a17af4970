"""Every job ends with exactly one result, whatever dies. CHAOS_JOBS=500 is the full run."""

import json
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import redis

from tests.faults.clusters import API, patiently
from tests.webapp import files
from tests.webapp.processes import until
from tests.webapp.receivers import receiving

JOBS = int(os.environ.get("CHAOS_JOBS", 56))


class Chaos:
    """Each fault strikes while its wave of jobs is being uploaded and run."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.workers = [cluster.start_worker(STAGED_S="0.05") for _ in range(3)]
        self.settle()

    def settle(self):
        def states():
            return [each["state"] for each in self.cluster.workers() if each["state"] != "offline"]

        until(lambda: len(states()) >= 3 and "busy" not in states())

    def hold(self):
        for worker in self.workers:
            worker.hold.with_name("holding").unlink(missing_ok=True)
            worker.hold.touch()

    def let_others_go(self):
        """Once each has a job, so that the first is surely in the middle of one."""
        until(lambda: all(each.hold.with_name("holding").exists() for each in self.workers))
        for other in self.workers[1:]:
            other.hold.unlink()

    def kill_a_worker(self, upload):
        self.hold()
        upload()
        self.let_others_go()
        self.workers.pop(0).server.kill()
        self.workers.append(self.cluster.start_worker(STAGED_S="0.05"))

    def freeze_a_worker(self, upload):
        self.hold()
        wave = upload()
        self.let_others_go()
        frozen = self.workers[0]
        frozen.server.send_signal(signal.SIGSTOP)
        wave.result()
        self.drain()
        # It wakes with a result for a job that another has finished.
        frozen.hold.unlink()
        frozen.server.send_signal(signal.SIGCONT)

    def flush_redis(self, upload):
        """The workers are stopped meanwhile, so that wake-ups are there to be lost."""
        for worker in self.workers:
            worker.server.send_signal(signal.SIGSTOP)
        url, authority = self.cluster.services.broker_env("admin").values()
        with redis.Redis.from_url(url, ssl_ca_certs=authority) as admin:
            admin.client_kill_filter(user="worker")
            upload().result()
            until(lambda: admin.llen("crossfix:cpu"))
            admin.flushall()
        for worker in self.workers:
            worker.server.send_signal(signal.SIGCONT)

    def restart_redis(self, upload):
        self.cluster.services.redis.stop(signal.SIGKILL)
        upload().result()
        assert self.cluster.client.get("/readyz").json()["checks"]["broker"] is False
        self.cluster.services.redis.start()

    def restart_postgres(self, upload):
        self.in_mid_job(upload)
        # An immediate shutdown, after which it recovers as from a crash.
        self.cluster.services.postgres.stop(signal.SIGQUIT)
        self.let_all_go()
        assert self.cluster.client.get(API).json()["error"]["code"] == 5005
        time.sleep(1)
        self.cluster.services.postgres.start()

    def restart_the_server(self, upload):
        self.in_mid_job(upload)
        self.cluster.server.server.kill()
        self.cluster.server.server.wait()
        self.let_all_go()
        self.cluster.start_server()

    def in_mid_job(self, upload):
        self.hold()
        upload()
        until(lambda: self.cluster.rows("SELECT 1 FROM jobs_job WHERE state = 'running'"))

    def let_all_go(self):
        for worker in self.workers:
            worker.hold.unlink()

    def drain(self):
        until(lambda: not self.cluster.rows("SELECT 1 FROM jobs_job WHERE state != 'done'"))


def test_every_job_ends_with_exactly_one_result(cluster):
    cluster.start_server()
    receiver = cluster.enter_context(receiving())
    cluster.client.post("/api/v1/server/webhook-origins", json={"origin": receiver.url})
    cluster.client.post(f"{API}/webhooks", json={"url": receiver.url}).raise_for_status()
    chaos, calls, waves = Chaos(cluster), [], []
    faults = [chaos.kill_a_worker, chaos.freeze_a_worker, chaos.flush_redis, chaos.restart_redis]
    faults += [chaos.restart_postgres, chaos.restart_the_server, chaos.kill_a_worker]

    def send(seeds):
        for seed in seeds:
            file = {"file": (f"{seed}.jpg", files.photo(seed))}
            patiently(lambda file=file: cluster.client.post(f"{API}/photos", files=file))
        body = {"ground_image": files.base64_of(files.photo()), "map": 1, "wait_ms": 0}
        calls.append(patiently(lambda: cluster.client.post("/api/v1/localize", json=body)).json())

    def upload():
        waves.append(pool.submit(send, range(len(waves), JOBS, len(faults))))
        return waves[-1]

    with ThreadPoolExecutor(1) as pool:
        for fault in faults:
            fault(upload)
            waves[-1].result()
            chaos.drain()

    results = cluster.rows(
        "SELECT count(*), min(result->>'status') FROM jobs_job WHERE result IS NOT NULL "
        "GROUP BY photo_id"
    )
    assert results == [(1, "located")] * JOBS
    assert cluster.rows("SELECT count(*) FROM jobs_candidate") == [(3 * JOBS,)]
    assert cluster.client.get(API).json()["counts"]["located"] == JOBS
    for call in calls:
        answer = cluster.client.get(call["poll_url"], params={"wait_ms": 60_000})
        assert answer.json()["status"] == "located"
    # The outbox gets a row each time that a result is stored, and none is ever replaced.
    told = cluster.rows("SELECT body FROM webhooks_delivery")
    assert len({json.loads(body)["data"]["photo"]["id"] for (body,) in told}) == len(told) == JOBS
    # The two killed workers and the frozen one each lost what they held.
    retried = "SELECT count(*) FROM {} WHERE attempts > 1"
    counts = [
        cluster.rows(retried.format(table))[0][0] for table in ("jobs_job", "calls_singlecall")
    ]
    assert sum(counts) >= 3
    assert all(worker.server.poll() is None for worker in chaos.workers)
    assert "Traceback" not in cluster.server.output
