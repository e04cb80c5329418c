"""Where and how runs execute."""

from recon_schemas.settings.base import Section


class DeploymentSettings(Section):
    """Where and how runs execute."""
