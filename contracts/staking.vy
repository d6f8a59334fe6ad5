# pragma version ~=0.4.3
# pragma evm-version london
# pragma nonreentrancy on
"""
@title Stakes
@notice Each stake has its own lock, which renews until its holder asks to leave. No owner. Not audited.
"""

from ethereum.ercs import IERC20

from . import moving

struct Stake:
    amount: uint256  # 0 once it is withdrawn.
    start: uint256
    end: uint256  # 0 while it renews.

# Serials count all of this contract's events, so that a reader can tell if it has missed one.
event Staked:
    holder: indexed(address)
    serial: uint256
    number: uint256
    amount: uint256

event Leaving:
    holder: indexed(address)
    serial: uint256
    number: uint256
    end: uint256

event Withdrawn:
    holder: indexed(address)
    serial: uint256
    number: uint256
    amount: uint256
    burned: uint256

token: public(immutable(IERC20))
lock_seconds: public(immutable(uint256))
penalty_share: public(immutable(uint256))
count: public(HashMap[address, uint256])  # A holder's stakes are numbered from 1 to this.
stakes: public(HashMap[address, HashMap[uint256, Stake]])
total: public(uint256)
serial: public(uint256)


@deploy
def __init__(token_: IERC20, lock_seconds_: uint256, penalty_share_: uint256):
    assert token_.address.is_contract, "the token is no contract"
    assert lock_seconds_ > 0 and lock_seconds_ <= 3650 * 86_400, "a lock is from 1 second to 3650 days"
    assert penalty_share_ <= moving.WHOLE, "the share is over 10000"
    token = token_
    lock_seconds = lock_seconds_
    penalty_share = penalty_share_


@external
def stake(amount: uint256) -> uint256:
    arrived: uint256 = moving._take(token, amount)
    number: uint256 = self.count[msg.sender] + 1
    self.count[msg.sender] = number
    self.stakes[msg.sender][number] = Stake(amount=arrived, start=block.timestamp, end=0)
    self.total += arrived
    self.serial += 1
    log Staked(holder=msg.sender, serial=self.serial, number=number, amount=arrived)
    return number


@external
def leave(number: uint256):
    """
    @notice The stake is free when its present lock ends. At that very second, the next lock has begun.
    """
    held: Stake = self._held(number)
    assert held.end == 0, "it is already leaving"
    end: uint256 = held.start + ((block.timestamp - held.start) // lock_seconds + 1) * lock_seconds
    self.stakes[msg.sender][number].end = end
    self.serial += 1
    log Leaving(holder=msg.sender, serial=self.serial, number=number, end=end)


@external
def withdraw(number: uint256, most_burned: uint256):
    """
    @param most_burned The penalty that the holder has agreed to. With 0, a locked stake stays.
    """
    held: Stake = self._held(number)
    burned: uint256 = 0
    if held.end == 0 or block.timestamp < held.end:
        burned = held.amount * penalty_share // moving.WHOLE
    assert burned <= most_burned, "it is still locked"
    self.stakes[msg.sender][number].amount = 0
    self.total -= held.amount
    self.serial += 1
    log Withdrawn(holder=msg.sender, serial=self.serial, number=number, amount=held.amount - burned, burned=burned)
    moving._give(token, moving.DEAD, burned)
    moving._give(token, msg.sender, held.amount - burned)


@internal
@view
def _held(number: uint256) -> Stake:
    held: Stake = self.stakes[msg.sender][number]
    assert held.amount > 0, "no such stake"
    return held
