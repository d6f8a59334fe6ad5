"""The ledger, the audit, plans and Stripe's events."""

import contextlib
import itertools
import json
import random
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

import pytest
import sqlalchemy as sa
from support.cloud import Emulator, Person, free_port, stripe_signature, without_a_chain
from support.cluster import Cluster

from talos._base.errors import UsageError
from talos_cloud._accounts import people, plans, teams, top_ups
from talos_cloud._accounts.plans import Choice
from talos_cloud._books import holds
from talos_cloud._core import clock
from talos_cloud._core.config import Config, Plans
from talos_cloud._core.refusal import Refused

PLANS = "[plans.pro]\nprice = 20\nincluded = 15\n[plans.team]\nprice = 30\nincluded = 10"
STRIPE = {"STRIPE_API_KEY": "sk_test_made_up", "STRIPE_WEBHOOK_SECRET": "whsec_made_up"}
START = 1_801_353_600  # 31 January 2027.


def balance(cloud, account):
    return Decimal(cloud.do(people.get, account).balance) / 10**6


def test_the_operators_commands(cloud):
    ran = cloud.command("account", "add", " A@Example.com", "--credit", "$5")
    assert (ran.status, ran.out.count("\n"), ran.out[:6]) == (0, 1, "talos_")
    assert "account already" in cloud.command("account", "add", "a@example.com").err
    gifts = [cloud.account("credit", "a@example.com", "--credit", "0.000001", "--once", "x") for _ in range(2)]
    assert gifts == ["Its credit is $5.000001.", "That was given before. Its credit is $5.000001."]
    assert cloud.account("list").split()[1:] == ["5.000001", "pro", "a@example.com"]
    for amount in ("-1", "1e3", "nan", "0.0000001"):
        with pytest.raises(Refused, match="not an amount"):
            cloud.account("credit", "a@example.com", f"--credit={amount}")
    for name in ("", "\udcff"):  # An empty variable in a script must not give the credit each time.
        with pytest.raises(UsageError, match="--once takes"):
            cloud.account("credit", "a@example.com", "--credit", "1", "--once", name)
    cloud.account("plan", "a@example.com", "--plan", "team", "--seats", "5")
    assert cloud.account("plan", "a@example.com", "--plan", "team") == "Its plan is Team, 5 seats."
    assert "The books balance: 2 entries" in cloud.command("audit").out


def test_the_ledger_cannot_be_changed_and_the_audit_finds_what_was(cloud):
    account = cloud.add().id
    for statement in ("UPDATE entries SET amount = 1", "DELETE FROM postings", "UPDATE postings SET amount = 1"):
        with pytest.raises(sa.exc.DBAPIError, match="append-only"):
            cloud.sql(statement)
    cloud.balances = False
    cloud.sql("UPDATE accounts SET balance = balance + 1, held = 7")
    cloud.sql("INSERT INTO postings VALUES (1, 'stripe', 3)")
    cloud.sql(f"INSERT INTO top_ups VALUES ('cs', '{account}', 9, NULL, 1, 'pi', 0, 0)")
    ran = cloud.command("audit")
    signs = ("together come to 0.000003", "entry 1", "posts to stripe", "of 5.000001", "0.000007 as held", "Top-ups")
    assert (ran.status, [sign for sign in signs if sign not in ran.out]) == (1, [])


def test_no_sequence_of_holds_overdraws_or_loses_a_millionth(cloud):
    chance, accounts = random.Random(14), [cloud.add(f"{n}@example.com", "0.03").id for n in range(2)]
    taken, spent = [], dict.fromkeys(accounts, 0)
    for step in range(250):
        if not taken or chance.random() < 0.4:
            need = holds.Need(*sorted(chance.randrange(4000) for _ in range(2)))
            payer = chance.choice(accounts)
            if cloud.do(holds.take, f"h{step}", payer, need, "r", chance.random() < 0.5).amount is not None:
                taken.append([f"h{step}", payer, None])
        elif chance.random() < 0.3:
            cloud.do(holds.release, chance.choice(taken)[0])
        else:  # Also a second time, and after the hold was let go.
            name, payer, earlier = hold = chance.choice(taken)
            used = holds.Used("model", "m", Decimal(chance.randrange(30_000)) / 10)
            hold[2] = cloud.do(holds.settle, name, payer, payer, used, Decimal("0.05"))
            spent[payer] += hold[2] if earlier is None else 0
            assert earlier in (None, hold[2])
        rows = cloud.sql("SELECT id, balance, held FROM accounts")
        assert all(0 <= held <= left == 30_000 - spent[account] for account, left, held in rows)
    assert cloud.audit().books["losses"] < 0


