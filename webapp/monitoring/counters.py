"""What this process has done since it started."""

from prometheus_client import Counter, Histogram

REQUESTS = Counter("crossfix_requests", "HTTP requests", ["route", "method", "status"])
REQUEST_SECONDS = Histogram(
    "crossfix_request_seconds", "Time in a view, without waiting or streaming", ["route"]
)
RESULTS = Counter("crossfix_results", "Results that workers reported", ["status"])
