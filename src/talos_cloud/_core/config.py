"""cloud.toml."""

import ipaddress
import os
from typing import Annotated, Literal
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta, Struct

from talos._base.errors import UsageError
from talos._home.folder import Home
from talos._home.saved import read_saved
from talos._home.settings import Checked, Dollars, Gateway, Seconds
from talos_cloud._core.addresses import is_origin

Plan = Literal["free", "pro", "team"]
Medium = Literal["image", "speech", "video"]
Count = Annotated[int, Meta(gt=0, le=10**9)]
Share = Annotated[float, Meta(ge=0, le=1)]


class PoolModel(Gateway, frozen=True):
    model: str | None = None  # Its name at the provider, if that is not its name here.
    max_output: Count | None = None
    hidden: bool = False  # It only stands in for others.


class MediaModel(Struct, frozen=True):
    price: Dollars  # For one picture, a thousand characters of speech, or a second of video.
    kind: str | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    model: str | None = None


class Search(Struct, frozen=True):
    service: Literal["brave", "tavily", "exa", "searxng"]
    base_url: str | None = None
    api_key_env: str | None = None
    price: Dollars | None = None


class Terms(Struct, frozen=True):
    """A plan's. The amounts are for one seat and one month."""

    price: Dollars | None = None  # With none, only the operator can give the plan.
    included: Dollars = 0
    models: bool | None = None
    cloud: bool | None = None
    task_minutes: Annotated[float, Meta(gt=0, le=100_000)] = 120


class Plans(Struct, frozen=True):
    free: Terms = Terms()
    pro: Terms = Terms()
    team: Terms = Terms()

    def of(self, plan: str) -> Terms:
        return {"pro": self.pro, "team": self.team}.get(plan, self.free)

    def has_models(self, plan: str) -> bool:
        wish = self.of(plan).models
        return plan != "free" if wish is None else wish

    def has_cloud(self, plan: str) -> bool:
        wish = self.of(plan).cloud
        return plan != "free" if wish is None else wish


class Limits(Struct, frozen=True):
    """For each account, on each replica."""

    requests_a_minute: Count = 1200
    at_once: Count = 256
    request_mb: Annotated[float, Meta(gt=0, le=1000)] = 20
    strangers_a_minute: Count = 120  # For each address that shows no valid key.


class OpenId(Struct, frozen=True):
    issuer: str
    client_id: Annotated[str, Meta(min_length=1)]
    client_secret_env: str | None = None
    domains: tuple[str, ...] = ()  # Who may sign up. With none, anyone that the issuer knows.


class Stripe(Struct, frozen=True):
    api_key_env: str = "STRIPE_API_KEY"
    webhook_secret_env: str = "STRIPE_WEBHOOK_SECRET"
    api_url: str | None = None
    least: Annotated[float, Meta(ge=0.5, le=999_999)] = 5
    most: Annotated[float, Meta(ge=0.5, le=999_999)] = 1000


class Hosting(Struct, frozen=True):
    """Tasks, services and apps."""

    engine: Literal["podman", "docker", "kubernetes"]
    image: Annotated[str, Meta(pattern=r"^\w")] = "localhost/talos"
    runtime: str | None = None
    inner_port: Annotated[int, Meta(gt=0, lt=65_535)] = 8701
    apps_url: str | None = None
    apps_port: Annotated[int, Meta(gt=0, lt=65_536)] = 8703
    idle_seconds: Count = 600
    billing_seconds: Count = 300
    most_memory_mb: Annotated[int, Meta(ge=64, le=10**6)] = 4096
    cpus: Annotated[float, Meta(ge=0.01, le=1000)] = 1
    processes: Annotated[int, Meta(ge=32, le=10**5)] = 512
    disk_mb: Annotated[int, Meta(ge=16, le=10**7)] = 10_240
    upload_mb: Annotated[int, Meta(gt=0, le=500)] = 50
    running: Count = 10
    kept: Count = 100
    forges: dict[str, str] = msgspec.field(default_factory=lambda: {"github.com": "https://api.github.com"})
    # On one machine:
    program: tuple[str, ...] = ()
    subnet: str = "10.213.0.0/16"
    dns: tuple[str, ...] | None = None
    closed: tuple[str, ...] = ()
    # On Kubernetes:
    namespace: str = "talos-workloads"
    inner_url: str = "http://talos-cloud-inner.talos.svc:8701"
    storage_class: str | None = None

    @property
    def canary_port(self) -> int:
        return self.inner_port + 1


class PriceBounds(Struct, frozen=True):
    window_seconds: Annotated[int, Meta(ge=60, le=604_800)] = 1800
    stale_seconds: Count = 21_600
    deviation: Share = 0.05
    least_depth: Dollars = 10_000


class FeeBuyer(Struct, frozen=True):
    key_env: str
    dry_run: bool = False


