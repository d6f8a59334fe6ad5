# pragma version ~=0.4.3
# pragma evm-version london
"""
@title TALOS
@notice The whole supply is made once. Not audited.
"""

from ethereum.ercs import IERC20
from ethereum.ercs import IERC20Detailed
from snekmate.auth import ownable
from snekmate.tokens import erc20

implements: IERC20
implements: IERC20Detailed

# The library needs an owner. What is not exported is not deployed, so that owner can do nothing.
initializes: ownable
initializes: erc20[ownable := ownable]
exports: (erc20.IERC20, erc20.IERC20Detailed)

SUPPLY: constant(uint256) = 1_000_000_000 * 10**18


@deploy
def __init__(holder: address):
    ownable.__init__()
    erc20.__init__("Talos", "TALOS", 18, "Talos", "1")
    erc20._mint(holder, SUPPLY)
    erc20.is_minter[msg.sender] = False
    log erc20.RoleMinterChanged(minter=msg.sender, status=False)
    ownable._transfer_ownership(empty(address))