def test_the_migrations_give_the_tables_and_a_newer_database_is_left_alone(cloud):
    from alembic.autogenerate import compare_metadata
    from alembic.migration import MigrationContext

    from talos_cloud._core.tables import metadata

    assert cloud.do(lambda db: compare_metadata(MigrationContext.configure(db), metadata)) == []
    cloud.sql("UPDATE alembic_version SET version_num = '9999'")
    ran = cloud.command("account", "add", "a@example.com")
    assert (ran.status, "revision 9999" in ran.err, cloud.sql("SELECT * FROM accounts")) == (2, True, [])


def restore(cloud, sample):
    cloud.env["DATABASE_URL"] = f"sqlite:///{cloud.data}/old.db"
    with contextlib.closing(sqlite3.connect(cloud.data / "old.db")) as old:
        old.executescript(Path(__file__).with_name("formats").joinpath(sample).read_text())
        # Once the sample's month is over, the server would renew its plans, and that changes the books.
        old.executescript(f"UPDATE accounts SET plan_until = {clock.now() + clock.DAY} WHERE plan_until")


@pytest.mark.parametrize("database_url", [""])
def test_a_database_of_revision_3_opens_whole(cloud):
    restore(cloud, "cloud-3.sql")
    cloud.start(without_a_chain())
    owner = Person(cloud, "", "talos_sample")
    assert [one["kind"] for one in owner.charges[:2]] == ["reward", "token"]
    assert len(owner.get("/v1/token/links").json()["addresses"]) == 1
    assert all(words in owner.get("/token").text for words in ("Staked by", "Creator fees", "For $200.00"))
    assert cloud.command("audit", "--json")["balanced"]


@pytest.mark.parametrize("database_url", [""])
def test_a_database_of_revision_2_opens_whole(cloud):
    restore(cloud, "cloud-2.sql")
    cloud.env["TALOS_CLOUD_SECRET"] = "sample" * 6
    cluster, owner = Cluster(cloud), Person(cloud, "", "talos_sample")
    assert owner.get("/v1/workloads/bot/logs").json()["text"].startswith("It ran.")
    started = owner.post("/v1/workloads/bot/start").json()
    runner = cluster.runner(started["id"])
    assert (runner.orders()["secrets"], runner.http.get("/upload").content) == ({"WORD": "open sesame"}, b"an upload")
    assert (started["usd"], cloud.command("audit", "--json")["balanced"]) == ("0.000034", True)


@pytest.mark.parametrize("database_url", [""])
def test_a_database_of_revision_1_opens_whole(cloud):
    restore(cloud, "cloud-1.sql")
    cloud.start()
    headers = {"authorization": "Bearer talos_sample"}
    told = cloud.client().get(f"{cloud.url}/v1/team", headers=headers).json()
    assert (told["members"], told["shares"][0]["name"]) == (["member@example.com"], "style")
    ran = cloud.command("audit", "--json")
    assert (ran["balanced"], ran["entries"], ran["books"]["credit"]) == (True, 4, "12.998950")


@pytest.mark.parametrize("database_url", [""])
@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("margn = 1", "line 1: there is no setting margn. Did you mean margin"),
        ("margin = -1", "line 1: margin is wrong"),
        ("\n[pool.a]\nkind = 'chatgpt'", "line 2: a is a personal plan"),
        ("[pool.a]\nkind = 'anthropic'", "Set ANTHROPIC_API_KEY"),
        ("[pool.a]\nbase_url = 'http://127.0.0.1:1'\nprice = {input = 1, output = 1}\nfallback = 'b'", "no [pool.b]"),
        ("[pool.a]\nprice = { input = 1 }", "line 2: pool.a.price is wrong"),
        ("[plans.pro]\nprice = 1\nincluded = 2", "line 3: a plan is paid from credit"),
        ("[stripe]", "STRIPE_API_KEY is not set"),
        ("public_url = 'example.com/x'", "with no path"),
    ],
)
def test_wrong_settings_name_their_line(cloud, text, told):
    (cloud.data / "cloud.toml").write_text(text)
    ran = cloud.command("serve", "--port", "0")
    assert (ran.status, told in ran.err) == (2, True), ran.err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_settings_as_windows_saves_them(tmp_path, encoding):
    (tmp_path / "cloud.toml").write_bytes("# Größe\r\nmargin = 0.25\r\n".encode(encoding))
    assert Config(str(tmp_path)).values.margin == 0.25


