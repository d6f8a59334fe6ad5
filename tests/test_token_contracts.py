"""The contracts alone, on anvil."""

import contextlib
from collections import Counter

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test
from support.anvil import Anvil
from support.contracts import ALL, DAY, DEAD, ISSUER, LOCK, ONE, SUPPLY, TREASURY, WEEK, Chain, Reverted, compiled

from talos._wallet.calling import APPROVALS_OF_GAS

pytestmark = pytest.mark.token
HOLDERS = (ISSUER, "0x" + "a" * 40, "0x" + "b" * 40)
FIRST = HOLDERS[1]


@pytest.fixture(scope="module")
def bare():
    with contextlib.closing(Chain()) as chain:
        yield chain


def prepared(chain, fee=None):
    """With a fee, the token is the awkward one."""
    if fee is None:
        chain.deploy_for(chain.deploy("token", ISSUER))
    else:
        chain.deploy_for(chain.deploy("odd_token", 18, fee))
        chain.token.mint(ISSUER, SUPPLY, by=ISSUER)
    for holder in HOLDERS:
        chain.token.transfer(holder, 1000 * ONE, by=ISSUER)
        for spender in (chain.till, chain.staking):
            chain.token.approve(spender.address, 10_000 * ONE, by=holder)
    return chain


@pytest.fixture
def chain(bare):
    return prepared(bare)


def test_these_are_all_the_calls_that_change_anything():
    """The machine below makes each of them. There is no owner's call, fallback or way to take coins."""
    changing = {
        name: {one.get("name") for one in compiled(name)["abi"] if one.get("stateMutability", "view") != "view"}
        for name in ("token", "till", "staking")
    }
    assert changing == {
        "token": {None, "transfer", "transferFrom", "approve"},  # None is the constructor.
        "till": {None, "pay", "burn"},
        "staking": {None, "stake", "leave", "withdraw"},
    }
    kinds = {(one["type"], one.get("stateMutability")) for name in changing for one in compiled(name)["abi"]}
    assert not [one for one in kinds if one[0] == "fallback" or one[1] == "payable"]


