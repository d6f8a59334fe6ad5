# pragma version ~=0.4.3
# pragma evm-version london
# A dollar token with EIP-3009, under the domain that USDC has on Base. Anyone may mint it.
# It has no constructor, since the tests put its code straight at an address.

event Transfer:
    source: indexed(address)
    target: indexed(address)
    units: uint256

event AuthorizationUsed:
    authorizer: indexed(address)
    nonce: indexed(bytes32)

name: public(constant(String[8])) = "USD Coin"
version: public(constant(String[1])) = "2"
decimals: public(constant(uint8)) = 6
DOMAIN: constant(bytes32) = keccak256("EIP712Domain(string name,string version,uint256 chainId,address verifyingContract)")
TERMS: constant(bytes32) = keccak256("TransferWithAuthorization(address from,address to,uint256 value,uint256 validAfter,uint256 validBefore,bytes32 nonce)")

balanceOf: public(HashMap[address, uint256])
authorizationState: public(HashMap[address, HashMap[bytes32, bool]])


@internal
def _move(source: address, target: address, units: uint256):
    assert units <= self.balanceOf[source], "the balance is too small"
    self.balanceOf[source] -= units
    self.balanceOf[target] += units
    log Transfer(source=source, target=target, units=units)


@external
def mint(target: address, units: uint256):
    self.balanceOf[target] += units


@external
def transfer(target: address, units: uint256) -> bool:
    self._move(msg.sender, target, units)
    return True


@external
def transferWithAuthorization(
    source: address, target: address, units: uint256, opens: uint256, closes: uint256, nonce: bytes32,
    v: uint8, r: bytes32, s: bytes32,
):
    assert opens < block.timestamp and block.timestamp < closes, "not valid at this time"
    assert not self.authorizationState[source][nonce], "already used"
    domain: bytes32 = keccak256(abi_encode(DOMAIN, keccak256(name), keccak256(version), chain.id, self))
    terms: bytes32 = keccak256(abi_encode(TERMS, source, target, units, opens, closes, nonce))
    signer: address = ecrecover(keccak256(concat(b"\x19\x01", domain, terms)), v, r, s)
    assert signer == source and signer != empty(address), "wrong signature"
    self.authorizationState[source][nonce] = True
    log AuthorizationUsed(authorizer=source, nonce=nonce)
    self._move(source, target, units)
