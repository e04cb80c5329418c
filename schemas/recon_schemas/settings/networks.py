"""The signs and scales of the card networks' files that could not be confirmed."""

from recon_schemas.settings.base import Section


class NetworkFormats(Section):
    """The signs and scales of the card networks' files that could not be confirmed."""
