"""The agent's wallet: keys, chains, policy, ledger and x402. It blocks, so a session calls it in a thread."""
