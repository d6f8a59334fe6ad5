"""The BIP-39 phrase, and the keys that it gives. No message here holds a word of it."""

import re
import unicodedata

from talos._base.errors import UsageError
from talos._base.words import count
from talos._wallet.rails import require_libraries
from talos._wallet.seam import Family, Keys

EVM_PATH = "m/44'/60'/0'/0/0"
SOLANA_PATH = "m/44'/501'/0'/0'"
_LENGTHS = (12, 15, 18, 21, 24)


def new_phrase() -> str:
    require_libraries()
    from eth_account.hdaccount.mnemonic import Mnemonic

    return Mnemonic().generate(12)


def read_phrase(text: str) -> str:
    """In its usual form, from however a person has kept it."""
    require_libraries()
    from eth_account.hdaccount.mnemonic import Mnemonic

    words, english = _words(text), Mnemonic()
    if not words:
        raise UsageError("No phrase was given. Pipe it into `talos wallet import`, or run that at a terminal.")
    if re.fullmatch(r"(0x)?[0-9a-fA-F]{64}|[1-9A-HJ-NP-Za-km-z]{86,88}", text.strip()):
        raise UsageError("That looks like a private key, and Talos imports only a phrase. Give its twelve words.")
    if len(words) not in _LENGTHS:
        raise UsageError(f"The phrase has {count(len(words), 'word')}, not 12, 15, 18, 21 or 24. Give its words alone.")
    if max(map(len, words)) == 4:  # Metal plates keep four letters, which are enough to tell the words apart.
        words = [english.expand_word(word) if len(word) == 4 else word for word in words]
    for position, word in enumerate(words, 1):
        if word not in english.wordlist:
            raise UsageError(f"Word {position} of the phrase is not in BIP-39's English list. Check its spelling.")
    if not english.is_mnemonic_valid(phrase := " ".join(words)):
        raise UsageError("The phrase fails its checksum, so a word is wrong or out of order. Check it against yours.")
    return phrase


def _words(text: str) -> list[str]:
    text = "".join(one for one in unicodedata.normalize("NFKC", text).lower() if unicodedata.category(one) != "Cf")
    text = re.sub(r"(?m)^[ \t]*#(?![0-9]).*", "", text)  # Comments.
    text = re.sub(r"\A[^:=]{0,60}?(?:phrase|seed|mnemonic|words|wallet)\W{0,3}[:=]", "", text.strip())  # A heading.
    pieces = re.findall(r"[0-9]{1,9}|[^\W_0-9]+", text)
    words = [piece for piece in pieces if not piece.isdecimal()]
    numbers = [int(piece) for piece in pieces[::2] if piece.isdecimal()]
    if pieces[1::2] == words and sorted(numbers) == list(range(1, len(words) + 1)):
        return [word for _, word in sorted(zip(numbers, words, strict=True))]  # A list in columns is out of order.
    return words


def keys_of(phrase: str) -> Keys:
    from eth_account.hdaccount import key_from_seed
    from eth_account.hdaccount.mnemonic import Mnemonic
    from solders.keypair import Keypair

    seed = Mnemonic.to_seed(phrase)
    solana = Keypair.from_seed_and_derivation_path(seed, SOLANA_PATH)
    return Keys(evm=key_from_seed(seed, EVM_PATH), solana=bytes(solana.secret()))


def addresses_of(keys: Keys) -> dict[Family, str]:
    from eth_account import Account
    from solders.keypair import Keypair

    return {"evm": Account.from_key(keys.evm).address, "solana": str(Keypair.from_seed(keys.solana).pubkey())}
