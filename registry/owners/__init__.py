"""Who publishes: users, the namespace they share with teams, and tokens."""
