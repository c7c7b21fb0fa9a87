"""The pages on which an owner changes things. Each form calls the service that the API does."""
