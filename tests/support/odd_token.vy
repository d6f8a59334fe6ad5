# pragma version ~=0.4.3
# An awkward ERC-20. It returns nothing, refuses a zero, may keep a fee and may call a contract in mid-transfer.
# Anyone may mint it.

event Transfer:
    source: indexed(address)
    target: indexed(address)
    units: uint256

symbol: public(constant(String[3])) = "ODD"
decimals: public(uint8)
fee: public(uint256)  # In percent, of what `transferFrom` moves. It stays with this contract.
totalSupply: public(uint256)
balanceOf: public(HashMap[address, uint256])
allowance: public(HashMap[address, HashMap[address, uint256]])
callee: address
call: Bytes[100]
entered: public(bool)


@deploy
def __init__(decimals: uint8, fee: uint256):
    self.decimals = decimals
    self.fee = fee


@internal
def _move(source: address, target: address, units: uint256):
    assert units > 0, "a zero"
    self.balanceOf[source] -= units
    self.balanceOf[target] += units
    log Transfer(source=source, target=target, units=units)
    callee: address = self.callee
    if callee != empty(address):
        self.callee = empty(address)
        self.entered = raw_call(callee, self.call, revert_on_failure=False)


@external
def call_next_time(callee: address, call: Bytes[100]):
    self.callee = callee
    self.call = call
    self.allowance[self][callee] = max_value(uint256)


@external
def mint(target: address, units: uint256):
    self.totalSupply += units
    self.balanceOf[target] += units


@external
def approve(spender: address, units: uint256):
    self.allowance[msg.sender][spender] = units


@external
def transfer(target: address, units: uint256):
    self._move(msg.sender, target, units)


@external
def transferFrom(source: address, target: address, units: uint256):
    self.allowance[source][msg.sender] -= units
    kept: uint256 = units * self.fee // 100
    self.balanceOf[source] -= kept
    self.balanceOf[self] += kept
    self._move(source, target, units - kept)
