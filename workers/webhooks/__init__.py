"""Standard Webhooks on settlement and amendment: the endpoints, and delivery from the outbox."""