class MarginBuyer(Struct, frozen=True):
    key_env: str
    to: str
    share: Annotated[float, Meta(gt=0, le=1)] = 0.5
    dry_run: bool = False


class BuyBack(Struct, frozen=True):
    router: str
    slippage: Annotated[float, Meta(ge=0, le=0.5)] = 0.01
    least: Annotated[float, Meta(ge=0.000001, le=10**9)] = 10
    most: Annotated[float, Meta(ge=0.000001, le=10**9)] = 1000
    every_seconds: Count = 3600
    margin: MarginBuyer | None = None
    fees: FeeBuyer | None = None


class Token(Struct, frozen=True):
    address: str
    till: str
    staking: str
    pool: str
    dollar: str
    first_block: Annotated[int, Meta(ge=0, lt=2**62)]
    chain: str = "eip155:99901"
    rpc: str | None = None
    rpc_env: str | None = None
    explorer: str | None = None
    confirmations: Count | None = None  # With none, a block counts once the node calls it final.
    log_blocks: Count = 10_000
    poll_seconds: Annotated[float, Meta(gt=0, le=3600)] = 15
    yearly_reward: Share = 0.2
    price: PriceBounds = PriceBounds()
    buy_back: BuyBack | None = None


class Values(Struct, frozen=True):
    margin: Annotated[float, Meta(ge=0, le=10)] = 0
    public_url: str | None = None
    proxies: Annotated[int, Meta(ge=0, le=10)] = 0  # How many stand before the server and add to X-Forwarded-For.
    metrics_token_env: str | None = None
    shutdown_seconds: Seconds = 25
    lease_seconds: Annotated[int, Meta(ge=3, le=3600)] = 30
    price_list: str | None = None
    price_seconds: Annotated[float, Meta(gt=0, le=86_400)] = 3600
    pool: dict[str, PoolModel] = {}
    image: dict[str, MediaModel] = {}
    speech: dict[str, MediaModel] = {}
    video: dict[str, MediaModel] = {}
    search: Search | None = None
    plans: Plans = Plans()
    limits: Limits = Limits()
    oidc: OpenId | None = None
    stripe: Stripe | None = None
    cloud: Hosting | None = None
    token: Token | None = None


class Config(Checked):
    def __init__(self, folder: str) -> None:
        if os.path.isfile(folder):
            raise UsageError(f"{folder} is a file. Give --data a folder.")
        self.home = Home(folder)
        saved = read_saved(path := self.home.file("cloud.toml"))
        super().__init__(path, saved.text if saved else "", Values)
        if self.warnings:  # A limit or a price that is passed over could cost money.
            raise UsageError(self.warnings[0].replace("It was ignored.", "Correct or remove it."))
        self.values = msgspec.convert(self.table, Values, strict=False)
        self._check_plans()
        if (url := self.values.public_url) is not None and not is_origin(url):
            raise self.error(("public_url",), 'public_url must read like "https://talos.example.com", with no path.')
        if (stripe := self.values.stripe) and stripe.least > stripe.most:
            raise self.error(("stripe", "least"), "least is above most, so no top-up would do. Correct them.")
        if self.values.cloud:
            self._check_hosting(self.values.cloud)

    def secret(self, variable: str, *key: str) -> str:
        """From the environment. `key` is the setting that names the variable."""
        if not (value := os.environ.get(variable, "").strip()):
            named = variable if variable.isidentifier() and variable.isupper() else f"that {key[-1]} names"
            raise self.error(key, f"the variable {named} is not set. Export it and try again.")
        return value

    def _check_plans(self) -> None:
        plans = self.values.plans
        if plans.free.price or plans.free.included:
            raise self.error(("plans", "free"), "the Free plan has no price and no included credit. Remove them.")
        for name in ("pro", "team"):
            if (terms := plans.of(name)).price is not None and terms.included > terms.price:
                problem = "a plan is paid from credit, so it cannot include more than its price. Lower included."
                raise self.error(("plans", name, "included"), problem)

    def _check_hosting(self, wish: Hosting) -> None:
        addresses = {"subnet": (wish.subnet,), "dns": wish.dns or (), "closed": wish.closed}
        for name, listed in addresses.items():
            try:
                for one in listed:
                    ipaddress.IPv4Network(one)
            except ValueError as error:
                raise self.error(("cloud", name), f"{name} takes IPv4 addresses ({error}). Correct it.") from None
        if wish.apps_url is None:
            return
        if not is_origin(wish.apps_url):
            raise self.error(("cloud", "apps_url"), 'apps_url must read like "https://example.app", with no path.')
        apps, own = (f".{urlsplit(url).hostname}" for url in (wish.apps_url, self.values.public_url or "//127.0.0.1"))
        if apps.endswith(own) or own.endswith(apps):
            problem = "apps run strangers' code, so they need a domain apart from public_url. Choose another."
            raise self.error(("cloud", "apps_url"), problem)
