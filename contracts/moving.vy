# pragma version ~=0.4.3
"""
@notice Moves any ERC-20, also one that returns nothing, refuses a zero or keeps a fee.
"""

from ethereum.ercs import IERC20

DEAD: constant(address) = 0x000000000000000000000000000000000000dEaD
WHOLE: constant(uint256) = 10_000  # Shares are in hundredths of a percent.


@internal
def _take(token: IERC20, amount: uint256) -> uint256:
    """
    @return What arrived from the caller.
    """
    before: uint256 = staticcall token.balanceOf(self)
    assert extcall token.transferFrom(msg.sender, self, amount, default_return_value=True), "the token refused"
    arrived: uint256 = staticcall token.balanceOf(self) - before
    assert arrived > 0, "nothing arrived"
    return arrived


@internal
def _give(token: IERC20, to: address, amount: uint256):
    if amount > 0:
        assert extcall token.transfer(to, amount, default_return_value=True), "the token refused"
