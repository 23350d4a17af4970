"""The installation's state, read from the database when Prometheus asks."""

from collections import Counter
from collections.abc import Iterator

from django.utils import timezone
from prometheus_client import REGISTRY, CollectorRegistry, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from webapp.jobs.models import QUEUES, State
from webapp.webhooks.models import Delivery
from webapp.workers import fleet, leases


class _State(Collector):
    def collect(self) -> Iterator[GaugeMetricFamily]:
        queued = GaugeMetricFamily("crossfix_queued", "Work that waits", labels=["kind", "queue"])
        for kind, counts in fleet.waiting().items():
            for queue in ("", *QUEUES):
                queued.add_metric([kind, queue or "any"], counts[queue])
        online = GaugeMetricFamily("crossfix_workers_online", "Workers", labels=["queue"])
        queues = Counter(fleet.online().values_list("queue", flat=True))
        for queue in QUEUES:
            online.add_metric([queue], queues[queue])
        now = timezone.now()
        firsts = (
            table.objects.filter(state=State.QUEUED)
            .order_by("id")
            .values_list("created_at")
            .first()
            for table in leases.TABLES
        )
        oldest_s = (now - min((first[0] for first in firsts if first), default=now)).total_seconds()
        pending = Delivery.objects.filter(due_at__isnull=False).count()
        yield queued
        yield online
        yield GaugeMetricFamily("crossfix_running", "Jobs in hand", len(leases.busy_workers()))
        yield GaugeMetricFamily("crossfix_oldest_queued_seconds", "The longest wait", oldest_s)
        yield GaugeMetricFamily("crossfix_webhooks_pending", "Undelivered messages", pending)


def exposition() -> bytes:
    state = CollectorRegistry()
    state.register(_State())
    return generate_latest(REGISTRY) + generate_latest(state)