@pytest.mark.parametrize("database_url", [""])
def test_one_sqlite_file_has_one_server(cloud):
    cloud.start()
    assert "use PostgreSQL for several" in cloud.command("serve", "--port", "0").err


@pytest.fixture
def at(monkeypatch):
    def move(days):
        monkeypatch.setattr(plans, "now", lambda: START + days * clock.DAY)

    move(0)
    return move


def test_a_plan_renews_from_credit_once_a_month_and_ends_when_that_is_short(cloud, at):
    cloud.configure(PLANS)
    terms, account = Config(str(cloud.data)).values.plans, cloud.add("a@example.com", "26", "--plan", "free").id
    for _ in range(2):
        cloud.do(plans.choose, terms, account, Choice("pro"))
    seen = []
    for day in (27, 28, 28, 58, 59):
        at(day)
        for one in cloud.do(plans.due):
            cloud.do(plans.renew, terms, one)
        row = cloud.do(people.get, account)
        seen.append((row.plan, balance(cloud, account), row.plan_until and clock.written(row.plan_until, "%b %d")))
    assert seen == [("pro", 21, "Feb 28"), *[("pro", 16, "Mar 31")] * 3, ("free", 16, None)]


def test_more_seats_cost_the_rest_of_the_month_and_fewer_begin_with_the_next(cloud, at):
    cloud.configure(PLANS)
    terms, owner = Config(str(cloud.data)).values.plans, cloud.add("a@example.com", "200", "--plan", "free").id
    member = cloud.add("b@example.com", "1", "--plan", "free")
    cloud.do(plans.choose, terms, owner, Choice("team", 2))
    at(14)
    for seats in (4, 3, 4, 2):  # Half of February is left. Seats that are paid for are not paid again.
        cloud.do(plans.choose, terms, owner, Choice("team", seats))
        assert balance(cloud, owner) == 200 - 2 * 20 - 2 * 10
    cloud.do(teams.invite, owner, member.email)
    with pytest.raises(Refused, match="Every seat is taken"):
        cloud.do(teams.invite, owner, "c@example.com")
    cloud.do(teams.answer, member.id, owner, True)
    with pytest.raises(Refused, match="2 seats are taken"):
        cloud.do(plans.choose, terms, owner, Choice("team", 1))
    at(400)  # The server was down for a year.
    cloud.do(plans.renew, terms, owner)
    assert (balance(cloud, owner), cloud.do(plans.due)) == (100, [])
    cloud.do(plans.choose, terms, owner, Choice("free"))
    at(440)
    cloud.do(plans.renew, terms, owner)
    assert (balance(cloud, owner), cloud.do(people.get, member.id).team) == (100, None)


def test_a_request_under_way_delays_a_renewal_and_does_not_end_the_plan(cloud, at):
    cloud.configure(PLANS)
    terms, account = Config(str(cloud.data)).values.plans, cloud.add("a@example.com", "31", "--plan", "free").id
    cloud.do(plans.choose, terms, account, Choice("pro"))

    def renewed(day):
        at(day)
        cloud.do(plans.renew, terms, account)
        return cloud.do(people.get, account).plan, balance(cloud, account)

    hold = account, holds.Need(1, 10**7), "r", False
    cloud.do(holds.take, "brief", *hold)
    assert renewed(28) == ("pro", 26)
    cloud.do(holds.release, "brief")
    assert renewed(28) == ("pro", 21)
    cloud.do(holds.take, "endless", *hold)
    assert [renewed(59), renewed(60)] == [("pro", 21), ("free", 21)]


