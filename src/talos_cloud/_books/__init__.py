"""Credit: the ledger, holds and the audit."""