def machine_for(chain, fee, seen):
    token, till, staking = chain.token, chain.till, chain.staking
    places = (*HOLDERS, till.address, staking.address, TREASURY, DEAD, token.address)
    who, where = st.sampled_from(HOLDERS), st.sampled_from(places)
    units = st.sampled_from([0, 1, 9, 10, 11, 400 * ONE, 1000 * ONE, ALL]) | st.integers(1, 100 * ONE)
    pick = st.integers(0, 20)
    # When a call is mined: at once, or around the end of a first, second or third lock.
    when = st.none() | st.tuples(st.integers(1, 3), st.sampled_from([-1, 0, 1]))
    began = {
        "balances": {one: token.balanceOf(one) for one in places},
        "allowed": {(one, spender.address): 10_000 * ONE for one in HOLDERS for spender in (till, staking)},
        "time": chain.time,
        "due": till.next_burn(),
    }

    class Machine(RuleBasedStateMachine):
        """A model says whether each call succeeds and what it moves. The chain must agree after every step."""

        def __init__(self):
            super().__init__()
            self.snapshot = chain.call("evm_snapshot")
            self.balances, self.allowed = Counter(began["balances"]), Counter(began["allowed"])
            self.time, self.due, self.stakes = began["time"], began["due"], []

        def teardown(self):
            chain.call("evm_revert", self.snapshot)

        def made(self, expected, call, *arguments, by):
            try:
                call(*arguments, by=by, at=self.time)
            except Reverted:
                assert not expected
                return False
            assert expected
            return True

        def tick(self, at=0):
            self.time = max(self.time + 1, at)

        def move(self, source, target, amount):
            self.balances[source] -= amount
            self.balances[target] += amount

        def take(self, call, owner, spender, target, amount, arguments, by):
            self.tick()
            can = amount <= min(self.balances[owner], self.allowed[owner, spender])
            if not self.made(can and (amount > 0 or (fee is None and by == spender)), call, *arguments, by=by):
                return 0
            if fee is not None or self.allowed[owner, spender] != ALL:
                self.allowed[owner, spender] -= amount
            self.move(owner, token.address, kept := amount * (fee or 0) // 100)
            self.move(owner, target, amount - kept)
            return amount - kept

        @initialize(by=who, amount=st.integers(100, 100 * ONE))
        def open_at_the_edges(self, by, amount):
            """A seed does not draw the same calls in every process, so the edges are not left to chance."""
            self.pay(by, amount)
            self.burn(by, 0)
            self.stake(by, amount, 2)
            self.withdraw(0, None, HOLDERS[HOLDERS.index(by) - 1], ALL)
            self.leave_and_withdraw(0, (1, 0), -1, ALL)
            self.leave_and_withdraw(1, (3, -1), 0, 0)
            for holder in HOLDERS:
                self.stake(holder, amount, 1)

        @rule(by=who, to=where, amount=units)
        def transfer(self, by, to, amount):
            self.tick()
            can = amount <= self.balances[by] and (amount > 0 or fee is None)
            if self.made(can, token.transfer, to, amount, by=by):
                self.move(by, to, amount)

        @rule(by=who, spender=where, amount=st.sampled_from([0, 50 * ONE, 5000 * ONE, ALL]))
        def approve(self, by, spender, amount):
            self.tick()
            self.made(True, token.approve, spender, amount, by=by)
            self.allowed[by, spender] = amount

        @rule(by=who, owner=where, amount=units)
        def transfer_from(self, by, owner, amount):
            self.take(token.transferFrom, owner, by, by, amount, (owner, by, amount), by)

        @rule(by=who, amount=units)
        def pay(self, by, amount):
            arrived = self.take(till.pay, by, till.address, till.address, amount, (amount,), by)
            self.move(till.address, TREASURY, arrived - arrived // 10)

        @rule(by=who, off=st.sampled_from([None, -1, 0, 1, 10 * DAY]))
        def burn(self, by, off):
            self.tick(0 if off is None else self.due + off)
            if self.made(self.time >= self.due and self.balances[till.address] > 0, till.burn, by=by):
                self.move(till.address, DEAD, self.balances[till.address])
                seen["burn"] += 1
                while self.due <= self.time:
                    self.due += WEEK

        @rule(by=who, amount=units, again=st.integers(1, 3))
        def stake(self, by, amount, again):
            for _ in range(again):
                if arrived := self.take(staking.stake, by, staking.address, staking.address, amount, (amount,), by):
                    number = 1 + sum(one["holder"] == by for one in self.stakes)
                    self.stakes.append({"holder": by, "number": number, "units": arrived, "start": self.time, "end": 0})

        def aimed_at(self, pick, when, caller):
            """The stake that the call reaches, which is the caller's own with that number or none."""
            aim = self.stakes[pick % len(self.stakes)]
            self.tick((when and (aim["end"] or aim["start"] + when[0] * LOCK) + when[1]) or 0)
            by = caller or aim["holder"]
            own = [one for one in self.stakes if (one["holder"], one["number"]) == (by, aim["number"]) and one["units"]]
            return by, aim["number"], own[0] if own else None

        @rule(pick=pick, when=when, caller=st.none() | who)
        def leave(self, pick, when, caller):
            by, number, stake = self.aimed_at(pick, when, caller)
            if self.made(bool(stake) and not stake["end"], staking.leave, number, by=by):
                stake["end"] = stake["start"]
                while stake["end"] <= self.time:
                    stake["end"] += LOCK
                seen["leave"] += 1

        @rule(pick=pick, when=when, caller=st.none() | who, most=st.sampled_from([0, ALL]))
        def withdraw(self, pick, when, caller, most):
            by, number, stake = self.aimed_at(pick, when, caller)
            free = bool(stake) and 0 < stake["end"] <= self.time
            burned = 0 if free or not stake else stake["units"] // 10
            seen["another's"] += not stake
            if self.made(bool(stake) and burned <= most, staking.withdraw, number, most, by=by):
                self.move(staking.address, DEAD, burned)
                self.move(staking.address, by, stake["units"] - burned)
                stake["units"] = 0
                seen["free" if free else "early"] += 1

        @rule(pick=pick, when=when, off=st.sampled_from([-1, 0, 1]), most=st.sampled_from([0, ALL]))
        def leave_and_withdraw(self, pick, when, off, most):
            self.leave(pick, when, None)
            self.withdraw(pick, (1, off), None, most)

        @invariant()
        def no_token_is_made_and_no_stake_is_lost(self):
            assert {one: token.balanceOf(one) for one in places} == {one: self.balances[one] for one in places}
            assert sum(self.balances.values()) == token.totalSupply() == SUPPLY
            assert staking.total() == sum(one["units"] for one in self.stakes) <= self.balances[staking.address]
            for one in self.stakes:
                assert staking.stakes(one["holder"], one["number"]) == (one["units"], one["start"], one["end"])
            assert till.next_burn() == self.due

    return Machine


@pytest.mark.timeout(300)
@pytest.mark.parametrize("fee", [None, 3])
def test_no_sequence_of_calls_makes_tokens_or_loses_or_takes_a_stake(bare, fee):
    seen = Counter()
    how = settings(
        max_examples=10, stateful_step_count=25, deadline=None, database=None,
        suppress_health_check=list(HealthCheck), phases=[Phase.generate],
    )  # fmt: skip
    run_state_machine_as_test(seed(1)(machine_for(prepared(bare, fee), fee, seen)), settings=how)
    assert all(seen[name] for name in ("burn", "leave", "free", "early", "another's")), seen


@pytest.mark.parametrize(
    ("asked", "withdrawn", "burned"),
    [
        (None, 1, 10), (None, LOCK - 1, 10), (None, LOCK, 10), (None, 5 * LOCK, 10),
        (1, LOCK - 1, 10), (1, LOCK, 0), (LOCK - 1, LOCK, 0), (1, 7 * LOCK + 5, 0),
        (LOCK, LOCK + 1, 10), (LOCK, 2 * LOCK - 1, 10), (LOCK, 2 * LOCK, 0), (2 * LOCK - 1, 2 * LOCK, 0),
    ],
)  # fmt: skip
def test_the_locks_edges_to_the_second(chain, asked, withdrawn, burned):
    chain.staking.stake(100 * ONE, by=FIRST, at=(start := chain.time + 5))
    if asked is not None:
        chain.staking.leave(1, by=FIRST, at=start + asked)
    chain.staking.withdraw(1, ALL, by=FIRST, at=start + withdrawn)
    assert (chain.token.balanceOf(FIRST), chain.token.balanceOf(DEAD)) == ((1000 - burned) * ONE, burned * ONE)
    with pytest.raises(Reverted):
        chain.staking.withdraw(1, ALL, by=FIRST)


def test_the_burn_is_weekly_and_anyones(chain):
    due, stranger = chain.till.next_burn(), "0x" + "c" * 40
    chain.till.pay(100 * ONE, by=FIRST)
    assert (chain.token.balanceOf(TREASURY), chain.token.balanceOf(chain.till.address)) == (90 * ONE, 10 * ONE)
    with pytest.raises(Reverted):
        chain.till.burn(by=stranger, at=due - 1)
    assert len(chain.till.burn(by=stranger, at=due)["logs"]) == 2
    assert (chain.token.balanceOf(DEAD), chain.till.next_burn()) == (10 * ONE, due + WEEK)


@pytest.mark.parametrize(("contract", "name"), [("till", "pay"), ("staking", "stake")])
def test_a_token_that_calls_back_cannot_count_a_deposit_twice(bare, contract, name):
    token, target = prepared(bare, 0).token, getattr(bare, contract)
    token.mint(token.address, ONE, by=ISSUER)
    token.call_next_time(target.address, bytes.fromhex(target.data(name, ONE)[2:]), by=ISSUER)
    getattr(target, name)(ONE, by=FIRST)
    assert (token.entered(), target.serial(), token.balanceOf(token.address)) == (False, 1, ONE)


def test_they_run_on_an_old_evm_within_the_gas_that_the_wallet_shows():
    class London(Anvil):
        def __init__(self, *flags, chain):
            super().__init__(*flags, "--hardfork", "london", chain=chain)

    class Old(Chain, London):
        pass

    with contextlib.closing(Old()) as chain:
        staking = prepared(chain).staking
        cheapest = chain.token.approve(staking.address, ONE, by=FIRST)  # It only changes an allowance.
        for first in (chain.till.pay(ONE, by=FIRST), staking.stake(ONE, by=FIRST)):
            assert int(first["gasUsed"], 16) <= int(cheapest["gasUsed"], 16) * APPROVALS_OF_GAS
        staking.leave(1, by=FIRST)
        staking.withdraw(1, ALL, by=FIRST)
        chain.till.burn(by=FIRST, at=chain.till.next_burn())
        assert (chain.token.symbol(), chain.token.balanceOf(DEAD)) == ("TALOS", ONE // 5)


def test_terms_that_would_lose_money_cannot_be_deployed(chain):
    token, nobody = chain.token.address, "0x" + "0" * 40
    for terms in (
        ("token", nobody), ("till", FIRST, TREASURY, 1000, WEEK), ("till", token, nobody, 1000, WEEK),
        ("till", token, TREASURY, 10_001, WEEK), ("till", token, TREASURY, 1000, 0),
        ("staking", token, 0, 1000), ("staking", token, LOCK * 1000, 1000), ("staking", token, LOCK, 10_001),
    ):  # fmt: skip
        with pytest.raises(Reverted):
            chain.deploy(*terms)
