"""How one partner's files of one kind differ from the standard layout."""

from recon_schemas.settings.base import Section


class Layout(Section):
    """How one partner's files of one kind differ from the standard layout."""
