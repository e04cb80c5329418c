"""The outbox, the endpoints' queues and the dispatcher."""
