# pragma version ~=0.4.3
# pragma evm-version london
# pragma nonreentrancy on
"""
@title Payments for credit
@notice A share of each payment waits here to be burned, and the rest goes to the treasury. No owner. Not audited.
"""

from ethereum.ercs import IERC20

from . import moving

# Serials count all of this contract's events, so that a reader can tell if it has missed one.
event Paid:
    payer: indexed(address)
    serial: uint256
    amount: uint256

event Burned:
    caller: indexed(address)
    serial: uint256
    amount: uint256

token: public(immutable(IERC20))
treasury: public(immutable(address))
burn_share: public(immutable(uint256))
burn_seconds: public(immutable(uint256))
next_burn: public(uint256)
serial: public(uint256)


@deploy
def __init__(token_: IERC20, treasury_: address, burn_share_: uint256, burn_seconds_: uint256):
    assert token_.address.is_contract, "the token is no contract"
    assert treasury_ not in [empty(address), self, token_.address], "the treasury would lose the money"
    assert burn_share_ <= moving.WHOLE, "the share is over 10000"
    assert burn_seconds_ > 0, "the period is 0"
    token = token_
    treasury = treasury_
    burn_share = burn_share_
    burn_seconds = burn_seconds_
    self.next_burn = block.timestamp + burn_seconds_


@external
def pay(amount: uint256):
    arrived: uint256 = moving._take(token, amount)
    self.serial += 1
    log Paid(payer=msg.sender, serial=self.serial, amount=arrived)
    moving._give(token, treasury, arrived - arrived * burn_share // moving.WHOLE)


@external
def burn():
    """
    @notice Anyone may, once in each period. A late burn does not move the next period.
    """
    assert block.timestamp >= self.next_burn, "the burn is not due"
    amount: uint256 = staticcall token.balanceOf(self)
    assert amount > 0, "nothing waits"
    self.next_burn += ((block.timestamp - self.next_burn) // burn_seconds + 1) * burn_seconds
    self.serial += 1
    log Burned(caller=msg.sender, serial=self.serial, amount=amount)
    moving._give(token, moving.DEAD, amount)