def test_no_plan_is_sold_without_the_operators_price_and_a_given_one_costs_nothing(cloud, at):
    cloud.configure("[plans.pro]\nincluded = 3")
    terms, account = Config(str(cloud.data)).values.plans, cloud.add(credit="100").id
    with pytest.raises(Refused, match="not for sale"):
        cloud.do(plans.choose, terms, account, Choice("team", 2))
    at(28)
    cloud.do(plans.renew, terms, account)
    assert balance(cloud, account) == 106


def paid(session):
    return top_ups.PAID[0], {"id": session, "payment_status": "paid", "amount_total": 1000, "currency": "usd"}


def prevented(how):
    details = {"card": {"case_type": how}}
    return "charge.dispute.created", {
        "id": "dp",
        "amount": 1000,
        "status": "prevented",
        "payment_method_details": details,
    }


STORIES = [
    ([prevented("block")], 10),
    ([prevented("resolution")], 0),
    ([("refund.created", {"id": "re", "amount": 300}), ("charge.refunded", {"id": "ch", "amount_refunded": 300})], 7),
    ([("charge.refunded", {"id": "ch", "amount_refunded": cents}) for cents in (200, 500)], 5),
    (
        [
            ("refund.created", {"id": "re", "amount": 300, "status": "pending"}),
            ("charge.refunded", {"id": "ch", "amount_refunded": 300}),
            ("refund.failed", {"id": "re", "amount": 300, "status": "failed"}),
        ],
        10,
    ),
    ([("charge.dispute.created", {"id": "dp", "amount": 1000}), ("refund.created", {"id": "re", "amount": 300})], 0),
    *(
        ([(f"charge.dispute.{step}", {"id": "dp", "amount": 1000, "status": status}) for step, status in steps], left)
        for steps, left in (
            ((("created", "needs_response"), ("closed", "won")), 10),
            ((("created", "needs_response"), ("closed", "lost")), 0),
            ((("closed", "lost"), ("funds_reinstated", "lost")), 0),  # Stripe returns what a refund had paid already.
        )
    ),
]


def test_stripes_events_give_the_same_credit_in_any_order_and_twice(cloud):
    account, number = cloud.add(credit="0").id, itertools.count()
    for story, left in STORIES:
        for order in itertools.permutations([paid("cs"), *story]):
            before, suffix = balance(cloud, account), next(number)
            cloud.do(top_ups.expect, f"cs{suffix}", account, 10**7, None)
            for event, fields in order * 2:
                own = fields | {"id": f"{fields['id']}{suffix}", "payment_intent": f"pi{suffix}"}
                cloud.do(top_ups.hear, Plans(), event, top_ups.Subject(**own))
            assert balance(cloud, account) - before == left, order


def test_a_late_payment_for_a_smaller_plan_leaves_the_larger_one_alone(cloud):
    cloud.configure(PLANS)
    terms, account = Config(str(cloud.data)).values.plans, cloud.add("a@example.com", "60", "--plan", "free").id
    cloud.do(top_ups.expect, "cs", account, 10**7, Choice("pro"))
    cloud.do(plans.choose, terms, account, Choice("team", 2))
    event, fields = paid("cs")
    cloud.do(top_ups.hear, terms, event, top_ups.Subject(**fields))
    assert (cloud.do(people.get, account).next_plan, balance(cloud, account)) == ("team", 30)


def test_a_plan_is_no_way_round_the_largest_top_up(cloud):
    cloud.env |= STRIPE
    cloud.start(f'{PLANS}\n[stripe]\napi_url = "http://127.0.0.1:1"')
    browser = cloud.add().browser
    assert "takes the place of the gift" in browser.get().text
    answer = browser.submit("/plan", plan="team", seats="1000")
    assert (answer.status_code, "$29,980.00 short" in answer.text, "$1,000.00" in answer.text) == (402, True, True)


