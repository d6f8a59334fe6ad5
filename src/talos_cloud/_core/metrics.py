"""What /metrics tells Prometheus. No label names an account."""

from prometheus_client import Counter, Gauge, Histogram

REQUESTS = Counter("talos_requests", "Requests answered", ("route", "status"))
SECONDS = Histogram("talos_request_seconds", "Time to the end of the answer", ("route",))
OPEN = Gauge("talos_open_requests", "Requests under way")
AWAKE = Gauge("talos_awake_workloads", "Containers that run, as the leading replica counts them")
CHARGED = Counter("talos_charged_dollars", "Credit spent", ("kind", "model"))
TOKENS = Counter("talos_tokens", "Tokens charged for", ("model", "direction"))
UPSTREAM_FAULTS = Counter("talos_upstream_faults", "Attempts that a provider failed", ("upstream", "fault"))
UPKEEP_FAULTS = Counter("talos_upkeep_faults", "Rounds of background work that failed", ("job",))
