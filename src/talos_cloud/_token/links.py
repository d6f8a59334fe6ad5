"""Which account an address earns for. Whoever holds its key decides."""

import sqlalchemy as sa
from sqlalchemy import Connection

from talos_cloud._core.database import lock
from talos_cloud._core.refusal import Refused
from talos_cloud._core.tables import token_links

_MOST = 100


def addresses(db: Connection, account: str) -> list[str]:
    query = sa.select(token_links.c.address).where(token_links.c.account == account)
    return list(db.scalars(query.order_by(token_links.c.address)))


def last_nonce(db: Connection, address: str) -> str:
    return db.scalar(sa.select(token_links.c.nonce).where(token_links.c.address == address)) or ""


def link(db: Connection, address: str, account: str, nonce: str, replaces: str) -> None:
    lock(db, "token links")
    if last_nonce(db, address) != replaces:
        raise Refused(409, "The address has been linked meanwhile. Ask for a new challenge.")
    if len(set(addresses(db, account)) | {address}) > _MOST:
        raise Refused(409, f"An account can have {_MOST} addresses. Use one of those.")
    change = {"account": account, "nonce": nonce}
    if not db.execute(token_links.update().where(token_links.c.address == address).values(change)).rowcount:
        db.execute(token_links.insert().values(address=address, **change))


def signer(text: str, signature: str) -> str | None:
    """Of an EIP-191 personal message."""
    from eth_account import Account
    from eth_account.messages import encode_defunct
    from eth_keys.exceptions import BadSignature
    from eth_utils.exceptions import ValidationError

    try:
        return str(Account.recover_message(encode_defunct(text=text), signature=signature)).lower()
    except (BadSignature, ValidationError, ValueError):
        return None
