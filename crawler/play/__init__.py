"""The loop: discovery, polling, submitting, rewards, the bankroll and the ledger."""