def test_steps_of_many_accounts_at_once_neither_deadlock_nor_overfill_a_team(cloud):
    cloud.configure(PLANS)
    terms, emails = Config(str(cloud.data)).values.plans, [f"{n}@example.com" for n in range(3)]
    ids = [cloud.add(email, "5000", "--plan", "free").id for email in emails]

    def work(seed):
        chance = random.Random(seed)
        for step in range(60):
            (one, other), email, name = chance.sample(ids, 2), chance.choice(emails), f"{seed}-{step}"
            choice = chance.choice([Choice("free"), Choice("pro"), Choice("team", 2)])
            session = top_ups.Subject(name, name, "paid")
            used = holds.Used("model", "m", Decimal(5))
            for call in chance.choice([
                [(plans.choose, terms, one, choice), (teams.invite, one, email)],
                [(plans.give, terms, one, choice)],
                [(teams.answer, one, other, True), (teams.remove, one, email)],
                [(lambda db, one=one: people.change(db, one, plan_until=1),), (plans.renew, terms, one)],
                [(holds.take, name, one, holds.Need(1, 9), "r", True), (holds.settle, name, one, other, used, 0)],
                [(top_ups.expect, name, one, 10**7, choice), (top_ups.hear, terms, top_ups.PAID[0], session)],
                [(people.for_subject, f"{name} 1", email, False), (teams.leave, one)],
            ]):  # fmt: skip
                with contextlib.suppress(Refused):
                    cloud.do(*call)

    with ThreadPoolExecutor(6) as threads:
        list(threads.map(work, range(6)))
    for row in (cloud.do(people.get, one) for one in ids):
        assert len(cloud.do(teams.of, row.id).members) < row.seats


def test_only_a_fresh_signed_event_for_a_paid_session_of_ours_counts(cloud):
    cloud.env |= STRIPE
    cloud.start('[stripe]\napi_url = "http://127.0.0.1:1"')
    person = cloud.add(credit="0")
    cloud.do(top_ups.expect, "cs", person.id, 10**7, None)

    def send(event, fields, secret=STRIPE["STRIPE_WEBHOOK_SECRET"], at=None):
        body = json.dumps({"type": event, "data": {"object": {"payment_intent": "pi"} | fields}}).encode()
        headers = {"stripe-signature": stripe_signature(body, secret, at)}
        return cloud.client().post(f"{cloud.url}/stripe/webhook", content=body, headers=headers).status_code

    event, fields = paid("cs")
    assert [send(event, fields, "wrong"), send(event, fields, at=clock.now() - 600)] == [400, 400]
    changes = ({"payment_status": "unpaid"}, {"id": "another"}, {"amount_total": 1}, {"currency": "jpy"})
    assert {*(send(event, fields | change) for change in changes), send("customer.created", {})} == {200}
    assert person.credit == 0
    assert (send(top_ups.PAID[1], fields), person.credit) == (200, 10)
    cloud.do(holds.settle, "h", person.id, person.id, holds.Used("model", "m", Decimal(4 * 10**6)), Decimal(0))
    assert (send("charge.dispute.created", {"id": "dp", "amount": 1000}), person.credit) == (200, -4)


@pytest.mark.peer
def test_a_top_up_and_a_plan_through_stripes_sdk_and_emulator(cloud, user):
    port, secret = free_port(), STRIPE["STRIPE_WEBHOOK_SECRET"]
    hook = {"url": f"http://127.0.0.1:{port}/stripe/webhook", "events": ["*"], "secret": secret}
    stripe = Emulator(user, "stripe", {"webhooks": [hook]})
    cloud.env |= STRIPE
    cloud.start(f'{PLANS}\n[stripe]\napi_url = "{stripe.url}"', port=port)
    (person := cloud.add("a@example.com", "0", "--plan", "free")).uses(user)

    def pay(address, shown):
        assert shown in cloud.client().get(address).text
        assert cloud.client().post(f"{address}/complete").headers["location"] == f"{cloud.url}/?paid"

    assert "from $5.00 to $1,000.00" in user.talos("credit", "top-up", "1").err
    pay(user.talos("credit", "top-up", "12.34").out.split()[-1], "12.34")
    assert person.credit == Decimal("12.34")
    pay(person.browser.submit("/plan", plan="pro").headers["location"], "7.66")
    assert (person.credit, person.get("/v1/credit").json()["plan"]) == (15, "pro")
    pay(person.browser.submit("/top-up", usd="5").headers["location"], "5.00")
    assert [one["kind"] for one in person.charges] == ["top-up", "included", "plan", "top-up", "top-up"]
