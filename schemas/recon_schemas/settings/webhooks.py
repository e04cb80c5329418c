"""How webhooks are delivered."""

from recon_schemas.settings.base import Section


class WebhookSettings(Section):
    """How webhooks are delivered."""
