"""Who publishes: users, teams, what each may do, and their tokens and quotas."""
