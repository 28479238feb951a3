"""What the integration tests share: clients, models and small utilities."""
